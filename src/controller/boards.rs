//! What a visit to the hosts' boards needs from the controller.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Context;
use super::store::{Key, Kind, StoreError, Stored};
use crate::action::visit;
use crate::api::{Hold, HostFleet, Lifecycle};
use crate::engine::{Agenda, Task, VisitTask};
use crate::plan::{Fleet, Host, Postings, machine_of};
use crate::reach::Reach;

pub fn new_visits(agenda: &mut Agenda) -> impl Iterator<Item = &mut VisitTask> {
    let starts = agenda.tasks.values_mut().flatten();
    starts
        .filter_map(|start| if let Task::Visit(visit) = &mut start.task { Some(&mut **visit) } else { None })
}

impl Context {
    /// Without shells on both sides there is no board in common, so the other fleet's status stands in for one. Each
    /// side has stored its own sign-in before it reads the other's live, so at least one sees the other.
    pub async fn add_served_fleets(&self, own: &HostFleet, fleet: &Fleet, agenda: &mut Agenda) -> Stored<()> {
        let mut visits = Vec::from_iter(new_visits(agenda));
        if visits.is_empty() {
            return Ok(());
        }
        let has_no_board =
            |it: &&Arc<HostFleet>| it.id() != own.id() && !(it.spec.has_shells() && own.spec.has_shells());
        let others = Vec::from_iter(self.cache().fleets().filter(has_no_board).cloned());
        for other in others {
            let is_apart = |validated: Option<Arc<Fleet>>| {
                let theirs = by_address(&other, validated.as_deref());
                !fleet.serving().any(|host| theirs.contains_key(&address_of(host)))
            };
            if self.validated_already(&other).map(Result::ok).is_some_and(is_apart) {
                continue;
            }
            let live = match self.store.fleet(&Key::of(Kind::Fleet, &other.metadata)).await {
                Err(StoreError::Unreadable(_)) => Some(other),
                live => live?,
            };
            let Some((live, status)) = live.as_ref().and_then(|it| Some((it, it.status.as_ref()?))) else {
                continue;
            };
            // So a fleet that is slow to validate holds nobody up.
            if status.sharing.sign_in.is_none() && status.holds.is_empty() {
                continue;
            }
            let validated = self.validated(live, false).await?.ok();
            let by_address = by_address(live, validated.as_deref());
            let postings = Postings::new(live, status, validated.as_deref(), &status.holds);
            for VisitTask { hosts, served, .. } in visits.iter_mut().map(|visit| &mut **visit) {
                for host in hosts {
                    let Some(theirs) = by_address.get(&address_of(host)) else { continue };
                    // Their labels, at our place.
                    let entry = postings.on(&Host { endpoint: host.endpoint.clone(), ..theirs.clone() });
                    served.entry(host.name.clone()).or_default().push(entry);
                }
            }
        }
        Ok(())
    }
}

/// The hosts whose hold has changed or ended. They are told at once, and not only by the next round.
pub fn hosts_to_tell(old: &HostFleet, new: &HostFleet) -> Vec<Host> {
    let [old, new] =
        [old, new].map(|fleet| BTreeMap::from_iter(fleet.holds().map(|hold| (&hold.host, hold))));
    let differs = |hold: &Hold, now: &Hold| (hold.state, &hold.reason) != (now.state, &now.reason);
    let changed = old.values().filter(|hold| new.get(&hold.host).is_none_or(|now| differs(hold, now)));
    changed.map(|hold| held_host(hold)).collect()
}

/// Nothing waits for it: a round mends what it misses.
pub fn tell(reach: Reach, written: &HostFleet, hosts: Vec<Host>) {
    let Some(status) = written.status.as_ref().filter(|_| !hosts.is_empty() && written.spec.has_shells())
    else {
        return;
    };
    let with_labels = |host: Host| match reach.fleet.inventory.get(&host.name) {
        Some(listed) => Host { endpoint: host.endpoint, ..listed.clone() },
        None => host,
    };
    let task = VisitTask::new(written, status, &reach.fleet, hosts.into_iter().map(with_labels).collect());
    tokio::spawn(async move { drop(visit(&reach, &task).await) });
}

fn by_address(object: &HostFleet, validated: Option<&Fleet>) -> BTreeMap<String, Host> {
    let listed = validated.iter().flat_map(|fleet| fleet.serving().cloned());
    let held = object.holds().map(held_host);
    held.chain(listed).map(|host| (address_of(&host), host)).collect()
}

fn held_host(hold: &Hold) -> Host {
    Host { name: hold.host.clone(), endpoint: hold.endpoint.clone(), ..Host::default() }
}

fn address_of(host: &Host) -> String {
    machine_of(&host.endpoint).0
}
