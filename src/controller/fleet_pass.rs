//! One pass over a HostFleet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::store::{Key, Kind, Object, StoreError, Stored};
use super::worker::{Memory, Next};
use super::{Context, boards};
use crate::api::{Duration, FleetStatus, Hold, HoldState, HostFleet, Lifecycle, RollingOperation, Work};
use crate::engine::fleet::{FleetInputs, Plans, decide_fleet, release_for};
use crate::engine::{ASK_FOR_SECRET, Agenda, Task, awaits_a_person, awaits_others, wants_hosts};
use crate::plan::{Fleet, Plan, procedure_secrets};
use crate::reach::Secrets;

/// Namespaces are not watched, so a fleet that holds up its own deletion asks about its namespace this often.
const ASK_AGAIN: Duration = Duration::seconds(5);
const ASK_FOR_IDLE: Duration = Duration::seconds(30);
const COUNT_NODES_EVERY: Duration = Duration::seconds(60);

pub async fn pass(context: &Context, key: &Key, memory: &mut Memory) -> Stored<Next> {
    let Some(object) = context.cache().fleet(key) else {
        context.forget_fleet(key);
        return Ok(Next::Done);
    };
    memory.attend_to(object.id());
    let fleet = validated(context, &object).await?;
    let is_under_way =
        |operation: &RollingOperation| operation.state().started_at.is_some() && !operation.is_finished();
    let is_user = |other: &&Arc<RollingOperation>| other.spec.fleet == key.name && is_under_way(other);
    let users: Vec<_> = context.cache().operations_beside(key).filter(is_user).cloned().collect();
    let (in_use, is_swept) = (!users.is_empty(), !users.iter().all(|user| awaits_a_person(user)));

    let gone = gone_holders(context, key, &object).await?;
    let plans = plans_to_resume(context, key, &object).await?;
    let mut secrets = Secrets::default();
    let mut readable = Ok(());
    if let Ok(fleet) = &fleet
        && (object.holds().any(|hold| release_for(&object, hold).is_some())
            || (object.spec.sweep_interval.is_some() && !is_swept))
    {
        let mut needs = fleet.secrets.clone();
        needs.extend(plans.values().flat_map(|(plan, _)| procedure_secrets(plan.procedure())));
        readable = context.read_secrets(&key.namespace, &needs, &mut secrets).await?;
    }

    let wanting = users.iter().filter(|user| wants_hosts(user) && !object.is_deleting());
    let oldest = wanting.filter_map(|user| Some((user.state().started_at?, user.name()))).min();
    let now = memory.now(context);
    let (status, mut agenda) = decide_fleet(&FleetInputs {
        object: &object,
        fleet: fleet.as_deref().map_err(String::as_str),
        unavailable_nodes: context.unavailable_nodes(&object),
        secrets: readable,
        gone: &gone,
        plans: &plans,
        is_swept,
        wanted_by: oldest.map(|(since, name)| Work { operation: name.into(), since }),
        awaits_others: users.iter().any(|user| awaits_others(user)),
        observations: &memory.tasks.observations(),
        now,
    });

    let is_unchanged = object.status.as_ref() == Some(&status);
    let mut stored = object.clone();
    if !is_unchanged {
        stored = context.store.write_fleet_status(&object, status).await?;
        context.remember(Object::Fleet(stored.clone()));
    }
    context.announce(Kind::Fleet, &object.metadata, std::mem::take(&mut agenda.events));
    let mut can_visit = false;
    if let Ok(fleet) = &fleet {
        let to_tell = boards::hosts_to_tell(&object, &stored);
        let has_visits = boards::new_visits(&mut agenda).next().is_some() || !to_tell.is_empty();
        let login =
            fleet.secrets.iter().filter(|need| has_visits && need.is_for_logging_in()).cloned().collect();
        can_visit = context.read_secrets(&key.namespace, &login, &mut secrets).await?.is_ok();
        if can_visit {
            context.add_served_fleets(&object, fleet, &mut agenda).await?;
            boards::tell(context.reach(fleet.clone(), secrets.clone()), &stored, to_tell);
        } else {
            put_off_visits(context, in_use, &mut agenda);
        }
    }
    memory.tasks.follow(agenda.tasks, context, fleet.ok().map(|fleet| context.reach(fleet, secrets)), None);
    // It stays until the hosts know that it is through, if they can be told.
    let is_signed_in = |status: &FleetStatus| status.sharing.sign_in.is_some() || status.sharing.is_telling();
    let in_use =
        in_use && !object.is_deleting() || (can_visit && stored.status.as_ref().is_some_and(is_signed_in));

    let ask_again = if is_unchanged { protect(context, key, &object, in_use).await? } else { false };
    let pauses = [ask_again.then_some(ASK_AGAIN), object.spec.nodes.as_ref().map(|_| COUNT_NODES_EVERY)];
    let wake_at =
        pauses.into_iter().flatten().map(|pause| context.clock.now() + pause).chain(agenda.wake_at).min();
    Ok(if wake_at.is_none() && memory.tasks.is_empty() { Next::Done } else { wake_at.into() })
}

/// Secrets are not watched, and an idle fleet may lack its own for ever.
fn put_off_visits(context: &Context, in_use: bool, agenda: &mut Agenda) {
    agenda.tasks.retain(|_, start| !start.as_ref().is_some_and(|start| matches!(start.task, Task::Visit(_))));
    agenda.wake(context.clock.now() + if in_use { ASK_FOR_SECRET } else { ASK_FOR_IDLE });
}

/// A hold ends when its host has left the fleet, which an old list of Nodes cannot show.
async fn validated(context: &Context, object: &HostFleet) -> Stored<Result<Arc<Fleet>, String>> {
    let fleet = context.validated(object, false).await?;
    let lacks_one = |fleet: &Arc<Fleet>| object.holds().any(|hold| fleet.inventory.get(&hold.host).is_none());
    if !fleet.as_ref().is_ok_and(lacks_one) {
        return Ok(fleet);
    }
    if object.spec.nodes.is_some() {
        context.nodes.catch_up().await.map_err(|error| StoreError::Failed(error.to_string()))?;
    }
    context.validated(object, true).await
}

/// The holder as the cache has it or, failing that, a live read: only that can show that it is gone.
async fn holder(context: &Context, key: &Key, hold: &Hold) -> Stored<Option<Arc<RollingOperation>>> {
    let key = key.beside(Kind::Operation, &hold.owner.operation);
    let is_it = |operation: &Arc<RollingOperation>| operation.id() == hold.owner.operation_uid;
    let cached = context.cache().operation(&key).filter(is_it);
    if cached.is_some() { Ok(cached) } else { Ok(context.store.operation(&key).await?.filter(is_it)) }
}

async fn gone_holders(context: &Context, key: &Key, fleet: &HostFleet) -> Stored<BTreeSet<String>> {
    let active = fleet.holds().filter(|hold| hold.state == HoldState::Active);
    let by_holder: BTreeMap<_, _> = active.map(|hold| (&hold.owner.operation_uid, hold)).collect();
    let mut gone = BTreeSet::new();
    for (uid, hold) in by_holder {
        match holder(context, key, hold).await {
            Ok(None) => drop(gone.insert(uid.clone())),
            // One that cannot be read keeps its hosts, and must not hold up the rest of the fleet.
            Ok(Some(_)) | Err(StoreError::Unreadable(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(gone)
}

async fn plans_to_resume(context: &Context, key: &Key, fleet: &HostFleet) -> Stored<Plans> {
    let resuming =
        fleet.holds().filter(|hold| release_for(fleet, hold).is_some_and(|release| release.resume));
    let by_holder: BTreeMap<_, _> = resuming.map(|hold| (&hold.owner.operation_uid, hold)).collect();
    let mut plans = BTreeMap::new();
    for (uid, hold) in by_holder {
        match plan_of_holder(context, key, hold).await {
            Ok(Some(plan)) => drop(plans.insert(uid.clone(), plan)),
            Ok(None) | Err(StoreError::Unreadable(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(plans)
}

/// With the operation's id.
async fn plan_of_holder(context: &Context, key: &Key, hold: &Hold) -> Stored<Option<(Arc<Plan>, String)>> {
    let Some(cached) = holder(context, key, hold).await? else { return Ok(None) };
    // The cache may be from before it had a plan, or before that was refreshed.
    let Some(operation) = context.store.operation(&Key::of(Kind::Operation, &cached.metadata)).await? else {
        return Ok(None);
    };
    Ok(context.stored_plan(&operation).await?.ok().map(|plan| (plan, operation.operation_id().into())))
}

/// Keeps the fleet while it has holds, or is about to. Says whether that is holding up its deletion.
async fn protect(context: &Context, key: &Key, fleet: &HostFleet, in_use: bool) -> Stored<bool> {
    let has_holds = fleet.holds().next().is_some();
    let is_needed = if fleet.is_deleting() {
        // Abandoned holds wait for a person, which must not keep a whole namespace from going.
        let has_active = fleet.holds().any(|hold| hold.state == HoldState::Active);
        fleet.is_protected()
            && (has_active
                || ((has_holds || in_use) && !context.store.is_terminating(&key.namespace).await?))
    } else {
        has_holds || in_use
    };
    if is_needed != fleet.is_protected() {
        context.store.protect(Kind::Fleet, &fleet.metadata, is_needed).await?;
    }
    Ok(is_needed && fleet.is_deleting())
}
