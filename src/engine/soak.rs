//! After a batch, its hosts stay held until they and the gates have been healthy for the soak.

use super::Purpose;
use super::halt::Certainty;
use super::roll::Running;
use super::survey::Request;
use crate::api::{Choice, Duration, HaltReason, HostState, Time, WaitReason};
use crate::plan::{head, listed};

impl Running<'_, '_> {
    pub(super) fn soak(&mut self) {
        // These are no canaries.
        for index in self.hosts_in(HostState::Finished) {
            let host = &self.status.hosts[index];
            if host.unchanged || host.rollback.is_some() {
                self.complete(index);
            }
        }
        let finished = self.hosts_in(HostState::Finished);
        let is_wanted = self.spec.soak > Duration::ZERO && !self.pace.is_pinned(self.status.progress.batch);
        let is_whole_batch = finished.len() == self.status.hosts.len();
        let soak_since = self.status.cursor.soak_since.take();
        let is_over = !is_wanted
            || self.operation.is_cancelled()
            || (!finished.is_empty() && is_whole_batch && !self.is_stopped() && self.has_soaked(soak_since));
        if is_over {
            finished.into_iter().for_each(|index| self.complete(index));
        }
    }

    fn complete(&mut self, index: usize) {
        if self.status.hosts[index].marks.is_some() {
            self.enter(index, HostState::Marking)
        } else {
            self.depart(index)
        }
    }

    /// Any way out of here but going on soaking leaves `soak_since` unset, so the soak starts afresh.
    fn has_soaked(&mut self, soak_since: Option<Time>) -> bool {
        let request = Request { purpose: Purpose::Soak, candidates: &[] };
        // Without a sweep there is a new controller, or a new spec, which cannot vouch for the time before.
        let Some(sweep) = self.sweep(request) else { return false };
        if self.status.hosts.iter().any(|host| sweep.failing.contains_key(&host.name)) {
            for index in self.hosts_in(HostState::Finished) {
                if let Some(failure) = sweep
                    .failing
                    .get(&self.status.hosts[index].name)
                    .and_then(|failures| failures.failed.first())
                {
                    let what = format!("fails check {:?} during the soak: {}", failure.name, failure.message);
                    self.fail(index, HaltReason::SoakFailed, Certainty::Definite, &what);
                }
            }
            return false;
        }
        let is_ours_alone = self.drained_by_others().is_empty() && self.is_unshaken(sweep);
        if let Some(gate) = sweep.failed_gates.first().filter(|_| soak_since.is_some() && is_ours_alone) {
            let message = format!("gate {:?} fails during the soak: {}", gate.name, head(&gate.message, 500));
            if self.rolls_back_after(None) {
                self.roll_back_batch(&message);
            } else {
                let rollback = self.plan.procedure().rollback.as_ref().map(|_| Choice::Rollback);
                self.halt(
                    HaltReason::SoakFailed,
                    None,
                    message,
                    [Choice::Retry].into_iter().chain(rollback).collect(),
                );
            }
            return false;
        }
        // The soak begins once the gates have come true.
        if !self.passes_gates(sweep, request) {
            return false;
        }
        let since = soak_since.unwrap_or(self.now);
        let until = since + self.spec.soak;
        if sweep.started_at >= until {
            return true;
        }
        self.status.cursor.soak_since = Some(since);
        let hosts = listed(self.status.hosts.iter().map(|host| &host.name));
        self.wait(WaitReason::Soak, &hosts, format!("{hosts} must stay healthy until {until}"), Some(until));
        self.poll(request);
        false
    }
}
