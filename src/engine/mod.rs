//! Every choice that the controller makes, with no I/O, clock or randomness.
//!
//! [`decide`] maps what is stored and what has been observed to a new status and the tasks that this status
//! calls for. The caller stores the status first, so no effect starts before its intent is stored.

mod admit;
mod advance;
mod agenda;
mod archive;
mod bookends;
mod cancel;
mod census;
mod choose;
mod collect;
mod conclude;
mod conditions;
mod decisions;
mod dry_run;
mod effects;
mod equip;
pub mod fleet;
mod gates;
mod halt;
mod ledger;
mod marks;
mod nodes;
mod opening;
mod outcome;
mod recheck;
mod reply;
mod report;
mod retire;
mod roll;
mod rollback;
mod runs;
mod settle;
mod sites;
mod soak;
mod start;
mod subject;
mod survey;
mod sweeps;
mod take;
mod task;
mod turn;
mod verdict;
mod watch;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use self::agenda::*;
pub use self::census::*;
pub use self::decisions::OBJECTION;
pub use self::reply::*;
use self::roll::{Roll, Running};
pub use self::task::*;
pub use self::verdict::{awaits_a_person, standing};
use crate::api::{FleetStatus, HostFleet, OperationStatus, RollingOperation, Time};
use crate::plan::{Fleet, Plan, Problem};

pub struct Inputs<'a> {
    pub operation: &'a RollingOperation,
    /// No older than the holds that the operation's status names.
    pub fleet_object: Option<&'a HostFleet>,
    /// The plan is the stored one, or a new one if the operation has not started.
    pub basis: Result<(&'a Fleet, &'a Plan), Problem>,
    /// A new plan, if a decision asks for one.
    pub refreshed: Option<Result<&'a Plan, Problem>>,
    /// The names and frozen versions of those of the steps' Secrets whose data has not changed.
    pub unchanged_secrets: &'a BTreeSet<(String, String)>,
    /// The namespace's other operations. They may be stale, so nothing unsafe rests on them.
    pub siblings: &'a [Arc<RollingOperation>],
    pub observations: &'a Observations,
    pub now: Time,
}

pub struct Decided {
    /// To be stored first, by compare-and-swap. If that fails, the rest is void.
    pub status: OperationStatus,
    /// The fleet's new status, to be stored by compare-and-swap too.
    pub ledger: Option<FleetStatus>,
    pub agenda: Agenda,
}

pub fn decide(inputs: &Inputs) -> Decided {
    let mut roll = Roll::new(inputs);
    if !inputs.operation.is_finished() {
        roll.with_bookend_as_host(|roll| match &inputs.basis {
            Ok((fleet, plan)) => {
                let mut running = Running::new(roll, fleet, plan);
                running.run();
                running.retire_journals();
            }
            Err(problem) => roll.stand_still(problem),
        });
    }
    roll.undo_void_holds();
    roll.archive();
    roll.report()
}

impl Running<'_, '_> {
    fn run(&mut self) {
        if !self.start() || self.is_too_late() {
            return;
        }
        if self.is_at_bookend() {
            return self.run_bookend();
        }
        self.take_decisions();
        self.mend_holds();
        self.collect();
        self.wind_down();
        self.soak();
        self.settle();
        self.admit();
        // After all that can halt, so that no status holds both a halt and the intent that it forbids.
        self.advance();
        self.send_steps();
        self.end_if_cancelled();
    }
}
