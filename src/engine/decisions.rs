//! Taking up the decisions that answer halts.

use super::roll::Running;
use crate::api::{
    Choice, Decision, Halt, HaltReason, HostState, Opening, StepOutcome, StepPhase, StepResult,
};
use crate::plan::{Plan, Stage, listed};

/// How the status begins to say that a decision is refused. The command line knows a refusal by it.
pub const OBJECTION: &str = "The decision for";

impl Running<'_, '_> {
    pub(super) fn take_decisions(&mut self) {
        if self.operation.is_cancelled() {
            return self.status.halts.clear();
        }
        // Only the newest: older ones may be left in Git from an earlier object of this name.
        if let Some(decision) =
            self.spec.decisions.last().filter(|decision| !decision.halt.starts_with(&self.halt_prefix()))
        {
            self.objection = Some(format!("No halt of this operation has the id {:?}", decision.halt));
        }
        for decision in &self.spec.decisions {
            let Some(at) = self.status.halts.iter().position(|halt| halt.id == decision.halt) else {
                continue;
            };
            match self.accepts(decision, at) {
                Ok(true) => {
                    let halt = self.status.halts.remove(at);
                    self.carry_out(decision, &halt);
                }
                Ok(false) => {}
                Err(why) => {
                    self.objection = Some(format!("{OBJECTION} {} is not taken up: {why}", decision.halt))
                }
            }
        }
    }

    /// False while a refreshed plan is being stored, or a host that was rolled back is being let go.
    fn accepts(&mut self, decision: &Decision, halt: usize) -> Result<bool, String> {
        let choices = &self.status.halts[halt].choices;
        if !choices.contains(&decision.action) {
            let choices = listed(choices.iter().map(|choice| format!("{choice:?}")));
            return Err(format!("{:?} is not among its choices ({choices})", decision.action));
        }
        if decision.action == Choice::Rollback && self.plan.procedure().rollback.is_none() {
            return Err("the plan no longer has a rollback".into());
        }
        let halt = &self.status.halts[halt];
        if halt.reason == HaltReason::RolledBack && self.host_of(halt).is_some() {
            return Ok(false);
        }
        let Some(refreshed) = self.inputs.refreshed.as_ref().filter(|_| decision.refresh_plan) else {
            return Ok(true);
        };
        let plan = *refreshed.as_ref().map_err(ToString::to_string)?;
        self.vet_refresh(plan)?;
        if !self.store_plan(plan) {
            return Ok(false);
        }
        self.plan = plan;
        self.summarize_plan();
        let cursor = &mut self.status.cursor;
        cursor.owes_after = cursor.opening == Opening::Opened
            && cursor.result.is_none()
            && !plan.procedure().after.is_empty();
        Ok(true)
    }

    fn vet_refresh(&self, new: &Plan) -> Result<(), String> {
        let hosts = || self.status.hosts.iter().filter(|host| !host.state.is_leaving());
        let matters = |stage: &&Stage| match stage.place.phase {
            phase if phase.runs_once() => hosts().any(|host| host.phase() == Some(phase)),
            StepPhase::Rollback => hosts().any(|host| host.rollback.is_some()),
            _ => !self.is_at_bookend(),
        };
        let places = hosts()
            .flat_map(|host| host.step.iter().chain(host.rollback.iter().flat_map(|cause| &cause.step)));
        let reached = places.filter_map(|place| self.plan.stage_index(place)).max();
        let mut begun = self.plan.course.iter().take(reached.map_or(0, |last| last + 1)).filter(matters);
        let kind = |stage: &Stage| {
            stage.step.as_ref().map(|step| (step.means(), step.run_on.is_some(), step.reboot.is_some()))
        };
        let mut edited = new.course.iter().filter(matters);
        match begun
            .find(|old| edited.next().is_none_or(|new| new.place != old.place || kind(new) != kind(old)))
        {
            Some(stage) => {
                Err(format!("the {} has been reached, and is renamed, moved or of another kind", stage.place))
            }
            None if new.procedure().rollback.is_none() && hosts().any(|host| host.rollback.is_some()) => {
                Err("a rollback is under way, and the Procedure no longer has one".into())
            }
            None => Ok(()),
        }
    }

    /// A halt with neither a host nor a step is about the whole roll, and not about a step of `after`.
    fn host_of(&self, halt: &Halt) -> Option<usize> {
        let name = halt.host.as_deref().or(halt.step.as_ref().map(|_| ""))?;
        self.status.hosts.iter().position(|host| host.name == name)
    }

    fn carry_out(&mut self, decision: &Decision, halt: &Halt) {
        let because = decision.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        let subject = halt.host.as_deref().unwrap_or("the operation");
        self.agenda
            .note("Decided", format!("{:?} for {subject} (halt {}){because}", decision.action, halt.id));
        let Some(index) = self.host_of(halt) else { return self.carry_out_for_all(decision.action, halt) };
        if self.status.hosts[index].unsettled {
            return self.read_back(index, decision.action);
        }
        match decision.action {
            Choice::Retry => self.try_again(index),
            Choice::MarkDone => {
                self.log_start(index);
                self.mark_done(index, &because);
            }
            Choice::Approve => {
                self.log_end(index, StepResult::Ok, Some(format!("approved{because}")));
                // Whoever is asked at a restart may have rebooted or reimaged the machine.
                let host = &mut self.status.hosts[index];
                if matches!(host.phase(), Some(StepPhase::Restart | StepPhase::Rollback)) {
                    host.journal = None;
                }
                self.pass_step(index, StepOutcome::default());
            }
            Choice::SkipHost => {
                self.log_end(index, StepResult::Skipped, Some(format!("not approved{because}")));
                self.leave(index, HostState::Abandoning);
            }
            Choice::Rollback => self.roll_back(index, halt.reason, halt.message.clone()),
        }
    }

    /// For a halt that is about no host in flight.
    fn carry_out_for_all(&mut self, action: Choice, halt: &Halt) {
        let rolled_back = halt.host.as_ref().and_then(|name| self.plan.position(name));
        match (action, rolled_back) {
            (Choice::Approve, _) => self.status.cursor.approved = self.status.cursor.batches_begun,
            (Choice::Rollback, _) => self.roll_back_batch(&halt.message),
            (Choice::Retry, Some(position)) => {
                self.status.cursor.taken.remove(position);
                self.status.progress.failed = self.status.progress.failed.saturating_sub(1);
            }
            (Choice::Retry | Choice::MarkDone | Choice::SkipHost, _) => {}
        }
    }
}
