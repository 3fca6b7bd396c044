//! Ending an abandoned hold: shut its operation out of the journal, run what the host missed, and see it healthy.

use super::Upkeep;
use crate::api::{Hold, Release, ReleaseProgress, Time};
use crate::engine::equip::unsettled_sites;
use crate::engine::{ASK_FOR_SECRET, ChecksTask, Errand, FRESH, OpenTask, REDIAL, Reply, Task, TaskKey};
use crate::plan::{Fleet, Host, head, tail};

/// Why a release has not ended yet.
pub(super) enum Pause {
    /// A task is under way, or the next pass goes on.
    Working,
    Waiting(String),
    Failed(String),
}

impl Upkeep<'_> {
    pub(super) fn release(&mut self, fleet: &Fleet, host: &Host, stored: &Hold, request: &Release) {
        let mut hold = stored.clone();
        let Some(mut progress) = hold.release.take().filter(|progress| progress.request == *request) else {
            // A step of the abandoned operation may still be on its way. A new epoch shuts it out.
            hold.epoch = self.ledger.next_epoch(self.inputs.now);
            let (request, message) = (request.clone(), "begun".into());
            hold.release = Some(ReleaseProgress {
                request,
                since: Some(self.inputs.now),
                journal: None,
                sites: Vec::new(),
                running: false,
                failed: false,
                message,
            });
            return self.ledger.put(hold);
        };
        if progress.failed {
            return;
        }
        match self.work_on(fleet, host, &mut hold, &mut progress) {
            Ok(()) => {
                self.ledger.remove(&hold);
                self.ledger.edit().released.push(request.clone());
                return self
                    .agenda
                    .note("Released", format!("{} is back in service: {}", host.name, request.reason));
            }
            Err(Pause::Working) => {}
            Err(Pause::Waiting(why)) => progress.message = head(&why, 300),
            Err(Pause::Failed(why)) => {
                progress.failed = true;
                progress.message = format!("{}; change the entry to try again", head(&why, 500));
                self.agenda.warn("ReleaseFailed", format!("{}: {}", host.name, progress.message));
            }
        }
        // Earlier steps have been shut out, and the release's own may have to be.
        if progress.journal.is_some() {
            hold.owner.unsettled_on = progress.sites.iter().map(|site| site.host.clone()).collect();
        }
        self.ledger.put(Hold { release: Some(progress), ..hold });
    }

    fn work_on(
        &mut self,
        fleet: &Fleet,
        host: &Host,
        hold: &mut Hold,
        progress: &mut ReleaseProgress,
    ) -> Result<(), Pause> {
        if let Err(problem) = &self.inputs.secrets {
            self.agenda.wake(self.inputs.now + ASK_FOR_SECRET);
            return Err(Pause::Waiting(problem.to_string()));
        }
        if fleet.spec.ssh.is_some() && progress.journal.is_none() {
            let sites = unsettled_sites(&hold.owner, fleet);
            let task = OpenTask { endpoint: host.endpoint.clone(), epoch: hold.epoch, sites, marks: None };
            if let Reply::Opened(journal, _) =
                self.ask(key(hold, Errand::Open), || Some(Task::Open(Box::new(task))))?
            {
                progress.journal = Some(journal);
            }
            return Err(Pause::Working);
        }
        match self.missed_step(fleet, host, hold, &progress.request)? {
            Some(missed) => self.make_up(fleet, host, hold, progress, missed).and(Err(Pause::Working)),
            None => self.see_healthy(fleet, host, hold, progress.since, true),
        }
    }

    /// The reply, if it is a good one.
    pub(super) fn ask(&mut self, key: TaskKey, task: impl FnOnce() -> Option<Task>) -> Result<Reply, Pause> {
        let seen = self.inputs.observations;
        let failed = |why: &str, output: &str| {
            Err(Pause::Failed(format!("{why} {}", tail(output.trim(), 200)).trim().into()))
        };
        let pause = match seen.reply(&key) {
            Some(reply @ (Reply::Opened(..) | Reply::Located(_) | Reply::Marked | Reply::Succeeded(_))) => {
                return Ok(reply.clone());
            }
            Some(Reply::Failed(why, ended)) => {
                return failed(&format!("a step failed: {why}"), &ended.output);
            }
            Some(Reply::TimedOut { output }) => return failed("a step timed out", output),
            Some(Reply::Closed | Reply::Rebooted | Reply::Lost | Reply::Stopped | Reply::Drained(_)) => {
                return failed("a step left no result", "");
            }
            Some(Reply::Forgotten(why) | Reply::Denied(why) | Reply::HostKeyMismatch(why)) => {
                return failed(why, "");
            }
            Some(Reply::Unreachable(why) | Reply::Refused(why) | Reply::Pending(why)) => {
                Pause::Waiting(why.clone())
            }
            Some(Reply::Busy) => {
                Pause::Waiting("a step of the operation that abandoned it still runs".into())
            }
            None => Pause::Working,
        };
        self.agenda.again(seen, key, REDIAL, task);
        Err(pause)
    }

    pub(super) fn see_healthy(
        &mut self,
        fleet: &Fleet,
        host: &Host,
        hold: &Hold,
        since: Option<Time>,
        in_service: bool,
    ) -> Result<(), Pause> {
        let seen = self.inputs.observations;
        let errand = Errand::Checks {
            place: hold.owner.stopped_at.clone(),
            attempt: in_service.into(),
            fleet_generation: fleet.generation,
        };
        let key = key(hold, errand);
        let pause = match seen.health(&key).map(|health| (&health.passing_since, health.ended_at)) {
            Some((Ok(_), ended_at)) if self.inputs.now - ended_at <= FRESH => return Ok(()),
            Some((Err(failure), _)) => {
                Pause::Waiting(format!("it does not pass check {:?} yet", failure.name))
            }
            Some((Ok(_), _)) | None => Pause::Working,
        };
        let restarted_in = fleet.spec.ssh.is_some().then_some(hold.epoch);
        let task = || {
            Some(Task::Checks(Box::new(ChecksTask {
                host: host.clone(),
                in_service,
                restarted_in,
                since,
                previous: None,
            })))
        };
        self.agenda.again(seen, key, REDIAL, task);
        Err(pause)
    }
}

pub(super) fn key(hold: &Hold, errand: Errand) -> TaskKey {
    TaskKey::Host { epoch: hold.epoch, since: hold.owner.since, errand }
}
