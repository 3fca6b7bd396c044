use std::cmp::Reverse;

use super::gauges::{Gauges, Labels, with};
use crate::api::{Condition, ConditionType, Duration, FleetStatus, Lifecycle, OperationStatus};
use crate::controller::Context;
use crate::controller::store::{Key, Kind};

/// Operations are never deleted, so those that have finished are shown for a while only, and only the newest.
const FINISHED_FOR: Duration = Duration::seconds(3600);
const MOST_FINISHED: usize = 100;

pub fn show(gauges: &mut Gauges, context: &Context) {
    let (mut finished, unfinished): (Vec<_>, Vec<_>) =
        context.cache().operations().cloned().partition(|operation| operation.is_finished());
    let now = context.clock.now();
    finished.retain(|operation| operation.state().finished_at.is_some_and(|at| now - at < FINISHED_FOR));
    finished.sort_by_key(|operation| Reverse(operation.state().finished_at));

    for operation in unfinished.iter().chain(finished.iter().take(MOST_FINISHED)) {
        let (key, status) = (Key::of(Kind::Operation, &operation.metadata), operation.state());
        let fleet = context.cache().fleet(&key.beside(Kind::Fleet, &operation.spec.fleet));
        let labels = vec![
            ("namespace", key.namespace),
            ("fleet", operation.spec.fleet.clone()),
            ("operation", operation.name().into()),
        ];
        show_progress(gauges, &labels, status);
        show_waits(gauges, &labels, status);
        let ledger = fleet.as_ref().and_then(|fleet| fleet.status.as_ref());
        if let (Some(plan), Some(ledger), false) = (&status.plan, ledger, operation.is_finished()) {
            let limit = plan.max_unavailable;
            gauges.set("operation_budget_limit", "maxUnavailable, in hosts", labels.clone(), limit);
            gauges.set("operation_budget_used", "Hosts that count against it", labels, unavailable(ledger));
        }
    }
}

fn show_progress(gauges: &mut Gauges, labels: &Labels, status: &OperationStatus) {
    let progress = &status.progress;
    let phase = with(labels, "phase", format!("{:?}", status.phase));
    gauges.set("operation_phase", "1 for the phase that it is in", phase, 1);
    gauges.set("operation_targets", "All its targets", labels.clone(), progress.total);
    gauges.set("operation_batch", "The number of the current batch", labels.clone(), progress.batch);
    gauges.set("operation_batches", "How many batches are expected", labels.clone(), progress.batches);
    for (state, count) in [
        ("done", progress.done),
        ("unchanged", progress.unchanged),
        ("skipped", progress.skipped),
        ("failed", progress.failed),
        ("inFlight", progress.in_flight),
    ] {
        let labels = with(labels, "state", state);
        gauges.set("operation_hosts", "Targets that have had their turn", labels, count);
    }
}

fn show_waits(gauges: &mut Gauges, labels: &Labels, status: &OperationStatus) {
    let holding = |wanted| Condition::holding(&status.conditions, wanted);
    if let Some(blocked) = holding(ConditionType::Blocked) {
        let is_halted = holding(ConditionType::Stalled).is_some();
        let labels = with(&with(labels, "reason", &blocked.reason), "halted", is_halted.to_string());
        let since = blocked.last_transition_time;
        gauges.set_time("operation_blocked_timestamp_seconds", "Since when it is Blocked", labels, since);
    }
    if let Some(waiting) = &status.waiting {
        let labels = with(labels, "reason", format!("{:?}", waiting.reason));
        gauges.set_time("operation_waiting_timestamp_seconds", "Since when it waits", labels, waiting.since);
    }
}

/// A host that failed the last sweep, and has been taken or deleted since, counts once.
fn unavailable(fleet: &FleetStatus) -> usize {
    let both = fleet.unavailable.iter().filter(|down| fleet.holds.iter().any(|hold| hold.host == down.host));
    let is_counted = |name: &&String| {
        fleet.unavailable.iter().any(|down| down.host == **name)
            || fleet.holds.iter().any(|hold| hold.host == **name)
    };
    let deleted = fleet.unavailable_nodes.iter().flat_map(|nodes| nodes.deleted());
    fleet.counts.unhealthy.saturating_sub(both.count())
        + fleet.holds.iter().filter(|hold| !hold.joining).count()
        + fleet.counts.missing.saturating_sub(deleted.filter(is_counted).count())
}
