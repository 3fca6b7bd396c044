//! The ends of a turn. A host stays in the status, as `Leaving`, until the ledger agrees.

use super::PATIENCE;
use super::state::{Exit, Move, State, Tried};
use super::stop::Stop;
use super::turn::{Turn, Way};
use crate::api::{Choice, OnCancel, Place, StepKind, StepPhase};
use crate::engine::reason::{Ending, Notice, Obstacle};
use crate::engine::step::{Position, Reached};
use crate::engine::{Context, Output};
use crate::plan::{CHECKS, Problem, Stage};

pub(super) fn leave(turn: &mut Turn, by: Move, out: &mut Output) {
    turn.on(by, out.now);
    out.drop_halts_of(&turn.subject);
    let (State::Leaving(exit), Some(host)) = (turn.state(), turn.subject.host()) else { return };
    let progress = &mut out.status.progress;
    match (exit, &turn.way) {
        (Exit::BackInService, Way::RollingBack(_)) => progress.failed += 1,
        (Exit::BackInService, Way::Resuming) => progress.skipped += 1,
        (Exit::BackInService, Way::Forward | Way::Unchanged) => progress.done += 1,
        (Exit::NothingToDo(_), Way::Unchanged) => progress.unchanged += 1,
        (Exit::NothingToDo(_) | Exit::GivenBack(_), _) => {}
        (Exit::Abandoned(_) | Exit::HoldLost(_), _) => {
            progress.failed += 1;
            out.agenda.tell(Notice::Abandoned(host));
        }
    }
}

/// The host has passed its last step, and any soak.
pub fn complete(turn: &mut Turn, out: &mut Output) {
    if turn.kept.marks.is_some() { turn.on(Move::Mark, out.now) } else { put_back_in_service(turn, out) }
}

pub(super) fn put_back_in_service(turn: &mut Turn, out: &mut Output) {
    leave(turn, if turn.way == Way::Unchanged { Move::PassOver } else { Move::Complete }, out);
    let Some(cause) = turn.rollback() else { return };
    let status = &mut out.status;
    status.recap.rescued += 1;
    // A canary that was rolled back has proved nothing.
    status.cursor.batches_begun = status.cursor.batches_begun.min(status.progress.batch.saturating_sub(1));
    if !out.operation.is_cancelled() {
        // This halt outlasts the hold.
        out.halt_at(&turn.subject, None, Obstacle::RolledBack(cause), vec![Choice::Retry, Choice::SkipHost]);
    }
}

/// Leaves the host as it is: held, unless a cancel finds that nothing can have happened to it.
pub(super) fn give_up(turn: &mut Turn, out: &mut Output) {
    let is_untouched = out.operation.is_cancelled() && is_intact(turn);
    leave(turn, if is_untouched { Move::GiveBack } else { Move::Abandon }, out);
}

fn is_intact(turn: &Turn) -> bool {
    turn.reached < Reached::Drain && !turn.state().may_yet_run()
}

/// Puts a host that was admitted a moment too early back in its place in the line.
pub fn withdraw(turn: &mut Turn, out: &mut Output) {
    if turn.is_unbegun() {
        leave(turn, Move::GiveBack, out);
    }
}

pub fn lose_hold(turn: &mut Turn, out: &mut Output) {
    out.log_end(&turn.subject, Ending::HoldLost);
    leave(turn, Move::LoseHold, out);
}

/// Ends the turn as soon as that is safe: a step that acts is heard out, and a restart is followed through.
pub fn end_early(cx: &Context, turn: &mut Turn, why: Ending, out: &mut Output) {
    let kind = turn.stage(cx.plan).map(Stage::kind);
    let is_at_approval = kind == Some(StepKind::Approval);
    // Nothing of a probe goes on once it is no longer asked.
    let can_stop = (turn.is_due() || kind == Some(StepKind::Probe)) && Stop::Cancel.forbids(turn);
    match turn.state().clone() {
        State::Halted(Some(Tried { at, may_yet_run: true })) => {
            turn.on(Move::ReadBack(Choice::SkipHost, cx.now + PATIENCE), cx.now);
            out.log_start(&turn.subject, &at);
        }
        State::Halted(_) => give_up(turn, out),
        State::Due { at, .. } | State::Running { tried: Tried { at, .. }, .. }
            if is_at_approval || can_stop =>
        {
            out.log_end(&turn.subject, why);
            let is_in_hand = is_at_approval && at.attempt > 0 && at.place.phase != StepPhase::Drain;
            let is_only_drained =
                turn.reached == Reached::Drain && turn.would_disrupt() && turn.rollback().is_none();
            if cx.spec.on_cancel == OnCancel::Resume && is_only_drained && !is_in_hand {
                let readiness = Place { phase: StepPhase::WaitReady, name: CHECKS.into() };
                turn.way = Way::Resuming;
                turn.on(Move::Divert(Some(Position::new(&readiness))), cx.now);
            } else {
                give_up(turn, out);
            }
        }
        State::Due { .. } | State::Running { .. } => {}
        State::Finished | State::Marking { .. } | State::Leaving(_) => {}
    }
}

/// Ends the turn of a cancelled operation that cannot reach its hosts: at once if nothing is lost by that.
pub fn end_without_plan(turn: &mut Turn, problem: &Problem, is_grace_over: bool, out: &mut Output) {
    let is_intact_host = is_intact(turn) && turn.subject.host().is_some();
    match turn.state() {
        State::Leaving(_) => {}
        State::Finished | State::Marking { .. } if turn.kept.marks.is_some() && !is_grace_over => {}
        State::Finished | State::Marking { .. } => put_back_in_service(turn, out),
        State::Due { .. } | State::Halted(_) if is_intact_host => give_up(turn, out),
        State::Due { .. } | State::Halted(_) | State::Running { .. } if !is_grace_over => {}
        State::Due { .. } | State::Halted(_) | State::Running { .. } => {
            turn.set_may_yet_run(true);
            out.log_end(&turn.subject, Ending::NotReadBack(problem.clone()));
            give_up(turn, out);
        }
    }
}
