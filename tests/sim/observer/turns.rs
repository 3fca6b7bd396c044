//! The end of a host's turn, and of an operation.

use super::course::notifiers;
use super::facts::Lap;
use crate::api::{HostState, HostStatus, Phase, RollingOperation, StepPhase, UnhealthyTargets};
use crate::sim::world::World;

impl World {
    /// Takes note of where the status has the host.
    pub(super) fn observe_host(&mut self, old: &RollingOperation, new: &RollingOperation, host: &HostStatus) {
        let since = self.really(host.since);
        let (name, at) = (new.metadata.name.as_deref().unwrap(), self.machine_named(&host.name));
        let lap = self.observer.operations[name].lap(Some(at));
        let was = old.state().hosts.iter().find(|was| was.name == host.name);
        if host.rollback.is_some() && !lap.is_rollback {
            self.observe_rollback(old, new, host);
        }
        if host.state == HostState::Releasing && was.is_none_or(|was| was.state != host.state) {
            self.host_mut(at).releasing = Some((host.epoch, self.now()));
        }
        let (written_at, facts) = (self.now(), self.facts_mut(name));
        facts.epochs.insert(host.epoch);
        facts.admitted.insert(at);
        if host.rollback.is_some() != lap.is_rollback {
            facts.laps.insert(at, Lap { is_rollback: !lap.is_rollback, ..lap });
            facts.rollback_since.insert(at, written_at);
            facts.finished_at.remove(&at);
        }
        if host.state == HostState::Releasing
            && host.rollback.is_some()
            && was.is_some_and(|was| was.state != host.state)
        {
            facts.recap.rescued += 1;
        }
        if host.step.is_none() && !facts.finished_at.contains_key(&at) {
            facts.finished_at.insert(at, since);
            if host.unchanged {
                facts.unchanged.insert(at);
                facts.were_well.extend(host.kept.repair.is_none().then_some(at));
                self.reach("an unchanged host");
            }
            if let Some(step) = self.step_left(name, at, host.unchanged) {
                self.violate(
                    "Order",
                    format!("{name} is through with {}, and {step} has not succeeded", host.name),
                );
            }
        }
    }

    fn step_left(&self, name: &str, at: usize, is_unchanged: bool) -> Option<String> {
        let facts = &self.observer.operations[name];
        let lap = facts.lap(Some(at));
        let is_needed = |phase| match (is_unchanged, facts.is_cancelled) {
            (true, _) => matches!(phase, StepPhase::Prepare | StepPhase::Restart),
            (false, true) => phase >= StepPhase::Resume,
            (false, false) => true,
        };
        let mut course = self.course(name, Some(at), lap).into_iter();
        let left = course.find(|stage| is_needed(stage.0) && !self.is_past(name, Some(at), lap, *stage));
        left.map(|(_, step)| step.name.clone())
    }

    pub(super) fn has_passed_all_of(&self, name: &str, phase: StepPhase) -> bool {
        let mut steps = self.course(name, None, Lap::default()).into_iter();
        steps.all(|stage| stage.0 != phase || self.is_past(name, None, Lap::default(), stage))
    }

    pub(super) fn observe_end_of(&mut self, name: &str, new: &RollingOperation) {
        let status = new.state();
        if let Some(why) = status.started_at.and_then(|_| self.ending_flaw(name, new)) {
            self.violate(
                "Order",
                format!("{name} ended {:?} with {:?}, though {why}", status.phase, status.progress),
            );
        }
        if status.phase == Phase::Succeeded {
            self.reach(&format!("{name} succeeded"));
            if !status.cursor.not_due.is_empty() {
                self.reach("a host that is not due");
            }
            let facts = &self.observer.operations[name];
            if facts
                .targets
                .iter()
                .any(|at| !facts.admitted.contains(at) && self.has_been_through(*at, facts))
            {
                self.reach(if facts.procedure().joins() { "a skip by joining" } else { "a skip by runKey" });
            }
        }
    }

    fn ending_flaw(&self, name: &str, new: &RollingOperation) -> Option<&'static str> {
        let (facts, status) = (&self.observer.operations[name], new.state());
        let (progress, procedure) = (&status.progress, facts.procedure());
        let is_through = |at: &usize| facts.finished_at.contains_key(at) && !facts.lap(Some(*at)).is_rollback;
        let has_no_work = |at: &usize| {
            let mut course = self.course(name, Some(*at), Lap::default()).into_iter();
            procedure.prepare.is_empty()
                && !course.any(|(phase, step)| {
                    phase == StepPhase::Restart && notifiers(procedure, step).next().is_none()
                })
        };
        let may_be_skipped = |at: &usize| {
            self.host(*at).was_retired
                || self.has_been_through(*at, facts)
                || self.has_said(*at, "due false", Some(facts.created_at))
                || facts.specs.iter().any(|spec| spec.unhealthy_targets == UnhealthyTargets::Skip)
        };
        let done = facts.targets.iter().filter(|at| is_through(at) && !facts.unchanged.contains(at)).count();
        let succeeded = status.phase == Phase::Succeeded;
        let owes_after = facts.has_opened && !procedure.after.is_empty();
        [
            (progress.done > done, "the hosts saw fewer done"),
            (!status.hosts.is_empty(), "hosts are in flight"),
            (
                succeeded && progress.done + progress.unchanged + progress.skipped != facts.targets.len(),
                "that does not add up",
            ),
            (
                succeeded
                    && !facts
                        .targets
                        .iter()
                        .all(|at| is_through(at) || has_no_work(at) || may_be_skipped(at)),
                "a target was left out",
            ),
            (owes_after && !facts.has_closed, "after has not begun"),
            (
                owes_after && !facts.is_cancelled && !self.has_passed_all_of(name, StepPhase::After),
                "after has not succeeded",
            ),
            (
                !facts.is_cancelled
                    && facts.announced.iter().any(|told| *told != format!("{:?}", status.phase)),
                "after was told otherwise",
            ),
        ]
        .into_iter()
        .find_map(|(holds, why)| holds.then_some(why))
    }
}
