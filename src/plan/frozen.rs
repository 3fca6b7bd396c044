use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};

use super::template::{Scope, Value};
use super::{Host, Within};
use crate::api::{Endpoint, FrozenPlan, KeyRef, Place, Probe, ProcedureSpec, Step, StepPhase, Strings};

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
    pub course: Vec<Stage>,
    /// The steps whose results have to be kept.
    pub read_steps: BTreeSet<String>,
    pub(super) handlers: BTreeSet<String>,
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
pub fn config_map_entry(key: &KeyRef) -> String {
    format!("{}/{}", key.name, key.key)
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
            positions: targets
                .iter()
                .enumerate()
                .map(|(position, target)| (target.name.clone(), position))
                .collect(),
            course: course(&frozen.procedure),
            read_steps: BTreeSet::new(),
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
        self.course.iter().position(|stage| stage.place == *place)
    }

    /// The first stage of a host's way that lies in this phase or a later one.
    pub fn first_stage(&self, phase: StepPhase, in_rollback: bool) -> Option<&Stage> {
        self.course.iter().find(|stage| stage.place.phase >= phase && stage.is_on_way(in_rollback))
    }

    /// The stage that follows `place`, if that is not the last of a host's way, of `before` or of `after`.
    pub fn next_stage(&self, place: &Place, in_rollback: bool) -> Option<&Stage> {
        let mut later = self.course.iter().skip(self.stage_index(place)? + 1);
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

    pub fn has_handlers(&self) -> bool {
        !self.handlers.is_empty()
    }

    /// A target with the labels and variables that it had at the start.
    pub fn host(&self, name: &str, endpoint: &Endpoint) -> Option<Host> {
        let Target { name, labels, vars, .. } = &self.targets[self.position(name)?];
        let (name, labels, vars) = (name.clone(), labels.clone(), vars.clone());
        Some(Host { name, endpoint: endpoint.clone(), labels, vars, out_of_service: None, joining: false })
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

    pub(super) fn config_map(&self, key: &KeyRef) -> Result<Arc<[u8]>, String> {
        let content = self.config_maps.get(&config_map_entry(key)).cloned();
        content.ok_or_else(|| format!("ConfigMap {:?} has no key {:?}", key.name, key.key))
    }
}

impl Stage {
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
    procedure.order.iter().position(|selector| selector.matches(labels)).unwrap_or(procedure.order.len())
}

fn course(procedure: &ProcedureSpec) -> Vec<Stage> {
    let mut course = Vec::new();
    for (phase, steps) in procedure.phases() {
        let stage = |name: &str, step| Stage { place: Place { phase, name: name.into() }, step };
        if phase == StepPhase::Rollback
            && procedure.rollback.as_ref().is_some_and(|rollback| rollback.when.is_some())
        {
            course.push(stage(CHECKS, None));
        }
        course.extend(steps.iter().map(|step| stage(&step.name, Some(step.clone()))));
        if matches!(phase, StepPhase::WaitReady | StepPhase::Postcheck) {
            course.push(stage(CHECKS, None));
        }
    }
    course
}
