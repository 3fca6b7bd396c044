//! What the observer remembers.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::api::{ProcedureSpec, Recap, RollingOperationSpec, StepPhase, Time};

/// The host that a step is about. Those of `before` and `after` are about none.
pub type About = Option<usize>;

/// Which controller sent a request, and after how many calls.
#[derive(Clone, Copy)]
pub struct Sender {
    pub life: u64,
    pub call: u64,
}

/// Where a journal has let a step start.
pub struct Claim {
    pub at: usize,
    pub key: String,
    pub epoch: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Well,
    Failed,
    /// Killed, at its deadline or with its host.
    Cut,
    /// The command of a reboot has returned, which proves nothing.
    Asked,
}

/// One way of a host through an operation's steps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Lap {
    /// How often a person has had it start again after a rollback.
    pub restarts: u32,
    pub is_rollback: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct StepId {
    pub about: About,
    pub lap: Lap,
    pub name: String,
}

pub struct Run {
    pub id: StepId,
    pub operation: String,
    pub phase: StepPhase,
    pub attempt: u32,
    pub epoch: u64,
    /// A request has none.
    pub claim: Option<Claim>,
    /// Where it ran, if it has `runOn`.
    pub site: Option<usize>,
    pub is_for_release: bool,
    pub changed: bool,
    pub stdout: String,
    /// For a reboot: the boot in which it was asked for.
    pub boot: Option<usize>,
    pub ended: Option<(Time, End)>,
}

impl Run {
    pub fn end(&self) -> Option<End> {
        self.ended.map(|(_, end)| end)
    }
}

#[derive(Default)]
pub struct HostFacts {
    /// By check: when the latest probe that passed, or that did not, was begun.
    pub passed_at: BTreeMap<String, Time>,
    pub failed_at: BTreeMap<String, Time>,
    /// As `passed_at`, for questions that are no checks.
    pub affirmed_at: BTreeMap<String, Time>,
    pub first_pass_since_restart: Option<Time>,
    pub freed_at: Option<Time>,
    /// The epoch of the last turn that was stored as over, and when. Its hold may end a moment later.
    pub releasing: Option<(u64, Time)>,
    /// It was down before it was taken, or a person has answered for it.
    pub is_excused: bool,
    pub was_retired: bool,
    pub was_wiped: bool,
    /// The steps that a real change has notified, and that have not succeeded since.
    pub owed: BTreeSet<String>,
    /// The epochs that found a notification left by an earlier one.
    pub inheritors: BTreeSet<u64>,
    /// When it last told of each `runKey`, of having joined, and of not having joined.
    pub told_key_at: BTreeMap<String, Time>,
    pub told_joined_at: Option<Time>,
    /// When it last told of having completed the operation that asked.
    pub told_completed_at: Option<Time>,
    pub told_unjoined_at: Option<Time>,
    /// When the ledger last showed it as held in order to join.
    pub held_to_join_until: Option<Time>,
}

/// How far the edits of the ConfigMap and the Procedure have come.
#[derive(Clone, Copy, Default)]
pub struct Edition {
    pub config: u32,
    pub postchecks: usize,
}

pub struct Intent {
    /// False once the status says that the attempt never ran.
    pub stands: bool,
    /// Which of the operation's plans was in force.
    pub plan: usize,
}

#[derive(Default)]
pub struct OperationFacts {
    pub id: String,
    pub created_at: Time,
    /// Every spec that it has had. A controller may act on any that it has not yet seen replaced.
    pub specs: Vec<RollingOperationSpec>,
    /// As frozen.
    pub procedure: Option<ProcedureSpec>,
    /// For each of its plans: the versions of the ConfigMap that it can have been made from.
    pub plans: Vec<RangeInclusive<u32>>,
    /// The edition at its creation, and by halt, at each decision to refresh the plan.
    pub asked: BTreeMap<Option<String>, Edition>,
    pub targets: Vec<usize>,
    pub admitted: BTreeSet<usize>,
    pub epochs: BTreeSet<u64>,
    pub laps: BTreeMap<usize, Lap>,
    /// By step, attempt and site.
    pub intents: BTreeMap<(StepId, u32, Option<usize>), Intent>,
    pub retries: BTreeMap<StepId, usize>,
    /// For requests that are not idempotent: the intents stored, less the requests that a server has acted on.
    pub unspent: BTreeMap<(About, String), usize>,
    /// Steps that a person has answered for, and waits that are over.
    pub passed: BTreeSet<StepId>,
    /// Steps of which the controller could not learn the end.
    pub doubted: BTreeSet<StepId>,
    pub approved_batches: BTreeSet<usize>,
    /// For the lap that each host is in.
    pub finished_at: BTreeMap<usize, Time>,
    pub rollback_since: BTreeMap<usize, Time>,
    pub unchanged: BTreeSet<usize>,
    /// Those of them that were not taken for repair.
    pub were_well: BTreeSet<usize>,
    pub batch_ended_at: Option<Time>,
    /// It has come as far as `before`; and as far as `after`, or has lost the objects that this needs.
    pub has_opened: bool,
    pub has_closed: bool,
    /// What the steps of `after` were told of its result.
    pub announced: Option<String>,
    pub recap: Recap,
    /// When a controller first wrote its status, and when it last did.
    pub written_at: Option<(Time, Time)>,
    /// By controller: the call after which it knew of the stop that is stored now.
    pub knows_of_stop: BTreeMap<u64, u64>,
    pub is_stopped: bool,
    pub is_cancelled: bool,
}

impl OperationFacts {
    pub fn procedure(&self) -> &ProcedureSpec {
        self.procedure.as_ref().unwrap()
    }

    pub fn lap(&self, about: About) -> Lap {
        about.and_then(|at| self.laps.get(&at)).copied().unwrap_or_default()
    }

    /// The step, in the lap that its host is in.
    pub fn id(&self, about: About, name: &str) -> StepId {
        StepId { about, lap: self.lap(about), name: name.into() }
    }
}
