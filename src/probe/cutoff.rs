//! Keeping what was sampled before a change from passing for evidence of what came after.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::api::Time;

/// Holds for one round of probes.
#[derive(Default)]
pub struct Cutoff {
    /// Every series that a query reads must have been sampled since.
    pub since: Option<Time>,
    /// A query over a range must also pass on the samples since then alone.
    pub cuts_ranges: bool,
    awaits_samples: AtomicBool,
}

impl Cutoff {
    /// A gate's range is history that is meant to count.
    pub fn for_sweep(since: Option<Time>) -> Self {
        Self { since, ..Self::default() }
    }

    pub fn for_host(since: Option<Time>) -> Self {
        Self { since, cuts_ranges: true, ..Self::default() }
    }

    pub fn await_samples(&self) {
        self.awaits_samples.store(true, Ordering::Relaxed);
    }

    /// Whether a probe of this round came too early to tell.
    pub fn awaits_samples(&self) -> bool {
        self.awaits_samples.load(Ordering::Relaxed)
    }
}
