//! The steps of `before` and `after`. No host is in flight while they run, so for the length of a decision they
//! stand in the status as a host without a name, and go through the same code as any other step.

use super::roll::{Roll, Running};
use crate::api::{HostState, HostStatus, Phase, StepPhase};

/// They have no hold, and their journals are the operation's alone.
pub(super) const EPOCH: u64 = 1;

impl Roll<'_> {
    pub(super) fn with_bookend_as_host(&mut self, decide: impl FnOnce(&mut Self)) {
        let once = self.status.cursor.once.take();
        self.status.hosts.extend(once);
        decide(self);
        self.status.cursor.once = self.status.hosts.pop_if(|host| host.is_operation());
    }

    pub(super) fn is_at_bookend(&self) -> bool {
        self.status.cursor.result.is_some() || self.status.hosts.iter().any(HostStatus::is_operation)
    }

    /// Ends the operation, by way of `after` if that is owed.
    pub(super) fn end(&mut self, result: Phase) {
        if self.status.cursor.owes_after {
            self.status.halts.clear();
            self.status.cursor.result.get_or_insert(result);
        } else {
            self.finish(result);
        }
    }
}

impl Running<'_, '_> {
    /// Says whether the phase has any step.
    pub(super) fn begin_bookend(&mut self, phase: StepPhase) -> bool {
        let Some(first) = self.plan.course.iter().find(|stage| stage.place.phase == phase) else {
            return false;
        };
        let (step, since) = (Some(first.place.clone()), self.now);
        self.status.hosts.push(HostStatus {
            step,
            since,
            judged_at: since,
            epoch: EPOCH,
            ..HostStatus::default()
        });
        true
    }

    pub(super) fn run_bookend(&mut self) {
        if self.status.cursor.result.is_some() && std::mem::take(&mut self.status.cursor.owes_after) {
            self.begin_bookend(StepPhase::After);
        }
        self.take_decisions();
        self.collect();
        self.wind_down();
        self.advance();
        self.send_steps();

        let status = &mut self.status;
        if let Some(over) =
            status.hosts.pop_if(|host| host.state == HostState::Finished || host.state.is_leaving())
        {
            status.cursor.results.extend(over.results);
            if over.state.is_leaving() && status.cursor.result == Some(Phase::Succeeded) {
                status.cursor.result = Some(Phase::Cancelled);
            }
        }
        if let Some(result) = status.cursor.result.filter(|_| status.hosts.is_empty()) {
            self.finish(result);
        }
    }
}
