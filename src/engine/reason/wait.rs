//! Why nothing is moving.

use thiserror::Error;

use super::{Lack, Refusal, Rival, WayBack};
use crate::api::{Duration, Place, Time, WaitReason, Waiting, Work};
use crate::plan::{Problem, WINDOWS, head};

/// Why a step has not begun, or not ended. Each begins with the host, or else the step.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum Delay {
    #[error("{0} does not pass check {1:?} yet")]
    Check(String, String),
    #[error("{0} passes its checks, and must do so for {1}")]
    StableChecks(String, Duration),
    #[error("the {0} does not pass yet")]
    Probe(Place),
    #[error("the {0} passes, and must do so for {1}")]
    StableProbe(Place, Duration),
    #[error("{0} has not come back with a new boot id yet")]
    Reboot(String),
    #[error("{0}: {why}", why = head(.1, 1000))]
    Drain(String, String),
    #[error("{0}: {why}", why = head(.1, 1000))]
    Uncordon(String, String),
    #[error("{0} did not answer ({why}); its step is being read back", why = head(.1, 200))]
    ReadBack(String, String),
    #[error("a request got no answer ({}), and is being sent again", head(.0, 200))]
    Request(String),
    #[error("it is not known whether {0} is still drained: {why}", why = head(.1, 200))]
    DrainUnconfirmed(String, String),
    #[error("{}{lack} yet: {}", .host.as_ref().map_or(String::new(), |host| format!("{host}: ")), head(.why, 200))]
    Lacks { host: Option<String>, lack: Lack, why: String },
    #[error("a step of the operation that abandoned {0} still runs")]
    EarlierStep(String),
}

impl Delay {
    pub fn reason(&self) -> WaitReason {
        use WaitReason::*;
        match self {
            Self::Check(..) | Self::StableChecks(..) | Self::Probe(_) | Self::StableProbe(..) => Checks,
            Self::Reboot(_) => Reboot,
            Self::Drain(..) => Drain,
            Self::ReadBack(..) | Self::Request(_) | Self::Lacks { .. } => Connection,
            Self::Uncordon(..) | Self::DrainUnconfirmed(..) => Connection,
            Self::EarlierStep(_) => EarlierStep,
        }
    }
}

/// How others' holds are in the way.
#[derive(Debug, Error)]
pub enum Behind {
    #[error("its next hosts are not free: {0}")]
    HeldHosts(String),
    #[error("{budget}; next is {next}")]
    Budget { budget: String, next: String },
    #[error("gate {0:?} fails while other hosts are out of service")]
    Gate(String),
}

/// Why no batch can ever be made.
#[derive(Clone, Debug, Error, PartialEq)]
pub enum NoBatch {
    #[error("{0}")]
    Budgets(String),
    #[error("the controller cannot find its own Node: {0}")]
    OwnNodeUnknown(String),
    #[error(
        "{0} runs this controller, and no other Node would take its pod. Add or uncordon one, or run the \
         controller outside the cluster"
    )]
    OnlyNode(String),
}

pub const ON_MARKS: &str = "the hosts' marks";

#[derive(Debug, Error)]
pub enum Wait<'a> {
    #[error("the OperationRecord {name} cannot be written: {}", head(.error, 300))]
    Record { name: &'a str, error: &'a str },
    #[error("{0} still lacks its status or its finalizer; the controller's log says why")]
    OwnWrite(&'a str),
    #[error("{hosts} must stay healthy until {until}")]
    Soak { hosts: String, until: Time },
    #[error("gate {name:?} does not pass yet")]
    Gate { name: &'a str, until: Time },
    #[error("the next window opens at {0}")]
    Window(Time),
    #[error("it depends on {0}, which does not exist")]
    DependencyMissing(&'a str),
    #[error("it depends on {0}, which did not succeed; run it again, or take it out of dependsOn")]
    DependencyFailed(&'a str),
    #[error("it depends on {0}, which waits for a person")]
    DependencyStuck(&'a str),
    #[error("it depends on {0}, which has not finished")]
    Dependency(&'a str),
    #[error("dependsOn has a cycle: {}", .0.join(" -> "))]
    Cycle(Vec<&'a str>),
    #[error("the hosts whose turn it is are busy: {0}")]
    Busy(String),
    #[error("{0} is older, and goes first")]
    OlderOperation(&'a str),
    #[error("{1}")]
    Holders(String, Behind),
    #[error("{1}; {0} waits for a person")]
    StuckHolders(String, Behind),
    #[error(
        "the fleet is signing in on its hosts; if that lasts, its status and the controller's log say why"
    )]
    SignIn,
    #[error("{} of HostFleet {} has been at work on these machines since {}, and goes first{}", .0.operation, .1.fleet(), .0.since, .1)]
    OtherFleet(&'a Work, Rival<'a>),
    #[error("{1}{2}")]
    Held(String, Behind, WayBack<'a>),
    #[error("no host starts until spec.suspend is cleared")]
    Suspended,
    #[error("{0}")]
    NoBatch(NoBatch),
    #[error("{0}")]
    Marks(Refusal),
    #[error("its HostFleet is being deleted")]
    FleetIsGoing,
    #[error("its fleet was stopped by {} at {}, and takes no other operation until a Start has run", .0.operation, .0.since)]
    FleetStopped(&'a crate::api::Stopped),
    #[error("{}", head(&.0.to_string(), 2000))]
    Mending(&'a Problem),
}

impl Wait<'_> {
    pub fn shown(self, since: Time) -> Waiting {
        use WaitReason::*;
        let message = self.to_string();
        let (reason, on, until) = match self {
            Self::Record { name, .. } | Self::OwnWrite(name) => (Records, name.into(), None),
            Self::Soak { hosts, until } => (Soak, hosts, Some(until)),
            Self::Gate { name, until } => (Gate, format!("gate {name:?}"), Some(until)),
            Self::Window(opens) => (Window, WINDOWS.into(), Some(opens)),
            Self::DependencyMissing(name) => (MissingObject, name.into(), None),
            Self::DependencyFailed(name) => (DependencyFailed, name.into(), None),
            Self::DependencyStuck(name) => (HeldByOperation, name.into(), None),
            Self::Dependency(name) => (Dependency, name.into(), None),
            Self::Cycle(_) => (InvalidSpec, "spec.dependsOn".into(), None),
            Self::FleetStopped(stop) => (FleetStopped, stop.operation.clone(), None),
            Self::Busy(hosts) => (Busy, hosts, None),
            Self::OlderOperation(name) => (RunningOperation, name.into(), None),
            Self::Holders(names, Behind::HeldHosts(_)) => (HeldHosts, names, None),
            Self::Holders(names, _) => (RunningOperation, names, None),
            Self::StuckHolders(names, _) => (HeldByOperation, names, None),
            Self::SignIn => (Connection, "the hosts".into(), None),
            Self::OtherFleet(work, rival) => {
                (OtherFleet, format!("{} of {}", work.operation, rival.fleet()), None)
            }
            Self::Held(hosts, ..) => (Held, hosts, None),
            Self::Suspended => (Suspended, "spec.suspend".into(), None),
            Self::NoBatch(_) => (InvalidSpec, "budgets".into(), None),
            Self::Marks(_) => (InvalidSpec, ON_MARKS.into(), None),
            Self::Mending(Problem::Missing { kind, name }) => (MissingObject, format!("{kind}/{name}"), None),
            Self::Mending(Problem::Invalid(_)) | Self::FleetIsGoing => (InvalidSpec, "spec".into(), None),
        };
        Waiting { reason, on, message, since, until }
    }
}

/// How a release begins to say that its host fails a check. The command line knows that by it.
pub const UNHEALTHY: &str = "it does not pass check";

/// What a release waits for.
#[derive(Debug, Error, PartialEq)]
pub enum ReleaseWait {
    #[error("begun")]
    Begun,
    #[error("running its {0}")]
    Running(Place),
    #[error("{UNHEALTHY} {0:?} yet")]
    Check(String),
    #[error("a step of the operation that abandoned it still runs")]
    EarlierStep,
    #[error("{0}")]
    Step(Delay),
    #[error("{0}")]
    Secrets(Problem),
    #[error("{0}")]
    Host(String),
}
