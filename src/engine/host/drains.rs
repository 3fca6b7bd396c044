//! A Node that was drained must still be so when it restarts.

use super::begin::{due, needs_second_look, ready};
use super::{Turn, fail};
use crate::api::StepPhase;
use crate::engine::reason::{Delay, HostFault};
use crate::engine::step::Due;
use crate::engine::{Context, FRESH, HostTask, Output, REDIAL, Reply, Task, TaskKey};

pub fn confirm_drains(cx: &Context, turns: &mut [Turn], out: &mut Output) {
    for at in ready(cx, turns, out) {
        let turn = &mut turns[at];
        let Some(key) = confirmation(cx, turn).filter(|_| !needs_second_look(cx, turn)) else { continue };
        let node = turn.subject.to_string();
        match cx.seen.reply(&key).cloned() {
            Some(Reply::Failed(why, _)) => {
                fail(cx, turn, HostFault::NotDrained(why), out);
                continue;
            }
            Some(Reply::Pending(why)) => out.delay(&node, Delay::DrainUnconfirmed(node.clone(), why), None),
            Some(_) | None => {}
        }
        out.agenda.again(cx.seen, key, REDIAL, || Some(Task::ConfirmDrained(node)));
    }
}

pub(super) fn lacks_confirmed_drain(cx: &Context, turn: &Turn) -> bool {
    let is_confirmed = |key| matches!(cx.seen.reply(&key), Some(Reply::Drained(at)) if cx.now - *at <= FRESH);
    confirmation(cx, turn).is_some_and(|key| !is_confirmed(key))
}

/// The task that the turn's step has to wait for, if it rests on a drain.
fn confirmation(cx: &Context, turn: &Turn) -> Option<TaskKey> {
    let is_needed = turn.kept.drained
        && turn.would_disrupt()
        && turn.phase() != Some(StepPhase::Drain)
        && matches!(due(cx, turn), Some(Due::Action(_)));
    is_needed.then(|| turn.task_key(HostTask::ConfirmDrained))
}
