//! What steps pass on to later ones: results and notifications.

use std::collections::BTreeSet;

use serde_json::Value;

use super::template::{Scope, steps_in_expression, steps_in_file, steps_in_template};
use super::{Plan, Stage, applies};
use crate::api::{Step, StepOutcome, StepPhase};

impl Plan {
    /// Whether the step runs only where it has been notified.
    pub fn is_handler(&self, step: &Step) -> bool {
        self.handlers.contains(&step.name)
    }

    /// Whether some host could have no restart step left to run.
    pub fn may_spare_restart(&self) -> bool {
        let restart = &self.procedure().restart;
        !restart.is_empty() && restart.iter().all(|step| step.when.is_some() || self.is_handler(step))
    }

    /// Whether a host that has been prepared needs its drain. In doubt, it does.
    pub fn has_restart_left(&self, scope: &Scope, notified: &[String]) -> bool {
        let procedure = self.procedure();
        let is_ahead =
            |name: &String| procedure.drain.iter().chain(&procedure.restart).any(|step| step.name == *name);
        let may_apply = |step: &Step| {
            step.when.iter().flat_map(|when| steps_in_expression(when)).any(|name| is_ahead(&name))
                || applies(step, scope) != Ok(false)
        };
        let may_be_notified = |handler: &Step| {
            notified.contains(&handler.name)
                || procedure.drain.iter().any(|step| step.notify.contains(&handler.name) && may_apply(step))
        };
        let may_run = |step: &Step| may_apply(step) && (!self.is_handler(step) || may_be_notified(step));
        !procedure.is_budgeted() || procedure.restart.is_empty() || procedure.restart.iter().any(may_run)
    }

    /// What the templates of a stage may be vetted against.
    pub fn rehearsal(&self, stage: &Stage, scope: Scope) -> Scope {
        let phase = stage.place.phase;
        let is_visible = |other: &&Stage| match phase {
            StepPhase::Before | StepPhase::After => other.place.phase.runs_once(),
            _ => other.place.phase != StepPhase::After,
        };
        // A rollback may follow a failure in any phase.
        let is_later = |other: &Stage| phase == StepPhase::Rollback && other.place.phase > phase;
        let own = self.stage_index(&stage.place).unwrap_or_default();
        let earlier = self.stages.iter().enumerate().filter(|(at, other)| *at < own || is_later(other));
        let steps = earlier.map(|(_, other)| other).filter(is_visible).flat_map(|other| &other.step);
        let samples: Vec<_> = steps
            .filter(|step| self.read_steps.contains(&step.name))
            .map(|step| self.sample_result(step))
            .collect();
        let opened = samples.iter().map(|it| StepOutcome { output: Some("{}".into()), ..it.clone() });
        let scope = if phase == StepPhase::After {
            scope.with("operation", self.operation("Succeeded"))
        } else {
            scope
        };
        scope.rehearsing(&samples).with_opened(opened)
    }

    /// A result with every field that this step's can have.
    pub(super) fn sample_result(&self, step: &Step) -> StepOutcome {
        let has_output = (step.http.is_some() || step.process().is_some()) && !self.withholds_output(step);
        StepOutcome {
            name: step.name.clone(),
            exit_code: step.process().map(|_| 0),
            status: step.http.as_ref().map(|_| 200),
            output: has_output.then(|| "{}".into()),
            ..StepOutcome::default()
        }
    }

    /// The steps whose results others read.
    pub(super) fn find_read_steps(&self) -> BTreeSet<String> {
        let when = self.procedure().rollback.iter().flat_map(|rollback| &rollback.when);
        let of_steps =
            self.stages.iter().flat_map(|stage| &stage.step).flat_map(|step| self.steps_read_by(step));
        of_steps.chain(when.flat_map(reads_of)).collect()
    }

    pub fn steps_read_by(&self, step: &Step) -> BTreeSet<String> {
        let mut read = reads_of(step);
        read.extend(self.templates_of(step).iter().flat_map(|source| steps_in_file(source)));
        let template = step.file.iter().filter(|file| file.template);
        for file in template {
            let content = file.config_map_key_ref.as_ref().and_then(|key| self.config_map(key).ok());
            read.extend(content.iter().flat_map(|content| steps_in_file(&String::from_utf8_lossy(content))));
            read.extend(file.content.iter().flat_map(|content| steps_in_file(content)));
        }
        read
    }
}

fn reads_of(part: &impl serde::Serialize) -> BTreeSet<String> {
    let mut read = BTreeSet::new();
    if let Some(text) = serde_json::to_string(part).ok().filter(|text| text.contains("steps")) {
        collect_reads("", &serde_json::from_str(&text).unwrap_or_default(), &mut read);
    }
    read
}

fn collect_reads(field: &str, value: &Value, read: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if !text.contains("steps") => {}
        Value::String(text) if ["when", "expect", "changedWhen"].contains(&field) => {
            read.extend(steps_in_expression(text))
        }
        Value::String(text) => read.extend(steps_in_template(text)),
        Value::Array(items) => items.iter().for_each(|item| collect_reads(field, item, read)),
        Value::Object(fields) => fields.iter().for_each(|(field, value)| collect_reads(field, value, read)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
