//! Ending early: on cancel, at the start deadline, and where the objects that an operation needs are unusable.

use super::holds::let_go;
use crate::api::{Duration, Phase};
use crate::engine::host::{self, Turn};
use crate::engine::reason::{Ending, Notice, Wait};
use crate::engine::{Context, Holds, Ledger, Output};
use crate::plan::Problem;

/// How long a cancelled operation waits for a missing or invalid object before it abandons its hosts.
const GRACE: Duration = Duration::seconds(30);

pub fn wind_down(cx: &Context, turns: &mut [Turn], out: &mut Output) {
    out.status.cursor.stranded_since = None;
    if cx.operation.is_cancelled() {
        turns.iter_mut().for_each(|turn| host::end_early(cx, turn, Ending::Cancelled, out));
    } else if turns.iter().any(Turn::is_due)
        && (cx.spec.suspend || cx.closed_until().is_some() || cx.granted_in().is_none())
    {
        turns.iter_mut().for_each(|turn| host::withdraw(turn, out));
    }
}

pub fn end_if_cancelled(turns: &[Turn], out: &mut Output) {
    if out.operation.is_cancelled() && turns.is_empty() {
        out.end(Phase::Cancelled);
    }
}

/// Whatever it waits for, a halt included. A step of `before` ends first, and `after` follows.
pub fn fails_at_start_deadline(cx: &Context, turns: &mut [Turn], out: &mut Output) -> bool {
    if cx.operation.is_cancelled() || out.status.cursor.result.is_some() || !misses_start_deadline(turns, out)
    {
        return false;
    }
    out.status.halts.clear();
    turns.iter_mut().for_each(|turn| host::end_early(cx, turn, Ending::TooLate, out));
    turns.is_empty() && out.status.cursor.result.is_none()
}

/// Whether no host has begun in time. The operation then fails, unless a step still runs.
pub(super) fn misses_start_deadline(turns: &[Turn], out: &mut Output) -> bool {
    let (spec, status) = (&out.operation.spec, &out.status);
    let has_begun = status.cursor.batches_begun > 0
        || turns.iter().any(|turn| turn.subject.host().is_some())
        || status.steps.iter().any(|step| !step.place.phase.runs_once())
        || status.progress.failed > 0;
    let Some(deadline) = spec.start_deadline.filter(|_| !has_begun && !spec.dry_run) else { return false };
    if out.now < deadline {
        out.agenda.wake(deadline);
    } else if turns.is_empty() {
        out.end(Phase::Failed);
    }
    out.now >= deadline
}

/// Nothing can be sent or judged. Steps on the hosts run on, and are read back once that is mended.
pub fn without_plan(
    problem: &Problem,
    holds: &Holds,
    turns: &mut Vec<Turn>,
    ledger: &mut Ledger,
    out: &mut Output,
) {
    out.wait(Wait::Mending(problem));
    if out.status.started_at.is_none() {
        out.status.plan = None;
    }
    if !out.operation.is_cancelled() {
        misses_start_deadline(turns, out);
        return;
    }
    out.status.halts.clear();
    let grace_ends = *out.status.cursor.stranded_since.get_or_insert(out.now) + GRACE;
    let is_grace_over = out.now >= grace_ends;
    if !is_grace_over {
        out.agenda.wake(grace_ends);
    }
    turns.iter_mut().for_each(|turn| host::end_without_plan(turn, problem, is_grace_over, out));
    let_go(out.operation, holds, turns, ledger);
    if is_grace_over && turns.is_empty() && std::mem::take(&mut out.status.cursor.owes_after) {
        out.agenda.tell(Notice::AfterNotRun(problem));
    }
    end_if_cancelled(turns, out);
}
