//! Whether it is time for more hosts: slots, approvals, suspension and windows.

use super::roll::Running;
use crate::api::{Choice, Halt, HaltReason, Lifecycle, Time, WaitReason};
use crate::plan::{Problem, WINDOWS};

impl Running<'_, '_> {
    /// How many hosts may be admitted now.
    pub(super) fn free_slots(&self) -> Option<usize> {
        let in_flight = self.status.hosts.len();
        let is_refill = self.pace.is_pinned(self.status.progress.batch);
        let size = if is_refill {
            self.pace.batch_size
        } else {
            self.pace.size_after(self.status.cursor.batches_begun)
        };
        (in_flight == 0 || is_refill).then(|| size.saturating_sub(in_flight)).filter(|free| *free > 0)
    }

    pub(super) fn awaits_approval(&mut self) -> bool {
        let (batch, approved) = (self.status.cursor.batches_begun, self.status.cursor.approved);
        let is_listed = self.spec.approve_after_batches.iter().any(|number| usize::from(*number) == batch);
        let is_due = is_listed && approved < batch && !self.pace.is_pinned(batch);
        let is_ours = |halt: &Halt| halt.reason == HaltReason::Approval && halt.host.is_none();
        if !is_due {
            self.status.halts.retain(|halt| !is_ours(halt));
        } else if !self.status.halts.iter().any(is_ours) {
            self.halt(
                HaltReason::Approval,
                None,
                format!("batch {batch} is done, and needs approval"),
                vec![Choice::Approve],
            );
        }
        is_due
    }

    pub(super) fn may_start_hosts(&mut self) -> bool {
        if self.is_suspended() {
            return false;
        }
        let Some(fleet) = self.inputs.fleet_object else { return false };
        let vetted = if fleet.is_deleting() {
            Err("its HostFleet is being deleted".into())
        } else {
            self.pace.vet(self.spec, self.fleet)
        };
        if let Err(why) = vetted {
            self.wait_for_mending(&Problem::Invalid(why));
            return false;
        }
        if let Some(opens) = self.closed_until() {
            self.wait(WaitReason::Window, WINDOWS, format!("the next window opens at {opens}"), Some(opens));
            self.agenda.wake(opens);
            return false;
        }
        // Neither may vanish while there are holds.
        fleet.is_protected() && self.operation.is_protected()
    }

    pub(super) fn closed_until(&self) -> Option<Time> {
        self.fleet.windows.closed_until(self.now).filter(|_| !self.is_overridden(WINDOWS))
    }
}
