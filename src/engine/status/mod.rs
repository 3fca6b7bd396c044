//! What a pass puts out: the operation's new status, and the agenda that goes with it.

mod archive;
mod conditions;
mod halts;
mod phase;
mod steps;

pub use self::archive::plan_record_name;
pub use self::halts::is_about;
use super::reason::{Delay, Notice, Objection, Skip, Wait};
use super::{Agenda, Observations};
use crate::api::{Duration, Lifecycle, OperationStatus, Phase, RollingOperation, Time, WaitReason, Waiting};
use crate::plan::{Plan, listed};

/// Whoever sees an operation end may switch its controller off, so the end waits this long for the hosts to be told.
const SIGNING_OUT: Duration = Duration::seconds(5);

pub struct Output<'a> {
    /// As it is stored.
    pub operation: &'a RollingOperation,
    pub now: Time,
    seen: &'a Observations,
    /// Its hosts are taken out for the length of the pass, as turns.
    pub status: OperationStatus,
    pub agenda: Agenda,
    /// Why a decision in the spec has not been taken up.
    pub objection: Option<Objection>,
    /// The hosts may still say that this operation is at work.
    pub has_yet_to_sign_out: bool,
    /// What each part of the pass waits for. The status shows those of the weightiest reason.
    waits: Vec<Waiting>,
    /// How many hosts share the room for messages.
    hosts: usize,
}

impl<'a> Output<'a> {
    pub fn new(operation: &'a RollingOperation, seen: &'a Observations, now: Time) -> Self {
        let mut status = operation.state().clone();
        status.operation_id = Some(operation.operation_id().into());
        status.cursor.leaving_since = None;
        let (hosts, (agenda, objection, has_yet_to_sign_out, waits)) =
            (status.hosts.len(), Default::default());
        Self { operation, now, seen, status, agenda, objection, has_yet_to_sign_out, waits, hosts }
    }

    pub fn wait(&mut self, wait: Wait) {
        self.waits.push(wait.shown(self.now));
    }

    pub fn delay(&mut self, on: &str, delay: Delay, until: Option<Time>) {
        let (reason, message) = (delay.reason(), delay.to_string());
        self.waits.push(Waiting { reason, on: on.into(), message, since: self.now, until });
    }

    /// What takes a moment is not shown as a wait until it has taken too long.
    pub fn is_overdue(&mut self) -> bool {
        let overdue_at = self.status.cursor.phase_since.unwrap_or(self.now) + Duration::seconds(30);
        if self.now < overdue_at {
            self.agenda.wake(overdue_at);
        }
        self.now >= overdue_at
    }

    /// Goes on showing the stored wait, if it is one of these.
    pub fn keep_waiting(&mut self, if_so: impl Fn(&Waiting) -> bool) -> bool {
        let stored = self.operation.state().waiting.as_ref().filter(|waiting| if_so(waiting));
        self.waits.extend(stored.cloned());
        stored.is_some()
    }

    /// Since when the stored status has waited for this reason.
    pub fn waiting_since(&self, reason: WaitReason) -> Option<Time> {
        let stored = self.operation.state().waiting.as_ref();
        stored.filter(|waiting| waiting.reason == reason).map(|waiting| waiting.since)
    }

    pub fn skip_targets(&mut self, plan: &Plan, hosts: &[&str], why: Skip) {
        for position in hosts.iter().filter_map(|name| plan.position(name)) {
            self.status.cursor.taken.insert(position);
            self.status.progress.skipped += 1;
        }
        if !hosts.is_empty() {
            self.agenda.tell(Notice::Skipped(why, listed(hosts)));
        }
    }

    /// Ends the operation, by way of `after` if that is owed, and once no steps are on their way to a record.
    pub fn end(&mut self, result: Phase) {
        if self.status.cursor.owes_after {
            self.status.halts.clear();
            self.status.cursor.result.get_or_insert(result);
        } else if self.backlog() == 0 {
            self.status.halts.clear();
            let since = self.operation.state().cursor.leaving_since.unwrap_or(self.now);
            if self.has_yet_to_sign_out && self.now < since + SIGNING_OUT {
                self.status.cursor.leaving_since = Some(since);
                return self.agenda.wake(since + SIGNING_OUT);
            }
            (self.status.phase, self.status.finished_at) = (result, Some(self.now));
        }
    }

    /// Derives what users see from the rest, once the hosts are back in the status.
    pub fn conclude(mut self) -> (OperationStatus, Agenda) {
        self.archive();
        self.status.observed_generation = self.operation.generation();
        self.count_progress();
        self.show_waiting();
        let standing = self.show_phase();
        self.show_conditions(standing);
        if self.status.finished_at.is_some() {
            (self.agenda.tasks, self.agenda.wake_at) = Default::default();
        }
        (self.status, self.agenda)
    }

    fn count_progress(&mut self) {
        let OperationStatus { progress, hosts, phase, .. } = &mut self.status;
        progress.in_flight = hosts.iter().filter(|host| !host.state.is_leaving()).count();
        let expected = if *phase == Phase::Succeeded { 0 } else { progress.batches };
        progress.batches = expected.max(progress.batch);
    }

    /// Promise 8, never silently stuck: an open halt with its way out, or else the weightiest wait, with its start.
    fn show_waiting(&mut self) {
        let of_halts = self.wait_for_decision();
        self.waits.extend(of_halts);
        let reason = self.waits.iter().map(|waiting| waiting.reason).max();
        let alike = || self.waits.iter().filter(|waiting| Some(waiting.reason) == reason);
        let mut shown = alike().next().filter(|_| self.status.finished_at.is_none()).cloned();
        if let Some(waiting) = &mut shown {
            if waiting.reason <= WaitReason::EarlierStep {
                waiting.on = listed(alike().map(|waiting| &waiting.on));
            }
            if !matches!(waiting.reason, WaitReason::Approval | WaitReason::Decision) {
                waiting.since = self.waiting_since(waiting.reason).unwrap_or(self.now);
            }
        }
        self.status.waiting = shown;
    }
}
