//! How the fleets of a namespace stand, by what is stored. No host is asked.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;

use super::store::Objects;
use super::view::summary::tally;
use super::{Failure, exec, live_fleet};
use crate::api::{
    FleetCounts, FleetStatus, HoldState, HostFleet, HostState, Lifecycle, Phase, RollingOperation,
    RollingSchedule, RunResult, Stopped, Strings, Time,
};
use crate::engine::awaits_a_person;
use crate::plan::{BudgetUse, Fleet, Host, Inventory, budget_usage};

const ENDED_SHOWN: usize = 10;

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub struct FleetView {
    pub name: String,
    /// Why it cannot be used, or not be shown whole.
    pub problem: Option<String>,
    pub counts: FleetCounts,
    pub last_sweep_at: Option<Time>,
    pub stopped: Option<Stopped>,
    pub budgets: Vec<BudgetUse>,
    /// As JSON, only those that are out.
    #[serde(rename = "out", serialize_with = "only_those_out")]
    pub hosts: Vec<HostView>,
    /// Those that are unfinished, and then the last to have ended.
    pub operations: Vec<OperationView>,
    pub schedules: Vec<ScheduleView>,
}

#[derive(Serialize)]
pub struct HostView {
    pub name: String,
    pub state: State,
    /// The check that it fails, or the reason that a person gave.
    pub why: Option<String>,
    pub holder: Option<String>,
    /// Since when it is held, or unhealthy.
    pub since: Option<Time>,
    pub labels: Arc<Strings>,
}

/// From the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    Halted,
    Abandoned,
    Unhealthy,
    Lent,
    InFlight,
    Stopped,
    Retired,
    Unswept,
    Healthy,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperationView {
    pub name: String,
    pub phase: Phase,
    pub progress: String,
    pub needs_a_person: bool,
    pub waiting: Option<String>,
    pub finished_at: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleView {
    pub name: String,
    pub next_time: Option<String>,
    pub last_result: Option<RunResult>,
    pub message: Option<String>,
}

fn only_those_out<S: serde::Serializer>(hosts: &[HostView], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(hosts.iter().filter(|host| host.is_out()))
}

impl HostView {
    pub fn is_out(&self) -> bool {
        self.state < State::Unswept
    }
}

/// As `fleets`, without those of past one-liners: nothing sweeps them, so what they last saw would stand for ever.
pub async fn current_fleets(
    objects: &Objects,
    operations: &[RollingOperation],
    only: Option<&str>,
) -> Result<Vec<FleetView>, Failure> {
    let newest = operations.iter().max_by_key(|it| &it.metadata.creation_timestamp).map(|it| &it.spec.fleet);
    let is_past = |fleet: &FleetView| {
        exec::is_generated(&fleet.name)
            && newest != Some(&fleet.name)
            && fleet.schedules.is_empty()
            && fleet.operations.iter().all(|it| it.finished_at.is_some())
            && fleet.counts.held == 0
    };
    let mut fleets = fleets(objects, operations, only).await?;
    fleets.retain(|fleet| only.is_some() || !is_past(fleet));
    Ok(fleets)
}

/// A fleet that something refers to is there even if it does not exist.
pub async fn fleets(
    objects: &Objects,
    operations: &[RollingOperation],
    only: Option<&str>,
) -> Result<Vec<FleetView>, Failure> {
    let fleets = match only {
        Some(name) => vec![objects.get::<HostFleet>(name).await?],
        None => objects.list::<HostFleet>(None).await?,
    };
    let schedules = objects.list::<RollingSchedule>(None).await?;
    let wanted = operations.iter().filter(|it| !it.is_finished()).map(|it| it.spec.fleet.as_str());
    let wanted =
        wanted.chain(schedules.iter().map(|it| it.spec.template.fleet.as_str())).filter(|_| only.is_none());
    let mut views = Vec::new();
    for name in BTreeSet::from_iter(fleets.iter().map(Lifecycle::name).chain(wanted)) {
        let its = Vec::from_iter(operations.iter().filter(|it| it.spec.fleet == name));
        let view = match fleets.iter().find(|fleet| fleet.name() == name) {
            Some(fleet) => of_fleet(fleet, &its, objects).await,
            None => FleetView { problem: Some("there is no such HostFleet".into()), ..FleetView::default() },
        };
        let (ended, open): (Vec<_>, Vec<_>) = its.into_iter().partition(|it| it.is_finished());
        let ended = ended.into_iter().sorted_by_key(|it| it.state().finished_at).rev().take(ENDED_SHOWN);
        views.push(FleetView {
            name: name.into(),
            operations: open.into_iter().chain(ended).map(of_operation).collect(),
            schedules: schedules
                .iter()
                .filter(|it| it.spec.template.fleet == name)
                .map(of_schedule)
                .collect(),
            ..view
        });
    }
    Ok(views)
}

async fn of_fleet(object: &HostFleet, operations: &[&RollingOperation], objects: &Objects) -> FleetView {
    let status = object.status.clone().unwrap_or_default();
    let nodes =
        live_fleet::nodes(objects, object).await.map_err(|why| format!("its Nodes are unknown: {why}"));
    let fleet =
        nodes.and_then(|nodes| Fleet::new(object, &nodes).map_err(|why| format!("it is invalid: {why}")));
    let written =
        fleet.is_err().then(|| Inventory::new(&object.spec, &[]).ok()).flatten().unwrap_or_default();
    let inventory = fleet.as_ref().map_or(&written, |fleet| &fleet.inventory);
    FleetView {
        hosts: of_hosts(inventory, &status, operations),
        budgets: fleet.iter().flat_map(|fleet| budget_usage(fleet, &status)).collect(),
        counts: FleetCounts { hosts: status.counts.hosts.max(inventory.hosts().len()), ..status.counts },
        problem: fleet.err(),
        last_sweep_at: status.last_sweep_at,
        stopped: status.stopped,
        ..FleetView::default()
    }
}

fn of_hosts(inventory: &Inventory, status: &FleetStatus, operations: &[&RollingOperation]) -> Vec<HostView> {
    let in_flight = operations.iter().flat_map(|it| &it.state().hosts);
    let halted = BTreeSet::from_iter(in_flight.filter(|it| it.state == HostState::Halted).map(|it| &it.name));
    let mut out = HashMap::new();
    for it in &status.unavailable {
        out.insert(
            &it.host,
            (State::Unhealthy, Some(format!("check {:?}: {}", it.check, it.message)), None, it.since),
        );
    }
    for (other, hold) in
        status.elsewhere.iter().flat_map(|other| other.holds.iter().map(move |hold| (other, hold)))
    {
        let holder = format!("{} of fleet {}", hold.owner.operation, other.fleet);
        out.insert(&hold.host, (State::Lent, hold.reason.clone(), Some(holder), hold.owner.since));
    }
    for hold in &status.holds {
        let state = match hold.state {
            _ if hold.reason.is_some() => State::Lent,
            HoldState::Abandoned => State::Abandoned,
            HoldState::Active if halted.contains(&hold.host) => State::Halted,
            HoldState::Active => State::InFlight,
        };
        out.insert(
            &hold.host,
            (state, hold.reason.clone(), Some(hold.owner.operation.clone()), hold.owner.since),
        );
    }

    // The status names only the first of many unhealthy hosts.
    let is_known = status.last_sweep_at.is_some() && status.counts.unhealthy <= status.unavailable.len();
    let strangers = out.keys().filter(|name| inventory.get(name).is_none()).sorted();
    let strangers = Vec::from_iter(strangers.map(|name| Host { name: (*name).clone(), ..Host::default() }));
    let view = |host: &Host| {
        let (state, why, holder, since) = match (out.get(&host.name).cloned(), &status.stopped) {
            _ if host.out_of_service.is_some() => (State::Retired, host.out_of_service.clone(), None, None),
            (Some((State::Unhealthy, ..)) | None, Some(stop)) => {
                (State::Stopped, None, Some(stop.operation.clone()), Some(stop.since))
            }
            (Some((state, why, holder, since)), _) => (state, why, holder, Some(since)),
            (None, None) => (if is_known { State::Healthy } else { State::Unswept }, None, None, None),
        };
        HostView { name: host.name.clone(), state, why, holder, since, labels: host.labels.clone() }
    };
    inventory.hosts().iter().chain(&strangers).map(view).collect()
}

fn of_operation(operation: &RollingOperation) -> OperationView {
    let status = operation.state();
    let halts = status.halts.first().map(|halt| halt.message.clone());
    OperationView {
        name: operation.name().into(),
        phase: status.phase,
        progress: tally(status),
        needs_a_person: !operation.is_finished() && awaits_a_person(operation),
        waiting: halts.or(status.waiting.as_ref().map(|waiting| waiting.message.clone())),
        finished_at: status.finished_at,
    }
}

fn of_schedule(schedule: &RollingSchedule) -> ScheduleView {
    let status = schedule.status.clone().unwrap_or_default();
    let message = status.conditions.first().map(|ready| ready.message.clone());
    ScheduleView {
        name: schedule.name().into(),
        next_time: status.next_time,
        last_result: status.last_result,
        message,
    }
}
