//! What becomes of a host that has failed: it is rolled back, tolerated or halted.
//!
//! A host that is rolled back keeps its hold throughout, and the operation is stopped meanwhile.

use super::leave::{give_up, leave};
use super::state::{Move, State};
use super::turn::{Turn, Way};
use crate::api::{Choice, HaltReason, RollbackCause, StepPhase};
use crate::engine::reason::{Certainty, Ending, HostFault, Notice, Obstacle};
use crate::engine::step::{Position, Reached};
use crate::engine::{Context, Output};
use crate::plan::head;

/// Promise 5, unknown is not failed: only a definite failure is rolled back, and what is unknown always halts.
pub fn fail(cx: &Context, turn: &mut Turn, fault: HostFault, out: &mut Output) {
    let ((reason, certainty), message) = (fault.classify(), out.said_of(&turn.subject, &fault));
    let is_first_failure = turn.subject.host().is_some() && turn.rollback().is_none();
    let may_roll_back =
        is_first_failure && certainty == Certainty::Definite && cx.plan.procedure().rollback.is_some();
    let is_tolerable = is_first_failure && certainty != Certainty::Unknown;
    if cx.operation.is_cancelled() || turn.decision() == Some(Choice::SkipHost) {
        out.agenda.tell(Notice::Halt(reason, &message));
        give_up(turn, out);
    } else if may_roll_back && cx.plan.rolls_back_after(turn.phase()) {
        roll_back(cx, turn, (reason, message), out);
    } else if is_tolerable && out.status.cursor.tolerated < cx.pace(&out.status).max_failures {
        out.status.cursor.tolerated += 1;
        out.agenda.tell(Notice::Halt(reason, &message));
        leave(turn, Move::Abandon, out);
    } else {
        halt(cx, turn, Obstacle::Host(reason, message), may_roll_back, out);
    }
}

fn halt(cx: &Context, turn: &mut Turn, obstacle: Obstacle, may_roll_back: bool, out: &mut Output) {
    let has_tried_a_step =
        turn.state().position().is_some_and(|at| at.attempt > 0) && turn.step(cx.plan).is_some();
    let choices = [
        Some(Choice::Retry),
        has_tried_a_step.then_some(Choice::MarkDone),
        turn.subject.host().map(|_| Choice::SkipHost),
        may_roll_back.then_some(Choice::Rollback),
    ];
    out.halt_at(&turn.subject, turn.place(), obstacle, choices.into_iter().flatten().collect());
    turn.on(Move::Halt, cx.now);
}

pub(super) fn roll_back(cx: &Context, turn: &mut Turn, why: (HaltReason, String), out: &mut Output) {
    let (reason, message) = why;
    out.agenda.tell(Notice::RollingBack(&message));
    let at = turn.state().position();
    let (attempt, sites) = at.map_or((0, Vec::new()), |at| (at.attempt, at.sites.clone()));
    turn.way = Way::RollingBack(RollbackCause { step: turn.place().cloned(), attempt, reason, message });
    match cx.plan.stages.iter().find(|stage| cx.plan.precondition(stage).is_some()) {
        // The sites are kept in case `when` sends the host back to its step.
        Some(when) => turn.on(Move::Divert(Some(Position { sites, ..Position::new(&when.place) })), cx.now),
        None => set_out(cx, turn),
    }
}

/// Every host of a batch whose soak a gate has failed.
pub fn roll_back_batch(cx: &Context, turns: &mut [Turn], message: &str, out: &mut Output) {
    for turn in turns.iter_mut().filter(|turn| *turn.state() == State::Finished) {
        roll_back(cx, turn, (HaltReason::SoakFailed, out.said_of(&turn.subject, message)), out);
    }
}

/// The rollback's `when` has passed.
pub(super) fn go_on_with_rollback(cx: &Context, turn: &mut Turn, out: &mut Output) {
    out.log_end(&turn.subject, Ending::Succeeded { changed: false, output: String::new() });
    set_out(cx, turn);
}

/// The rollback's `when` has not passed, so the host halts where it had failed.
pub(super) fn refuse_rollback(cx: &Context, turn: &mut Turn, why: &str, out: &mut Output) {
    let why = head(why, out.message_room().min(300));
    out.log_end(&turn.subject, Ending::NoRollback(why.clone()));
    let Way::RollingBack(cause) = std::mem::replace(&mut turn.way, Way::Forward) else { return };
    let sites = turn.state().position().map_or(Vec::new(), |at| at.sites.clone());
    let back = cause.step.clone().map(|place| Position { place, attempt: cause.attempt, sites });
    turn.on(Move::Divert(back), cx.now);
    if cx.operation.is_cancelled() {
        give_up(turn, out);
    } else {
        halt(cx, turn, Obstacle::NotRolledBack(&cause, &why), true, out);
    }
}

/// Puts the host at the first step of its way back: the drain, or what is left of it, if it may be serving.
fn set_out(cx: &Context, turn: &mut Turn) {
    let Some(cause) = turn.rollback() else { return };
    let from = if cause.left_it_drained() { StepPhase::Rollback } else { StepPhase::Drain };
    let half_drained = cause.step.as_ref().filter(|step| step.phase == StepPhase::Drain);
    let first = half_drained.or_else(|| Some(&cx.plan.first_stage(from, true)?.place)).map(Position::new);
    turn.reached = turn.reached.min(Reached::Drain);
    turn.on(Move::Divert(first), cx.now);
}
