//! The resume and postcheck steps that a release runs for an abandoned host.

use super::Upkeep;
use super::release::{Pause, key};
use crate::api::{Duration, Hold, Place, Release, ReleaseProgress, Step, StepPhase, next_site};
use crate::engine::sites::locate_task;
use crate::engine::{
    Errand, HttpTask, NodeTask, POLL, ProbeTask, Reply, StepTask, Task, TaskKey, step_key, subject_of,
};
use crate::plan::template::Scope;
use crate::plan::{Action, Fleet, Host, Run, applies, timeout_of};

pub(super) struct Missed {
    step: Step,
    place: Place,
    next: Option<Place>,
    operation_id: String,
    action: Action,
    scope: Scope,
}

impl Upkeep<'_> {
    /// The first resume or postcheck step that the host has not completed. The release stands for any approval.
    pub(super) fn missed_step(
        &self,
        fleet: &Fleet,
        host: &Host,
        hold: &Hold,
        request: &Release,
    ) -> Result<Option<Missed>, Pause> {
        if !request.resume {
            return Ok(None);
        }
        let by_hand = |why: String| Pause::Failed(format!("{why}, so resume the host by hand"));
        let gone = || by_hand(format!("{} and its plan are gone", hold.owner.operation));
        let (plan, operation_id) = self.inputs.plans.get(&hold.owner.operation_uid).ok_or_else(gone)?;
        let scope = plan.scope(Some(&plan.host(&host.name, &host.endpoint).ok_or_else(gone)?));
        let Some(place) = &hold.owner.stopped_at else { return Ok(None) };
        let from =
            plan.stage_index(place).ok_or_else(|| by_hand(format!("the plan no longer has its {place}")))?;
        for stage in &plan.course[from..] {
            let is_wanted = |step: &&Step| {
                matches!(stage.place.phase, StepPhase::Resume | StepPhase::Postcheck)
                    && step.approval.is_none()
            };
            let Some(step) = stage.step.as_ref().filter(is_wanted) else { continue };
            let unrenderable =
                |why| by_hand(format!("its {} cannot run without the operation ({why})", stage.place));
            if applies(step, &scope).map_err(unrenderable)? {
                if let Some(read) = plan.steps_read_by(step).first() {
                    return Err(unrenderable(format!("it reads the result of {read:?}")));
                }
                return Ok(Some(Missed {
                    step: step.clone(),
                    place: stage.place.clone(),
                    next: plan.next_stage(&stage.place, false).map(|stage| stage.place.clone()),
                    operation_id: operation_id.clone(),
                    action: plan.action(step, &scope, fleet).map_err(unrenderable)?,
                    scope,
                }));
            }
        }
        Ok(None)
    }

    /// Takes the step a stage further: to its intent, to its next site, or to its end.
    pub(super) fn make_up(
        &mut self,
        fleet: &Fleet,
        host: &Host,
        hold: &mut Hold,
        progress: &mut ReleaseProgress,
        missed: Missed,
    ) -> Result<(), Pause> {
        let attempt = progress.sites.iter().filter(|site| site.done).count().try_into().unwrap_or_default();
        let task_key =
            key(hold, Errand::Step { place: Some(missed.place.clone()), attempt, forbidden: false });
        if !progress.running {
            self.see_healthy(fleet, host, hold, progress.since, false)?;
            (progress.running, progress.message) = (true, format!("running its {}", missed.place));
            hold.owner.stopped_at = Some(missed.place);
            // Only the pass that stores the intent may send a request that is not idempotent.
            if let Action::Http(call) = missed.action {
                let task = Task::Http(Box::new(HttpTask { call, scope: missed.scope }));
                self.agenda.once(self.inputs.observations, task_key, || Some(task));
            }
            return Ok(());
        }
        let reply = self.inputs.observations.reply(&task_key);
        let is_ignored = missed.step.ignore_failure && matches!(reply, Some(Reply::Failed(..)));
        match &missed.action {
            _ if is_ignored => {}
            Action::Run(run) => self.run_missed(task_key, host, hold, progress, run, &missed)?,
            Action::Http(call) => {
                let is_lost = !self.inputs.observations.0.contains_key(&task_key)
                    || matches!(reply, Some(Reply::Unreachable(_)));
                if is_lost && !call.is_idempotent {
                    return Err(Pause::Failed(format!("its {} may or may not have arrived", missed.place)));
                }
                let task = HttpTask { call: call.clone(), scope: missed.scope.clone() };
                self.ask(task_key, || Some(Task::Http(Box::new(task))))?;
            }
            Action::Wait(probe) => {
                let (probe, host, scope) = (probe.clone(), Some(host.clone()), missed.scope.clone());
                let previous = self.inputs.observations.health(&task_key).cloned();
                self.await_probe(
                    task_key,
                    ProbeTask { probe, host, scope, is_polled: true, since: progress.since, previous },
                    &missed,
                )?;
            }
            Action::Node(action) => {
                let task = NodeTask {
                    node: host.name.clone(),
                    key: step_key(&missed.operation_id, &host.name, hold.epoch, &missed.place, 1, false),
                    epoch: hold.epoch,
                    began: self.inputs.now,
                    start_by: None,
                    is_forbidden: false,
                    action: action.clone(),
                };
                self.ask(task_key, || Some(Task::Node(Box::new(task))))?;
            }
            Action::Approval { .. } => {}
        }
        progress.sites.iter_mut().filter(|site| !site.done).take(1).for_each(|site| site.done = true);
        if next_site(&progress.sites).is_none() {
            progress.since = Some(self.inputs.now);
            (progress.running, progress.sites, hold.owner.stopped_at) = (false, Vec::new(), missed.next);
        }
        Ok(())
    }

    fn run_missed(
        &mut self,
        task_key: TaskKey,
        host: &Host,
        hold: &Hold,
        progress: &mut ReleaseProgress,
        run: &Run,
        missed: &Missed,
    ) -> Result<(), Pause> {
        let subject = subject_of(&host.endpoint);
        if let Some(placement) = run.placement.clone().filter(|_| progress.sites.is_empty()) {
            let is_held = |name: &str| self.ledger.status().holds.iter().any(|hold| hold.host == name);
            let task = locate_task(placement, &[], is_held, (subject, hold.epoch), missed.scope.clone());
            let errand = Errand::Locate { place: Some(missed.place.clone()), attempt: 1 };
            if let Reply::Located(sites) = self.ask(key(hold, errand), || Some(task))? {
                progress.sites = sites;
            }
            return Err(Pause::Working);
        }
        let site = next_site(&progress.sites);
        let task = || {
            Some(Task::Step(Box::new(StepTask {
                endpoint: site.map_or(&host.endpoint, |site| &site.endpoint).clone(),
                subject: site.map(|_| subject),
                key: step_key(&missed.operation_id, &host.name, hold.epoch, &missed.place, 1, false),
                epoch: hold.epoch,
                journal: site.map(|site| &site.journal).or(progress.journal.as_ref())?.clone(),
                same_boot: false,
                may_start: true,
                run: run.clone(),
                scope: missed.scope.clone(),
            })))
        };
        self.ask(task_key, task).map(drop)
    }

    /// Only one whose failure is ignored has a deadline. Otherwise the ledger shows what the release waits for.
    fn await_probe(&mut self, task_key: TaskKey, task: ProbeTask, missed: &Missed) -> Result<(), Pause> {
        let stable_for = missed.step.wait.as_ref().map_or(Duration::ZERO, |wait| wait.stable_for);
        let passed_for = task
            .previous
            .as_ref()
            .map(|health| health.passing_since.as_ref().map(|since| health.started_at - *since));
        let watched_for = task.previous.as_ref().map(|health| health.ended_at - health.watched_since);
        let is_over = missed.step.ignore_failure && watched_for >= timeout_of(&missed.step);
        let pause = match passed_for {
            Some(Ok(time)) if time >= stable_for => return Ok(()),
            Some(Err(_)) if is_over => return Ok(()),
            Some(Err(_)) => Pause::Waiting(format!("its {} does not pass yet", missed.place)),
            Some(Ok(_)) | None => Pause::Working,
        };
        self.agenda.again(self.inputs.observations, task_key, POLL, || Some(Task::Probe(Box::new(task))));
        Err(pause)
    }
}
