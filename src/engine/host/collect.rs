//! What follows from the end of an attempt, whether its host reports that or a person decides it.

use super::fail::{fail, go_on_with_rollback, refuse_rollback, roll_back};
use super::leave::{give_up, leave};
use super::marks::backup_of;
use super::state::Move;
use super::{PATIENCE, Stop, Turn};
use crate::api::Step;
use crate::api::{Choice, Decision, Halt, StepKind, StepOutcome, StepPhase};
use crate::engine::reason::{Certainty, Ending, StepFault};
use crate::engine::step::Permit;
use crate::engine::step::{Answer, Outcome, Position, Reached, Trace};
use crate::engine::{Context, Ended, Output};
use crate::plan::Stage;

/// What all the results that are kept for later steps may take up in a status, and what one may.
const RESULTS_ROOM: usize = 200_000;
const RESULT_ROOM: usize = 16 * 1024;

pub fn collect_answers(cx: &Context, turns: &mut [Turn], out: &mut Output) {
    for at in 0..turns.len() {
        let permit = Stop::of(turns, out).permit(&turns[at]);
        // A rollback's `when` keeps the sites of the step that has failed.
        let runs_elsewhere = turns[at].stage(cx.plan).is_some_and(|stage| stage.runs_elsewhere());
        let answer =
            permit.and_then(|permit| match runs_elsewhere && turns[at].state().position()?.is_parallel() {
                true => super::side_by_side::join_answers(cx, &mut turns[at], permit, out),
                false => turns[at].attempt(cx)?.answer(permit, cx.seen, cx.now),
            });
        let is_allowed = matches!(permit, Some(Permit::First | Permit::Again));
        answer.into_iter().for_each(|answer| take_answer(cx, &mut turns[at], answer, is_allowed, out));
    }
}

fn take_answer(
    cx: &Context,
    turn: &mut Turn,
    Answer { outcome, trace }: Answer,
    is_allowed: bool,
    out: &mut Output,
) {
    let Some((stage, at)) = turn.stage(cx.plan).zip(turn.state().position()) else { return };
    let whereabouts = at.whereabouts(&turn.subject);
    if let Outcome::Succeeded(ended) | Outcome::Failed(_, ended) = &outcome {
        out.log_output(&turn.subject, None, ended.record.clone());
    }
    take_trace(cx, turn, trace, out);
    // What the host had before says nothing of the boot that it is in now.
    let sets_power = stage.step.as_ref().is_some_and(|step| step.power.is_some());
    let is_unknown = !matches!(
        outcome,
        Outcome::Running
            | Outcome::RunningUntil(_)
            | Outcome::Delayed(..)
            | Outcome::Succeeded(Ended { boot_id: Some(_), .. })
    );
    turn.kept.journal.take_if(|_| sets_power && is_unknown);
    let may_fall_back = stage.step.as_ref().is_some_and(Step::falls_back_on_power) && is_allowed;
    if stage.kind() == StepKind::Node {
        let drains = stage.step.as_ref().is_some_and(|step| step.drain_node.is_some());
        turn.kept.drained = drains && matches!(outcome, Outcome::Succeeded(_));
    }
    let is_vouched_for = turn.decision() == Some(Choice::MarkDone) && !trace.may_yet_run;
    let is_when = cx.plan.precondition(stage).is_some();
    match outcome {
        Outcome::Running => {}
        Outcome::RunningUntil(time) => out.agenda.wake(time),
        Outcome::Delayed(delay, until) => out.delay(&whereabouts, delay, until),

        Outcome::Succeeded(_) if is_when => go_on_with_rollback(cx, turn, out),
        Outcome::Failed(StepFault::NeverPassed(why), _) if is_when => refuse_rollback(cx, turn, &why, out),

        // The cycle that follows also shuts out a copy that is still on its way, which names the old boot.
        Outcome::Failed(fault @ (StepFault::Overdue(_) | StepFault::Unreachable(_)), _) if may_fall_back => {
            turn.set_may_yet_run(false);
            touch(turn, out);
            out.log_end(&turn.subject, Ending::FallsBack(fault));
            pass_step(cx, turn, StepOutcome { failed: true, ..StepOutcome::default() }, out);
        }
        Outcome::Succeeded(Ended { result, output, boot_id, .. }) => {
            turn.kept
                .journal
                .iter_mut()
                .zip(boot_id)
                .for_each(|(journal, boot_id)| journal.boot_id = boot_id);
            out.log_end(&turn.subject, Ending::Succeeded { changed: result.changed, output });
            pass_step(cx, turn, result, out);
        }
        Outcome::Failed(..) | Outcome::Void(_) if is_vouched_for => mark_done(cx, turn, None, out),
        Outcome::Void(why) => {
            out.log_end(&turn.subject, why);
            retry(cx, turn, out);
        }
        Outcome::Failed(fault, ended) => take_failure(cx, turn, fault, ended, out),
    }
}

pub(super) fn take_trace(cx: &Context, turn: &mut Turn, trace: Trace, out: &mut Output) {
    turn.set_may_yet_run(trace.may_yet_run);
    turn.kept.journal.take_if(|_| trace.is_journal_void);
    if trace.has_run {
        touch(turn, out);
    }
    if trace.may_have_changed {
        notify(cx, turn);
    }
}

fn take_failure(cx: &Context, turn: &mut Turn, fault: StepFault, ended: Ended, out: &mut Output) {
    if ended.result.changed {
        notify(cx, turn);
    }
    if fault.classify().2 == Certainty::Definite && turn.step(cx.plan).is_some_and(|step| step.ignore_failure)
    {
        out.log_end(&turn.subject, Ending::Ignored(fault, ended.output));
        return pass_step(cx, turn, StepOutcome { failed: true, ..ended.result }, out);
    }
    if fault == StepFault::NotApproved {
        out.drop_halts_of(&turn.subject);
    }
    end_badly(cx, turn, fault, ended.output, out);
}

pub(super) fn end_badly(cx: &Context, turn: &mut Turn, fault: StepFault, output: String, out: &mut Output) {
    let Some(at) = turn.state().position() else { return };
    out.log_end(&turn.subject, Ending::Failed(fault.clone(), output.clone()));
    fail(cx, turn, at.fault(fault, output), out);
}

/// Does what a person has decided about the turn's halt.
pub fn carry_out(cx: &Context, turn: &mut Turn, decision: &Decision, halt: &Halt, out: &mut Output) {
    let log_again = |turn: &Turn, out: &mut Output| {
        turn.state().position().inspect(|at| out.log_start(&turn.subject, at));
    };
    match decision.action {
        then if turn.state().may_yet_run() => {
            turn.on(Move::ReadBack(then, cx.now + PATIENCE), cx.now);
            log_again(turn, out);
        }
        Choice::Retry => retry(cx, turn, out),
        Choice::MarkDone => {
            log_again(turn, out);
            mark_done(cx, turn, decision.reason.clone(), out);
        }
        Choice::Approve => {
            out.log_end(&turn.subject, Ending::Approved(decision.reason.clone()));
            // Whoever is asked at a restart may have rebooted or reimaged the machine.
            if turn.phase().is_some_and(StepPhase::restarts) {
                turn.kept.journal = None;
            }
            pass_step(cx, turn, StepOutcome::default(), out);
        }
        Choice::SkipHost => {
            out.log_end(&turn.subject, Ending::NotApproved(decision.reason.clone()));
            leave(turn, Move::Abandon, out);
        }
        Choice::Rollback => roll_back(cx, turn, (halt.reason, halt.message.clone()), out),
    }
}

/// A person has done the step, so nothing is known of its output, or of the boot that the host is in.
fn mark_done(cx: &Context, turn: &mut Turn, because: Option<String>, out: &mut Output) {
    touch(turn, out);
    out.log_end(&turn.subject, Ending::MarkedDone(because));
    if turn.step(cx.plan).is_some_and(|step| step.reboot.is_some() || step.power.is_some()) {
        turn.kept.journal = None;
    }
    pass_step(cx, turn, StepOutcome { changed: true, ..StepOutcome::default() }, out);
}

/// Promise 2, order: a turn goes forward only here, once its step has succeeded, been skipped, had its failure
/// ignored or been done by a person. A rollback and a cancel `Divert` it instead.
pub(super) fn pass_step(cx: &Context, turn: &mut Turn, result: StepOutcome, out: &mut Output) {
    let (Some(stage), Some(at)) = (turn.stage(cx.plan), turn.state().position()) else { return };
    let has_more_sites = !result.skipped && at.sites.iter().filter(|site| !site.done).count() > 1;
    let (has_run, has_failed) = (!result.skipped, result.failed);
    keep_result_of(cx, turn, result, out);
    if !has_more_sites && has_run && !has_failed {
        turn.kept.notified.retain(|name| *name != stage.place.name);
    }
    let next = next_stage(cx, turn, stage).map(|next| Position::new(&next.place));
    go_on(turn, if has_more_sites { Move::NextSite } else { Move::StepDone(next) }, out);
}

fn next_stage<'a>(cx: &Context<'a>, turn: &Turn, stage: &Stage) -> Option<&'a Stage> {
    let after = |stage: &Stage| cx.plan.next_stage(&stage.place, turn.rollback().is_some());
    let next = after(stage)?;
    if next.checks_unrestarted() && !may_be_harmed_unseen(cx, turn) { after(next) } else { Some(next) }
}

/// A host that was well, and that `prepare` has changed, meets no later checks if it needs no restart.
fn may_be_harmed_unseen(cx: &Context, turn: &Turn) -> bool {
    let was_well =
        turn.kept.repair.is_none() && turn.hold(cx.holds).is_some_and(|it| it.taken_from.is_none());
    turn.kept.altered && was_well && turn.has_no_restart_left(cx)
}

/// Of the step as a whole, or of one of its sites.
pub(super) fn keep_result_of(cx: &Context, turn: &mut Turn, result: StepOutcome, out: &Output) {
    let (Some(stage), Some(at)) = (turn.stage(cx.plan), turn.state().position()) else { return };
    let is_later_site = at.sites.iter().any(|site| site.done);
    // A wait or an approval changes nothing on the host, so a stop and the second look still apply after it.
    // A `stop` whose failure is ignored may have worked, so its `start` must follow.
    if stage.place.phase.restarts() && stage.kind().acts() && !result.skipped {
        turn.reached = Reached::Restart;
    }
    if result.changed {
        notify(cx, turn);
    }
    if cx.plan.read_steps.contains(&stage.place.name) {
        let room = RESULTS_ROOM / cx.plan.read_steps.len() / cx.pace(&out.status).largest_batch();
        let result = StepOutcome { name: stage.place.name.clone(), ..result };
        keep_result(&mut turn.kept.results, result, room.min(RESULT_ROOM), is_later_site);
    }
}

fn keep_result(results: &mut Vec<StepOutcome>, mut result: StepOutcome, room: usize, is_later_site: bool) {
    result.output.take_if(|output| output.len() > room);
    result.sealed.take_if(|sealed| sealed.len() > room);
    for old in results.extract_if(.., |old| old.name == result.name).filter(|_| is_later_site) {
        (result.changed, result.failed) = (result.changed || old.changed, result.failed || old.failed);
    }
    results.push(result);
}

fn retry(cx: &Context, turn: &mut Turn, out: &mut Output) {
    // A boot id that was misread may be read aright.
    let is_reboot = turn.step(cx.plan).is_some_and(|step| step.reboot.is_some());
    turn.kept.journal.take_if(|journal| is_reboot && !journal.has_boot_id());
    go_on(turn, Move::Retry, out);
}

fn go_on(turn: &mut Turn, by: Move, out: &mut Output) {
    let is_skipped = turn.decision() == Some(Choice::SkipHost);
    turn.on(by, out.now);
    if is_skipped {
        give_up(turn, out);
    }
}

/// The turn's step has run, or may have. A host that still serves makes no batch count as begun.
pub(super) fn touch(turn: &mut Turn, out: &mut Output) {
    if turn.subject.host().is_none() || turn.phase() == Some(StepPhase::Prepare) {
        turn.reached = turn.reached.max(Reached::Prepare);
    } else {
        turn.reached = turn.reached.max(Reached::Drain);
        out.status.cursor.batches_begun = out.status.progress.batch;
    }
}

/// The turn's step has changed something, or may have.
fn notify(cx: &Context, turn: &mut Turn) {
    turn.kept.altered |= turn.phase() == Some(StepPhase::Prepare);
    let backup = backup_of(cx, turn).filter(|backup| !turn.kept.unproven.contains(backup));
    turn.kept.unproven.extend(backup);
    turn.kept.notified.extend(turn.step(cx.plan).into_iter().flat_map(|step| step.notify.clone()));
    turn.kept.notified.sort();
    turn.kept.notified.dedup();
}
