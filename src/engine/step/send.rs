//! The task that a stored intent calls for.

use super::{Attempt, Reached};
use crate::api::Site;
use crate::api::{Step, StepKind, StepPhase, Time};
use crate::engine::task::PowerTask;
use crate::engine::{
    Agenda, ChecksTask, HostTask, HttpTask, NodeTask, Observations, POLL, ProbeTask, REDIAL, StepTask, Task,
    TaskKey,
};
use crate::plan::{Action, Code};

/// What may be done about an attempt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Permit {
    /// This pass stores its intent, so nobody has sent it yet.
    First,
    /// It may have been sent, by this controller or another.
    Again,
    /// A stop forbids it. It is followed if it has started, and closed if not.
    Close,
    /// As `Close`, because a person has decided what is to follow it.
    ReadBack,
}

impl Attempt<'_> {
    /// Promise 4, at most once: a program is sent under its key however often, and a request that is not idempotent only
    /// by the pass that stores its intent.
    pub fn send(&self, permit: Permit, seen: &Observations, now: Time, agenda: &mut Agenda) {
        // A new key stops the task that was allowed to start the step.
        let forbidden = matches!(permit, Permit::Close | Permit::ReadBack);
        match self.kind() {
            StepKind::Program => {
                let may_start = self.may_start(permit, now) && self.changed_secret.is_none();
                agenda.again(seen, self.step_key(forbidden), REDIAL, || self.program_task(may_start))
            }
            StepKind::Request if self.step().is_some_and(|step| step.power.is_some()) => {
                agenda.again(seen, self.step_key(false), REDIAL, || self.power_task(permit))
            }
            StepKind::Request => agenda.again(seen, self.step_key(false), REDIAL, || {
                let (Action::Http(call), scope) = self.action()? else { return None };
                let may_send = permit == Permit::First || (call.is_idempotent && self.may_start(permit, now));
                may_send.then(|| Task::Http(Box::new(HttpTask { call, scope })))
            }),
            StepKind::Node => {
                agenda.again(seen, self.step_key(forbidden), REDIAL, || self.node_task(forbidden))
            }
            StepKind::Probe => agenda.again(seen, self.probe_key(), POLL, || self.probe_task(seen)),
            StepKind::Approval => {}
        }
    }

    pub(super) fn task_key(&self, task: HostTask) -> TaskKey {
        TaskKey::Host { epoch: self.epoch, since: self.since, task }
    }

    pub(super) fn step_key(&self, forbidden: bool) -> TaskKey {
        self.task_key(HostTask::Step { place: self.at.place.clone(), attempt: self.at.attempt, forbidden })
    }

    /// Promise 6, fresh evidence: it holds the time of the intent, so only probes that began after it can answer.
    pub(super) fn probe_key(&self) -> TaskKey {
        let (place, attempt) = (self.at.place.clone(), self.at.attempt);
        self.task_key(HostTask::Checks { place, attempt, fleet_generation: self.fleet.generation })
    }

    fn program_task(&self, may_start: bool) -> Option<Task> {
        if self.at.is_parallel() {
            let tasks = self.at.sites_in_play().map(|site| self.step_task(Some(site), may_start));
            return tasks.collect::<Option<_>>().map(Task::Steps);
        }
        Some(Task::Step(Box::new(self.step_task(self.at.site(), may_start)?)))
    }

    fn step_task(&self, site: Option<&Site>, may_start: bool) -> Option<StepTask> {
        let (step, scope) = (self.step()?, self.scope());
        // Its site is stored, and it must be read back there even if `runOn` matches no host by now.
        let mut placed = Step { run_on: None, ..step.clone() };
        // And even if its variables can no longer be had.
        if self.lost_reply().is_some() {
            placed.command.iter_mut().for_each(|command| command.process.env.clear());
            placed.script.iter_mut().for_each(|script| script.process.env.clear());
        }
        let Ok(Action::Run(mut run)) = self.plan.action(&placed, &scope, self.fleet) else { return None };
        if let Code::File(job) = &mut run.code {
            job.spec.keeps_backup =
                site.is_none() && job.spec.backup.iter().any(|it| self.kept.unproven.contains(it));
        }
        let (endpoint, journal) = match site {
            Some(site) => (&site.endpoint, &site.journal),
            None => (self.endpoint?, self.kept.journal.as_ref()?),
        };
        let is_mid_turn = self.reached > Reached::Nothing && self.at.place.phase <= StepPhase::Resume;
        if let Code::Folder(job) = &mut run.code {
            job.spec.backup = site.is_none().then(|| job.backup(&self.kept.unproven, self.epoch));
        }
        Some(StepTask {
            host: self.subject.host().unwrap_or_default().into(),
            site: site.map(|site| site.host.clone()),
            place: self.at.place.clone(),
            key: self.journal_key(),
            endpoint: endpoint.clone(),
            subject: site.map(|_| self.journal_at_site()),
            epoch: self.epoch,
            journal: journal.clone(),
            same_boot: site.is_none() && (self.is_reboot() || is_mid_turn),
            may_start,
            run,
            scope,
        })
    }

    /// It is seen through whatever the permit, so that no cycle leaves a host off. Only the first task cuts the power.
    fn power_task(&self, permit: Permit) -> Option<Task> {
        let (Action::Power(action, terms), scope) = self.action()? else { return None };
        let needs_shell = self.plan.runs_on_hosts().then_some((self.endpoint?.clone(), self.epoch));
        let task = PowerTask {
            action,
            bmc: self.fleet.bmc_of(self.subject.host()?),
            is_first: permit == Permit::First,
            shell: needs_shell,
            boot_id: self.kept.journal.as_ref().map(|journal| journal.boot_id.clone()),
            terms,
            scope,
        };
        Some(Task::Power(Box::new(task)))
    }

    fn node_task(&self, is_forbidden: bool) -> Option<Task> {
        let (Action::Node(action), _) = self.action()? else { return None };
        // Counted within the phase, since a refreshed plan may have more steps in `before`.
        let place = &self.at.place;
        let mut steps = self.plan.stages.iter().filter(|stage| stage.place.phase == place.phase);
        let step = steps.position(|stage| stage.place == *place)?;
        Some(Task::Node(Box::new(NodeTask {
            order: [self.in_rollback.into(), place.phase as usize, step, self.at.attempt as usize],
            node: self.subject.host()?.into(),
            key: self.journal_key(),
            epoch: self.epoch,
            began: self.since,
            start_by: self.start_by(),
            is_forbidden,
            action,
        })))
    }

    fn probe_task(&self, seen: &Observations) -> Option<Task> {
        let previous = seen.health(&self.probe_key()).cloned();
        let (probe, is_polled) = match (self.plan.precondition(self.stage), self.step()) {
            (Some(when), _) => (Box::new(when.clone()), false),
            (None, Some(_)) => {
                let (Action::Wait(probe), _) = self.action()? else { return None };
                (probe, true)
            }
            (None, None) => {
                let in_service = self.at.place.phase != StepPhase::WaitReady;
                // A host's journal is let go when a person has had the host in hand.
                let may_have_rebooted = self.plan.runs_on_hosts()
                    && (self.reached == Reached::Restart || self.kept.journal.is_none());
                return Some(Task::Checks(Box::new(ChecksTask {
                    host: self.plan.live_host(self.fleet, self.subject.host()?, self.endpoint?)?,
                    in_service,
                    deferred: self.plan.procedure().deferred_checks.clone(),
                    restarted_in: (may_have_rebooted && !in_service).then_some(self.epoch),
                    since: Some(self.since),
                    previous,
                })));
            }
        };
        let (host, scope, since) = (self.frozen_host(), self.scope(), is_polled.then_some(self.since));
        Some(Task::Probe(Box::new(ProbeTask { probe, host, scope, is_polled, since, previous })))
    }
}
