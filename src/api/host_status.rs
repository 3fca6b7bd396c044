use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Choice, Kept, RollbackCause, Site, Time, is_false};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostStatus {
    /// The host; none for the steps of `before` and `after`.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// What it is doing, or waiting for.
    pub state: HostState,
    /// The step that it is at, until it has passed them all.
    pub step: Option<Place>,
    /// How many attempts of that step have begun.
    #[serde(default)]
    pub attempt: u32,
    /// When it entered this state.
    pub since: Time,
    /// When the controller stops waiting for it.
    pub deadline: Option<Time>,
    /// The epoch of its hold.
    pub epoch: u64,

    /// Steps of `prepare` have run for it, or may have, and no others.
    #[serde(default, skip_serializing_if = "is_false")]
    pub prepared: bool,
    /// No restart step is left to run, so it is not drained.
    #[serde(default, skip_serializing_if = "is_false")]
    pub unchanged: bool,
    /// A step from `drain` on has run for it, or may have.
    #[serde(default, skip_serializing_if = "is_false")]
    pub touched: bool,

    /// A restart step has succeeded, so it goes on to the end even if the operation stops.
    #[serde(default, skip_serializing_if = "is_false")]
    pub restarted: bool,
    /// It is being resumed without a restart, because of `onCancel`.
    #[serde(default, skip_serializing_if = "is_false")]
    pub reverting: bool,
    /// Its attempt gave no final answer, and may yet run.
    #[serde(rename = "unsettled", default, skip_serializing_if = "is_false")]
    pub may_yet_run: bool,
    /// The decision that takes effect once that attempt has been read back.
    pub decided: Option<Choice>,
    /// Where its step runs, if that has `runOn`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<Site>,
    #[serde(flatten)]
    pub kept: Kept,
    /// Why it is being rolled back.
    pub rollback: Option<RollbackCause>,
}

impl HostStatus {
    /// It stands for the operation itself, at a step of `before` or `after`.
    pub fn is_operation(&self) -> bool {
        self.name.is_empty()
    }

    pub fn phase(&self) -> Option<StepPhase> {
        self.step.as_ref().map(|place| place.phase)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum HostState {
    // `step` is still to begin, for the first time or once more.
    #[default]
    Due,
    Running,
    Halted,
    // Every step has succeeded; it waits for its batch's soak.
    Finished,
    // Its part is over, and its marks are being written.
    Marking,
    // It leaves once the ledger shows that its hold has gone, is as it was before, or is abandoned.
    Releasing,
    Returning,
    Abandoning,
    // As `Returning`, but it has had its turn.
    Passing,
}

impl HostState {
    pub fn is_leaving(self) -> bool {
        matches!(self, Self::Releasing | Self::Returning | Self::Abandoning | Self::Passing)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    /// The journal's random id. Another one means that the host has forgotten what it ran.
    pub id: String,
    /// The host's boot id.
    pub boot_id: String,
}

impl Journal {
    /// Whether what the host gave as its boot id is one.
    pub fn has_boot_id(&self) -> bool {
        self.boot_id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && self.boot_id.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// The phase of the Procedure.
    pub phase: StepPhase,
    /// The step's name; `checks` for the fleet's checks.
    pub name: String,
}

// In the order in which they run, on which safety rests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StepPhase {
    Before,
    Prepare,
    Drain,
    Restart,
    Rollback,
    WaitReady,
    Resume,
    Postcheck,
    After,
}

impl StepPhase {
    /// Whether a step of this phase takes capacity away.
    pub fn disrupts(self) -> bool {
        matches!(self, Self::Drain | Self::Restart | Self::Rollback)
    }

    pub fn precedes_readiness(self) -> bool {
        self < Self::WaitReady
    }

    pub fn restarts(self) -> bool {
        matches!(self, Self::Restart | Self::Rollback)
    }

    /// Whether its steps run once an operation, rather than for each host.
    pub fn runs_once(self) -> bool {
        matches!(self, Self::Before | Self::After)
    }
}

impl fmt::Display for StepPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} step {:?}", self.phase, self.name)
    }
}
