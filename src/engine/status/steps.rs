//! `status.steps`, and the recap that counts them.

use super::Output;
use crate::api::{StepResult, StepStatus};
use crate::engine::reason::Ending;
use crate::engine::step::{Position, Subject};
use crate::plan::head;

impl Output<'_> {
    pub fn log_start(&mut self, subject: &Subject, at: &Position) {
        self.status.steps.push(StepStatus {
            host: subject.host().unwrap_or_default().into(),
            ran_on: at.site().map(|site| site.host.clone()),
            place: at.place.clone(),
            attempt: at.attempt,
            result: StepResult::Running,
            started_at: self.now,
            finished_at: None,
            message: None,
            record: None,
        });
    }

    /// Ends the subject's running step, if it has one.
    pub fn log_end(&mut self, subject: &Subject, ending: Ending) {
        let (host, (result, message)) =
            (subject.host().unwrap_or_default(), ending.shown(self.message_room()));
        let is_running = |step: &&mut StepStatus| step.result == StepResult::Running && step.host == host;
        let Some(step) = self.status.steps.iter_mut().rev().find(is_running) else { return };
        (step.result, step.finished_at, step.message) = (result, Some(self.now), message);
        let recap = &mut self.status.recap;
        match result {
            _ if matches!(ending, Ending::Ignored(..)) => {
                (recap.ok, recap.ignored) = (recap.ok + 1, recap.ignored + 1)
            }
            StepResult::Running => {}
            StepResult::Ok => recap.ok += 1,
            StepResult::Changed => (recap.ok, recap.changed) = (recap.ok + 1, recap.changed + 1),
            StepResult::Skipped => recap.skipped += 1,
            StepResult::Failed | StepResult::TimedOut | StepResult::Unknown => recap.failed += 1,
            StepResult::Unreachable => recap.unreachable += 1,
        }
    }

    /// `what`, said of the subject, and no longer than there is room for.
    pub fn said_of(&self, subject: &Subject, what: impl std::fmt::Display) -> String {
        let text = subject.host().map_or_else(|| what.to_string(), |host| format!("{host}: {what}"));
        head(&text, self.message_room() + 60)
    }

    pub fn make_room_for(&mut self, hosts: usize) {
        self.hosts = hosts;
    }

    /// How much output one message may hold, so that a whole batch can fail and the status still be stored.
    pub fn message_room(&self) -> usize {
        (100_000 / self.hosts.max(1)).min(1500)
    }
}
