//! Between turns and the flat entries that a status stores. Nothing else knows both.

use std::mem::take;

use super::{Turn, Way};
use crate::api::{HostState, HostStatus, OperationStatus};
use crate::engine::host::state::{Exit, Intent, State, Tried};
use crate::engine::step::{Position, Reached, Subject};

/// The stored epoch of a host whose hold was lost.
const NO_HOLD: u64 = 0;

/// Takes the hosts in flight out of the status, or the step of `before` or `after`.
pub fn load(status: &mut OperationStatus) -> Vec<Turn> {
    let hosts = take(&mut status.hosts).into_iter().map(|host| (Subject::Host(host.name.clone()), host));
    let subject = status.cursor.result.map_or(Subject::Before, Subject::After);
    let once = status.cursor.once.take().map(|once| (subject, once));
    hosts.chain(once).map(|(subject, stored)| turn_of(subject, stored)).collect()
}

pub fn store(turns: Vec<Turn>, status: &mut OperationStatus) {
    for turn in turns {
        match turn.subject {
            Subject::Host(_) => status.hosts.push(entry_of(turn)),
            Subject::Before | Subject::After(_) => status.cursor.once = Some(entry_of(turn)),
        }
    }
}

fn turn_of(subject: Subject, stored: HostStatus) -> Turn {
    let HostStatus { attempt, sites, deadline, may_yet_run, epoch, .. } = stored;
    let at = stored.step.map(|place| Position { place, attempt, sites });
    let intent = stored.decided.map_or(Intent::Stored, Intent::ReadBack);
    let tried = at.clone().map(|at| Tried { at, may_yet_run });
    let state = match (stored.state, tried) {
        (HostState::Due, Some(Tried { at, .. })) => State::Due { at, patience: deadline },
        (HostState::Running, Some(tried)) => State::Running { tried, deadline, intent },
        (HostState::Halted, tried) => State::Halted(tried),
        (HostState::Finished, _) => State::Finished,
        (HostState::Marking, _) => State::Marking { patience: deadline },
        (HostState::Releasing, _) => State::Leaving(Exit::BackInService),
        (HostState::Passing, _) => State::Leaving(Exit::NothingToDo(at)),
        (HostState::Returning, _) => State::Leaving(Exit::GivenBack(at)),
        (HostState::Abandoning, tried) if epoch == NO_HOLD => State::Leaving(Exit::HoldLost(tried)),
        (HostState::Abandoning, tried) => State::Leaving(Exit::Abandoned(tried)),
        // No controller stores these. Whoever did, the host stays held.
        (HostState::Due | HostState::Running, None) => State::Leaving(Exit::Abandoned(None)),
    };
    let way = match stored.rollback {
        Some(cause) => Way::RollingBack(cause),
        None if stored.reverting => Way::Resuming,
        None if stored.unchanged => Way::Unchanged,
        None => Way::Forward,
    };
    let reached = match (stored.restarted, stored.touched, stored.prepared) {
        (true, _, _) => Reached::Restart,
        (_, true, _) => Reached::Drain,
        (_, _, true) => Reached::Prepare,
        _ => Reached::Nothing,
    };
    Turn { subject, epoch, state, since: stored.since, way, reached, kept: stored.kept }
}

fn entry_of(turn: Turn) -> HostStatus {
    let at = turn.state.position();
    HostStatus {
        name: turn.subject.host().unwrap_or_default().into(),
        state: match turn.state {
            State::Due { .. } => HostState::Due,
            State::Running { .. } => HostState::Running,
            State::Halted(_) => HostState::Halted,
            State::Finished => HostState::Finished,
            State::Marking { .. } => HostState::Marking,
            State::Leaving(Exit::BackInService) => HostState::Releasing,
            State::Leaving(Exit::NothingToDo(_)) => HostState::Passing,
            State::Leaving(Exit::GivenBack(_)) => HostState::Returning,
            State::Leaving(Exit::Abandoned(_) | Exit::HoldLost(_)) => HostState::Abandoning,
        },
        step: turn.place().cloned(),
        attempt: at.map_or(0, |at| at.attempt),
        sites: at.map_or(Vec::new(), |at| at.sites.clone()),
        since: turn.since,
        deadline: turn.state.deadline(),
        epoch: if matches!(turn.state, State::Leaving(Exit::HoldLost(_))) { NO_HOLD } else { turn.epoch },
        may_yet_run: turn.state.may_yet_run(),
        decided: turn.decision(),
        prepared: turn.reached == Reached::Prepare,
        touched: turn.reached >= Reached::Drain,
        restarted: turn.reached == Reached::Restart,
        unchanged: turn.way == Way::Unchanged,
        reverting: turn.way == Way::Resuming,
        rollback: turn.rollback().cloned(),
        kept: turn.kept,
    }
}
