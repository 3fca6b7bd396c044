//! The states of a host in flight, and every way from one to another.

use crate::api::{Choice, Time};
use crate::engine::step::Position;

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// Its step is to begin, for the first time or once more. `patience` ends the wait for a host that is silent.
    Due { at: Position, patience: Option<Time> },
    /// The intent to run its step is in the status.
    Running { tried: Tried, deadline: Option<Time>, intent: Intent },
    /// It waits for a person: at a step, or after its last.
    Halted(Option<Tried>),
    /// Every step is behind it, and it waits for its batch's soak.
    Finished,
    /// Its part is over, and its marks are being written.
    Marking { patience: Option<Time> },
    /// It leaves the status once the ledger agrees. Nothing takes this back.
    Leaving(Exit),
}

/// A step that a host has not got past.
#[derive(Clone, Debug, PartialEq)]
pub struct Tried {
    pub at: Position,
    /// Its last attempt gave no final answer.
    pub may_yet_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intent {
    /// This pass is to store it.
    New,
    Stored,
    /// The attempt is only being asked about. Then this decision takes effect.
    ReadBack(Choice),
}

/// How a turn has ended, and so what becomes of the hold.
#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    /// The hold ends.
    BackInService,
    /// The hold is undone.
    NothingToDo(Option<Position>),
    /// The hold is undone, and the host is still to have its turn.
    GivenBack(Option<Position>),
    /// The hold stays, with no operation at work on the host.
    Abandoned(Option<Tried>),
    /// The hold has vanished from the ledger, and an abandoned one takes its place.
    HoldLost(Option<Tried>),
}

#[derive(Clone, Debug)]
pub enum Move {
    /// With the attempt's deadline.
    Begin(Option<Time>),
    /// With the next step.
    StepDone(Option<Position>),
    /// The step is done on one host of `runOn`, and has more.
    NextSite,
    Retry,
    /// No restart step is left to run.
    Unchanged,
    /// A rollback, or a cancel that resumes, takes it to another step.
    Divert(Option<Position>),
    Halt,
    /// With the decision that is to follow, and a deadline.
    ReadBack(Choice, Time),
    Mark,
    Complete,
    PassOver,
    GiveBack,
    Abandon,
    LoseHold,
}

impl State {
    /// The transition table. `None` for what cannot happen.
    ///
    /// Promise 4, at most once: while an attempt may yet run, no row leads to `Due`, where the next would begin.
    /// Promise 7, time frees nothing: only a host with no step left is `BackInService`.
    pub fn next(self, by: Move) -> Option<Self> {
        use {Intent::New, Move::*, State::*};
        let due = |at: Option<Position>| at.map_or(Finished, |at| Due { at, patience: None });
        let (at, may_yet_run) = (self.position().cloned(), self.may_yet_run());
        let tried = at.clone().map(|at| Tried { at, may_yet_run });
        Some(match (self, by) {
            (Leaving(_), _) => return None,
            (_, Abandon) => Leaving(Exit::Abandoned(tried)),
            (_, LoseHold) => Leaving(Exit::HoldLost(tried)),
            (Due { .. } | Running { .. } | Finished | Marking { .. }, Halt) => Halted(tried),
            (Halted(Some(tried)), ReadBack(then, deadline)) if may_yet_run => {
                Running { tried, deadline: Some(deadline), intent: Intent::ReadBack(then) }
            }
            _ if may_yet_run => return None,

            (Due { mut at, .. }, Begin(deadline)) => {
                at.attempt += 1;
                Running { tried: Tried { at, may_yet_run }, deadline, intent: New }
            }
            (Due { .. } | Running { .. } | Halted(Some(_)), StepDone(next)) => due(next),
            (Running { .. } | Halted(Some(_)), NextSite) => due(at.map(Position::at_next_site)),
            (Running { .. } | Halted(_), Retry) => due(at.map(Position::without_open_sites)),
            (Due { .. } | Running { .. } | Halted(_) | Finished, Divert(to)) => due(to),
            (Due { .. }, Unchanged) => Finished,
            (Finished, Mark) => Marking { patience: None },

            (Finished | Marking { .. }, Complete) => Leaving(Exit::BackInService),
            (Due { .. } | Finished | Marking { .. }, PassOver) => Leaving(Exit::NothingToDo(at)),
            (_, GiveBack) => Leaving(Exit::GivenBack(at)),
            _ => return None,
        })
    }

    pub fn position(&self) -> Option<&Position> {
        match self {
            Self::Due { at, .. } => Some(at),
            Self::Leaving(Exit::NothingToDo(at) | Exit::GivenBack(at)) => at.as_ref(),
            other => other.tried().map(|tried| &tried.at),
        }
    }

    pub fn may_yet_run(&self) -> bool {
        self.tried().is_some_and(|tried| tried.may_yet_run)
    }

    fn tried(&self) -> Option<&Tried> {
        match self {
            Self::Running { tried, .. } => Some(tried),
            Self::Halted(it) | Self::Leaving(Exit::Abandoned(it) | Exit::HoldLost(it)) => it.as_ref(),
            Self::Due { .. } | Self::Finished | Self::Marking { .. } | Self::Leaving(_) => None,
        }
    }

    /// When the controller stops waiting for the host.
    pub(super) fn deadline(&self) -> Option<Time> {
        match *self {
            Self::Due { patience, .. } | Self::Marking { patience } => patience,
            Self::Running { deadline, .. } => deadline,
            Self::Halted(_) | Self::Finished | Self::Leaving(_) => None,
        }
    }
}
