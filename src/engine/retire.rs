//! When an operation ends, the journals that its `runOn` steps have left on other hosts are removed.
//!
//! It is tried once. What is missed goes with the next operation of the fleet that has steps on that host.

use std::collections::BTreeMap;

use super::bookends::EPOCH;
use super::roll::Running;
use crate::api::{Endpoint, Opening, RunOn};
use crate::plan::{Host, Retirement, digest};

/// The latest of the fleet's other finished operations whose journals are looked for.
const MAX_EARLIER: usize = 500;

/// Names the journals of an operation's `before` and `after`.
pub fn subject_of_operation(operation_id: &str) -> String {
    digest(operation_id.as_bytes(), 16)
}

impl Running<'_, '_> {
    pub(super) fn retire_journals(&mut self) {
        if self.status.finished_at.is_none() || self.status.cursor.opening != Opening::Opened {
            return;
        }
        let sites = self.possible_sites();
        if !sites.is_empty() {
            self.agenda.retirement = Some((sites, self.retirement()));
        }
    }

    /// However stale the ledger and the siblings are, what they show to be over is over.
    fn retirement(&self) -> Retirement {
        let siblings = self.inputs.siblings.iter();
        let mut earlier: Vec<_> =
            siblings.filter(|other| other.is_finished() && other.spec.fleet == self.spec.fleet).collect();
        earlier.sort_by_key(|other| std::cmp::Reverse(other.state().finished_at));
        let earlier = earlier.iter().take(MAX_EARLIER).filter_map(|other| other.state().operation_id.clone());
        let operations: Vec<String> = earlier.chain([self.operation_id().into()]).collect();
        let stored = self.inputs.fleet_object.and_then(|fleet| fleet.status.as_ref());
        Retirement {
            subjects: operations.iter().map(|id| subject_of_operation(id)).collect(),
            operations,
            through_epoch: stored.map_or(0, |ledger| ledger.epoch).max(EPOCH),
            held_epochs: stored.iter().flat_map(|ledger| &ledger.holds).map(|hold| hold.epoch).collect(),
        }
    }

    fn possible_sites(&self) -> Vec<Endpoint> {
        let inventory = &self.fleet.inventory;
        let places = self.plan.procedure().steps().filter_map(|step| step.run_on.as_ref());
        // A name that rests on a step's result cannot be worked out any more.
        let recent = self.status.steps.iter().filter_map(|step| step.ran_on.as_ref());
        let recent = recent.filter_map(|name| inventory.get(name).or_else(|| inventory.auxiliary(name)));
        let sites = places.flat_map(|run_on| self.hosts_of(run_on)).chain(recent.cloned());
        let sites = sites.filter(|site| site.out_of_service.is_none()).map(|site| (site.name, site.endpoint));
        sites.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn hosts_of(&self, run_on: &RunOn) -> Vec<Host> {
        let place = |host: Option<&Host>| self.fleet.placement(run_on, &self.plan.scope(host)).ok();
        if run_on.selector.is_some() {
            return place(None).map_or(Vec::new(), |placement| placement.hosts.to_vec());
        }
        let targets = self.plan.targets.iter().filter_map(|target| {
            self.plan.host(&target.name, &self.fleet.inventory.get(&target.name)?.endpoint)
        });
        let placements = targets.map(Some).chain([None]).filter_map(|host| place(host.as_ref()));
        placements.flat_map(|placement| placement.hosts.to_vec()).collect()
    }
}
