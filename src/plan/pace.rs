use super::{Fleet, WINDOWS};
use crate::api::{RollingOperationSpec, Strategy};

const MAX_BATCH: usize = 1000;
/// A host in flight is named several times in a status, which must stay within what the API server stores.
const MAX_BATCH_NAME_BYTES: usize = 64_000;

/// An operation's amounts, as numbers of hosts. They follow edits, so they are worked out for every pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Pace {
    pub batch_size: usize,
    pub max_unavailable: usize,
    pub max_failures: usize,
    pub ramp: Vec<usize>,
    strategy: Strategy,
}

impl Pace {
    pub fn new(
        spec: &RollingOperationSpec,
        procedure: &crate::api::ProcedureSpec,
        fleet: &Fleet,
        targets: usize,
        counted: usize,
    ) -> Self {
        if procedure.is_for_all() {
            // The members of a group may need each other to come up.
            let (batch_size, max_failures) =
                (targets.min(largest_possible(fleet)), spec.max_failures.of(targets));
            return Self {
                batch_size,
                max_unavailable: batch_size,
                max_failures,
                ramp: Vec::new(),
                strategy: spec.strategy,
            };
        }
        if spec.hold.is_some() {
            // The budgets alone limit a hold, but a host that none of them counts goes alone.
            let is_budgeted = fleet.targets(spec).iter().flatten().all(|host| fleet.has_budget_for(host));
            let max_unavailable = if is_budgeted { counted.max(targets) } else { 1 };
            let (ramp, strategy) = (Vec::new(), Strategy::HostPinned);
            return Self { batch_size: targets, max_unavailable, max_failures: 0, ramp, strategy };
        }
        Self {
            batch_size: spec.batch_size.at_least_one_of(targets),
            max_unavailable: spec.max_unavailable.at_least_one_of(counted),
            max_failures: spec.max_failures.of(targets),
            ramp: spec.ramp.iter().map(|size| size.at_least_one_of(targets)).collect(),
            strategy: spec.strategy,
        }
    }

    /// The size of the batch after `begun` others.
    pub fn size_after(&self, begun: usize) -> usize {
        self.ramp.get(begun).copied().unwrap_or(self.batch_size)
    }

    /// Whether the hosts of a batch take each step together.
    pub fn is_in_step(spec: &RollingOperationSpec) -> bool {
        spec.strategy == Strategy::Linear && spec.hold.is_none()
    }

    /// Whether batch `number`, from 1, is the last one of `HostPinned`, whose slots are refilled.
    pub fn is_pinned(&self, number: usize) -> bool {
        self.strategy == Strategy::HostPinned && number > self.ramp.len()
    }

    pub fn largest_batch(&self) -> usize {
        self.ramp.iter().copied().fold(self.batch_size, usize::max)
    }

    /// What the API server could not judge without knowing the fleet.
    pub fn vet(&self, spec: &RollingOperationSpec, fleet: &Fleet) -> Result<(), String> {
        let amounts = [("batchSize", &spec.batch_size), ("maxUnavailable", &spec.max_unavailable)];
        let mut amounts = amounts.into_iter().chain(spec.ramp.iter().map(|size| ("each size in ramp", size)));
        if let Some((field, _)) = amounts.find(|(_, it)| it.is_zero()) {
            return Err(format!("{field} must be at least 1"));
        }
        let (largest, limit) = (self.largest_batch(), self.max_unavailable);
        if largest > limit {
            return Err(format!("a batch of {largest} hosts could never fit a maxUnavailable of {limit}"));
        }
        let most = largest_possible(fleet);
        if largest > most {
            return Err(format!("a batch of {largest} hosts is past the limit of {most}; make it smaller"));
        }
        let mut overridden = spec.overrides.iter().flat_map(|overrides| &overrides.names);
        match overridden.find(|name| !fleet.spec.overridable.contains(name)) {
            Some(name) if name == WINDOWS => Err("overrides: the fleet's windows are not overridable; to allow it, add windows to the fleet's overridable".into()),
            Some(name) => Err(format!("overrides: the fleet does not list {name:?} as overridable; check the name, or add it there")),
            None => Ok(()),
        }
    }
}

fn largest_possible(fleet: &Fleet) -> usize {
    MAX_BATCH.min(MAX_BATCH_NAME_BYTES / fleet.longest_name.max(1))
}
