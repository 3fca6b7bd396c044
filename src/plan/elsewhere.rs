//! From the boards of a fleet's machines to what each other ledger says of them.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::{Fleet, Host, Posted, head, place_of};
use crate::api::{OtherHold, OtherLedger, OtherRoom, Work};

/// A status shows no more, those at work first.
const MAX_LEDGERS: usize = 64;

/// Stands for the budgets of a ledger whose sign-out, which tells what room they have, has not reached a host.
pub const UNTOLD_BUDGET: &str = "an untold budget";

/// The entries that are about each host, by ledger and then by the host's position in the fleet.
pub struct Sightings<'a> {
    fleet: &'a Fleet,
    /// The reader's own entry.
    own: &'a Posted,
    by_ledger: BTreeMap<String, BTreeMap<usize, Posted>>,
    places: OnceCell<BTreeMap<String, usize>>,
}

impl<'a> Sightings<'a> {
    pub fn new(fleet: &'a Fleet, own: &'a Posted) -> Self {
        Self { fleet, own, by_ledger: BTreeMap::new(), places: OnceCell::new() }
    }

    /// Clones can share a board, or have inherited one. Two hosts of one fleet are never one machine, so an entry
    /// for the place of another is not about this one.
    pub fn add(&mut self, host: &Host, entries: Vec<Posted>) {
        let (Some(at), place) = (self.fleet.inventory.position(&host.name), place_of(&host.endpoint)) else {
            return;
        };
        for entry in entries {
            let is_echo = entry.ledger == self.own.ledger && entry.revision <= self.own.revision;
            if is_echo || (entry.place != place && self.places().contains_key(&entry.place)) {
                continue;
            }
            let weight = |it: &Posted| (it.version(), it.hold_here().is_some());
            let seen = self.by_ledger.entry(entry.ledger.clone()).or_default();
            if seen.get(&at).is_none_or(|other| weight(other) < weight(&entry)) {
                seen.insert(at, entry);
            }
        }
    }

    /// The entries that have something to say, with their hosts' positions.
    pub fn entries(&self) -> impl Iterator<Item = (usize, &Posted)> {
        let others = self.by_ledger.iter().filter(|(ledger, _)| **ledger != self.own.ledger);
        let entries = others.flat_map(|(_, seen)| seen).map(|(at, entry)| (*at, entry));
        entries.filter(|(_, entry)| !entry.is_buried && !entry.posting.is_empty())
    }

    /// A ledger that was `known` and shows nowhere is not over for that: its hosts may be silent, or wiped.
    /// The reader's own is among them if the hosts know a later revision than it does.
    pub fn ledgers(&self, known: &[OtherLedger]) -> Vec<OtherLedger> {
        let is_in_service =
            |name| self.fleet.inventory.get(name).is_some_and(|it| it.out_of_service.is_none());
        let unseen = known.iter().filter(|it| !it.served && !self.by_ledger.contains_key(&it.ledger));
        let unseen = unseen.filter(|it| is_in_service(&it.seen_on)).cloned();
        let all = self.by_ledger.values().filter_map(|seen| self.ledger(seen)).chain(unseen);
        all.sorted_by_key(|it| (it.at_work.is_none(), it.ledger.clone())).take(MAX_LEDGERS).collect()
    }

    fn ledger(&self, seen: &BTreeMap<usize, Posted>) -> Option<OtherLedger> {
        let live = || seen.iter().filter(|(_, entry)| !entry.is_buried);
        // The first of the newest, so that the same boards always give the same answer.
        let (seen_on, latest) = live().rev().max_by_key(|(_, entry)| entry.revision)?;
        let (hosts, posting) = (self.fleet.inventory.hosts(), &latest.posting);

        // A host speaks for itself. For one that cannot, or has missed the news, its neighbours do.
        let behind = live().filter(|(_, entry)| entry.revision < latest.revision);
        let behind = behind.filter_map(|(at, entry)| Some((*at, posting.holds.get(&entry.place)?)));
        let by_address =
            posting.holds.iter().filter_map(|(place, hold)| Some((*self.places().get(place)?, hold)));
        let silent =
            by_address.filter(|(at, _)| !seen.contains_key(at) && hosts[*at].out_of_service.is_none());
        let own_word = live().filter_map(|(at, entry)| Some((*at, entry.hold_here()?)));
        let holds =
            BTreeMap::from_iter(silent.chain(behind).chain(own_word)).into_iter().map(|(at, mark)| {
                let mut owner = mark.owner.clone();
                owner.operation = head(&owner.operation, 253);
                OtherHold {
                    host: hosts[at].name.clone(),
                    owner,
                    reason: mark.reason.as_ref().map(|it| head(it, 256)),
                }
            });

        let mut rooms = BTreeMap::<_, (usize, BTreeSet<usize>)>::new();
        for (at, entry) in live().filter(|_| !posting.holds.is_empty() && posting.at_work.is_none()) {
            let told = entry.posting.rooms.iter().map(|(budget, room)| (budget.as_str(), room));
            for (budget, room) in told.chain(entry.posting.at_work.as_ref().map(|_| (UNTOLD_BUDGET, &0))) {
                let (least, hosts) = rooms.entry(budget).or_insert((*room, BTreeSet::new()));
                *least = *room.min(least);
                hosts.insert(*at);
            }
        }
        let rooms = rooms.into_iter().map(|(budget, (room, hosts))| OtherRoom {
            budget: head(budget, 200),
            room,
            hosts: hosts.into_iter().collect(),
        });

        let own = &self.own.posting;
        let other = OtherLedger {
            ledger: latest.ledger.clone(),
            revision: latest.revision,
            fleet: head(&posting.fleet, 317),
            seen_on: hosts[*seen_on].name.clone(),
            at_work: posting
                .at_work
                .as_ref()
                .map(|it| Work { operation: head(&it.operation, 253), ..it.clone() }),
            holds: holds.collect(),
            rooms: rooms.collect(),
            served: false,
            // One name in one namespace is one object, so an older one has been deleted.
            gone: (&posting.fleet, &posting.home) == (&own.fleet, &own.home) && posting.created < own.created,
        };
        let has_a_say = other.at_work.is_some() || !other.holds.is_empty() || !other.rooms.is_empty();
        (has_a_say || other.ledger == self.own.ledger).then_some(other)
    }

    fn places(&self) -> &BTreeMap<String, usize> {
        let hosts = self.fleet.inventory.hosts();
        self.places.get_or_init(|| hosts.iter().map(|host| place_of(&host.endpoint)).zip(0..).collect())
    }
}
