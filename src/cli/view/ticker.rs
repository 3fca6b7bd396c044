//! Progress as lines that are written once: all that a log gets, and what stays above the live view.

use std::collections::BTreeSet;

use super::advice::is_for_a_halt;
use super::summary::tally;
use super::{settled, step_row, verdict};
use crate::api::{Duration, Place, RollingOperation, StepStatus, Time, WaitReason};
use crate::cli::output::{Screen, Tone};
use crate::cli::words::span;

type Key = (String, Place, u32, Time);

pub struct Ticker {
    /// The finished steps of the last status.
    steps: BTreeSet<Key>,
    settled: usize,
    waiting: Option<(WaitReason, String)>,
}

impl Ticker {
    /// What has happened already is for `log` to tell: an old failure would pass for a new one.
    pub fn after(operation: &RollingOperation) -> Self {
        let status = operation.state();
        let finished = status.steps.iter().filter(|step| step.finished_at.is_some());
        Self { steps: finished.map(key).collect(), settled: settled(&status.progress), waiting: None }
    }

    /// What has happened since the last call. A terminal gets only the failures, and the frame shows the rest.
    pub fn news(
        &mut self,
        operation: &RollingOperation,
        left: Option<Duration>,
        now: Time,
        screen: Screen,
    ) -> Vec<String> {
        let (status, is_live) = (operation.state(), screen.size.is_some());
        let (told, mut lines) = (std::mem::take(&mut self.steps), Vec::new());
        for step in status.steps.iter().filter(|step| step.finished_at.is_some()) {
            if !told.contains(&key(step)) && (!is_live || verdict(step.result).0 == Tone::Bad) {
                lines.extend(screen.table(0, &[step_row(step, step.finished_at.unwrap_or(now))]));
            }
            self.steps.insert(key(step));
        }
        if is_live {
            return lines;
        }
        if std::mem::replace(&mut self.settled, settled(&status.progress)) != self.settled {
            let left = left.map(|left| format!("; about {} left", span(left))).unwrap_or_default();
            lines.push(format!("{now}  {}{left}", tally(status)));
        }
        let waiting = status.waiting.as_ref().filter(|it| !is_for_a_halt(it));
        let before = std::mem::replace(&mut self.waiting, waiting.map(|it| (it.reason, it.on.clone())));
        if let Some(waiting) = waiting.filter(|_| before != self.waiting) {
            lines.extend(screen.wrap(0, &format!("{now}  waiting: {}", waiting.message)));
        }
        lines
    }
}

fn key(step: &StepStatus) -> Key {
    (step.host.clone(), step.place.clone(), step.attempt, step.started_at)
}
