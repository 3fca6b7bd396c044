//! Keeping a host's marks in step with its status.
//!
//! A notification is marked before the step that may give it, and taken back if nothing changed. So whenever the
//! operation vanishes, the host errs towards a restart too many.

use std::collections::BTreeSet;

use super::halt::Certainty::Unknown;
use super::roll::Running;
use super::{Errand, REDIAL, Reply, Task, TaskKey};
use crate::api::{HaltReason, HostState, HostStatus, MarksStatus, Notes, ProcedureType, Step, Time};
use crate::plan::{Action, Code, Marks, MarksRequest, NotesWrite, Run};

pub(super) const JOINED_IN_DOUBT: &str = "marks/joined in its stateDir may be another machine's, or older than its \
    system: take joining off each host that is a member, and delete that file for the others";

impl Running<'_, '_> {
    pub(super) fn uses_marks(&self, host: &HostStatus) -> bool {
        self.spec.run_key.is_some()
            || self.run_name().is_some()
            || self.plan.has_handlers()
            || self.plan.procedure().steps().any(has_backup)
            || self.plan.procedure().joins()
            || self.is_joining(host)
    }

    fn is_joining(&self, host: &HostStatus) -> bool {
        self.fleet.inventory.get(&host.name).is_some_and(|live| live.joining)
    }

    pub(super) fn read_marks(&self) -> MarksRequest {
        MarksRequest { run: self.run_name(), ..MarksRequest::read(&self.spec.procedure) }
    }

    /// Where the host's step keeps the file that it replaces.
    pub(super) fn backup_of(&self, host: &HostStatus) -> Option<String> {
        self.step_of(host).filter(|step| has_backup(step))?;
        let (Action::Run(Run { code: Code::File(job), .. }), _) = self.action_of(host)? else { return None };
        job.spec.backup
    }

    /// Judges the marks that a host has at its turn, which the census may have missed. Says whether it goes on.
    pub(super) fn take_in_marks(&mut self, index: usize, found: &Marks) -> bool {
        if let Some(marks) = &mut self.status.hosts[index].marks {
            // The host may have been wiped since they were written.
            (marks.serial, marks.pending) = (marks.serial + 1, true);
            return true;
        }
        let (host, is_joined) = (&self.status.hosts[index], found.joined_by.is_some());
        let is_ours = found.bootstrapped_by.as_deref() == Some(self.operation_id());
        let (refusal, is_done) = match self.plan.procedure().r#type {
            ProcedureType::Restart => (
                (self.is_joining(host) && !is_joined)
                    .then_some("it has yet to join, and a Restart takes only members"),
                self.has_been_through(found),
            ),
            ProcedureType::ScaleOut => (found.joined_in_doubt.then_some(JOINED_IN_DOUBT), is_joined),
            ProcedureType::Bootstrap => (
                (is_joined || !is_ours).then_some("its marks have changed since this Bootstrap claimed it"),
                false,
            ),
        };
        if let Some(why) = refusal {
            self.fail(index, HaltReason::InvalidSpec, Unknown, why);
            return false;
        }
        if is_done && !host.has_begun() {
            let name = host.name.clone();
            self.pass_over_done(&[&name]);
            self.leave(index, HostState::Passing);
            return false;
        }
        let host = &mut self.status.hosts[index];
        host.notified.clone_from(&found.notes.due);
        host.unproven.clone_from(&found.notes.unproven);
        let joined = is_joined && !found.joined_in_doubt;
        host.marks = Some(MarksStatus { notes: found.notes.clone(), joined, ..MarksStatus::default() });
        true
    }

    /// Whether the host must first confirm its marks. Others are written as it goes on.
    pub(super) fn lacks_marks(&self, host: &HostStatus) -> bool {
        let must_come_first = || {
            !host.has_begun()
                || self.step_of(host).is_some_and(|step| !step.notify.is_empty() || has_backup(step))
        };
        host.marks.as_ref().is_some_and(|marks| marks.pending)
            && (host.state == HostState::Marking || (host.state == HostState::Due && must_come_first()))
    }

    pub(super) fn keep_marks(&mut self) {
        for index in 0..self.status.hosts.len() {
            let host = &self.status.hosts[index];
            let Some(kept) = host.marks.as_ref().filter(|_| !host.state.is_leaving()) else { continue };
            let mut marks = self.wanted_marks(host, kept);
            let key = TaskKey::Host {
                epoch: host.epoch,
                since: Time::default(),
                errand: Errand::Mark { serial: marks.serial },
            };
            let is_confirmed = self.seen.reply(&key) == Some(&Reply::Marked);
            let task = (marks.pending && !is_confirmed).then(|| self.mark_task(host, &marks)).flatten();
            let has_waited = self.lacks_marks(host);
            marks.pending &= !is_confirmed;
            let host = &mut self.status.hosts[index];
            host.marks = Some(marks);
            host.deadline.take_if(|_| has_waited && is_confirmed);

            let (host, seen) = (&self.status.hosts[index], self.seen);
            match task {
                Some(task) if self.lacks_marks(host) => {
                    self.keep_asking(index, key, task, "its marks cannot be written")
                }
                Some(task) if host.state == HostState::Halted => self.agenda.once(seen, key, || Some(task)),
                Some(task) => self.agenda.again(seen, key, REDIAL, || Some(task)),
                None if host.state == HostState::Marking => self.depart(index),
                None => {}
            }
        }
    }

    fn wanted_marks(&self, host: &HostStatus, kept: &MarksStatus) -> MarksStatus {
        let may_run = match host.state {
            HostState::Running => true,
            HostState::Due => !self.is_forbidden(host),
            _ => host.unsettled,
        };
        let mut due = host.notified.clone();
        due.extend(self.step_of(host).filter(|_| may_run).into_iter().flat_map(|step| step.notify.clone()));
        due.sort();
        due.dedup();

        let stays_abandoned =
            host.unchanged && self.hold_of(host).is_some_and(|hold| hold.taken_from.is_some());
        let completes = host.state == HostState::Marking
            && !host.reverting
            && host.rollback.is_none()
            && !stays_abandoned;
        // Its old key goes at once: half way to the new one, the host is at neither.
        let run_key = match &self.spec.run_key {
            Some(key) => completes.then(|| key.clone()),
            None => kept.notes.run_key.clone(),
        };
        let mut unproven = BTreeSet::from_iter(host.unproven.iter().cloned());
        unproven.extend(may_run.then(|| self.backup_of(host)).flatten());
        // It serves again, with the new files or with the old ones put back.
        if completes || (host.state == HostState::Marking && host.rollback.is_some()) {
            unproven.clear();
        }
        let notes = Notes { run_key, due, unproven: Vec::from_iter(unproven) };
        let joined = kept.joined || (completes && self.plan.procedure().joins());
        let completed = kept.completed || (completes && self.run_name().is_some());
        let is_news = (&notes, joined, completed) != (&kept.notes, kept.joined, kept.completed);
        MarksStatus {
            notes,
            joined,
            completed,
            serial: kept.serial + u32::from(is_news),
            pending: kept.pending || is_news,
        }
    }

    fn mark_task(&self, host: &HostStatus, marks: &MarksStatus) -> Option<Task> {
        let request = MarksRequest {
            notes: Some(NotesWrite { epoch: host.epoch, serial: marks.serial, notes: marks.notes.clone() }),
            joined_by: marks.joined.then(|| self.operation_id().into()),
            completed_by: marks.completed.then(|| self.operation_id().into()),
            ..self.read_marks()
        };
        Some(Task::Mark(self.hold_of(host)?.endpoint.clone(), Box::new(request)))
    }
}

/// A host's turn proves only its own files.
fn has_backup(step: &Step) -> bool {
    step.run_on.is_none() && step.file.as_ref().is_some_and(|file| file.backup.is_some())
}
