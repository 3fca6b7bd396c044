//! Admission: a sweep, then the batch's holds in one compare-and-swap, and only then its hosts in the status.

use super::Purpose;
use super::choose::Next;
use super::roll::Running;
use super::survey::{Request, Survey};
use super::verdict::Verdict;
use crate::api::{HoldState, Lifecycle, UnhealthyTargets, WaitReason};
use crate::plan::{Down, Host, listed};

impl<'a> Running<'_, 'a> {
    pub(super) fn admit(&mut self) {
        let Some(size) = self.free_slots().filter(|_| !self.is_stopped()) else { return };
        // One change to the ledger at a time: the next pass sees it.
        if self.ledger.is_edited() || self.has_void_holds() {
            return self.keeps_round = true;
        }
        if self.awaits_approval() {
            return;
        }
        self.pass_over_unchanged();
        if !self.is_vetted() {
            return;
        }
        let candidates = self.candidates();
        if candidates.is_empty() {
            return self.conclude();
        }
        if !self.may_start_hosts() || !self.is_opened() {
            return;
        }
        self.keeps_round = true;
        if let Some(older) = self.ahead_in_queue().filter(|_| self.pending_holds().is_empty()) {
            let message = format!("{} is older, and goes first", older.name());
            return self.wait(WaitReason::RunningOperation, older.name(), message, None);
        }
        let askable: Vec<_> = candidates.iter().copied().filter(|host| !self.is_abandoned(host)).collect();
        let request = Request { purpose: Purpose::Admission, candidates: &askable };
        let Some(survey) = self.survey(request) else { return };
        if self.passes_gates(survey.sweep, request) {
            self.admit_next(&candidates, &survey, size, request);
        } else {
            self.keeps_round = false;
        }
    }

    fn admit_next(&mut self, candidates: &[&'a Host], survey: &Survey<'a>, size: usize, request: Request) {
        let is_target = |down: &Down| {
            self.plan.position(down.name()).is_some_and(|at| !self.status.cursor.taken.contains(at))
        };
        if survey.down.iter().any(|down| matches!(down, Down::Unprobed(_)) && is_target(down)) {
            return self.sweep_again(request);
        }
        let batch = match self.choose(candidates, survey, size) {
            Next::Batch(batch) => batch,
            Next::Later => return,
            Next::Behind(holds) => {
                let held = listed(holds.iter().map(|hold| Down::Held(None, hold)));
                return self.wait_behind(
                    WaitReason::HeldHosts,
                    &holds,
                    format!("its next hosts are not free: {held}"),
                );
            }
            Next::Skip(_) if !survey.is_fresh => return self.sweep_again(request),
            Next::Skip(hosts) => {
                return self.pass_over(hosts.iter().map(|host| host.name.as_str()), "unhealthy");
            }
            Next::Never(why) => {
                self.wait(WaitReason::InvalidSpec, "budgets", why, None);
                let is_live = self.fleet.spec.budgets.iter().any(|budget| budget.replica_sets_from.is_some());
                if is_live || survey.sweep.home.is_some() {
                    self.poll(request);
                }
                return;
            }
        };
        let next = listed(batch.hosts.iter().map(|host| &host.name));
        match self.judge(&batch, survey) {
            Verdict::Go if survey.is_fresh => self.take(&batch, candidates, survey, size),
            Verdict::Behind(holds, excess) if !holds.is_empty() => {
                self.keeps_round = false;
                self.wait_behind(
                    WaitReason::RunningOperation,
                    &holds,
                    format!("{}; next is {next}", excess.sentence),
                );
            }
            Verdict::Exceeded(excess) if survey.is_conclusive() => {
                self.keeps_round = false;
                self.ledger.show_sweep(survey.sweep, false);
                self.block_on_budget(&excess, &next, self.advice(candidates, survey), request);
            }
            Verdict::Go | Verdict::Behind(..) | Verdict::Exceeded(_) => self.sweep_again(request),
        }
    }

    fn advice(&self, candidates: &[&Host], survey: &Survey) -> &'static str {
        let is_target = |down: &Down| {
            down.active_hold().is_none() && candidates.iter().any(|host| host.name == down.name())
        };
        if survey.sweep.live_sets.values().any(Result::is_err) {
            "Repair whatever replicaSetsFrom asks"
        } else if self.fleet.nodes.missing > 0 {
            "Bring the missing Nodes back, or lower nodes.expectedCount"
        } else if survey.down.iter().any(is_target) && self.spec.unhealthy_targets != UnhealthyTargets::First
        {
            "Repair the hosts that are down, or set unhealthyTargets: First to let this operation repair them"
        } else if survey.down.iter().filter_map(Down::hold).any(|hold| hold.state == HoldState::Abandoned) {
            "Repair the hosts that are down, and add the abandoned ones to the fleet's releases"
        } else {
            "Repair the hosts that are down, or mark them outOfService"
        }
    }
}
