//! What halts an operation, or blocks it.

use itertools::Itertools;
use thiserror::Error;

use super::Refusal;
use super::Rival;
use crate::api::{Duration, HaltReason, RollbackCause, Time, WaitReason, Waiting};
use crate::plan::{Excess, Failure, head, listed};

#[derive(Debug, Error)]
pub enum Obstacle<'a> {
    /// A step's fault or its request for approval, already said of its host.
    #[error("{1}")]
    Host(HaltReason, String),
    #[error("{}. It has been rolled back, and serves again", .0.message)]
    RolledBack(&'a RollbackCause),
    #[error("{}. It was not rolled back, since rollback.when does not pass: {}", .0.message, .1)]
    NotRolledBack(&'a RollbackCause, &'a str),
    #[error("{host} lost its hold in HostFleet {fleet}, and was left as it is")]
    HoldLost { host: &'a str, fleet: &'a str },
    #[error("batch {0} is done, and needs approval")]
    BatchApproval(usize),
    #[error("{host} could not say whether it goes last: {}", head(.why, 500))]
    RoleUnknown { host: String, why: String },
    #[error("{hosts} could not say whether it is {probe}: {}", head(.why, 500))]
    ProbeError { probe: &'static str, hosts: String, why: String },
    #[error("gate {:?} fails during the soak: {}", .0.name, head(&.0.message, 500))]
    GateInSoak(&'a Failure),
    #[error("no Bootstrap can run, for {0}")]
    Bootstrap(Refusal),
    /// As [`Block::shown`] has it.
    #[error("{}", .0.message)]
    Blocked(Waiting),
}

impl Obstacle<'_> {
    /// For those of the hosts whose answer is an error, if there are any.
    pub fn of_errors<'h>(
        probe: &'static str,
        answers: impl Iterator<Item = (&'h String, &'h Result<bool, String>)>,
    ) -> Option<Self> {
        let (hosts, causes): (Vec<_>, Vec<_>) =
            answers.filter_map(|(host, it)| Some((host, it.as_ref().err()?))).unzip();
        Some(Self::ProbeError { probe, why: (*causes.first()?).clone(), hosts: listed(hosts) })
    }

    pub fn reason(&self) -> HaltReason {
        match self {
            Self::Host(reason, _) => *reason,
            Self::RolledBack(_) => HaltReason::RolledBack,
            Self::NotRolledBack(cause, _) => cause.reason,
            Self::HoldLost { .. } => HaltReason::OutcomeUnknown,
            Self::BatchApproval(_) => HaltReason::Approval,
            Self::RoleUnknown { .. } => HaltReason::RoleUnknown,
            Self::ProbeError { .. } => HaltReason::ProbeError,
            Self::GateInSoak(_) => HaltReason::SoakFailed,
            Self::Bootstrap(_) => HaltReason::InvalidSpec,
            Self::Blocked(block) if block.reason == WaitReason::GateFailed => HaltReason::GateFailed,
            Self::Blocked(_) => HaltReason::BudgetExceeded,
        }
    }
}

/// A budget or a gate refuses, and not for the sake of a running operation.
pub enum Block<'a> {
    Gate { failure: &'a Failure, within: Duration },
    Budget { excess: &'a Excess, next: String, advice: Advice, rival: Option<Rival<'a>> },
}

impl Block<'_> {
    /// An error that differs each time must not cause a write each time, so the `stored` one is kept.
    pub fn shown(&self, stored: Option<&Waiting>, since: Time) -> Waiting {
        let (reason, on, facts, errors, advice) = match self {
            Self::Gate { failure, within } => {
                let on = format!("gate {:?}", failure.name);
                let error = format!(" did not pass within {within}: {}", head(&failure.message, 500));
                (WaitReason::GateFailed, on.clone(), on, error, String::new())
            }
            Self::Budget { excess, next, advice, rival } => (
                WaitReason::BudgetExceeded,
                excess.title.clone(),
                format!("{}; next is {next}. ", excess.sentence),
                excess.errors.iter().map(|error| format!("{error}. ")).collect(),
                excess.remedy.clone().unwrap_or_else(|| advice.to_string()) + &rival.iter().join(""),
            ),
        };
        let is_same = |old: &&Waiting| {
            old.reason == reason && old.message.starts_with(&facts) && old.message.ends_with(&advice)
        };
        let kept = stored.filter(is_same).map(|old| old.message.clone());
        let message = kept.unwrap_or(format!("{facts}{errors}{advice}"));
        Waiting { reason, on, message, since, until: None }
    }
}

#[derive(Clone, Copy, Debug, Error, PartialEq)]
pub enum Advice {
    #[error("Repair whatever replicaSetsFrom asks")]
    RepairLiveSets,
    #[error("Bring the missing Nodes back, or lower nodes.expectedCount")]
    RestoreNodes,
    #[error(
        "Repair or retire the hosts that are down, or set unhealthyTargets: First to let this operation repair them (a new exec or start takes --unhealthy-targets first)"
    )]
    RepairTargets,
    #[error("Repair the hosts that are down, and release or retire the abandoned ones")]
    ReleaseAbandoned,
    #[error("Repair the hosts that are down, or retire them, which marks them outOfService")]
    RepairOrRetire,
    #[error("Repair or release the hosts that are down")]
    RepairOrRelease,
    #[error("Raise that limit until these hosts are back, or cancel")]
    RaiseLimit,
}
