//! When an operation ends, the journals that its `runOn` steps have left on other hosts are removed.
//!
//! It is tried once. What is missed goes with the next operation of the fleet that has steps on that host.

use std::collections::BTreeMap;

use crate::api::{Opening, RunOn};
use crate::engine::step::journal_of_operation;
use crate::engine::{Context, Output, Turn};
use crate::plan::{Host, Retirement};

/// The latest of the fleet's other finished operations whose journals are looked for.
const MAX_EARLIER: usize = 500;

pub fn retire_journals(cx: &Context, out: &mut Output) {
    if out.status.finished_at.is_none() || out.status.cursor.opening != Opening::Opened {
        return;
    }
    let named =
        cx.plan.procedure().steps().filter_map(|step| step.run_on.as_ref()).flat_map(|it| hosts_of(cx, it));
    // A name that rests on a step's result cannot be worked out any more.
    let recent = out.status.steps.iter().filter_map(|step| cx.fleet.site(step.ran_on.as_ref()?).cloned());
    let sites = named.chain(recent).filter(|site| site.out_of_service.is_none());
    let sites: BTreeMap<_, _> = sites.map(|site| (site.name, site.endpoint)).collect();
    out.agenda.retirement = (!sites.is_empty()).then(|| (sites.into_values().collect(), retirement(cx)));
}

/// However stale the ledger and the siblings are, what they show to be over is over.
fn retirement(cx: &Context) -> Retirement {
    let mut earlier: Vec<_> = cx.neighbours().filter(|other| other.is_finished()).collect();
    earlier.sort_by_key(|other| std::cmp::Reverse(other.state().finished_at));
    let ended = earlier.into_iter().take(MAX_EARLIER).chain([cx.operation]);
    let operations: Vec<_> = ended.map(|operation| operation.operation_id().to_owned()).collect();
    let ledger = cx.inputs.fleet_object.and_then(|fleet| fleet.status.as_ref());
    Retirement {
        subjects: operations.iter().map(|id| journal_of_operation(id)).collect(),
        operations,
        through_epoch: ledger.map_or(0, |ledger| ledger.epoch).max(Turn::EPOCH_OF_OPERATION),
        held_epochs: cx.holds.all().map(|hold| hold.epoch).collect(),
    }
}

fn hosts_of(cx: &Context, run_on: &RunOn) -> Vec<Host> {
    // Only a name can depend on the target.
    let targets = cx.plan.targets.iter().filter(|_| run_on.selector.is_none());
    let targets =
        targets.filter_map(|it| cx.plan.host(&it.name, &cx.fleet.inventory.get(&it.name)?.endpoint));
    let scopes = targets.map(Some).chain([None]).map(|host| cx.plan.scope(host.as_ref()));
    let placements = scopes.filter_map(|scope| cx.fleet.placement(run_on, &scope).ok());
    placements.flat_map(|placement| placement.hosts.to_vec()).collect()
}
