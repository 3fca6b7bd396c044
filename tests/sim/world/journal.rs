//! The journals on a host, as the contract suite pins them.

use std::collections::BTreeMap;

use tokio::sync::oneshot;

use super::World;
use super::jobs::Job;
use crate::host::{Answer, Identity, Opened, Refusal, StepRequest};
use crate::plan::Retirement;
use crate::sim::Sim;
use crate::sim::observer::Sender;

/// Whom a journal is kept for, if not for the host itself.
pub type Subject = Option<String>;

pub struct Journal {
    id: String,
    pub epoch: u64,
    /// By epoch and key.
    pub(super) entries: BTreeMap<(u64, String), Entry>,
}

pub(super) enum Entry {
    Running(Job),
    Ended(Answer),
}

/// One copy of a step's request, on the host that it was sent to.
pub struct Visit {
    pub at: usize,
    pub subject: Subject,
    pub request: StepRequest,
    pub from: Sender,
    /// It is told when the step has ended, and never if the host goes down first.
    pub listener: oneshot::Sender<Answer>,
}

impl Journal {
    fn running_epochs(&self) -> impl Iterator<Item = u64> {
        self.entries.iter().filter(|(_, entry)| matches!(entry, Entry::Running(_))).map(|((of, _), _)| *of)
    }
}

impl World {
    pub fn open_journal(&mut self, at: usize, subject: &Subject, epoch: u64) -> Opened {
        let (id, machine) = (format!("journal-{}", self.api.version + self.calls), &mut self.machines[at]);
        if machine.disk_is_full && machine.journals.get(subject).is_none_or(|journal| journal.epoch < epoch) {
            return Opened::Refused(Refusal::Storage("no space left".into()));
        }
        let blank = Journal { id, epoch, entries: BTreeMap::new() };
        let journal = machine.journals.entry(subject.clone()).or_insert(blank);
        if journal.epoch > epoch {
            return Opened::Refused(Refusal::OldEpoch(journal.epoch));
        }
        journal.epoch = epoch;
        if journal.running_epochs().any(|of| of < epoch) {
            return Opened::Busy;
        }
        journal.entries.retain(|(of, _), _| *of == epoch);
        let journal_id = journal.id.clone();
        let boot_id = machine.misread_boot_ids.pop_front().unwrap_or_else(|| machine.boot_id());
        Opened::Ready(Identity { journal_id, boot_id })
    }

    pub fn retire_journals(&mut self, at: usize, retirement: &Retirement) {
        let is_over = |key: &str| retirement.operations.iter().any(|id| key.split('.').next() == Some(id));
        let before = self.machines[at].journals.len();
        self.machines[at].journals.retain(|subject, journal| {
            let Some(subject) = subject else { return true };
            let has_ended = retirement.subjects.contains(subject)
                || journal.entries.keys().any(|(epoch, key)| *epoch == journal.epoch && is_over(key));
            let is_held =
                journal.epoch > retirement.through_epoch || retirement.held_epochs.contains(&journal.epoch);
            !has_ended || is_held || journal.running_epochs().next().is_some()
        });
        if self.machines[at].journals.len() < before {
            self.reach("a journal is retired");
        }
    }

    pub fn receive_step(&mut self, sim: &Sim, visit: Visit) {
        let (machine, request) = (&mut self.machines[visit.at], &visit.request);
        let key = (request.epoch, request.key.clone());
        let is_same_boot = request.boot_id.as_ref().is_none_or(|boot| *boot == machine.boot_id());
        let must_wait = visit.subject.is_some()
            && (machine.journals.iter())
                .any(|(subject, journal)| subject.is_some() && journal.running_epochs().next().is_some());
        let said = match (machine.journals.get_mut(&visit.subject))
            .filter(|journal| journal.id == request.journal_id && journal.epoch >= request.epoch)
        {
            None => Answer::Refused(Refusal::OtherJournal),
            Some(journal) if journal.epoch > request.epoch => {
                Answer::Refused(Refusal::OldEpoch(journal.epoch))
            }
            Some(journal) => match (journal.entries.get_mut(&key), &request.launch) {
                (Some(Entry::Ended(answer)), _) => answer.clone(),
                (Some(Entry::Running(job)), _) => return job.listeners.push(visit.listener),
                (None, _) if machine.disk_is_full => {
                    Answer::Refused(Refusal::Storage("no space left".into()))
                }
                (None, Some(_)) if must_wait => {
                    machine.queue.push(visit);
                    return self.reach("a step waits for its turn");
                }
                (None, Some(_)) if is_same_boot => return self.launch(sim, visit),
                (None, launch) => {
                    journal.entries.insert(key, Entry::Ended(Answer::Closed));
                    self.say(|world| format!("{}: closes {}", world.machines[visit.at].name, request.key));
                    if launch.is_some() { Answer::Refused(Refusal::Rebooted) } else { Answer::Closed }
                }
            },
        };
        drop(visit.listener.send(said));
    }

    /// A copy that waits for its turn ends once nobody listens.
    pub(super) fn call_next(&mut self, sim: &Sim, at: usize) {
        for visit in std::mem::take(&mut self.machines[at].queue) {
            if !visit.listener.is_closed() {
                self.receive_step(sim, visit);
            }
        }
    }

    /// Ends the connections that wait for a step, and not the step.
    pub fn cut_connections(&mut self, at: usize) {
        let machine = &mut self.machines[at];
        machine.queue.clear();
        for entry in machine.journals.values_mut().flat_map(|journal| journal.entries.values_mut()) {
            if let Entry::Running(job) = entry {
                job.listeners.clear();
            }
        }
    }
}
