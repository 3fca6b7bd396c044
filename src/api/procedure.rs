use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Evidence, Probe, Selector, Step, StepPhase, one_probe};

/// How one host is maintained. Each phase may be empty.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "rollgate.io", version = "v1alpha1", kind = "Procedure", namespaced, category = "rollgate")]
#[kube(doc = "The steps that maintain one host.")]
#[kube(
    printcolumn = r#"{"name":"Type","type":"string","jsonPath":".spec.type"}"#,
    printcolumn = r#"{"name":"Ready timeout","type":"string","jsonPath":".spec.readyTimeout"}"#,
    printcolumn = r#"{"name":"Stable for","type":"string","jsonPath":".spec.stableFor"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "self.type in ['Restart', 'Stop'] || !(has(self.drain) && size(self.drain) > 0) && !has(self.last)",
    "message": "ScaleOut, Bootstrap and Start work on hosts that do not serve yet, so they take neither drain nor last",
}, {
    "rule": "self.type == 'Restart' || !has(self.due) && !has(self.busy)",
    "message": "due and busy go only with the type Restart",
}]))]
pub struct ProcedureSpec {
    /// `Restart`: the targets are members. `ScaleOut`: they are `joining` a cluster that exists.
    /// `Bootstrap`: they form a new one, which is refused if there is any sign of an old one. `Stop` and `Start` take the
    /// whole cluster down and bring it up, each group of `order` as one batch; a Stop goes in reverse.
    #[serde(default)]
    pub r#type: ProcedureType,
    /// Values that an operation may set, and templates see as `params`.
    #[serde(default)]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub params: Vec<Param>,
    /// Kinds of evidence that every target must have a check for.
    #[serde(default)]
    #[schemars(length(max = 4))]
    pub requires: Vec<Evidence>,
    /// Steps that run once, before the first host, on `runOn` or from the controller.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub before: Vec<Step>,
    /// Steps at the host's turn, while it still serves.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub prepare: Vec<Step>,
    /// Steps that take the host out of service.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub drain: Vec<Step>,
    /// Steps that do the maintenance. A host on which none is left to run is not drained.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub restart: Vec<Step>,
    /// Steps before the fleet's checks are awaited.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub wait_ready: Vec<Step>,
    /// Steps that put the host back in service.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub resume: Vec<Step>,
    /// Steps before the fleet's checks are awaited once more.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub postcheck: Vec<Step>,
    /// Steps that run once, however an operation that got as far as `before` ends. They see `operation.result`.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub after: Vec<Step>,
    /// How to put back a host that has definitely failed.
    pub rollback: Option<Rollback>,
    /// How long the checks at the end of `waitReady` may take to pass.
    #[serde(default = "default_ready_timeout")]
    pub ready_timeout: Duration,
    /// How long the checks at the end of `postcheck` or `prepare` may take to pass.
    #[serde(default = "default_postcheck_timeout")]
    pub postcheck_timeout: Duration,
    /// How long the checks at the end of `waitReady` must pass without a break.
    #[serde(default)]
    pub stable_for: Duration,
    /// Hosts go in the order of the first selector that they match, and those that match none after them.
    #[serde(default)]
    #[schemars(length(max = 16))]
    pub order: Vec<Selector>,
    /// Hosts for which this probe, written as in a check, passes go last, such as the leader. Asked before each batch.
    pub last: Option<Last>,
    /// A probe, written as in a check, that all targets are asked before any is held. Where it does not pass, the
    /// host is `unchanged`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [one_probe()]))]
    pub due: Option<Probe>,
    /// A probe, written as in a check, that is asked before each batch. While it passes, other hosts go first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-validations" = [one_probe()]))]
    pub busy: Option<Probe>,
    /// For a Start: the fleet's checks that cannot pass until later groups are up. They must pass at its end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub deferred_checks: Vec<String>,
}

fn default_ready_timeout() -> Duration {
    Duration::seconds(600)
}

fn default_postcheck_timeout() -> Duration {
    Duration::seconds(60)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [one_probe()]))]
pub struct Last {
    /// The hosts to ask. Default: all targets.
    pub selector: Option<Selector>,
    #[serde(flatten)]
    pub probe: Probe,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "!(has(self.enum) && has(self.pattern))", "message": "a param takes enum or pattern, not both"},
]))]
pub struct Param {
    /// Its name under `params`.
    #[schemars(length(max = 63), pattern("^[A-Za-z_][A-Za-z0-9_-]*$"))]
    pub name: String,
    /// Without one, every operation must set it.
    #[schemars(length(max = 1024))]
    pub default: Option<String>,
    /// The values allowed.
    #[serde(rename = "enum")]
    #[schemars(length(min = 1, max = 64), inner(length(max = 1024)))]
    pub choices: Option<Vec<String>>,
    /// A regular expression that the whole value must match.
    /// Default: letters, digits and `._:/@+=-`, with no leading dash.
    #[schemars(length(max = 1024))]
    pub pattern: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ProcedureType {
    #[default]
    Restart,
    ScaleOut,
    Bootstrap,
    Stop,
    Start,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Rollback {
    /// Steps that undo the maintenance. They take the place of `restart`.
    #[schemars(length(min = 1, max = 32))]
    pub steps: Vec<Step>,
    /// A probe, written as in a check, that must pass first.
    #[schemars(extend("x-kubernetes-validations" = [one_probe()]))]
    pub when: Option<Probe>,
    /// Where a definite failure starts the rollback unasked. Default: nowhere.
    #[serde(default)]
    #[schemars(length(max = 7))]
    pub after: Vec<RollbackTrigger>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum RollbackTrigger {
    Prepare,
    Drain,
    Restart,
    WaitReady,
    Resume,
    Postcheck,
    Soak,
}

impl ProcedureSpec {
    /// Every list of steps, in the order of [`StepPhase`].
    pub fn phases(&self) -> [(StepPhase, &[Step]); 9] {
        [
            (StepPhase::Before, &self.before),
            (StepPhase::Prepare, &self.prepare),
            (StepPhase::Drain, &self.drain),
            (StepPhase::Restart, &self.restart),
            (StepPhase::Rollback, self.rollback.as_ref().map_or(&[], |rollback| &rollback.steps)),
            (StepPhase::WaitReady, &self.wait_ready),
            (StepPhase::Resume, &self.resume),
            (StepPhase::Postcheck, &self.postcheck),
            (StepPhase::After, &self.after),
        ]
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.phases().into_iter().flat_map(|(_, steps)| steps)
    }

    /// The ConfigMaps that its steps take content from, each with the one key, if it is not all of them.
    pub fn config_maps(&self) -> impl Iterator<Item = (&String, Option<&String>)> {
        let keys = self.steps().filter_map(|step| step.file.as_ref()?.config_map_key_ref.as_ref());
        let whole = self.steps().filter_map(|step| step.files.as_ref()?.config_map_ref.as_ref());
        keys.map(|it| (&it.name, Some(&it.key))).chain(whole.map(|it| (&it.name, None)))
    }

    /// Its targets are not members yet.
    pub fn joins(&self) -> bool {
        matches!(self.r#type, ProcedureType::ScaleOut | ProcedureType::Bootstrap)
    }

    pub fn stops(&self) -> bool {
        self.r#type == ProcedureType::Stop
    }

    /// It takes the cluster down or brings it up, a group of `order` at a time.
    pub fn is_for_all(&self) -> bool {
        matches!(self.r#type, ProcedureType::Stop | ProcedureType::Start)
    }

    pub fn is_budgeted(&self) -> bool {
        self.r#type == ProcedureType::Restart
    }
}
