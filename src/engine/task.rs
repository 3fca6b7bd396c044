//! Effects as values, and what they report back. Each task makes one try; the engine decides on the next.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Census, CensusTask, Reply};
use crate::api::{Duration, Endpoint, Journal, OperationRecord, Place, Probe, ReplicaSet, RunOnMode, Time};
use crate::plan::template::Scope;
use crate::plan::{
    Ailment, Call, Failure, Home, Host, MarksRequest, NodeAction, Run, Unjoined, digest, machine_of,
};

/// Names a task. It holds all that a result depends on, so a result can never answer a later question.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TaskKey {
    Record(String),
    Sweep { purpose: Purpose, round: u32, halts: u32, generations: [i64; 2] },
    Census { claims: bool, halts: u32, generations: [i64; 2] },
    Host { epoch: u64, since: Time, errand: Errand },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    Admission,
    SecondLook,
    /// A second look before any host of the batch is drained, so the gates count.
    AfterPrepare,
    Soak,
    LastGates,
    Routine,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Errand {
    Open,
    ConfirmDrained,
    Mark { serial: u32 },
    Locate { place: Option<Place>, attempt: u32 },
    Step { place: Option<Place>, attempt: u32, forbidden: bool },
    Checks { place: Option<Place>, attempt: u32, fleet_generation: i64 },
}

#[derive(Debug)]
pub enum Task {
    Record(Box<OperationRecord>),
    Sweep(Box<SweepTask>),
    Census(Box<CensusTask>),
    Open(Box<OpenTask>),
    Locate(Box<LocateTask>),
    Mark(Endpoint, Box<MarksRequest>),
    Step(Box<StepTask>),
    Http(Box<HttpTask>),
    Node(Box<NodeTask>),
    ConfirmDrained(String),
    Checks(Box<ChecksTask>),
    Probe(Box<ProbeTask>),
}

#[derive(Clone, Debug)]
pub enum Observation {
    Recorded(Result<(), String>),
    Sweep(Arc<Sweep>),
    Census(Arc<Census>),
    Host(Reply),
    Health(Health),
}

#[derive(Debug)]
pub struct OpenTask {
    pub endpoint: Endpoint,
    pub epoch: u64,
    /// The hosts of `runOn` where an earlier hold's steps have to be shut out as well.
    pub sites: Vec<Endpoint>,
    /// The marks that are wanted.
    pub marks: Option<MarksRequest>,
}

#[derive(Debug)]
pub struct LocateTask {
    /// In the order in which they are preferred.
    pub hosts: Vec<Host>,
    pub mode: RunOnMode,
    pub condition: Option<Box<Probe>>,
    pub scope: Scope,
    /// The step has run on some host already.
    pub may_find_none: bool,
    pub subject: String,
    pub epoch: u64,
}

/// Names a host's journal on the hosts where steps run for it. A new name for the machine keeps that journal.
pub fn subject_of(endpoint: &Endpoint) -> String {
    let (address, port) = machine_of(endpoint);
    digest(format!("{address} {port}").as_bytes(), 16)
}

#[derive(Debug)]
pub struct HttpTask {
    pub call: Call,
    pub scope: Scope,
}

#[derive(Debug)]
pub struct NodeTask {
    pub node: String,
    pub key: String,
    pub epoch: u64,
    pub began: Time,
    /// After this, a drain that has not begun rests on too old a sweep.
    pub start_by: Option<Time>,
    /// A drain is then stopped if it has begun, and closed if not.
    pub is_forbidden: bool,
    pub action: NodeAction,
}

#[derive(Debug)]
pub struct ProbeTask {
    pub probe: Box<Probe>,
    pub host: Option<Host>,
    pub scope: Scope,
    /// Otherwise it is asked once, with its attempts.
    pub is_polled: bool,
    /// What was sampled before this is no evidence.
    pub since: Option<Time>,
    pub previous: Option<Health>,
}

#[derive(Debug)]
pub struct StepTask {
    pub endpoint: Endpoint,
    /// Set for a step with `runOn`.
    pub subject: Option<String>,
    pub key: String,
    pub epoch: u64,
    pub journal: Journal,
    /// It must not start in any boot but the journal's.
    pub same_boot: bool,
    /// Otherwise it is attached to if it has started, and closed if not.
    pub may_start: bool,
    pub run: Run,
    /// What its `expect` sees besides the output.
    pub scope: Scope,
}

/// The key of one attempt in a host's journal. A rollback passes some places a second time.
pub fn step_key(
    operation_id: &str,
    host: &str,
    epoch: u64,
    place: &Place,
    attempt: u32,
    in_rollback: bool,
) -> String {
    let readable: String =
        place.name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
    let lap = if in_rollback { "+" } else { "" };
    let exact = digest(format!("{host} {epoch}{lap} {}", place.name).as_bytes(), 12);
    format!("{operation_id}.{}.{readable}.{attempt}.{exact}", place.phase)
}

#[derive(Debug)]
pub struct ChecksTask {
    pub host: Host,
    /// Whether the checks marked `afterResume` count.
    pub in_service: bool,
    /// The epoch of a journal that has seen a restart. A Node must then report the boot that its host is in.
    pub restarted_in: Option<u64>,
    /// What was sampled before this is no evidence.
    pub since: Option<Time>,
    pub previous: Option<Health>,
}

/// One round of one host's checks.
#[derive(Clone, Debug)]
pub struct Health {
    pub started_at: Time,
    pub ended_at: Time,
    /// When this process began the first of these rounds.
    pub watched_since: Time,
    /// Since when they have passed without a break, or the first that failed.
    pub passing_since: Result<Time, Failure>,
    /// Prometheus cannot tell yet.
    pub awaits_samples: bool,
}

#[derive(Debug)]
pub struct SweepTask {
    pub ledger: LedgerMark,
    /// By name. If one fails, the hosts are left alone.
    pub gates: Vec<String>,
    pub hosts: Coverage,
    /// The Procedure's `last`, and whom to ask.
    pub roles: Option<(Probe, Vec<(Host, Scope)>)>,
    pub finds_home: bool,
    /// What was sampled before this is no evidence.
    pub since: Option<Time>,
}

#[derive(Debug)]
pub enum Coverage {
    /// Every host in service but these held ones, and the live replica sets.
    FleetBut(BTreeSet<String>),
    Only(Vec<Host>),
    /// No checks: only whether these have joined.
    Membership(Vec<Host>),
}

/// Where the ledger stood when a sweep began.
#[derive(Clone, Debug, Default)]
pub struct LedgerMark {
    pub fleet_uid: String,
    pub epoch: u64,
    pub grants: u64,
    pub held: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Sweep {
    pub ledger: LedgerMark,
    pub started_at: Time,
    pub ended_at: Time,
    pub failed_gates: Vec<Failure>,
    pub failing: BTreeMap<String, Ailment>,
    /// Hosts left out because they were held.
    pub unprobed: BTreeSet<String>,
    pub unjoined: Unjoined,
    /// By budget.
    pub live_sets: BTreeMap<String, Result<Vec<ReplicaSet>, String>>,
    /// Whether a host goes last.
    pub roles: BTreeMap<String, Result<bool, String>>,
    /// If it was asked for, and the controller runs in a pod.
    pub home: Option<Result<Home, String>>,
}

/// How long a sweep, or an intent that rests on one, is good for.
pub const FRESH: Duration = Duration::seconds(10);
/// The pause between rounds of checks, and the least between sweeps.
pub const POLL: Duration = Duration::millis(500);
/// The pause before asking again where no answer came.
pub const REDIAL: Duration = Duration::seconds(1);
/// Secrets are not watched, so one that is missing or wrong is asked for again this often.
pub const ASK_FOR_SECRET: Duration = Duration::seconds(2);
