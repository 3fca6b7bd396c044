//! What a host in flight carries from one step to the next.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Endpoint, HaltReason, Journal, Place, StepPhase, Time, is_false};

// What a host keeps whatever its state. It is flattened, so a doc comment would describe the host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kept {
    /// When the sweep ended that last found room for it in the budgets.
    pub judged_at: Time,
    /// Set if it was unavailable already: the only limits that its restart takes anything from.
    pub repair: Option<Vec<String>>,
    /// Its journal, once opened.
    pub journal: Option<Journal>,
    /// The marks in its `stateDir`, if the operation uses any.
    pub marks: Option<MarksStatus>,
    /// A step of `prepare` has changed something, or may have.
    #[serde(default, skip_serializing_if = "is_false")]
    pub altered: bool,
    /// `drainNode` has succeeded, which must still be so when it restarts.
    #[serde(default, skip_serializing_if = "is_false")]
    pub drained: bool,
    /// The results that later steps read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<StepOutcome>,
    /// The steps of `restart` that are due by notification.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notified: Vec<String>,
    /// The backups that hold what last served, and so are not to be replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unproven: Vec<String>,
}

/// A host on which a step with `runOn` runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Site {
    /// Its name.
    pub host: String,
    /// How it is reached.
    pub endpoint: Endpoint,
    /// The journal that it keeps for the host that the step is about.
    pub journal: Journal,
    /// The step is over here.
    #[serde(default, skip_serializing_if = "is_false")]
    pub done: bool,
    /// The step runs here while it runs on the others.
    #[serde(default, skip_serializing_if = "is_false")]
    pub parallel: bool,
}

/// The site whose turn it is.
pub fn next_site(sites: &[Site]) -> Option<&Site> {
    sites.iter().find(|site| !site.done)
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StepOutcome {
    /// The step.
    pub name: String,
    /// It changed something.
    #[serde(skip_serializing_if = "is_false")]
    pub changed: bool,
    /// It did not run.
    #[serde(skip_serializing_if = "is_false")]
    pub skipped: bool,
    /// It failed, and that was ignored.
    #[serde(skip_serializing_if = "is_false")]
    pub failed: bool,
    /// Of a command or a script.
    pub exit_code: Option<i32>,
    /// Of an HTTP reply.
    pub status: Option<u16>,
    /// Its whole stdout or body, unless that is too long or may hold a secret.
    pub output: Option<String>,
    /// A body that may hold a secret, encrypted by the Secret that its request was sent with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sealed: Option<String>,
}

/// What a host remembers of one Procedure, whatever becomes of the operation.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Notes {
    /// The `runKey` that it last completed.
    pub run_key: Option<String>,
    /// Steps of `restart` that have been notified, or may have been, and have not succeeded since.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub due: Vec<String>,
    /// Backups whose files have been replaced, or may have been, in a turn that has not completed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unproven: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MarksStatus {
    #[serde(flatten)]
    pub notes: Notes,
    /// A ScaleOut or a Bootstrap has completed on it.
    #[serde(skip_serializing_if = "is_false")]
    pub joined: bool,
    /// It has completed this operation, which is from Git.
    #[serde(skip_serializing_if = "is_false")]
    pub completed: bool,
    /// Counts this hold's writes, so that a late one cannot undo a newer.
    pub serial: u32,
    /// The host has yet to confirm them.
    #[serde(skip_serializing_if = "is_false")]
    pub pending: bool,
}

/// The failure that a rollback answers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RollbackCause {
    /// The step that failed; none for the soak.
    pub step: Option<Place>,
    /// Its last attempt.
    pub attempt: u32,
    /// Why, in one word.
    pub reason: HaltReason,
    /// What happened.
    pub message: String,
}

impl RollbackCause {
    /// Whether the host was wholly drained when it failed, so that its rollback takes nothing more.
    pub fn left_it_drained(&self) -> bool {
        self.step.as_ref().is_some_and(|step| matches!(step.phase, StepPhase::Restart | StepPhase::WaitReady))
    }
}
