//! Which hosts go next.

use std::collections::{BTreeMap, BTreeSet};

use super::roll::Running;
use super::survey::Survey;
use crate::api::{Hold, HoldState, UnhealthyTargets};
use crate::plan::{Down, Host, Room, machine_of};

pub enum Next<'a> {
    Batch(Batch<'a>),
    /// These are unhealthy, and the operation leaves such hosts out.
    Skip(Vec<&'a Host>),
    /// The hosts whose turn it is are held by these.
    Behind(Vec<&'a Hold>),
    /// Our own hosts in flight have to finish first.
    Later,
    Never(String),
}

pub struct Batch<'a> {
    pub hosts: Vec<&'a Host>,
    /// They are all unavailable already, and the operation is there to mend that.
    pub repair: bool,
}

impl<'a> Running<'_, 'a> {
    /// The targets that have yet to go, in order, as the fleet has them now.
    pub(super) fn candidates(&self) -> Vec<&'a Host> {
        let left = self.plan.targets.iter().enumerate().filter(|(at, target)| {
            !target.unchanged && !target.skipped && !self.status.cursor.taken.contains(*at)
        });
        left.filter_map(|(_, target)| self.fleet.inventory.get(&target.name))
            .filter(|host| self.fleet.is_workable(host))
            .collect()
    }

    pub(super) fn choose(&self, candidates: &[&'a Host], survey: &Survey<'a>, size: usize) -> Next<'a> {
        let is_failing = |host: &Host| survey.sweep.failing.contains_key(&host.name);
        let is_ailing = |host: &Host| is_failing(host) || self.is_abandoned(host);
        let repairs = self.spec.unhealthy_targets == UnhealthyTargets::First;

        let pending: BTreeSet<_> = self.pending_holds().iter().map(|hold| hold.host.as_str()).collect();
        if !pending.is_empty() {
            let hosts: Vec<_> =
                candidates.iter().copied().filter(|host| pending.contains(host.name.as_str())).collect();
            return Next::Batch(Batch { repair: repairs && hosts.iter().all(|host| is_ailing(host)), hosts });
        }

        let holders = self.active_holders();
        let holder = |host: &Host| {
            holders
                .get(&machine_of(&host.endpoint))
                .or_else(|| self.holds.get(host.name.as_str()).filter(|hold| hold.state == HoldState::Active))
                .copied()
        };
        let ailing: Vec<_> = candidates
            .iter()
            .copied()
            .filter(|host| repairs && is_ailing(host) && holder(host).is_none())
            .collect();
        let repair = !ailing.is_empty();
        let turn = if repair { ailing } else { self.whose_turn(candidates, survey) };
        let Some(first) = turn.iter().copied().find(|host| holder(host).is_none()) else {
            return if turn.is_empty() {
                Next::Later
            } else {
                Next::Behind(turn.into_iter().filter_map(holder).collect())
            };
        };

        // As if every host were healthy: one that is down blocks a batch, it never shrinks one.
        let ours = survey.down.iter().filter(|down| down.hold().is_some_and(|hold| self.is_mine(hold)));
        let given: Vec<_> = self.fleet.out_of_service().chain(ours.copied()).collect();
        let room = || Room::new(survey.budgets(), &given);
        let names: BTreeSet<_> = room()
            .fill(turn.iter().copied().filter(|host| holder(host).is_none()), size)
            .iter()
            .map(|host| &host.name)
            .collect();
        let mut hosts: Vec<_> = turn.iter().copied().filter(|host| names.contains(&host.name)).collect();

        let unhealthy: Vec<_> = hosts.iter().copied().filter(|host| is_failing(host)).collect();
        if self.spec.unhealthy_targets == UnhealthyTargets::Skip && !unhealthy.is_empty() {
            return Next::Skip(unhealthy);
        }
        if repair && hosts.is_empty() && self.status.hosts.is_empty() {
            hosts.push(first);
        }
        if let Some(refusal) = self.mind_own_node(&mut hosts, survey.sweep) {
            return refusal;
        }
        match (hosts.is_empty(), self.status.hosts.is_empty()) {
            (true, false) => Next::Later,
            (true, true) => Next::Never(room().refusal(first).unwrap_or_default()),
            (false, _) => Next::Batch(Batch { hosts, repair }),
        }
    }

    /// Abandoned hosts, then the first group of `order` that has hosts left; then those that go last;
    /// then the controller's own Node.
    fn whose_turn(&self, candidates: &[&'a Host], survey: &Survey) -> Vec<&'a Host> {
        let rank = |name: &str| self.plan.position(name).map(|at| self.plan.targets[at].rank);
        let is_home = |name: &str| matches!(&survey.sweep.home, Some(Ok(home)) if home.node == name);
        let standing = |Host { name, .. }: &Host| {
            (is_home(name), survey.sweep.roles.get(name) == Some(&Ok(true)), rank(name))
        };
        let (mut turn, rest): (Vec<&Host>, Vec<&Host>) =
            candidates.iter().partition(|host| self.is_abandoned(host));
        let in_flight = self.status.hosts.iter().map(|host| (false, false, rank(&host.name)));
        let first = rest.iter().map(|host| standing(host)).chain(in_flight).min();
        turn.extend(rest.into_iter().filter(|host| Some(standing(host)) == first));
        turn
    }

    /// Counting one that we have taken over, and not yet begun on.
    pub(super) fn is_abandoned(&self, host: &Host) -> bool {
        self.holds.get(host.name.as_str()).is_some_and(|hold| {
            hold.state == HoldState::Abandoned || (self.is_mine(hold) && hold.taken_from.is_some())
        })
    }

    /// By machine, so that renaming a held host does not free it.
    fn active_holders(&self) -> BTreeMap<(String, u16), &'a Hold> {
        self.holds
            .values()
            .filter(|hold| hold.state == HoldState::Active)
            .map(|hold| (machine_of(&hold.endpoint), *hold))
            .collect()
    }
}

impl<'a> Batch<'a> {
    /// What counts beside this batch. A host that it takes over counts once, so outside a repair it is left out.
    pub fn beside(&self, down: &[Down<'a>]) -> Vec<Down<'a>> {
        let is_taken_over =
            |down: &Down| down.hold().is_some() && self.hosts.iter().any(|host| host.name == down.name());
        down.iter().filter(|down| self.repair || !is_taken_over(down)).copied().collect()
    }
}
