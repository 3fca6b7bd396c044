//! The resume and postcheck steps that a release runs for an abandoned host.

use super::release::{Pause, Releasing};
use crate::api::{Kept, Place, StepKind, StepPhase, next_site};
use crate::engine::reason::{Certainty, ReleaseFault, ReleaseWait};
use crate::engine::step::{Attempt, Due, Outcome, Permit, Position, Reached, Subject};
use crate::engine::{Agenda, Reply};
use crate::plan::template::steps_in_expression;
use crate::plan::{Plan, Stage};

impl Releasing<'_> {
    /// Takes the first step that the host has missed one move further. `Ok` once none is left.
    pub(super) fn run_missed_steps(&mut self, agenda: &mut Agenda) -> Result<(), Pause> {
        let (owner, now) = (&self.hold.owner, self.inputs.now);
        let gone = || Pause::Failed(ReleaseFault::PlanGone(owner.operation.clone()));
        let (plan, operation_id) = self.inputs.plans.get(&owner.operation_uid).ok_or_else(gone)?;
        plan.position(&self.host.name).ok_or_else(gone)?;
        let Some(place) = owner.stopped_at.clone() else { return Ok(()) };
        let from = plan.stage_index(&place).ok_or(Pause::Failed(ReleaseFault::StepGone(place)))?;

        let subject = Subject::Host(self.host.name.clone());
        // Results went with the operation's status.
        let kept = Kept { journal: self.progress.journal.clone(), ..Kept::default() };
        for stage in plan.stages[from..].iter().filter(|stage| is_made_up_for(stage)) {
            let at = Position { place: stage.place.clone(), attempt: 1, sites: self.progress.sites.clone() };
            let mut attempt = Attempt {
                fleet: self.fleet,
                plan,
                stage,
                at: &at,
                operation_id,
                subject: &subject,
                epoch: self.hold.epoch,
                endpoint: Some(&self.host.endpoint),
                kept: &kept,
                since: if self.progress.running { *self.progress.since.get_or_insert(now) } else { now },
                inherited_at: None,
                deadline: None,
                reached: Reached::Nothing,
                in_rollback: false,
                results_of_before: &[],
                changed_secret: None,
                sealing_keys: &Default::default(),
            };
            attempt.deadline = attempt.timeout().map(|timeout| attempt.since + timeout);
            let read = stage.step.iter().flat_map(|step| plan.steps_read_by(step)).next();
            // Without the results, a `when` that reads them may be false for the wrong reason.
            let when = attempt.step().and_then(|step| step.when.as_deref()).unwrap_or_default();
            return Err(match (attempt.due(), read) {
                (Due::Skip(_), _) if steps_in_expression(when).is_empty() => continue,
                (_, Some(read)) => Pause::Failed(ReleaseFault::ReadsResult(at.place, read)),
                (Due::Unrunnable(why), _) => Pause::Failed(ReleaseFault::Unrunnable(at.place, why)),
                _ => self.run(&attempt, agenda).err().unwrap_or(Pause::Working),
            });
        }
        Ok(())
    }

    fn run(&mut self, attempt: &Attempt, agenda: &mut Agenda) -> Result<(), Pause> {
        let (seen, now, place) = (self.inputs.observations, self.inputs.now, &attempt.at.place);
        if !self.progress.running {
            self.see_healthy(false, agenda)?;
            (self.progress.running, self.progress.since) = (true, Some(now));
            self.hold.owner.stopped_at = Some(place.clone());
            if !attempt.lacks_site() {
                attempt.send(Permit::First, seen, now, agenda);
            }
            return Err(Pause::Waiting(ReleaseWait::Running(place.clone())));
        }
        if attempt.lacks_site() {
            let task = attempt.locate_task(|host| self.inputs.object.holds().any(|hold| hold.host == host));
            if let Reply::Located(sites) = self.ask(attempt.locate_key(), task, agenda)? {
                (self.progress.sites, self.progress.since) = (sites, Some(now));
            }
            return Ok(());
        }
        let is_ignored = attempt.step().is_some_and(|step| step.ignore_failure);
        let pause = match attempt.answer(Permit::Again, seen, now).map(|answer| answer.outcome) {
            Some(Outcome::Succeeded(_)) => return self.pass(attempt.plan, place),
            Some(Outcome::Failed(fault, _)) if is_ignored && fault.classify().2 == Certainty::Definite => {
                return self.pass(attempt.plan, place);
            }
            Some(Outcome::Failed(fault, ended)) => {
                return Err(Pause::Failed(ReleaseFault::Step(attempt.at.fault(fault, ended.output).into())));
            }
            Some(Outcome::Void(_)) => return Err(Pause::Failed(ReleaseFault::NoResult(place.clone()))),
            Some(Outcome::Delayed(delay, _)) => Pause::Waiting(ReleaseWait::Step(delay)),
            Some(Outcome::RunningUntil(time)) => {
                agenda.wake(time);
                Pause::Working
            }
            Some(Outcome::Running) | None => Pause::Working,
        };
        attempt.send(Permit::Again, seen, now, agenda);
        Err(pause)
    }

    /// On to the step's next site, or to the next step.
    fn pass(&mut self, plan: &Plan, place: &Place) -> Result<(), Pause> {
        let progress = &mut self.progress;
        progress.since = Some(self.inputs.now);
        progress.sites.iter_mut().filter(|site| !site.done).take(1).for_each(|site| site.done = true);
        if next_site(&progress.sites).is_none() {
            (progress.running, progress.sites) = (false, Vec::new());
            self.hold.owner.stopped_at = plan.next_stage(place, false).map(|next| next.place.clone());
        }
        Ok(())
    }
}

/// The release stands for any approval, and runs the fleet's checks by itself.
fn is_made_up_for(stage: &Stage) -> bool {
    matches!(stage.place.phase, StepPhase::Resume | StepPhase::Postcheck)
        && stage.step.is_some()
        && stage.kind() != StepKind::Approval
}
