//! Opening a host's journal before its steps, and asking a host for anything else that a step needs first.

use super::marks::{take_in_marks, uses_marks};
use super::state::{Move, State};
use super::turn::{Turn, Way};
use super::{PATIENCE, fail, withdraw};
use crate::api::{StepKind, StepPhase};
use crate::engine::reason::{Delay, HostFault, Lack};
use crate::engine::step::{Reached, open_task};
use crate::engine::{Context, HostTask, Ledger, OpenTask, Output, REDIAL, Reply, Task, TaskKey};

pub fn open_journals(cx: &Context, turns: &mut [Turn], ledger: &mut Ledger, out: &mut Output) {
    for turn in turns.iter_mut().filter(|turn| turn.is_due()) {
        if cx.seen.reply(&turn.task_key(HostTask::Open)) == Some(&Reply::Taken) {
            withdraw(turn, out);
            ledger.sign_in_again();
        } else if lacks_journal(cx, turn) {
            open_journal(cx, turn, out);
        } else if let Some(hold) = turn.hold(cx.holds).filter(|_| claims_without_journal(cx, turn)) {
            let task = || Some(Task::Claim(Box::new(cx.claim(hold)?)));
            out.agenda.once(cx.seen, turn.task_key(HostTask::Open), task);
        }
        // Only now are its notifications known.
        if is_unchanged(cx, turn) {
            turn.way = Way::Unchanged;
            turn.on(Move::Unchanged, cx.now);
        }
    }
}

/// Opening a journal also shuts out the steps of an abandoned hold, so a takeover needs it whatever it runs.
pub(super) fn lacks_journal(cx: &Context, turn: &Turn) -> bool {
    let Some(hold) = turn.hold(cx.holds) else { return false };
    // It may be off, or hang.
    let is_at_power =
        turn.reached < Reached::Drain && turn.step(cx.plan).is_some_and(|step| step.power.is_some());
    if turn.kept.marks.is_none() && uses_marks(cx, &hold.host) {
        !(is_at_power && cx.plan.procedure().is_for_all())
    } else if turn.kept.journal.is_some() || is_at_power {
        false
    } else if turn.reached >= Reached::Drain {
        // One that a person has had in hand gets the time of the checks to come back.
        turn.stage(cx.plan).is_some_and(|stage| stage.kind() == StepKind::Program && !stage.runs_elsewhere())
    } else {
        cx.plan.runs_on_hosts() || (cx.fleet.spec.has_shells() && hold.taken_from.is_some())
    }
}

/// No step needs this host to answer, so any reply but `Taken` will do.
pub(super) fn lacks_claim(cx: &Context, turn: &Turn) -> bool {
    claims_without_journal(cx, turn) && cx.seen.reply(&turn.task_key(HostTask::Open)).is_none()
}

fn claims_without_journal(cx: &Context, turn: &Turn) -> bool {
    cx.fleet.spec.has_shells() && turn.is_unbegun() && turn.kept.journal.is_none()
}

fn open_journal(cx: &Context, turn: &mut Turn, out: &mut Output) {
    let Some(hold) = turn.hold(cx.holds) else { return };
    let key = turn.task_key(HostTask::Open);
    let Some(Reply::Opened(journal, marks)) = cx.seen.reply(&key) else {
        let marks = uses_marks(cx, &hold.host).then(|| cx.marks_request());
        let open = open_task(cx.fleet, &hold.endpoint, hold.epoch, hold.taken_from.as_ref());
        let claim = turn.is_unbegun().then(|| cx.claim(hold)).flatten();
        let task = Task::Open(Box::new(OpenTask { marks, claim, ..open }));
        return keep_asking(cx, turn, Lack::Journal, (key, task), out);
    };
    turn.set_patience(None);
    if marks.as_ref().is_none_or(|marks| take_in_marks(cx, turn, marks, out)) {
        turn.kept.journal.get_or_insert_with(|| journal.clone());
    }
}

/// Between `prepare` and `drain`, a host that has no restart step left to run is done.
fn is_unchanged(cx: &Context, turn: &Turn) -> bool {
    let first_after_prepare = cx.plan.first_stage(StepPhase::Drain, false).map(|stage| &stage.place);
    matches!(turn.state(), State::Due { at, .. } if Some(&at.place) == first_after_prepare && at.attempt == 0)
        && turn.reached < Reached::Drain
        && turn.way == Way::Forward
        && !lacks_journal(cx, turn)
        && turn.has_no_restart_left(cx)
}

/// For a task whose good reply has not come: runs it, or fails the host once waiting is of no more use.
pub(super) fn keep_asking(cx: &Context, turn: &mut Turn, lack: Lack, job: (TaskKey, Task), out: &mut Output) {
    let (key, task) = job;
    let (on, until) = (turn.subject.to_string(), turn.state().deadline().unwrap_or(cx.now + PATIENCE));
    let fault = match cx.seen.reply(&key).cloned() {
        Some(Reply::Busy) => {
            out.delay(&on, Delay::EarlierStep(on.clone()), None);
            None
        }
        Some(Reply::Unreachable(why)) if cx.now < until || cx.seen.is_running(&key) => {
            turn.set_patience(Some(until));
            let delay = Delay::Lacks { host: turn.subject.host().map(String::from), lack, why };
            out.delay(&on, delay, Some(until));
            None
        }
        Some(Reply::Unreachable(why) | Reply::Denied(why)) => Some(HostFault::Unreachable(lack, why)),
        Some(Reply::HostKeyMismatch(why)) => Some(HostFault::HostKey(lack, why)),
        Some(Reply::Refused(why)) => Some(HostFault::Refused(lack, why)),
        Some(Reply::Forgotten(why)) => Some(HostFault::Forgotten(lack, why)),
        Some(_) | None => None,
    };
    let Some(fault) = fault else { return out.agenda.again(cx.seen, key, REDIAL, || Some(task)) };
    out.status.recap.unreachable +=
        usize::from(matches!(fault, HostFault::Unreachable(..) | HostFault::HostKey(..)));
    fail(cx, turn, fault, out);
}
