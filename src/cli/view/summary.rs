//! The operation as a whole: where it stands, what its steps came to, and where the time went.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{ago, tone_of};
use crate::api::{Duration, Lifecycle, OperationStatus, Phase, RollingOperation, Time};
use crate::cli::output::{Screen, Tone};
use crate::cli::steer::REASON_ANNOTATION;
use crate::cli::words::span;
use crate::plan::{hosts, listed};

/// A space at which no line is broken.
const UNBROKEN: char = '\u{a0}';

pub fn headline(operation: &RollingOperation, screen: Screen) -> String {
    let status = operation.state();
    let phase = screen.paint(tone_of(status.phase), &format!("{:?}", status.phase));
    format!("{}  {phase}  {}", screen.paint(Tone::Strong, operation.name()), tally(status))
}

/// `3 of 10 hosts done, 1 failed; batch 4 of 10`
pub fn tally(status: &OperationStatus) -> String {
    let progress = &status.progress;
    if status.plan.is_none() {
        return String::new();
    }
    let mut text = format!("{} of {} done", progress.done, hosts(progress.total));
    let others =
        [(progress.unchanged, "unchanged"), (progress.skipped, "skipped"), (progress.failed, "failed")];
    for (count, what) in others.iter().filter(|(count, _)| *count > 0) {
        text += &format!(", {count} {what}");
    }
    if status.finished_at.is_none() && progress.batch > 0 {
        text += &format!("; batch {} of {}", progress.batch, progress.batches);
    }
    text
}

pub fn particulars(operation: &RollingOperation, now: Time, screen: Screen) -> Vec<String> {
    let (spec, status) = (&operation.spec, operation.state());
    let mut text = match &spec.hold {
        Some(hold) => format!("A hold on fleet {}: {}", spec.fleet, hold.reason),
        None => format!("Procedure {} on fleet {}", spec.procedure, spec.fleet),
    };
    text.extend(status.started_at.map(|time| format!("\nStarted {}", ago(time, now))));
    text.extend(status.finished_at.map(|time| format!("\nEnded {}", ago(time, now))));
    text.extend(
        status.overrides.iter().map(|it| format!("\nSet aside: {} ({})", listed(&it.names), it.reason)),
    );
    let reason = operation.metadata.annotations.as_ref().and_then(|all| all.get(REASON_ANNOTATION));
    let because = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    if spec.cancel || spec.suspend {
        text += &format!("\n{}{because}", if spec.cancel { "Cancelled" } else { "Suspended" });
    }
    screen.wrap(0, &text)
}

/// The time in each phase, the current one included.
pub fn time_spent(status: &OperationStatus, now: Time) -> BTreeMap<Phase, Duration> {
    let mut spent = status.recap.time.clone();
    if let Some(since) = status.cursor.phase_since.filter(|_| status.finished_at.is_none()) {
        let current = spent.entry(status.phase).or_default();
        *current = *current + (now - since);
    }
    spent
}

pub fn totals(status: &OperationStatus, now: Time, screen: Screen) -> Vec<String> {
    if status.started_at.is_none() {
        return Vec::new();
    }
    let recap = &status.recap;
    let counts = [
        ("ok", recap.ok),
        ("changed", recap.changed),
        ("failed", recap.failed),
        ("unreachable", recap.unreachable),
        ("skipped", recap.skipped),
        ("rescued", recap.rescued),
        ("ignored", recap.ignored),
    ];
    let counts =
        counts.iter().filter(|(what, count)| *count > 0 || ["ok", "changed", "failed"].contains(what));
    let counts = counts.map(|(what, count)| format!("{what}={count}")).join(" ");

    let mut spent: Vec<_> = time_spent(status, now).into_iter().collect();
    spent.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
    let total = spent.iter().fold(Duration::ZERO, |sum, (_, time)| sum + *time);
    let share = |time: Duration| (100.0 * time.std().as_secs_f64() / total.std().as_secs_f64()).round();
    spent.retain(|(_, time)| share(*time) >= 1.0);
    let parts = spent.iter().map(|(phase, time)| format!("{phase:?}{UNBROKEN}{}%", share(*time))).join(", ");
    let time = format!("{}: {parts}", span(total));

    let labelled = |(label, text): (&str, String)| {
        let mut lines: Vec<_> =
            screen.wrap(7, &text).iter().map(|line| line.replace(UNBROKEN, " ")).collect();
        if let Some(first) = lines.first_mut() {
            first.replace_range(..label.len(), &screen.paint(Tone::Strong, label));
        }
        lines
    };
    [("Steps", counts), ("Time", time)].into_iter().flat_map(labelled).collect()
}
