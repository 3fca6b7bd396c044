//! Before the first host: what the hosts' marks rule out, a Bootstrap's claim, and the steps of `before`.

use super::marks::JOINED_IN_DOUBT;
use super::roll::Running;
use super::{BootstrapTask, Census, CensusTask, Task, TaskKey};
use crate::api::{Choice, Duration, HaltReason, Lifecycle, Opening, ProcedureType, StepPhase, WaitReason};
use crate::plan::{Host, listed};

/// Marks are not watched, so a refusal that rests on them is checked again this often.
const ASK_AGAIN: Duration = Duration::seconds(5);
const MARKS: &str = "the hosts' marks";

/// What a census means for the operation.
pub enum Finding<'a> {
    /// These targets have been through it already.
    Go {
        done: Vec<&'a str>,
    },
    Refused(String),
}

impl<'a> Running<'_, 'a> {
    /// Whether the marks have been read, and allow the operation.
    pub(super) fn is_vetted(&mut self) -> bool {
        if self.status.cursor.opening == Opening::Vetting {
            let Some(done) = self.heed_census(false) else { return false };
            if !done.is_empty() {
                self.pass_over_done(&done);
            }
            self.status.cursor.opening = Opening::Vetted;
        }
        true
    }

    /// Whether hosts may be admitted. It is asked only once one could start.
    pub(super) fn is_opened(&mut self) -> bool {
        if self.status.cursor.opening == Opening::Opened {
            return true;
        }
        if self.plan.procedure().r#type == ProcedureType::Bootstrap && self.heed_census(true).is_none() {
            return false;
        }
        self.status.cursor.opening = Opening::Opened;
        self.status.cursor.owes_after = !self.plan.procedure().after.is_empty();
        !self.begin_bookend(StepPhase::Before)
    }

    fn heed_census(&mut self, claims: bool) -> Option<Vec<&'a str>> {
        match self.take_census(claims) {
            Some(Finding::Go { done }) => return Some(done),
            // Asking again unbidden could catch a cluster in a moment when it is down.
            Some(Finding::Refused(why)) if self.plan.procedure().r#type == ProcedureType::Bootstrap => {
                self.halt(
                    HaltReason::InvalidSpec,
                    None,
                    format!("no Bootstrap can run, for {why}"),
                    vec![Choice::Retry],
                );
            }
            Some(Finding::Refused(why)) => {
                let (seen, key, task) = (self.seen, self.census_key(claims), self.census_task(claims));
                // Only a new answer rewords it, or two controllers that have heard differently would take turns.
                let stored = self.operation.state().waiting.as_ref();
                let kept = stored.filter(|waiting| waiting.on == MARKS && seen.is_running(&key));
                self.wait(
                    WaitReason::InvalidSpec,
                    MARKS,
                    kept.map_or(why, |kept| kept.message.clone()),
                    None,
                );
                self.agenda.again(seen, key, ASK_AGAIN, || task);
            }
            None => {
                let stored = self.operation.state().waiting.iter();
                self.waits.extend(stored.filter(|waiting| waiting.on == MARKS).cloned());
            }
        }
        None
    }

    /// `None` until the hosts have answered.
    pub(super) fn take_census(&mut self, claims: bool) -> Option<Finding<'a>> {
        let Some(task) = self.census_task(claims) else { return Some(Finding::Go { done: Vec::new() }) };
        let (seen, key) = (self.seen, self.census_key(claims));
        let census = seen.census(&key);
        self.agenda.once(seen, key, || Some(task));
        let census = census?;
        if let Some(until) = census.marks.values().flatten().find_map(|marks| self.undecided_until(marks)) {
            self.agenda.wake(until);
            return None;
        }
        Some(self.read_census(census))
    }

    fn read_census(&self, census: &'a Census) -> Finding<'a> {
        let targets = |mut hosts: Vec<&'a str>| {
            hosts.retain(|name| {
                self.plan.position(name).is_some_and(|at| !self.status.cursor.taken.contains(at))
            });
            hosts
        };
        let joined = census.hosts_where(|marks| marks.joined_by.is_some());
        let completed = census.hosts_where(|marks| marks.has_completed);
        let doubtful = targets(census.hosts_where(|marks| marks.joined_in_doubt));
        match self.plan.procedure().r#type {
            ProcedureType::Restart => {
                let mut unjoined = targets(census.hosts_where(|marks| marks.joined_by.is_none()));
                unjoined.retain(|name| self.fleet.inventory.get(name).is_some_and(|host| host.joining));
                if !unjoined.is_empty() {
                    let names = listed(unjoined);
                    return Finding::Refused(format!(
                        "a Restart takes only members, and {names} has yet to join"
                    ));
                }
                Finding::Go { done: targets(census.hosts_where(|marks| self.has_been_through(marks))) }
            }
            ProcedureType::ScaleOut if joined.is_empty() && self.fleet.serving().all(|host| host.joining) => {
                Finding::Refused(
                    "a ScaleOut needs a cluster to join, and no host is known to be a member".into(),
                )
            }
            ProcedureType::ScaleOut if !doubtful.is_empty() => Finding::Refused(format!(
                "whether {} has joined is in doubt, for {JOINED_IN_DOUBT}",
                listed(doubtful)
            )),
            ProcedureType::ScaleOut => Finding::Go { done: targets(joined) },
            ProcedureType::Bootstrap if completed.len() == self.plan.targets.len() => {
                Finding::Go { done: targets(completed) }
            }
            ProcedureType::Bootstrap => census
                .objection(self.operation_id())
                .map_or(Finding::Go { done: Vec::new() }, Finding::Refused),
        }
    }

    fn census_key(&self, claims: bool) -> TaskKey {
        let generations = [self.operation.generation(), self.fleet.generation];
        TaskKey::Census { claims, halts: self.status.cursor.halts, generations }
    }

    /// `None` if no host need be asked.
    fn census_task(&self, claims: bool) -> Option<Task> {
        let kind = self.plan.procedure().r#type;
        let mut hosts: Vec<&Host> = match kind {
            ProcedureType::Restart => self.candidates(),
            ProcedureType::ScaleOut | ProcedureType::Bootstrap => {
                self.fleet.inventory.hosts().iter().collect()
            }
        };
        let asks_all =
            self.spec.run_key.is_some() || self.run_name().is_some() || kind == ProcedureType::Bootstrap;
        hosts.retain(|host| host.joining || asks_all);
        let task = CensusTask {
            hosts: hosts.into_iter().cloned().collect(),
            marks: self.read_marks(),
            bootstrap: (kind == ProcedureType::Bootstrap)
                .then(|| BootstrapTask { operation_id: self.operation_id().into(), claims }),
        };
        (!task.hosts.is_empty()).then(|| Task::Census(Box::new(task)))
    }
}
