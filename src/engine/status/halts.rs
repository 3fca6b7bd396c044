//! `status.halts`: what waits for a person.

use super::Output;
use crate::api::{Choice, Halt, HaltReason, OnBlocked, Place, WaitReason, Waiting};
use crate::engine::reason::{Block, Notice, Obstacle, way_out};
use crate::engine::step::Subject;
use crate::plan::digest;

impl Output<'_> {
    /// Returns the halt, which is about no one host or step so far.
    pub fn halt(&mut self, obstacle: Obstacle, choices: Vec<Choice>) -> &mut Halt {
        self.status.cursor.halts += 1;
        let id = format!("{}{}", self.halt_prefix(), self.status.cursor.halts);
        let (reason, message, since) = (obstacle.reason(), obstacle.to_string(), self.now);
        self.agenda.tell(Notice::Halt(reason, &message));
        self.status.halts.push_mut(Halt { id, reason, host: None, step: None, message, since, choices })
    }

    pub fn halt_at(&mut self, subject: &Subject, step: Option<&Place>, why: Obstacle, choices: Vec<Choice>) {
        let halt = self.halt(why, choices);
        (halt.host, halt.step) = (subject.host().map(String::from), step.map(|place| place.name.clone()));
    }

    /// Halts or waits, as `onBlocked` says. Says whether it waits.
    pub fn block(&mut self, block: Block) -> bool {
        let shown = block.shown(self.operation.state().waiting.as_ref(), self.now);
        let halts = self.operation.spec.on_blocked == OnBlocked::Halt;
        if halts {
            self.halt(Obstacle::Blocked(shown), vec![Choice::Retry]);
        } else {
            self.waits.push(shown);
        }
        !halts
    }

    pub fn drop_halts_of(&mut self, subject: &Subject) {
        self.status.halts.retain(|halt| !is_about(halt, subject));
    }

    /// What the ids of this operation's halts begin with.
    pub fn halt_prefix(&self) -> String {
        format!("{}-", digest(self.operation.operation_id().as_bytes(), 10))
    }

    pub(super) fn wait_for_decision(&self) -> Option<Waiting> {
        let halts = &self.status.halts;
        let (first, reason) = match halts.iter().find(|halt| halt.reason != HaltReason::Approval) {
            Some(failure) => (failure, WaitReason::Decision),
            None => (halts.first()?, WaitReason::Approval),
        };
        let message = way_out(self.operation, halts, first, &self.objection);
        Some(Waiting { reason, on: first.id.clone(), message, since: first.since, until: None })
    }
}

/// A halt with neither a host nor a step is about the whole roll, and not about `before` or `after`.
pub fn is_about(halt: &Halt, subject: &Subject) -> bool {
    halt.host.as_deref() == subject.host() && (halt.host.is_some() || halt.step.is_some())
}
