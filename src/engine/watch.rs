//! Stages that only wait: the fleet's checks, `wait` steps and approvals.

use super::Ended;
use super::effects::checks_key;
use super::halt::Certainty::{Definite, Tolerable};
use super::roll::Running;
use crate::api::{Duration, HaltReason, StepOutcome, StepPhase, StepResult, WaitReason};
use crate::plan::Failure;

impl Running<'_, '_> {
    pub(super) fn collect_health(&mut self, index: usize) {
        let host = &self.status.hosts[index];
        let (Some(stage), Some(health)) =
            (self.stage_of(host), self.seen.health(&checks_key(host, self.fleet)))
        else {
            return;
        };
        if self.plan.precondition(stage).is_some() {
            return self.collect_precondition(index, health.passing_since.as_ref().err());
        }
        let (name, mut deadline, place) = (host.name.clone(), host.deadline, &stage.place);
        // The time for a postcheck may well be shorter than that between two scrapes.
        if health.awaits_samples && stage.step.is_none() {
            deadline = deadline.max(Some(host.since + self.plan.procedure().ready_timeout));
        }
        let wait = stage.step.as_ref().and_then(|step| step.wait.as_ref());
        let stable_for = match wait {
            Some(wait) => wait.stable_for,
            None if place.phase == StepPhase::WaitReady => self.plan.procedure().stable_for,
            None => Duration::ZERO,
        };
        let (message, until) = match (&health.passing_since, wait) {
            (Ok(since), _) if health.started_at - *since >= stable_for => {
                if wait.is_none() || place.phase == StepPhase::Prepare {
                    self.touch(index);
                }
                self.log_end(index, StepResult::Ok, None);
                return self.pass_step(index, StepOutcome::default());
            }
            (Ok(since), None) => (
                format!("{name} passes its checks, and must do so for {stable_for}"),
                Some(*since + stable_for),
            ),
            (Ok(since), Some(_)) => {
                (format!("the {place} passes, and must do so for {stable_for}"), Some(*since + stable_for))
            }
            (Err(failure), _) if deadline.is_none_or(|deadline| health.ended_at >= deadline) => {
                return self.give_up_waiting(index, failure);
            }
            (Err(failure), None) => (format!("{name} does not pass check {:?} yet", failure.name), deadline),
            (Err(_), Some(_)) => (format!("the {place} does not pass yet"), deadline),
        };
        self.wait(WaitReason::Checks, name, message, until);
    }

    /// Nothing that a probe set off can still be going on, so its timeout is a definite failure.
    fn give_up_waiting(&mut self, index: usize, failure: &Failure) {
        let (host, procedure) = (&self.status.hosts[index], self.plan.procedure());
        let of_check =
            |timeout| format!("did not pass within {timeout}: check {:?}: {}", failure.name, failure.message);
        let (result, reason, what) = match (self.step_of(host), host.phase() == Some(StepPhase::WaitReady)) {
            (Some(_), _) => (
                StepResult::TimedOut,
                HaltReason::StepTimedOut,
                format!("did not pass in time: {}", failure.message),
            ),
            (None, true) => {
                (StepResult::TimedOut, HaltReason::ReadyTimeout, of_check(procedure.ready_timeout))
            }
            (None, false) => {
                (StepResult::Failed, HaltReason::PostcheckFailed, of_check(procedure.postcheck_timeout))
            }
        };
        if !self.ignores_failure(index, result, &what, &Ended::default()) {
            self.end_badly(index, result, (reason, Definite), &what, "");
        }
    }

    pub(super) fn collect_approval(&mut self, index: usize) {
        let host = &self.status.hosts[index];
        let (name, Some(deadline)) = (host.name.clone(), host.deadline) else { return };
        if self.now < deadline {
            return self.agenda.wake(deadline);
        }
        self.status.halts.retain(|halt| halt.host.as_deref().unwrap_or_default() != name);
        self.end_badly(
            index,
            StepResult::TimedOut,
            (HaltReason::StepTimedOut, Tolerable),
            "was not approved in time",
            "",
        );
    }
}
