//! The second look: budgets are judged once more before a disruption that rests on an old sweep.

use super::roll::{Running, still_serves, would_disrupt};
use super::survey::Request;
use super::{FRESH, Purpose};
use crate::api::{HaltReason, HostStatus, RollbackCause, StepPhase};
use crate::plan::{Action, Down, Limit, listed};

impl Running<'_, '_> {
    pub(super) fn needs_second_look(&self, host: &HostStatus) -> bool {
        would_disrupt(host)
            && self.now - host.judged_at > FRESH
            && host.repair.as_ref().is_none_or(|limits| !limits.is_empty())
            && !host.rollback.as_ref().is_some_and(RollbackCause::left_it_drained)
            && !self.plan.procedure().joins()
            && match self.due_action(host) {
                Some(Ok(Some(Action::Run(_) | Action::Http(_) | Action::Node(_)))) => true,
                // Whoever is asked at a restart may take the machine down.
                Some(Ok(Some(Action::Approval { .. }))) => host.phase() != Some(StepPhase::Drain),
                Some(Ok(Some(Action::Wait(_)) | None) | Err(_)) | None => false,
            }
    }

    /// It skips the queue, counts each host once, and leaves out the gates once our own drain may fail them.
    pub(super) fn look_again(&mut self) {
        let mut waiting = self.ready_hosts();
        waiting.retain(|index| self.needs_second_look(&self.status.hosts[*index]));
        // A halt does not stop a rollback, which would raise this one again and again.
        if waiting.is_empty()
            || self.status.halts.iter().any(|halt| halt.reason == HaltReason::BudgetExceeded)
        {
            return;
        }
        let has_only_prepared =
            !self.plan.procedure().prepare.is_empty() && self.status.hosts.iter().all(still_serves);
        let purpose = if has_only_prepared { Purpose::AfterPrepare } else { Purpose::SecondLook };
        let request = Request { purpose, candidates: &[] };
        let Some(survey) = self.survey(request).filter(|survey| self.passes_gates(survey.sweep, request))
        else {
            return;
        };
        let hosts = || waiting.iter().map(|index| &self.status.hosts[*index]);
        let applies = |limit: &&Limit| {
            hosts().any(|host| host.repair.as_ref().is_none_or(|limits| limits.contains(&limit.title)))
        };
        let excess =
            survey.limits().filter(applies).find_map(|limit| limit.judge(&survey.down, &[], false).err());
        match excess {
            None if survey.is_fresh => {
                waiting.iter().for_each(|index| self.status.hosts[*index].judged_at = survey.sweep.ended_at);
            }
            Some(excess) if survey.is_conclusive() => {
                let advice = match survey
                    .down
                    .iter()
                    .all(|down| down.active_hold().is_some() || matches!(down, Down::OutOfService(_)))
                {
                    true => "Raise that limit until these hosts are back, or cancel",
                    false => "Repair or release the hosts that are down",
                };
                let next = listed(hosts().map(|host| &host.name));
                self.ledger.show_sweep(survey.sweep, false);
                self.block_on_budget(&excess, &next, advice, request);
            }
            None | Some(_) => self.sweep_again(request),
        }
    }
}
