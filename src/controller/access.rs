//! Which namespaces the API server keeps the controller out of.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::lock;
use super::store::{Change, Kind};

/// By namespace, the kinds that may not be watched.
#[derive(Default)]
pub struct Access(Mutex<BTreeMap<String, BTreeSet<Kind>>>);

impl Access {
    /// Logs only what is new, since a refused watch is tried again for ever.
    pub fn take_note(&self, change: &Change) {
        let Change::Access { namespace, kind, refusal } = change else { return };
        let mut all = lock(&self.0);
        let refused = all.entry(namespace.clone()).or_default();
        match refusal {
            Some(error) if refused.insert(*kind) => {
                tracing::error!(
                    namespace,
                    ?kind,
                    error,
                    "the namespace is not served until the right is granted"
                );
            }
            None if refused.remove(kind) && refused.is_empty() => {
                tracing::info!(namespace, "the right has been granted, and the namespace is served");
            }
            Some(_) | None => {}
        }
    }

    /// Each namespace, and whether it is forbidden.
    pub fn namespaces(&self) -> Vec<(String, bool)> {
        lock(&self.0).iter().map(|(namespace, refused)| (namespace.clone(), !refused.is_empty())).collect()
    }
}
