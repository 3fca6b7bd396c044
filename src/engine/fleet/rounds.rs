//! Keeping the hosts' boards in step with the ledger, and `status.elsewhere` in step with the boards.
//!
//! A round visits every host. Between rounds, only those are visited where news is expected.

use itertools::Itertools;

use super::Upkeep;
use crate::api::{Duration, Hold, HoldState, IndexSet, OtherLedger, Owner, Round};
use crate::engine::reason::Notice;
use crate::engine::{POLL, Task, TaskKey, Visit, VisitTask, Visited};
use crate::plan::{Fleet, HoldMark, Host, UNTOLD_BUDGET, digest, ledger_id};

/// The least and the longest pause between visits for news. Within them, it grows with the time without any.
const IF_AWAITED: (Duration, Duration) = (POLL, Duration::seconds(10));
const OTHERWISE: (Duration, Duration) = (Duration::seconds(10), Duration::seconds(300));

impl Upkeep<'_> {
    pub(super) fn make_rounds(&mut self, fleet: &Fleet) {
        self.follow_operations();
        self.call_round_if_outdated(fleet);
        if self.round().ended_at.is_none() {
            self.end_round(fleet);
        }
        if self.inherit_holds(fleet) || self.has_news() {
            self.ledger.sign_in_again();
        } else if self.round().ended_at.is_some() {
            self.judge_sign_in();
        }
        self.call_round_if_outdated(fleet);
        self.ledger.revise_for_holds();

        let round = self.round().clone();
        if round.ended_at.is_none() {
            let status = self.ledger.status();
            let standing = status.holds.iter().filter(|hold| !hold.is_at_work());
            let task = || VisitTask {
                inherited: Some(standing.map(|hold| hold.host.clone()).sorted().collect()),
                ..VisitTask::new(self.inputs.object, status, fleet, fleet.serving().cloned().collect())
            };
            let key = TaskKey::Visit { round: round.number, to: Visit::All };
            self.agenda.once(self.inputs.observations, key, || Some(Task::Visit(Box::new(task()))));
        } else {
            let pauses = if self.inputs.awaits_others { IF_AWAITED } else { OTHERWISE };
            self.look_for_news(fleet, Visit::Watched, &round.watched, pauses);
            if self.ledger.status().sharing.revision > 0 {
                self.look_for_news(fleet, Visit::Missed, &round.missed, OTHERWISE);
            }
        }
    }

    fn round(&self) -> &Round {
        &self.ledger.status().sharing.round
    }

    fn visited(&self, to: Visit) -> Option<&Visited> {
        self.inputs.observations.visited(&TaskKey::Visit { round: self.round().number, to })
    }

    fn call_round_if_outdated(&mut self, fleet: &Fleet) {
        let status = self.ledger.status();
        let at_work = status.sharing.at_work();
        let holds = status.holds.iter().filter(|_| at_work.is_none());
        let holds = Vec::from_iter(holds.map(|hold| (&hold.host, HoldMark::of(hold))));
        let has_a_say = at_work.is_some() || !holds.is_empty();
        // What the budgets have left may change with any edit.
        let generation = (!holds.is_empty()).then_some(fleet.generation);
        let told = (at_work, holds, generation, &fleet.spec.gone_ledgers);
        let tells = digest(&serde_json::to_vec(&told).unwrap_or_default(), 16);
        let has_moved = self.round().machines != fleet.machines;
        if has_moved {
            self.ledger.sign_in_again();
            self.ledger.edit().elsewhere.iter_mut().for_each(|other| other.rooms.clear());
        }
        if self.round().tells == tells {
            return;
        }
        if has_a_say || self.ledger.status().sharing.revision > 0 {
            self.ledger.revise();
        }
        let round = &mut self.ledger.edit().sharing.round;
        // Until it ends, a host that was missed still counts as missed.
        let missed = if has_moved { IndexSet::default() } else { round.missed.clone() };
        let machines = fleet.machines.clone();
        *round = Round { number: round.number + 1, tells, machines, missed, ..Round::default() };
    }

    fn end_round(&mut self, fleet: &Fleet) {
        let key = TaskKey::Visit { round: self.round().number, to: Visit::All };
        let Some(visited) = self.inputs.observations.visited(&key) else { return };
        let (own_id, status) = (ledger_id(self.inputs.object), self.ledger.edit());
        let (own, others): (Vec<_>, Vec<_>) =
            visited.others.iter().cloned().partition(|it| it.ledger == own_id);

        let standing = status.holds.iter().filter(|hold| !hold.is_at_work()).map(|hold| &hold.host);
        let of_others =
            others.iter().flat_map(|it| it.holds.iter().map(|hold| &hold.host).chain([&it.seen_on]));
        let untold = others.iter().flat_map(|it| &it.rooms).filter(|room| room.budget == UNTOLD_BUDGET);
        let watched = standing.chain(of_others).filter_map(|name| fleet.inventory.position(name));
        let watched = watched.chain(untold.flat_map(|room| room.hosts.iter())).collect();
        let round = &mut status.sharing.round;
        (round.heard, round.watched) = (heard_from(&watched, visited), watched);
        (round.ended_at, round.missed) = (Some(visited.ended_at), visited.missed.iter().copied().collect());
        status.elsewhere = others;
        // A journal refuses an epoch below one that it has seen, whichever clock that came from.
        status.epoch = status.epoch.max(visited.epoch);

        // The hosts know more of this ledger than it does, so its store has been restored.
        if let Some(later) = own.first().filter(|own| own.revision > status.sharing.revision) {
            status.sharing.revision = later.revision + 1;
            self.inherit(fleet, later);
            self.ledger.sign_in_again();
            self.call_round_if_outdated(fleet);
        }
    }

    /// Says whether there were any. The next round then buries their ledgers.
    fn inherit_holds(&mut self, fleet: &Fleet) -> bool {
        let gone = Vec::from_iter(self.ledger.status().elsewhere.iter().filter(|other| other.gone).cloned());
        gone.iter().map(|other| self.inherit(fleet, other)).sum::<usize>() > 0
    }

    /// Promise 7, time frees nothing: the holds of a ledger that is gone become this one's. Returns how many.
    fn inherit(&mut self, fleet: &Fleet, other: &OtherLedger) -> usize {
        let before = self.ledger.status().holds.len();
        for hold in &other.holds {
            let host = fleet.inventory.get(&hold.host).filter(|host| host.out_of_service.is_none());
            let Some(host) = host.filter(|host| self.ledger.hold_on(&host.name).is_none()) else { continue };
            // Where it is not known how far the host had come, no release may claim to resume it.
            let operation_uid = hold.owner.stopped_at.as_ref().map(|_| hold.owner.operation_uid.clone());
            let owner = Owner { operation_uid: operation_uid.unwrap_or_default(), ..hold.owner.clone() };
            self.agenda.tell(Notice::Inherited { host: &host.name, from: &other.fleet });
            let epoch = self.ledger.next_epoch(self.inputs.now);
            self.ledger.put(abandoned(fleet, host, owner, epoch, hold.reason.clone()));
        }
        self.ledger.status().holds.len() - before
    }

    fn has_news(&self) -> bool {
        let round = self.round();
        // One whose posting was wiped has said nothing since, so its sign-out changes nothing that is heard.
        let has_left = |visited: &Visited| {
            let is_at_work =
                |ledger| visited.others.iter().any(|it| it.ledger == ledger && it.at_work.is_some());
            self.ledger
                .status()
                .elsewhere
                .iter()
                .any(|it| it.rival().is_some() && !is_at_work(it.ledger.as_str()))
        };
        self.visited(Visit::Watched)
            .is_some_and(|it| heard_from(&round.watched, it) != round.heard || has_left(it))
            || self.visited(Visit::Missed).is_some_and(|visited| visited.missed.len() < round.missed.len())
    }

    /// Each such visit posts as well, which mends a board that has been wiped.
    fn look_for_news(
        &mut self,
        fleet: &Fleet,
        to: Visit,
        hosts: &IndexSet,
        (least, most): (Duration, Duration),
    ) {
        let Some(quiet_since) = self.round().ended_at.filter(|_| !hosts.is_empty()) else { return };
        let last = self.visited(to).map_or(quiet_since, |visited| visited.ended_at);
        let due = last + ((last - quiet_since) / 10).clamp(least, most);
        let (key, status) = (TaskKey::Visit { round: self.round().number, to }, self.ledger.status());
        let task = || {
            VisitTask::new(self.inputs.object, status, fleet, fleet.inventory.at(hosts).cloned().collect())
        };
        let is_due = self.inputs.now >= due;
        if !is_due {
            self.agenda.wake(due);
        }
        let task = || is_due.then(|| Task::Visit(Box::new(task())));
        self.agenda.again(self.inputs.observations, key, Duration::ZERO, task);
    }
}

fn heard_from(hosts: &IndexSet, visited: &Visited) -> String {
    digest(hosts.iter().map(|at| visited.heard.get(&at).map_or("", String::as_str)).join(" ").as_bytes(), 16)
}

fn abandoned(fleet: &Fleet, host: &Host, owner: Owner, epoch: u64, reason: Option<String>) -> Hold {
    Hold {
        host: host.name.clone(),
        owner,
        state: HoldState::Abandoned,
        epoch,
        round: 0,
        limit: 1,
        endpoint: host.endpoint.clone(),
        labels: fleet.budget_labels(host),
        joining: false,
        taken_from: None,
        release: None,
        reason,
    }
}
