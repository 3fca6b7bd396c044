use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::template::{Scope, Value};
use super::{Fleet, Host, Within};
use crate::api::{
    Endpoint, FrozenPlan, KeyRef, Place, Probe, ProcedureSpec, RollbackTrigger, Step, StepKind, StepPhase,
    Strings,
};

/// The version of [`FrozenPlan`] that this controller writes.
pub const PLAN_FORMAT: u32 = 1;
/// The name under which the fleet's checks, and a rollback's `when`, are recorded as a step.
pub const CHECKS: &str = "checks";

/// A frozen plan, indexed for use.
#[derive(Debug)]
pub struct Plan {
    pub frozen: FrozenPlan,
    pub targets: Vec<Target>,
    /// Every stage of the Procedure, in the order of their phases. No one host passes them all.
    pub stages: Vec<Stage>,
    /// The steps whose results have to be kept.
    pub read_steps: BTreeSet<String>,
    pub(super) handlers: BTreeSet<String>,
    /// By step, the Secret behind its reply.
    pub(super) private_replies: BTreeMap<String, String>,
    config_maps: BTreeMap<String, Arc<[u8]>>,
    positions: HashMap<String, usize>,
    vars: Arc<Strings>,
    params: Value,
    operation: [(&'static str, Value); 2],
}

#[derive(Debug)]
pub struct Target {
    pub name: String,
    /// Its place among the Procedure's `order`.
    pub rank: usize,
    pub unchanged: bool,
    pub skipped: bool,
    labels: Arc<Strings>,
    vars: Arc<Strings>,
}

#[derive(Debug)]
pub struct Stage {
    pub place: Place,
    /// `None` for the fleet's checks, and for a rollback's `when`.
    pub step: Option<Step>,
}

/// How a plan names one key of a ConfigMap.
fn config_map_entry(key: &KeyRef) -> String {
    format!("{}/{}", key.name, key.key)
}

/// As [`FrozenPlan::config_maps`]: the one key of a ConfigMap, or all of them.
pub fn frozen_entries(name: &str, key: Option<&String>, map: &BTreeMap<String, Vec<u8>>) -> Strings {
    let wanted = map.iter().filter(|(its, _)| key.is_none_or(|key| key == *its));
    wanted.map(|(key, content)| (format!("{name}/{key}"), BASE64_STANDARD.encode(content))).collect()
}

impl Plan {
    pub fn new(frozen: FrozenPlan, operation: &str, operation_id: &str) -> Result<Self, String> {
        if frozen.format != PLAN_FORMAT {
            return Err(format!(
                "its plan has format {}, which only a newer controller can read",
                frozen.format
            ));
        }
        let mut targets = Vec::new();
        for group in &frozen.targets {
            let (labels, vars) = (Arc::new(group.labels.clone()), Arc::new(group.vars.clone()));
            let rank = rank(&frozen.procedure, &labels);
            targets.extend(group.hosts.iter().map(|name| Target {
                name: name.clone(),
                rank,
                unchanged: group.unchanged,
                skipped: group.skipped,
                labels: labels.clone(),
                vars: vars.clone(),
            }));
        }
        let decode = |(entry, text): (&String, &String)| {
            Ok((entry.clone(), BASE64_STANDARD.decode(text).within(entry)?.into()))
        };
        let plan = Self {
            positions: targets.iter().map(|target| target.name.clone()).zip(0..).collect(),
            stages: stages(&frozen.procedure),
            read_steps: BTreeSet::new(),
            private_replies: super::sealed::private_replies(&frozen.procedure),
            handlers: frozen.procedure.steps().flat_map(|step| step.notify.clone()).collect(),
            config_maps: frozen.config_maps.iter().map(decode).collect::<Result<_, String>>()?,
            vars: Arc::new(frozen.vars.clone()),
            params: Arc::new(frozen.params.clone()).into(),
            operation: [("name", operation.into()), ("id", operation_id.into())],
            targets,
            frozen,
        };
        Ok(Self { read_steps: plan.find_read_steps(), ..plan })
    }

    pub fn procedure(&self) -> &ProcedureSpec {
        &self.frozen.procedure
    }

    pub fn position(&self, host: &str) -> Option<usize> {
        self.positions.get(host).copied()
    }

    pub fn stage_index(&self, place: &Place) -> Option<usize> {
        self.stages.iter().position(|stage| stage.place == *place)
    }

    /// The first stage of a host's way that lies in this phase or a later one.
    pub fn first_stage(&self, phase: StepPhase, in_rollback: bool) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.place.phase >= phase && stage.is_on_way(in_rollback))
    }

    /// The stage that follows `place`, if that is not the last of a host's way, of `before` or of `after`.
    pub fn next_stage(&self, place: &Place, in_rollback: bool) -> Option<&Stage> {
        let mut later = self.stages.iter().skip(self.stage_index(place)? + 1);
        if place.phase.runs_once() {
            return later.find(|stage| stage.place.phase == place.phase);
        }
        later.find(|stage| stage.is_on_way(in_rollback))
    }

    /// The rollback's `when`, if this is its stage.
    pub fn precondition(&self, stage: &Stage) -> Option<&Probe> {
        let is_it = stage.step.is_none() && stage.place.phase == StepPhase::Rollback;
        self.procedure().rollback.as_ref().filter(|_| is_it)?.when.as_ref()
    }

    /// Whether a definite failure in this phase, or with none in the soak, starts the rollback unasked.
    pub fn rolls_back_after(&self, phase: Option<StepPhase>) -> bool {
        let trigger = match phase {
            Some(StepPhase::Before | StepPhase::Rollback | StepPhase::After) => return false,
            Some(StepPhase::Prepare) => RollbackTrigger::Prepare,
            Some(StepPhase::Drain) => RollbackTrigger::Drain,
            Some(StepPhase::Restart) => RollbackTrigger::Restart,
            Some(StepPhase::WaitReady) => RollbackTrigger::WaitReady,
            Some(StepPhase::Resume) => RollbackTrigger::Resume,
            Some(StepPhase::Postcheck) => RollbackTrigger::Postcheck,
            None => RollbackTrigger::Soak,
        };
        self.procedure().rollback.as_ref().is_some_and(|rollback| rollback.after.contains(&trigger))
    }

    /// Whether any step runs in the journal of the host that it is about.
    pub fn runs_on_hosts(&self) -> bool {
        self.stages.iter().any(|stage| stage.kind() == StepKind::Program && !stage.runs_elsewhere())
    }

    pub fn has_handlers(&self) -> bool {
        !self.handlers.is_empty()
    }

    /// A target with the labels and variables that it had at the start.
    pub fn host(&self, name: &str, endpoint: &Endpoint) -> Option<Host> {
        let Target { name, labels, vars, .. } = &self.targets[self.position(name)?];
        let (name, labels, vars) = (name.clone(), labels.clone(), vars.clone());
        Some(Host { name, endpoint: endpoint.clone(), labels, vars, out_of_service: None, joining: false })
    }

    /// A target as checks see it: as it is now, but for its address.
    pub fn live_host(&self, fleet: &Fleet, name: &str, endpoint: &Endpoint) -> Option<Host> {
        let live = fleet.inventory.get(name).map(|live| Host { endpoint: endpoint.clone(), ..live.clone() });
        live.or_else(|| self.host(name, endpoint))
    }

    /// What the Procedure's templates see. `before` and `after` are about no host.
    pub fn scope(&self, host: Option<&Host>) -> Scope {
        host.map_or_else(|| Scope::of_fleet(&self.vars), |host| Scope::of_host(host, &self.vars))
            .with("params", self.params.clone())
            .with("operation", Value::from_pairs(self.operation.clone()))
    }

    /// `operation`, as the steps of `after` see it.
    pub fn operation(&self, result: &str) -> Value {
        Value::from_pairs(self.operation.iter().cloned().chain([("result", result.into())]))
    }

    /// All its keys.
    pub(super) fn whole_config_map(&self, name: &str) -> impl Iterator<Item = (&str, &Arc<[u8]>)> {
        self.config_maps
            .iter()
            .filter_map(move |(entry, content)| Some((entry.strip_prefix(name)?.strip_prefix('/')?, content)))
    }

    /// The sources of a `files` step's templates.
    pub(super) fn templates_of(&self, step: &Step) -> Vec<String> {
        let files = step
            .files
            .iter()
            .filter(|files| files.template && !files.restores)
            .flat_map(|files| self.sources(files));
        files.map(|(_, content)| String::from_utf8_lossy(&content).into()).collect()
    }

    pub(super) fn config_map(&self, key: &KeyRef) -> Result<Arc<[u8]>, String> {
        let content = self.config_maps.get(&config_map_entry(key)).cloned();
        content.ok_or_else(|| format!("ConfigMap {:?} has no key {:?}", key.name, key.key))
    }
}

impl Stage {
    pub fn kind(&self) -> StepKind {
        self.step.as_ref().map_or(StepKind::Probe, Step::kind)
    }

    /// Whether it is a program with `runOn`.
    pub fn runs_elsewhere(&self) -> bool {
        self.kind() == StepKind::Program && self.step.as_ref().is_some_and(|step| step.run_on.is_some())
    }

    /// The checks at the end of `prepare`, which stand in for the later ones on a host that needs no restart.
    pub fn checks_unrestarted(&self) -> bool {
        self.step.is_none() && self.place.phase == StepPhase::Prepare
    }

    /// A rollback's steps take the place of `restart`. Its `when` is asked before its way begins.
    fn is_on_way(&self, in_rollback: bool) -> bool {
        match self.place.phase {
            StepPhase::Before | StepPhase::After => false,
            StepPhase::Prepare | StepPhase::Restart => !in_rollback,
            StepPhase::Rollback => in_rollback && self.step.is_some(),
            StepPhase::Drain | StepPhase::WaitReady | StepPhase::Resume | StepPhase::Postcheck => true,
        }
    }
}

pub(super) fn rank(procedure: &ProcedureSpec, labels: &Strings) -> usize {
    let rank =
        procedure.order.iter().position(|selector| selector.matches(labels)).unwrap_or(procedure.order.len());
    if procedure.stops() { procedure.order.len() - rank } else { rank }
}

fn stages(procedure: &ProcedureSpec) -> Vec<Stage> {
    let mut stages = Vec::new();
    for (phase, _) in procedure.phases() {
        let stage = |name: &str, step| Stage { place: Place { phase, name: name.into() }, step };
        if phase == StepPhase::Rollback
            && procedure.rollback.as_ref().is_some_and(|rollback| rollback.when.is_some())
        {
            stages.push(stage(CHECKS, None));
        }
        stages.extend(
            super::implied::steps_of(procedure, phase)
                .iter()
                .map(|step| stage(&step.name, Some(step.clone()))),
        );
        let ends_in_checks = match phase {
            StepPhase::Prepare => !procedure.prepare.is_empty() && procedure.is_budgeted(),
            _ => matches!(phase, StepPhase::WaitReady | StepPhase::Postcheck) && !procedure.stops(),
        };
        if ends_in_checks {
            stages.push(stage(CHECKS, None));
        }
    }
    stages
}
