//! An operation's four conditions, and the Event that goes with a change of them.

use super::roll::Roll;
use crate::api::{Condition, ConditionType, Lifecycle, Phase, WaitReason};
use crate::plan::{hosts, listed};

/// A row of the table of conditions.
#[derive(Clone, Copy, PartialEq)]
pub enum Mood {
    Moving,
    Resting,
    BlockedForNow,
    Halted,
    Succeeded,
    EndedOtherwise,
}

impl Roll<'_> {
    pub(super) fn set_conditions(&mut self, mood: Mood) {
        let (reason, message) = self.explain();
        let was = self.operation.state().conditions.first().map(|condition| condition.reason.as_str());
        let is_halt =
            self.status.waiting.as_ref().is_some_and(|waiting| waiting.reason == WaitReason::Decision);
        match mood {
            _ if was == Some(&reason) || is_halt => {}
            Mood::Succeeded => self.agenda.note(&reason, message.clone()),
            Mood::BlockedForNow | Mood::Halted | Mood::EndedOtherwise => {
                self.agenda.warn(&reason, message.clone())
            }
            Mood::Moving | Mood::Resting => {}
        }
        for (r#type, holds) in [
            (ConditionType::Ready, mood == Mood::Succeeded),
            (ConditionType::Reconciling, matches!(mood, Mood::Moving | Mood::BlockedForNow)),
            (ConditionType::Stalled, matches!(mood, Mood::Halted | Mood::EndedOtherwise)),
            (ConditionType::Blocked, matches!(mood, Mood::Halted | Mood::BlockedForNow)),
        ] {
            let message =
                if holds || r#type == ConditionType::Ready { message.clone() } else { String::new() };
            let (last_transition_time, observed_generation) = (self.now, self.operation.generation());
            Condition {
                r#type,
                status: holds.into(),
                reason: reason.clone(),
                message,
                last_transition_time,
                observed_generation,
            }
            .set_in(&mut self.status.conditions);
        }
    }

    fn explain(&self) -> (String, String) {
        let status = &self.status;
        let (phase, progress) = (format!("{:?}", status.phase), &status.progress);
        if let Some(ready) =
            self.operation.state().conditions.first().filter(|_| self.operation.is_finished())
        {
            return (ready.reason.clone(), ready.message.clone());
        }
        if let Some(waiting) = &status.waiting {
            let halt = status.halts.iter().find(|halt| halt.id == waiting.on);
            let reason = match (status.phase, waiting.reason, halt) {
                (_, _, Some(halt)) => format!("{:?}", halt.reason),
                (_, WaitReason::MissingObject, _) => format!("{:?}", WaitReason::InvalidSpec),
                (Phase::Blocked | Phase::Waiting, reason, _) => format!("{reason:?}"),
                _ => phase,
            };
            return (reason, waiting.message.clone());
        }
        if let Some(verdict) = status.plan.as_ref().and_then(|plan| plan.verdict.as_ref()) {
            return (phase, format!("a dry run: {verdict}"));
        }
        if status.phase == Phase::Failed && progress.failed == 0 {
            return ("StartDeadlineMissed".into(), "no host had begun by its startDeadline".into());
        }
        let others = [
            (progress.unchanged, "unchanged"),
            (progress.skipped, "skipped"),
            (progress.failed, if status.recap.rescued > 0 { "failed" } else { "failed and still held" }),
        ];
        let others =
            others.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!(", {count} {what}"));
        let mut message =
            format!("{} of {} done{}", progress.done, hosts(progress.total), others.collect::<String>());
        if progress.in_flight > 0 {
            let names = status.hosts.iter().filter(|host| !host.state.is_leaving()).map(|host| &host.name);
            message += &format!("; batch {} of {}: {}", progress.batch, progress.batches, listed(names));
        }
        (phase, message)
    }
}
