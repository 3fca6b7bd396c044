//! A sweep runs the same few sources for thousands of hosts.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

const MAX_BYTES: usize = 8 * 1024 * 1024;
const BYTES_PER_ENTRY: usize = 1024;

pub struct Memo<T>(Mutex<(BTreeMap<String, T>, usize)>);

impl<T: Clone> Memo<T> {
    pub const fn new() -> Self {
        Self(Mutex::new((BTreeMap::new(), 0)))
    }

    /// `make` also says about how many bytes its result holds.
    pub fn get(&self, source: &str, make: impl FnOnce() -> (T, usize)) -> T {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(made) = lock().0.get(source) {
            return made.clone();
        }
        let (made, bytes) = make();
        let bytes = bytes + source.len() + BYTES_PER_ENTRY;
        let (entries, total) = &mut *lock();
        if *total + bytes > MAX_BYTES {
            entries.clear();
            *total = 0;
        }
        entries.insert(source.into(), made.clone());
        *total += bytes;
        made
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_by_size_not_by_count() {
        let memo = Memo::new();
        for number in 0..100 {
            memo.get(&number.to_string(), || (number, MAX_BYTES / 4));
            assert!(memo.0.lock().unwrap().0.len() <= 3);
        }
        assert_eq!(memo.get("99", || (0, 0)), 99);
    }
}
