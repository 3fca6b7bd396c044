//! Winding down: on cancel, and where the objects that an operation needs are invalid or gone.

use super::roll::{Roll, Running, is_stoppable, would_disrupt};
use crate::api::{
    Choice, Duration, HostState, Means, OnCancel, Phase, Place, StepPhase, StepResult, WaitReason,
};
use crate::plan::{CHECKS, Problem};

/// How long a cancelled operation waits for a missing or invalid object before it abandons its hosts.
const GRACE: Duration = Duration::seconds(30);

impl Running<'_, '_> {
    pub(super) fn wind_down(&mut self) {
        self.status.cursor.stranded_since = None;
        if self.operation.is_cancelled() {
            return (0..self.status.hosts.len())
                .for_each(|index| self.stop_host(index, "the operation was cancelled"));
        }
        // A host that was admitted a moment too early goes back to its place in the line.
        let mut unbegun = self.hosts_in(HostState::Due);
        unbegun.retain(|index| {
            let host = &self.status.hosts[*index];
            !host.has_begun() && !host.is_operation() && host.rollback.is_none()
        });
        if !unbegun.is_empty() && (self.spec.suspend || self.closed_until().is_some()) {
            unbegun.into_iter().for_each(|index| self.leave(index, HostState::Returning));
        }
    }

    pub(super) fn stop_host(&mut self, index: usize, why: &str) {
        let host = &self.status.hosts[index];
        let at_approval = self.means_of(host) == Some(Means::Person);
        let is_in_hand = at_approval && host.attempt > 0 && host.phase() != Some(StepPhase::Drain);
        // Nothing of a probe goes on once it is no longer asked.
        let is_idle = host.state == HostState::Due || self.means_of(host) == Some(Means::Probe);
        match host.state {
            HostState::Halted if host.unsettled => self.read_back(index, Choice::SkipHost),
            HostState::Halted => self.give_up(index),
            HostState::Running | HostState::Due if at_approval || (is_idle && is_stoppable(host)) => {
                let may_resume = self.spec.on_cancel == OnCancel::Resume
                    && host.touched
                    && would_disrupt(host)
                    && host.rollback.is_none()
                    && !is_in_hand;
                self.log_end(index, StepResult::Skipped, Some(why.into()));
                if may_resume { self.revert(index) } else { self.give_up(index) }
            }
            HostState::Running
            | HostState::Due
            | HostState::Finished
            | HostState::Marking
            | HostState::Passing
            | HostState::Releasing
            | HostState::Returning
            | HostState::Abandoning => {}
        }
    }

    fn revert(&mut self, index: usize) {
        let host = &mut self.status.hosts[index];
        (host.step, host.attempt) = (Some(Place { phase: StepPhase::WaitReady, name: CHECKS.into() }), 0);
        (host.reverting, host.sites) = (true, Vec::new());
        self.enter(index, HostState::Due);
    }
}

impl Roll<'_> {
    /// Leaves the host as it is: held, unless a cancel finds that nothing can have happened to it.
    pub(super) fn give_up(&mut self, index: usize) {
        let host = &self.status.hosts[index];
        let is_intact = self.operation.is_cancelled() && !host.touched && !host.unsettled;
        self.leave(index, if is_intact { HostState::Returning } else { HostState::Abandoning });
    }

    pub(super) fn end_if_cancelled(&mut self) {
        if self.operation.is_cancelled() && self.status.hosts.is_empty() {
            self.end(Phase::Cancelled);
        }
    }

    pub(super) fn wait_for_mending(&mut self, problem: &Problem) {
        match problem {
            Problem::Missing { kind, name } => {
                self.wait(WaitReason::MissingObject, format!("{kind}/{name}"), problem.to_string(), None)
            }
            Problem::Invalid(why) => {
                self.wait(WaitReason::InvalidSpec, "spec", crate::plan::head(why, 2000), None)
            }
        }
    }

    /// Nothing can be sent or judged. Steps on the hosts run on, and are read back once that is mended.
    pub(super) fn stand_still(&mut self, problem: &Problem) {
        self.wait_for_mending(problem);

        if self.status.started_at.is_none() {
            self.status.plan = None;
        }
        if !self.operation.is_cancelled() {
            self.misses_start_deadline();
            return;
        }
        self.status.halts.clear();
        let since = *self.status.cursor.stranded_since.get_or_insert(self.now);
        if self.now < since + GRACE {
            self.agenda.wake(since + GRACE);
        }
        for index in 0..self.status.hosts.len() {
            let host = &mut self.status.hosts[index];
            match host.state {
                HostState::Finished | HostState::Marking
                    if host.marks.is_none() || self.now - since >= GRACE =>
                {
                    self.depart(index)
                }
                HostState::Due | HostState::Halted
                    if !host.touched && !host.unsettled && !host.is_operation() =>
                {
                    self.give_up(index)
                }
                HostState::Due | HostState::Halted | HostState::Running if self.now - since >= GRACE => {
                    host.unsettled |= host.state == HostState::Running;
                    self.log_end(
                        index,
                        StepResult::Unknown,
                        Some(format!("it could not be read back: {problem}")),
                    );
                    self.give_up(index);
                }
                HostState::Due
                | HostState::Halted
                | HostState::Running
                | HostState::Finished
                | HostState::Marking
                | HostState::Passing
                | HostState::Releasing
                | HostState::Returning
                | HostState::Abandoning => {}
            }
        }
        self.settle_holds();
        if self.now - since >= GRACE
            && self.status.hosts.is_empty()
            && std::mem::take(&mut self.status.cursor.owes_after)
        {
            self.agenda.warn("AfterNotRun", format!("the steps of after cannot run: {problem}"));
        }
        self.end_if_cancelled();
    }
}
