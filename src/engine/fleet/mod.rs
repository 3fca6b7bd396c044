//! What becomes of a fleet apart from its operations: validity, holds without an owner, releases, routine
//! sweeps, and its dealings with other fleets.

mod missed;
mod release;
mod rounds;
mod sign_in;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::reason::Notice;
use super::{Agenda, Coverage, Ledger, Observations, SweepTask, Task, TaskKey};
use crate::api::{
    Condition, ConditionType, Duration, FleetStatus, Hold, HoldState, HostFleet, Lifecycle, Release, Time,
    UnavailableNodes, Work,
};
use crate::plan::{Fleet, Host, Plan, Problem, head, hosts, listed, machine_of};

/// The plans and ids of the operations whose missed steps a release is to run, by UID.
pub type Plans = BTreeMap<String, (Arc<Plan>, String)>;

pub struct FleetInputs<'a> {
    pub object: &'a HostFleet,
    pub fleet: Result<&'a Fleet, &'a str>,
    /// As the latest list of Nodes has them.
    pub unavailable_nodes: Option<UnavailableNodes>,
    /// Why no host can be reached or probed.
    pub secrets: Result<(), Problem>,
    /// The UIDs of holders that a live read did not find.
    pub gone: &'a BTreeSet<String>,
    pub plans: &'a Plans,
    /// An operation on this fleet is moving, and so sweeps it.
    pub is_swept: bool,
    /// The oldest of the operations that want to take hosts.
    pub wanted_by: Option<Work>,
    /// Some operation waits for another fleet, or for a host that is held.
    pub awaits_others: bool,
    pub observations: &'a Observations,
    pub now: Time,
}

struct Upkeep<'a> {
    inputs: &'a FleetInputs<'a>,
    ledger: Ledger<'a>,
    agenda: Agenda,
}

/// The entry of `spec.releases` that asks for this hold to end, unless it has done its work already.
pub fn release_for<'a>(fleet: &'a HostFleet, hold: &Hold) -> Option<&'a Release> {
    let is_spent = |entry: &Release| fleet.status.iter().any(|status| status.released.contains(entry));
    let names_it = |entry: &&Release| {
        entry.host == hold.host && entry.operation == hold.owner.operation && !is_spent(entry)
    };
    fleet.spec.releases.iter().rev().find(names_it).filter(|_| hold.state == HoldState::Abandoned)
}

pub fn decide_fleet(inputs: &FleetInputs) -> (FleetStatus, Agenda) {
    let mut upkeep = Upkeep { inputs, ledger: Ledger::of(Some(inputs.object)), agenda: Agenda::default() };
    upkeep.warn_of_idle_releases();
    upkeep.show_nodes();
    upkeep.show_validity();
    for hold in inputs.object.holds() {
        upkeep.tend(hold);
    }
    upkeep.ledger.edit().released.retain(|entry| inputs.object.spec.releases.contains(entry));
    upkeep.sweep_routinely();
    inputs.fleet.iter().for_each(|fleet| upkeep.make_rounds(fleet));
    (upkeep.ledger.into_edited().unwrap_or_default(), upkeep.agenda)
}

impl Upkeep<'_> {
    fn show_nodes(&mut self) {
        let (status, now) = (self.ledger.edit(), &self.inputs.unavailable_nodes);
        let before = std::mem::replace(&mut status.unavailable_nodes, now.clone());
        // A Node that has had its turn since the last sweep must not be remembered as failing.
        let is_held_node = |name: &String| {
            self.inputs.fleet.is_ok_and(|fleet| fleet.is_node(name))
                && status.holds.iter().any(|hold| hold.host == *name)
        };
        let taken = status.unavailable.extract_if(.., |it| is_held_node(&it.host)).count();
        status.counts.unhealthy = status.counts.unhealthy.saturating_sub(taken);

        let known: BTreeSet<_> = before.iter().flat_map(UnavailableNodes::deleted).collect();
        let lost =
            listed(now.iter().flat_map(UnavailableNodes::deleted).filter(|name| !known.contains(name)));
        if !lost.is_empty() {
            self.agenda.tell(Notice::NodesMissing(lost));
        }
    }

    fn show_validity(&mut self) {
        let FleetInputs { object, fleet, now, .. } = *self.inputs;
        let status = self.ledger.edit();
        let (reason, message) = match fleet {
            Ok(fleet) => {
                status.counts.hosts = fleet.inventory.hosts().len();
                status.counts.out_of_service = status.counts.hosts - fleet.serving_count;
                status.counts.missing = fleet.nodes.missing
                    + status.unavailable_nodes.iter().flat_map(UnavailableNodes::deleted).count();
                ("Valid", hosts(status.counts.hosts))
            }
            Err(why) => ("InvalidSpec", head(why, 2000)),
        };
        if fleet.is_err() && status.observed_generation != object.generation() {
            self.agenda.tell(Notice::Condition { is_good: false, reason, message: &message });
        }
        status.observed_generation = object.generation();
        Condition {
            r#type: ConditionType::Ready,
            status: fleet.is_ok().into(),
            reason: reason.into(),
            message,
            last_transition_time: now,
            observed_generation: object.generation(),
        }
        .set_in(&mut status.conditions);
    }

    /// Promise 7, time frees nothing: a hold whose operation is gone is abandoned, and ends only by what a person has written.
    fn tend(&mut self, hold: &Hold) {
        let Hold { host: name, owner, .. } = hold;
        if hold.state == HoldState::Active {
            if self.inputs.gone.contains(&owner.operation_uid) {
                self.ledger.abandon(hold.clone());
                self.agenda.tell(Notice::Orphaned { host: name, operation: &owner.operation });
            }
            return;
        }
        let Ok(fleet) = self.inputs.fleet else { return };
        if let Some(renamed) = self.renamed(fleet, hold) {
            self.ledger.remove(hold);
            return self.ledger.put(Hold { host: renamed.name.clone(), ..hold.clone() });
        }
        let Some(host) = fleet.inventory.get(name).filter(|host| host.out_of_service.is_none()) else {
            self.ledger.remove(hold);
            return self.agenda.tell(Notice::HoldEnded(name));
        };
        match release_for(self.inputs.object, hold) {
            Some(request) => self.release(fleet, host, hold.clone(), request),
            None if hold.release.is_some() => self.ledger.put(Hold { release: None, ..hold.clone() }),
            None => {}
        }
    }

    /// The same machine under a new name, which must not be a way out of its hold.
    fn renamed<'f>(&self, fleet: &'f Fleet, hold: &Hold) -> Option<&'f Host> {
        let machine = fleet.inventory.get(&hold.host).is_none().then(|| machine_of(&hold.endpoint))?;
        let is_free = |host: &&Host| self.ledger.hold_on(&host.name).is_none();
        fleet.inventory.hosts().iter().find(|host| machine_of(&host.endpoint) == machine).filter(is_free)
    }

    fn warn_of_idle_releases(&mut self) {
        let (object, status) = (self.inputs.object, self.ledger.status());
        let held = status.holds.iter().map(|hold| (&hold.host, &hold.owner.operation));
        let known: BTreeSet<_> =
            held.chain(status.released.iter().map(|it| (&it.host, &it.operation))).collect();
        let idle = object.spec.releases.iter().filter(|it| !known.contains(&(&it.host, &it.operation)));
        let idle = listed(idle.map(|entry| format!("{} by {}", entry.host, entry.operation)));
        if !idle.is_empty() && status.observed_generation != object.generation() {
            self.agenda.tell(Notice::NothingToRelease(idle));
        }
    }

    fn sweep_routinely(&mut self) {
        let FleetInputs { object, observations, now, .. } = *self.inputs;
        let is_wanted = self.inputs.fleet.is_ok() && !self.inputs.is_swept;
        let Some(interval) = object.spec.sweep_interval.filter(|_| is_wanted) else { return };
        if self.inputs.secrets.is_err() {
            return self.agenda.wake(now + interval);
        }
        let key = TaskKey::RoutineSweep { generation: object.generation() };
        if let Some(sweep) = observations.sweep(&key) {
            self.ledger.show_sweep(sweep, true);
        }
        let status = self.ledger.status();
        match status.last_sweep_at.map(|last| last + interval).filter(|due| *due > now) {
            Some(due) => self.agenda.wake(due),
            None => {
                let hosts = Coverage::FleetBut(status.holds.iter().map(|hold| hold.host.clone()).collect());
                let task =
                    Box::new(SweepTask { ledger: self.ledger.snapshot(), hosts, ..SweepTask::default() });
                self.agenda.again(observations, key, Duration::ZERO, || Some(Task::Sweep(task)));
            }
        }
    }
}
