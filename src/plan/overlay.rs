//! Labels and variables, laid over each other.

use std::collections::HashMap;
use std::sync::Arc;

use crate::api::Strings;

/// A range multiplies what its entry holds, wherever that cannot be shared.
const MAX_MERGED_BYTES: usize = 64 << 20;
/// What a map spends on a pair, beside its text.
const PAIR_BYTES: usize = 100;

/// `base` overridden by `top`, sharing either where the other is empty.
pub fn overlay(base: &Arc<Strings>, top: &Arc<Strings>) -> Arc<Strings> {
    match (base.is_empty(), top.is_empty()) {
        (_, true) => base.clone(),
        (true, false) => top.clone(),
        (false, false) => {
            Arc::new(base.iter().chain(top.iter()).map(|(k, v)| (k.clone(), v.clone())).collect())
        }
    }
}

/// Roughly the bytes that it takes.
pub fn weight(strings: &Strings) -> usize {
    strings.iter().map(|(key, value)| key.len() + value.len() + PAIR_BYTES).sum()
}

/// Lets hosts that had the same map, and are given the same one, share the result.
#[derive(Default)]
pub(super) struct Overlays {
    /// By where the two maps are. Each base is a result that is kept here, so no place is used twice.
    made: HashMap<(*const Strings, *const Strings), Arc<Strings>>,
    bytes: usize,
}

impl Overlays {
    pub fn of(&mut self, base: &Arc<Strings>, top: &Strings) -> Result<Arc<Strings>, String> {
        if top.is_empty() {
            return Ok(base.clone());
        }
        let key =
            (if base.is_empty() { std::ptr::null() } else { Arc::as_ptr(base) }, std::ptr::from_ref(top));
        if !self.made.contains_key(&key) {
            self.bytes += weight(base) + weight(top);
            if self.bytes > MAX_MERGED_BYTES {
                let limit = MAX_MERGED_BYTES >> 20;
                return Err(format!(
                    "merged for each host, labels and vars pass the limit of {limit} MiB; move large values into a ConfigMap"
                ));
            }
        }
        Ok(self.made.entry(key).or_insert_with(|| overlay(base, &Arc::new(top.clone()))).clone())
    }
}
