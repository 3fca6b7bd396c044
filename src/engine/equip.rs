//! What a host needs before a step can begin, starting with its journal.

use super::collect::PATIENCE;
use super::effects::key;
use super::halt::Certainty::{Tolerable, Unknown};
use super::roll::Running;
use super::{Errand, OpenTask, REDIAL, Reply, Task, TaskKey};
use crate::api::{Endpoint, HaltReason, HostStatus, Means, Owner, WaitReason};
use crate::plan::{Fleet, head};

/// Where a step of the operation that abandoned a host may still be on its way, unless that place is gone.
pub fn unsettled_sites(owner: &Owner, fleet: &Fleet) -> Vec<Endpoint> {
    let find = |name: &String| fleet.inventory.get(name).or_else(|| fleet.inventory.auxiliary(name));
    let sites = owner.unsettled_on.iter().filter_map(find).filter(|site| site.out_of_service.is_none());
    sites.map(|site| site.endpoint.clone()).collect()
}

impl Running<'_, '_> {
    /// Opening a journal also shuts out the steps of an abandoned hold, so a takeover needs it whatever it runs.
    pub(super) fn lacks_journal(&self, host: &HostStatus) -> bool {
        let Some(hold) = self.hold_of(host) else { return false };
        if host.marks.is_none() && self.uses_marks(host) {
            return true;
        }
        if host.journal.is_some() {
            return false;
        }
        // One that a person has had in hand gets the time of the checks to come back.
        if host.touched {
            return self.runs_elsewhere(host) == Some(false);
        }
        self.runs_on_hosts() || (self.fleet.spec.ssh.is_some() && hold.taken_from.is_some())
    }

    /// Whether any step runs in the journal of the host that it is about.
    pub(super) fn runs_on_hosts(&self) -> bool {
        self.plan.procedure().steps().any(|step| step.means() == Means::Journal && step.run_on.is_none())
    }

    pub(super) fn open_journal(&mut self, index: usize) {
        let host = &self.status.hosts[index];
        let Some(hold) = self.hold_of(host).filter(|_| self.lacks_journal(host)) else { return };
        let key = key(host, Errand::Open);
        let Some(Reply::Opened(journal, marks)) = self.seen.reply(&key) else {
            let task = Task::Open(Box::new(OpenTask {
                endpoint: hold.endpoint.clone(),
                epoch: hold.epoch,
                sites: hold.taken_from.iter().flat_map(|owner| unsettled_sites(owner, self.fleet)).collect(),
                marks: self.uses_marks(host).then(|| self.read_marks()),
            }));
            return self.keep_asking(index, key, task, "its journal cannot be opened");
        };
        self.status.hosts[index].deadline = None;
        if marks.as_ref().is_none_or(|marks| self.take_in_marks(index, marks)) {
            self.status.hosts[index].journal.get_or_insert_with(|| journal.clone());
        }
    }

    /// For a task whose good reply has not come: runs it, or fails the host once waiting is of no more use.
    pub(super) fn keep_asking(&mut self, index: usize, key: TaskKey, task: Task, trouble: &str) {
        let (name, deadline) = (self.status.hosts[index].name.clone(), self.status.hosts[index].deadline);
        let (seen, deadline) = (self.seen, deadline.unwrap_or(self.now + PATIENCE));
        let failure = match seen.reply(&key) {
            Some(Reply::Busy) => {
                let message = format!("a step of the operation that abandoned {name} still runs");
                self.wait(WaitReason::EarlierStep, name, message, None);
                None
            }
            Some(Reply::Unreachable(why)) if self.now < deadline || seen.is_running(&key) => {
                self.status.hosts[index].deadline = Some(deadline);
                let message = self.about(index, &format!("{trouble} yet: {}", head(why, 200)));
                self.wait(WaitReason::Connection, name, message, Some(deadline));
                None
            }
            Some(Reply::Unreachable(why) | Reply::Denied(why)) => {
                Some((HaltReason::HostUnreachable, Tolerable, why))
            }
            Some(Reply::HostKeyMismatch(why)) => Some((HaltReason::HostKeyMismatch, Unknown, why)),
            Some(Reply::Refused(why)) => Some((HaltReason::StepFailed, Tolerable, why)),
            Some(Reply::Forgotten(why)) => Some((HaltReason::OutcomeUnknown, Unknown, why)),
            Some(_) | None => None,
        };
        let Some((reason, certainty, why)) = failure else {
            return self.agenda.again(seen, key, REDIAL, || Some(task));
        };
        self.status.recap.unreachable +=
            usize::from(matches!(reason, HaltReason::HostUnreachable | HaltReason::HostKeyMismatch));
        self.fail(index, reason, certainty, &format!("{trouble}: {why}"));
    }
}
