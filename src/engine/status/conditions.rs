//! An operation's four conditions, and the Event that goes with a change of them.

use super::Output;
use crate::api::{Condition, ConditionType, Lifecycle, WaitReason};
use crate::engine::reason::{Notice, explain};

/// A row of the table of conditions.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Moving,
    Resting,
    BlockedForNow,
    Halted,
    Succeeded,
    EndedOtherwise,
}

impl Output<'_> {
    pub(super) fn show_conditions(&mut self, standing: Standing) {
        use Standing::*;
        let stored = self.operation.state().conditions.first();
        let (reason, message) = match stored.filter(|_| self.operation.is_finished()) {
            Some(last) => (last.reason.clone(), last.message.clone()),
            None => explain(&self.status),
        };
        // A halt has had its own Event.
        let is_halt =
            self.status.waiting.as_ref().is_some_and(|waiting| waiting.reason == WaitReason::Decision);
        let is_news = stored.is_none_or(|old| old.reason != reason) && !is_halt;
        if is_news && !matches!(standing, Moving | Resting) {
            let is_good = standing == Succeeded;
            self.agenda.tell(Notice::Condition { is_good, reason: &reason, message: &message });
        }
        for (r#type, holds) in [
            (ConditionType::Ready, standing == Succeeded),
            (ConditionType::Reconciling, matches!(standing, Moving | BlockedForNow)),
            (ConditionType::Stalled, matches!(standing, Halted | EndedOtherwise)),
            (ConditionType::Blocked, matches!(standing, Halted | BlockedForNow)),
        ] {
            let has_message = holds || r#type == ConditionType::Ready;
            Condition {
                r#type,
                status: holds.into(),
                reason: reason.clone(),
                message: if has_message { message.clone() } else { String::new() },
                last_transition_time: self.now,
                observed_generation: self.operation.generation(),
            }
            .set_in(&mut self.status.conditions);
        }
    }
}
