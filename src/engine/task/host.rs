//! What is asked of one host, or about it.

use crate::api::{Endpoint, Journal, Probe, RunOnMode, Time};
use crate::plan::template::Scope;
use crate::plan::{Call, Failure, Host, MarksRequest, NodeAction, Run};

#[derive(Debug)]
pub struct OpenTask {
    pub endpoint: Endpoint,
    pub epoch: u64,
    /// The hosts of `runOn` where an earlier hold's steps have to be shut out as well.
    pub sites: Vec<Endpoint>,
    /// The marks that are wanted.
    pub marks: Option<MarksRequest>,
    pub claim: Option<super::Claim>,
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

#[derive(Debug)]
pub struct HttpTask {
    pub call: Call,
    pub scope: Scope,
}

#[derive(Debug)]
pub struct PowerTask {
    pub action: crate::api::PowerAction,
    pub bmc: Result<crate::plan::HttpCall, String>,
    /// The pass that has stored the intent sends it, so no other has.
    pub is_first: bool,
    /// With the hold's epoch, if the host has to answer there before the step is over.
    pub shell: Option<(Endpoint, u64)>,
    /// The boot that the host was last seen in.
    pub boot_id: Option<String>,
    pub terms: crate::plan::Terms,
    pub scope: Scope,
}

#[derive(Debug)]
pub struct NodeTask {
    pub node: String,
    pub key: String,
    pub epoch: u64,
    /// Grows with each attempt of a turn, whatever the step.
    pub order: [usize; 4],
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
    /// The host that it is about, if any.
    pub host: String,
    pub site: Option<String>,
    pub place: crate::api::Place,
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

#[derive(Debug)]
pub struct ChecksTask {
    pub host: Host,
    /// Whether the checks marked `afterResume` count.
    pub in_service: bool,
    /// The checks that do not count yet.
    pub deferred: Vec<String>,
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
    /// Since when they have passed without a break, or the first that failed.
    pub passing_since: Result<Time, Failure>,
    /// Prometheus cannot tell yet.
    pub awaits_samples: bool,
}
