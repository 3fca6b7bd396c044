//! Asking for sweeps.

use std::collections::BTreeSet;

use super::roll::Running;
use super::survey::Request;
use super::{Coverage, POLL, Purpose, Sweep, SweepTask, Task, TaskKey};
use crate::api::{
    Duration, Lifecycle, OperationStatus, ProcedureType, StepResult, StepStatus, Time, WaitReason, selects,
};
use crate::plan::CHECKS;

impl<'a> Running<'_, 'a> {
    /// The latest sweep for this purpose. Until there is one, whatever the last one showed stays in the status.
    pub(super) fn sweep(&mut self, request: Request) -> Option<&'a Sweep> {
        let key = self.sweep_key(request.purpose);
        let sweep = self.seen.sweep(&key);
        let (seen, task) = (self.seen, (!self.seen.0.contains_key(&key)).then(|| self.sweep_task(request)));
        self.agenda.once(seen, key, || task);
        if sweep.is_none() {
            self.keep_waiting();
        }
        sweep
    }

    /// The last sweep settles nothing, so another is needed at once.
    pub(super) fn sweep_again(&mut self, request: Request) {
        self.keep_waiting();
        self.repeat_sweep(request, Duration::ZERO);
    }

    /// Sweeps on until something changes, spending at most half the time on it.
    pub(super) fn poll(&mut self, request: Request) {
        let last = self.seen.sweep(&self.sweep_key(request.purpose));
        self.repeat_sweep(request, last.map_or(POLL, |sweep| POLL.max(sweep.ended_at - sweep.started_at)));
    }

    fn keep_waiting(&mut self) {
        use WaitReason::{
            BudgetExceeded, Gate, GateFailed, HeldByOperation, HeldHosts, RunningOperation, Soak,
        };
        let stored = self.operation.state().waiting.iter();
        let of_sweeps =
            [Soak, Gate, HeldHosts, RunningOperation, BudgetExceeded, GateFailed, HeldByOperation];
        self.waits.extend(stored.filter(|waiting| of_sweeps.contains(&waiting.reason)).cloned());
    }

    fn repeat_sweep(&mut self, request: Request, pause: Duration) {
        let key = self.sweep_key(request.purpose);
        let (seen, task) = (self.seen, (!self.seen.is_running(&key)).then(|| self.sweep_task(request)));
        self.agenda.again(seen, key, pause, || task);
    }

    /// A new batch, a halt or an edit each call for a new sweep.
    fn sweep_key(&self, purpose: Purpose) -> TaskKey {
        let (cursor, generations) =
            (&self.status.cursor, [self.operation.generation(), self.fleet.generation]);
        TaskKey::Sweep { purpose, round: cursor.round, halts: cursor.halts, generations }
    }

    fn sweep_task(&self, Request { purpose, candidates }: Request) -> Task {
        let gates = self.fleet.spec.gates.iter().map(|gate| gate.name.clone());
        // Until a Bootstrap has ended, there is no cluster for a gate to be about.
        let has_gates = match self.plan.procedure().r#type {
            ProcedureType::Restart | ProcedureType::ScaleOut => purpose != Purpose::SecondLook,
            ProcedureType::Bootstrap => purpose == Purpose::LastGates,
        };
        let gates = gates.filter(|name| has_gates && !self.is_overridden(name)).collect();
        let held: BTreeSet<_> = self
            .holds
            .values()
            .filter(|hold| !self.is_reservation(hold))
            .map(|hold| hold.host.clone())
            .collect();
        let hosts = match purpose {
            Purpose::Admission if self.plan.procedure().joins() => Coverage::Membership(
                candidates
                    .iter()
                    .filter(|host| !held.contains(&host.name))
                    .map(|&host| host.clone())
                    .collect(),
            ),
            Purpose::Admission | Purpose::SecondLook | Purpose::AfterPrepare | Purpose::Routine => {
                Coverage::FleetBut(held)
            }
            Purpose::Soak | Purpose::LastGates => {
                Coverage::Only(self.status.hosts.iter().filter_map(|host| self.live_host(host)).collect())
            }
        };
        let roles = self.plan.procedure().last.as_ref().map(|last| {
            let frozen = candidates.iter().filter_map(|host| self.plan.host(&host.name, &host.endpoint));
            let asked = frozen.filter(|host| selects(&last.selector, &host.labels));
            (last.probe.clone(), asked.map(|host| (host.clone(), self.plan.scope(Some(&host)))).collect())
        });
        let finds_home = purpose == Purpose::Admission && self.could_evict_itself();
        let (ledger, since) = (self.ledger.mark(), self.last_change());
        Task::Sweep(Box::new(SweepTask { ledger, gates, hosts, roles, finds_home, since }))
    }

    /// When a host of the fleet was last changed. Hosts that are still at work count as down whatever is seen.
    fn last_change(&self) -> Option<Time> {
        let others = self.inputs.siblings.iter().filter(|other| other.spec.fleet == self.spec.fleet);
        let last_of = |status: &OperationStatus| {
            let at_work = status.hosts.iter().filter(|host| host.step.is_some() && !host.state.is_leaving());
            let at_work: BTreeSet<_> = at_work.map(|host| &host.name).collect();
            let is_change =
                |step: &&StepStatus| step.result != StepResult::Skipped && step.place.name != CHECKS;
            let changes = status.steps.iter().filter(is_change).filter(|step| !at_work.contains(&step.host));
            changes.filter_map(|step| step.finished_at).max()
        };
        others.map(|other| other.state()).chain([&self.status]).filter_map(last_of).max()
    }
}
