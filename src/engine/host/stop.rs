//! What a halt or a cancel forbids.

use super::state::{Intent, State};
use super::turn::Turn;
use crate::api::{HaltReason, StepPhase};
use crate::engine::Output;
use crate::engine::step::{Permit, Reached};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    None,
    /// A halt is open, or a host is being rolled back.
    Failure,
    Cancel,
}

impl Stop {
    /// As the new status has it so far, so it is worked out anew after anything that can halt.
    pub fn of(turns: &[Turn], out: &Output) -> Self {
        let has_halt = out.status.halts.iter().any(|halt| halt.reason != HaltReason::Approval);
        if out.operation.is_cancelled() {
            Self::Cancel
        } else if has_halt || turns.iter().any(|turn| turn.rollback().is_some() && turn.is_in_flight()) {
            Self::Failure
        } else {
            Self::None
        }
    }

    /// Promise 3, stop: a host that has not restarted begins no step up to its restart. Only a cancel stops a rollback.
    pub(super) fn forbids(self, turn: &Turn) -> bool {
        let is_stoppable =
            turn.reached < Reached::Restart && turn.phase().is_some_and(StepPhase::precedes_readiness);
        match self {
            Self::None => false,
            Self::Failure => is_stoppable && turn.rollback().is_none(),
            Self::Cancel => is_stoppable,
        }
    }

    /// What may be done about the turn's attempt, if one is running.
    pub(super) fn permit(self, turn: &Turn) -> Option<Permit> {
        let State::Running { intent, .. } = turn.state() else { return None };
        Some(match intent {
            Intent::ReadBack(_) => Permit::ReadBack,
            Intent::New | Intent::Stored if self.forbids(turn) => Permit::Close,
            Intent::New => Permit::First,
            Intent::Stored => Permit::Again,
        })
    }
}
