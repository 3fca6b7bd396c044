//! The tasks that running steps call for.

use super::roll::{Running, would_disrupt};
use super::{
    Agenda, ChecksTask, Errand, FRESH, HttpTask, POLL, ProbeTask, REDIAL, StepTask, Task, TaskKey, step_key,
};
use crate::api::{HostState, HostStatus, Means, Step, StepPhase, next_site};
use crate::plan::{Action, Code, Fleet};

pub fn key(host: &HostStatus, errand: Errand) -> TaskKey {
    TaskKey::Host { epoch: host.epoch, since: host.since, errand }
}

pub fn step_task_key(host: &HostStatus, forbidden: bool) -> TaskKey {
    key(host, Errand::Step { place: host.step.clone(), attempt: host.attempt, forbidden })
}

pub fn checks_key(host: &HostStatus, fleet: &Fleet) -> TaskKey {
    key(
        host,
        Errand::Checks {
            place: host.step.clone(),
            attempt: host.attempt,
            fleet_generation: fleet.generation,
        },
    )
}

impl Running<'_, '_> {
    /// Sends every running step, whether this pass began it or an earlier controller did.
    pub(super) fn send_steps(&mut self) {
        let mut agenda = std::mem::take(&mut self.agenda);
        for host in self.status.hosts.iter().filter(|host| host.state == HostState::Running) {
            self.send_step(host, &mut agenda);
        }
        self.agenda = agenda;
    }

    fn send_step(&self, host: &HostStatus, agenda: &mut Agenda) {
        match self.means_of(host) {
            Some(Means::Probe) => {
                agenda.again(self.seen, checks_key(host, self.fleet), POLL, || self.probe_task(host))
            }
            Some(Means::Journal) => {
                // A new key stops the task that was allowed to start the step.
                let forbidden = host.decided.is_some() || self.is_forbidden(host);
                agenda.again(self.seen, step_task_key(host, forbidden), REDIAL, || {
                    self.step_task(host, forbidden)
                });
            }
            Some(Means::Request) => self.send_request(host, agenda),
            Some(Means::Node) => {
                let forbidden = self.is_forbidden(host);
                agenda.again(self.seen, step_task_key(host, forbidden), REDIAL, || {
                    self.node_task(host, forbidden)
                });
            }
            Some(Means::Person) | None => {}
        }
    }

    /// Only the pass that stores the intent may send a request that is not idempotent.
    fn send_request(&self, host: &HostStatus, agenda: &mut Agenda) {
        let stored = self.operation.state();
        let is_new = !stored.hosts.iter().chain(&stored.cursor.once).any(|stored| {
            stored.state == HostState::Running && step_task_key(stored, false) == step_task_key(host, false)
        });
        agenda.again(self.seen, step_task_key(host, false), REDIAL, || {
            let (Action::Http(call), scope) = self.action_of(host)? else { return None };
            (is_new || call.is_idempotent).then(|| Task::Http(Box::new(HttpTask { call, scope })))
        });
    }

    fn probe_task(&self, host: &HostStatus) -> Option<Task> {
        let (stage, previous) =
            (self.stage_of(host)?, self.seen.health(&checks_key(host, self.fleet)).cloned());
        let (probe, is_polled) = match (self.plan.precondition(stage), self.action_of(host)) {
            (Some(when), _) => (Box::new(when.clone()), false),
            (None, Some((Action::Wait(probe), _))) => (probe, true),
            (None, _) if stage.step.is_some() => return None,
            (None, _) => {
                let in_service = stage.place.phase == StepPhase::Postcheck;
                // A host's journal is let go when a person has had the host in hand.
                let may_have_rebooted = self.runs_on_hosts() && (host.restarted || host.journal.is_none());
                return Some(Task::Checks(Box::new(ChecksTask {
                    host: self.live_host(host)?,
                    in_service,
                    restarted_in: (may_have_rebooted && !in_service).then_some(host.epoch),
                    since: Some(host.since),
                    previous,
                })));
            }
        };
        let since = is_polled.then_some(host.since);
        let (scope, host) = (self.scope_of(host)?, self.frozen_host(host));
        Some(Task::Probe(Box::new(ProbeTask { probe, host, scope, is_polled, since, previous })))
    }

    fn step_task(&self, host: &HostStatus, forbidden: bool) -> Option<Task> {
        let (step, place) = (self.step_of(host)?, host.step.as_ref()?);
        // Its site is stored, and it must be read back there even if `runOn` matches no host by now.
        let (placed, scope) = (Step { run_on: None, ..step.clone() }, self.scope_of(host)?);
        let Ok(Action::Run(mut run)) = self.plan.action(&placed, &scope, self.fleet) else { return None };
        if let Code::File(job) = &mut run.code {
            job.spec.keeps_backup =
                self.backup_of(host).is_some_and(|backup| host.unproven.contains(&backup));
        }
        let site = next_site(&host.sites);
        let (endpoint, journal) = match site {
            Some(site) => (&site.endpoint, &site.journal),
            None => (&self.hold_of(host)?.endpoint, host.journal.as_ref()?),
        };
        let needs_same_boot = step.reboot.is_some() || (host.has_begun() && place.phase <= StepPhase::Resume);
        Some(Task::Step(Box::new(StepTask {
            key: step_key(
                self.operation_id(),
                &host.name,
                host.epoch,
                place,
                host.attempt,
                host.rollback.is_some(),
            ),
            endpoint: endpoint.clone(),
            subject: site.and_then(|_| self.subject(host)),
            epoch: host.epoch,
            journal: journal.clone(),
            same_boot: site.is_none() && needs_same_boot,
            may_start: !forbidden && !self.is_stale(host) && self.changed_secret(step).is_none(),
            run,
            scope,
        })))
    }

    /// An intent that was stored long ago rests on an old sweep. Giving it up leads to a new look and attempt.
    pub(super) fn is_stale(&self, host: &HostStatus) -> bool {
        would_disrupt(host) && self.now - host.since > FRESH
    }

    /// A Secret of the step whose data is not what the plan froze.
    pub(super) fn changed_secret<'s>(&self, step: &'s Step) -> Option<&'s str> {
        let frozen = &self.plan.frozen.secret_versions;
        step.secret_keys().map(|key| key.name.as_str()).find(|name| {
            frozen
                .get(*name)
                .is_none_or(|it| !self.inputs.unchanged_secrets.contains(&((*name).into(), it.clone())))
        })
    }
}
