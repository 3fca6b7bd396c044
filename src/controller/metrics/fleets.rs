use std::collections::BTreeMap;

use super::gauges::{Gauges, Labels, with};
use crate::api::{FleetStatus, HoldState, Lifecycle};
use crate::controller::Context;
use crate::controller::store::{Key, Kind};
use crate::plan::{Down, Failure, Fleet, Limit, NODE_READY, Unjoined};

pub fn show(gauges: &mut Gauges, context: &Context) {
    let fleets: Vec<_> = context.cache().fleets().cloned().collect();
    for object in fleets {
        let Some(status) = object.status.as_ref().filter(|status| status.observed_generation >= 0) else {
            continue;
        };
        let namespace = object.metadata.namespace.clone().unwrap_or_default();
        let labels = vec![("namespace", namespace), ("fleet", object.name().into())];
        let is_valid = status.conditions.iter().all(|ready| ready.status == true.into());
        gauges.set("fleet_valid", "1 if the fleet's Ready condition holds", labels.clone(), is_valid.into());
        show_hosts(gauges, &labels, status);
        show_holds(gauges, &labels, status);
        if let Some(fleet) = context.last_validated(&Key::of(Kind::Fleet, &object.metadata)) {
            show_budgets(gauges, &labels, status, &fleet);
        }
    }
}

fn show_hosts(gauges: &mut Gauges, labels: &Labels, status: &FleetStatus) {
    let counts = &status.counts;
    for (name, help, count) in [
        ("fleet_hosts", "All hosts", counts.hosts),
        ("fleet_out_of_service_hosts", "Hosts marked outOfService", counts.out_of_service),
        ("fleet_unhealthy_hosts", "Hosts that failed a check in the last sweep", counts.unhealthy),
        ("fleet_missing_nodes", "Nodes deleted while unavailable, or short of expectedCount", counts.missing),
    ] {
        gauges.set(name, help, labels.clone(), count);
    }
    if let Some(at) = status.last_sweep_at {
        let help = "When the last sweep ended";
        gauges.set_time("fleet_last_sweep_timestamp_seconds", help, labels.clone(), at);
    }
}

fn show_holds(gauges: &mut Gauges, labels: &Labels, status: &FleetStatus) {
    for state in [HoldState::Active, HoldState::Abandoned] {
        let labels = with(labels, "state", format!("{state:?}"));
        let holds = || status.holds.iter().filter(|hold| hold.state == state);
        gauges.set("fleet_holds", "Hosts that operations hold", labels.clone(), holds().count());
        if let Some(since) = holds().map(|hold| hold.owner.since).min() {
            let help = "When the oldest was taken";
            gauges.set_time("fleet_oldest_hold_timestamp_seconds", help, labels, since);
        }
    }
}

/// Of a budget's replica sets, the one with the least room stands for all.
fn show_budgets(gauges: &mut Gauges, labels: &Labels, status: &FleetStatus, fleet: &Fleet) {
    let holds: Vec<_> = status.holds.iter().filter(|hold| !hold.joining).cloned().collect();
    let swept = status.unavailable.iter().map(|unhealthy| (&unhealthy.host, unhealthy.check.as_str()));
    let deleted =
        status.unavailable_nodes.iter().flat_map(|nodes| nodes.deleted()).map(|name| (name, NODE_READY));
    let ailments: Vec<_> = (BTreeMap::from_iter(swept.chain(deleted)).into_iter())
        .filter_map(|(name, check)| {
            let host = fleet.inventory.get(name).filter(|host| host.out_of_service.is_none())?;
            let failure = Failure { name: check.into(), message: String::new() };
            Some((host, [failure], fleet.check_names(host).map(str::to_owned).collect::<Vec<_>>()))
        })
        .collect();
    let failing = ailments.iter().map(|(host, failed, applicable)| Down::Failing(host, failed, applicable));
    let down = fleet.down(failing, &Vec::from_iter(&holds));

    for budget in &fleet.spec.budgets {
        let limits = Limit::of_budget(budget, &fleet.inventory, &Unjoined::new()).unwrap_or_default();
        let room = |(used, most): &(usize, usize)| most.cast_signed() - used.cast_signed();
        if let Some((used, most)) = limits.iter().map(|limit| limit.usage(&down)).min_by_key(room) {
            let labels = with(labels, "budget", &budget.name);
            gauges.set("fleet_budget_used", "Hosts, or domains, that count against it", labels.clone(), used);
            gauges.set("fleet_budget_limit", "How many may", labels, most);
        }
    }
}
