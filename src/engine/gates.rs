//! Gates, and what happens when a gate or a budget refuses.

use std::collections::BTreeSet;

use super::Sweep;
use super::roll::{Running, still_serves};
use super::survey::Request;
use crate::api::{Choice, HaltReason, Hold, HoldState, HostState, OnBlocked, WaitReason};
use crate::plan::{Excess, head};

impl<'a> Running<'_, 'a> {
    /// Whether the sweep found every gate open. If not, waits for as long as the gate may take, then blocks.
    pub(super) fn passes_gates(&mut self, sweep: &Sweep, request: Request) -> bool {
        let within = |name: &String| {
            self.fleet.spec.gates.iter().find(|gate| gate.name == *name).map(|gate| gate.within)
        };
        let Some(failure) = sweep.failed_gates.iter().min_by_key(|failure| within(&failure.name)) else {
            return true;
        };
        let (on, within) = (format!("gate {:?}", failure.name), within(&failure.name).unwrap_or_default());
        let until = self.waiting_since(WaitReason::Gate).unwrap_or(self.now) + within;
        let drained = self.drained_by_others();
        if !drained.is_empty() {
            self.wait_behind(
                WaitReason::RunningOperation,
                &drained,
                format!("{on} fails while other hosts are out of service"),
            );
            self.poll(request);
        } else if self.now < until && self.waiting_since(WaitReason::GateFailed).is_none() {
            self.wait(WaitReason::Gate, &on, format!("{on} does not pass yet"), Some(until));
            self.poll(request);
        } else if !self.is_fresh(sweep) || !self.is_unshaken(sweep) {
            self.sweep_again(request);
        } else {
            // A reply that differs each time must not cause a write each time.
            let stored = self
                .operation
                .state()
                .waiting
                .as_ref()
                .filter(|old| old.reason == WaitReason::GateFailed && old.on == on);
            let message = format!("{on} did not pass within {within}: {}", head(&failure.message, 500));
            self.block(
                HaltReason::GateFailed,
                &on,
                stored.map_or(message, |old| old.message.clone()),
                request,
            );
        }
        false
    }

    pub(super) fn block_on_budget(&mut self, excess: &Excess, next: &str, advice: &str, request: Request) {
        let (facts, advice) =
            (format!("{}; next is {next}. ", excess.sentence), excess.remedy.as_deref().unwrap_or(advice));
        // An error that differs each time must not cause a write each time.
        let is_same = |old: &&String| old.starts_with(&facts) && old.ends_with(advice);
        let stored =
            self.operation.state().waiting.as_ref().filter(|old| old.reason == WaitReason::BudgetExceeded);
        let message = stored.map(|old| &old.message).filter(is_same).cloned().unwrap_or_else(|| {
            let errors: String = excess.errors.iter().map(|error| format!("{error}. ")).collect();
            format!("{facts}{errors}{advice}")
        });
        self.block(HaltReason::BudgetExceeded, &excess.title, message, request);
    }

    /// A budget or a gate refuses, and not for the sake of a running operation.
    fn block(&mut self, reason: HaltReason, on: &str, message: String, request: Request) {
        if self.spec.on_blocked == OnBlocked::Halt {
            return self.halt(reason, None, message, vec![Choice::Retry]);
        }
        let reason = if reason == HaltReason::GateFailed {
            WaitReason::GateFailed
        } else {
            WaitReason::BudgetExceeded
        };
        self.wait(reason, on, message, None);
        self.poll(request);
    }

    /// Whether no hold has ended since the sweep began, whose drain might explain what it saw.
    pub(super) fn is_unshaken(&self, sweep: &Sweep) -> bool {
        self.ledger.accounts_for_all_since(&sweep.ledger)
            && sweep.ledger.held.iter().all(|name| self.holds.contains_key(name.as_str()))
    }

    /// Active holds whose hosts may be out of service, and so may be why a gate fails.
    pub(super) fn drained_by_others(&self) -> Vec<&'a Hold> {
        let everyones =
            self.inputs.siblings.iter().flat_map(|other| &other.state().hosts).chain(&self.status.hosts);
        let has_prepare = !self.plan.procedure().prepare.is_empty();
        let finished =
            everyones.filter(|host| matches!(host.state, HostState::Finished | HostState::Marking));
        let prepared = self.status.hosts.iter().filter(|host| has_prepare && still_serves(host));
        let serving: BTreeSet<_> = finished.chain(prepared).map(|host| host.epoch).collect();
        let is_serving = |hold: &Hold| {
            serving.contains(&hold.epoch) || (self.is_mine(hold) && hold.round == self.status.cursor.round)
        };
        self.holds
            .values()
            .copied()
            .filter(|hold| hold.state == HoldState::Active && !is_serving(hold))
            .collect()
    }
}
