//! From a new object to a frozen plan.

use std::collections::BTreeSet;

use super::archive::plan_record_name;
use super::roll::{Roll, Running};
use super::verdict::awaits_a_person;
use crate::api::{Lifecycle, Phase, PlanSummary, Progress, RollingOperation, WaitReason};
use crate::plan::listed;

impl Running<'_, '_> {
    /// Whether the operation is under way.
    pub(super) fn start(&mut self) -> bool {
        if self.status.started_at.is_none() {
            self.prepare_to_start();
            return false;
        }
        self.show_numbers();
        true
    }

    /// Whatever it waits for, a halt included, it fails at its start deadline. A step of `before` ends first.
    pub(super) fn is_too_late(&mut self) -> bool {
        if self.operation.is_cancelled()
            || self.status.cursor.result.is_some()
            || !self.misses_start_deadline()
        {
            return false;
        }
        self.status.halts.clear();
        (0..self.status.hosts.len()).for_each(|index| self.stop_host(index, "its startDeadline has passed"));
        self.status.hosts.is_empty() && self.status.cursor.result.is_none()
    }

    fn prepare_to_start(&mut self) {
        if self.operation.is_cancelled() {
            return self.finish(Phase::Cancelled);
        }
        if !self.spec.dry_run
            && (self.misses_start_deadline() || self.is_suspended() || !self.dependencies_are_met())
        {
            (self.status.plan, self.status.progress) = (None, Progress::default());
            return;
        }
        let plan = self.plan;
        if !self.store_plan(plan) {
            return;
        }
        let stored = self.operation.state();
        let is_current = stored.observed_generation == self.operation.generation();
        let verdict = stored
            .plan
            .as_ref()
            .filter(|old| is_current && old.hash == plan.frozen.hash)
            .and_then(|plan| plan.verdict.clone());
        self.summarize_plan();
        let pinned = (1..=self.plan.frozen.batches.len()).find(|number| self.pace.is_pinned(*number));
        let batches = pinned.unwrap_or(self.plan.frozen.batches.len());
        self.status.progress = Progress { total: self.plan.targets.len(), batches, ..Progress::default() };
        if self.spec.dry_run {
            let verdict = verdict.or_else(|| self.rehearse());
            self.status.plan.iter_mut().for_each(|plan| plan.verdict.clone_from(&verdict));
            return;
        }
        self.status.started_at = Some(self.now);
        let note = format!(
            "{} targets in {batches} batches, by plan {}",
            self.plan.targets.len(),
            self.plan.frozen.hash
        );
        self.agenda.note("Started", note);
    }

    pub(super) fn summarize_plan(&mut self) {
        self.status.plan = Some(PlanSummary {
            hash: self.plan.frozen.hash.clone(),
            record: plan_record_name(self.operation, &self.plan.frozen.hash),
            batch_size: self.pace.batch_size,
            max_unavailable: self.pace.max_unavailable,
            max_failures: self.pace.max_failures,
            ramp: self.pace.ramp.clone(),
            verdict: None,
        });
    }

    /// The numbers and overrides follow edits.
    fn show_numbers(&mut self) {
        let (pace, status) = (self.pace.clone(), &mut self.status);
        if let Some(plan) = &mut status.plan {
            if plan.batch_size != pace.batch_size {
                let left = status.progress.total.saturating_sub(status.cursor.taken.len());
                status.progress.batches = status.progress.batch + left.div_ceil(pace.batch_size);
            }
            (plan.batch_size, plan.max_unavailable) = (pace.batch_size, pace.max_unavailable);
            (plan.max_failures, plan.ramp) = (pace.max_failures, pace.ramp);
        }
        let overrides = self.spec.overrides.as_ref().filter(|_| self.pace.vet(self.spec, self.fleet).is_ok());
        if self.status.overrides.as_ref() != overrides {
            self.status.overrides = overrides.cloned();
            if let Some(overrides) = overrides {
                self.agenda.warn(
                    "Overridden",
                    format!("{} set aside: {}", listed(&overrides.names), overrides.reason),
                );
            }
        }
    }
}

impl Roll<'_> {
    pub(super) fn is_suspended(&mut self) -> bool {
        if self.spec.suspend {
            self.wait(
                WaitReason::Suspended,
                "spec.suspend",
                "no host starts until spec.suspend is cleared".into(),
                None,
            );
        }
        self.spec.suspend
    }

    /// Fails the operation if no host has begun in time.
    pub(super) fn misses_start_deadline(&mut self) -> bool {
        let has_begun = self.status.cursor.batches_begun > 0
            || self.status.hosts.iter().any(|host| !host.is_operation())
            || self.status.steps.iter().any(|step| !step.host.is_empty())
            || self.status.progress.failed > 0;
        let Some(deadline) = self.spec.start_deadline.filter(|_| !has_begun && !self.spec.dry_run) else {
            return false;
        };
        if self.now < deadline {
            self.agenda.wake(deadline);
            return false;
        }
        if self.status.hosts.is_empty() {
            self.end(Phase::Failed);
        }
        true
    }

    fn dependencies_are_met(&mut self) -> bool {
        if let Some(cycle) = self.cycle() {
            self.wait(
                WaitReason::InvalidSpec,
                "spec.dependsOn",
                format!("dependsOn has a cycle: {cycle}"),
                None,
            );
            return false;
        }
        for name in &self.spec.depends_on {
            let (reason, state) = match self.sibling(name) {
                None => (WaitReason::MissingObject, "does not exist"),
                Some(other) if other.state().phase == Phase::Succeeded => continue,
                Some(other) if other.is_finished() => (
                    WaitReason::DependencyFailed,
                    "did not succeed; run it again, or take it out of dependsOn",
                ),
                Some(other) if awaits_a_person(other) => (WaitReason::HeldByOperation, "waits for a person"),
                Some(_) => (WaitReason::Dependency, "has not finished"),
            };
            self.wait(reason, name, format!("it depends on {name}, which {state}"), None);
        }
        self.waits.is_empty()
    }

    /// A chain of dependencies that leads back to this operation.
    fn cycle(&self) -> Option<String> {
        let own = self.operation.name();
        let mut visited = BTreeSet::new();
        let mut chains = vec![(self.operation, own.to_owned())];
        while let Some((operation, chain)) = chains.pop() {
            for name in &operation.spec.depends_on {
                let chain = format!("{chain} -> {name}");
                if name == own {
                    return Some(chain);
                }
                let next = self
                    .sibling(name)
                    .filter(|other| other.state().started_at.is_none() && visited.insert(name));
                chains.extend(next.map(|other| (other, chain)));
            }
        }
        None
    }
}

impl<'a> Roll<'a> {
    fn sibling(&self, name: &str) -> Option<&'a RollingOperation> {
        self.inputs.siblings.iter().map(AsRef::as_ref).find(|other| other.name() == name)
    }
}
