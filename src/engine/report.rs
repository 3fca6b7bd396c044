//! Phase, progress and waiting: all derived from the rest of the status.

use super::Decided;
use super::conditions::Mood;
use super::roll::Roll;
use crate::api::{Halt, HaltReason, HostState, HostStatus, Lifecycle, Phase, StepPhase, WaitReason, Waiting};
use crate::plan::listed;

impl Roll<'_> {
    pub(super) fn report(mut self) -> Decided {
        self.status.observed_generation = self.operation.generation();
        self.count_progress();
        self.wait_for_decisions();
        self.status.waiting = self.weightiest_wait().filter(|_| self.status.finished_at.is_none());
        let (phase, mood) = self.phase();
        self.enter_phase(phase);
        self.set_conditions(mood);
        if self.status.finished_at.is_some() {
            (self.agenda.tasks, self.agenda.wake_at) = Default::default();
        }
        // Without a fleet, or before its first status, there is no ledger to change.
        let has_ledger = self.inputs.fleet_object.is_some_and(|fleet| fleet.status.is_some());
        Decided {
            ledger: self.ledger.into_edited().filter(|_| has_ledger),
            status: self.status,
            agenda: self.agenda,
        }
    }

    fn count_progress(&mut self) {
        let status = &mut self.status;
        let progress = &mut status.progress;
        progress.in_flight = status.hosts.iter().filter(|host| !host.state.is_leaving()).count();
        progress.batches = match status.phase {
            Phase::Succeeded => progress.batch,
            _ => progress.batches.max(progress.batch),
        };
    }

    fn wait_for_decisions(&mut self) {
        let halts = &self.status.halts;
        let Some(first) = halts.iter().find(|halt| halt.reason != HaltReason::Approval).or(halts.first())
        else {
            return;
        };
        let reason =
            if first.reason == HaltReason::Approval { WaitReason::Approval } else { WaitReason::Decision };
        let mut message = format!(
            "{}{} {}",
            first.message,
            if first.message.ends_with(['.', '?', '!']) { "" } else { "." },
            self.way_out(first)
        );
        if halts.len() > 1 {
            message += &format!(" (status.halts has {} more)", halts.len() - 1);
        }
        if let Some(objection) = &self.objection {
            message = format!("{objection}. {message}");
        }
        self.waits.push(Waiting { reason, on: first.id.clone(), message, since: first.since, until: None });
    }

    fn way_out(&self, halt: &Halt) -> String {
        let mut verbs = halt.choices.iter().map(|choice| choice.command());
        let mut command = format!("rollgate {} {}", verbs.next().unwrap_or("status"), self.operation.name());
        match &halt.host {
            _ if self.status.halts.len() == 1 => {}
            Some(host) => command += &format!(" --host {host}"),
            None => command += &format!(" --halt {}", halt.id),
        }
        command.extend(self.operation.metadata.namespace.iter().map(|namespace| format!(" -n {namespace}")));
        match verbs.collect::<Vec<_>>().join(", ") {
            others if others.is_empty() => format!("To go on: {command}"),
            others => format!("To go on: {command} (or {others})"),
        }
    }

    fn weightiest_wait(&self) -> Option<Waiting> {
        let reason = self.waits.iter().map(|waiting| waiting.reason).max()?;
        let alike = || self.waits.iter().filter(move |waiting| waiting.reason == reason);
        let mut waiting = alike().next()?.clone();
        if reason <= WaitReason::EarlierStep {
            let on = |waiting: &Waiting| {
                if waiting.on.is_empty() { "the operation".into() } else { waiting.on.clone() }
            };
            waiting.on = listed(alike().map(on));
        }
        if !matches!(reason, WaitReason::Approval | WaitReason::Decision) {
            waiting.since = self.waiting_since(reason).unwrap_or(self.now);
        }
        Some(waiting)
    }

    fn phase(&self) -> (Phase, Mood) {
        use WaitReason::*;
        let status = &self.status;
        if status.finished_at.is_some() {
            return (
                status.phase,
                if status.phase == Phase::Succeeded { Mood::Succeeded } else { Mood::EndedOtherwise },
            );
        }
        let of_hosts =
            status.hosts.iter().chain(&status.cursor.once).filter_map(|host| self.phase_of(host)).min();
        let between = match (&status.started_at, &status.plan) {
            (Some(_), _)
                if status.cursor.taken.len() < status.progress.total
                    && !self.operation.is_cancelled()
                    && status.cursor.result.is_none() =>
            {
                Phase::Admitting
            }
            (Some(_), _) => self.last_working_phase(),
            (None, Some(plan)) if plan.verdict.is_some() => return (Phase::Planned, Mood::Resting),
            (None, _) => Phase::Pending,
        };
        match status.waiting.as_ref().map(|waiting| waiting.reason) {
            None | Some(Checks | Connection | Reboot | Drain | EarlierStep | Records | Soak | Gate) => {
                (of_hosts.unwrap_or(between), Mood::Moving)
            }
            Some(Window | Dependency | HeldHosts | RunningOperation) => {
                (of_hosts.unwrap_or(Phase::Waiting), Mood::Moving)
            }
            Some(Suspended) => {
                of_hosts.map_or((Phase::Suspended, Mood::Resting), |phase| (phase, Mood::Moving))
            }
            Some(Approval) => (Phase::Waiting, Mood::Resting),
            Some(BudgetExceeded | GateFailed | HeldByOperation | MissingObject) => {
                (Phase::Blocked, Mood::BlockedForNow)
            }
            Some(InvalidSpec | DependencyFailed | Decision) => (Phase::Blocked, Mood::Halted),
        }
    }

    /// While the last holds go and the last gates are judged.
    fn last_working_phase(&self) -> Phase {
        let stored = self.operation.state().phase;
        if (Phase::Admitting..=Phase::Soaking).contains(&stored) { stored } else { Phase::Postchecking }
    }

    fn phase_of(&self, host: &HostStatus) -> Option<Phase> {
        Some(match host.phase() {
            _ if host.state.is_leaving() => return None,
            None if host.unchanged => Phase::Preparing,
            None if host.state == HostState::Marking || host.rollback.is_some() => return None,
            None => Phase::Soaking,
            Some(StepPhase::Before | StepPhase::Prepare) => Phase::Preparing,
            Some(StepPhase::Drain) => Phase::Draining,
            Some(StepPhase::Restart | StepPhase::Rollback) => Phase::Restarting,
            Some(StepPhase::WaitReady) => Phase::WaitingReady,
            Some(StepPhase::Resume) => Phase::Resuming,
            Some(StepPhase::Postcheck | StepPhase::After) => Phase::Postchecking,
        })
    }

    fn enter_phase(&mut self, phase: Phase) {
        let (stored, cursor) = (self.operation.state().phase, &mut self.status.cursor);
        let since = *cursor.phase_since.get_or_insert(self.now);
        if phase != stored {
            cursor.phase_since = Some(self.now);
            let spent = self.status.recap.time.entry(stored).or_default();
            *spent = *spent + (self.now - since);
        }
        self.status.phase = phase;
    }
}
