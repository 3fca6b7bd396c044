//! Budgets, worked out from the fleet's spec by plain counting.

use std::collections::BTreeSet;

use super::{amount, is_selected};
use crate::api::{Hold, HostFleetSpec, Time};
use crate::sim::world::World;

pub struct Rule {
    pub name: String,
    members: Vec<usize>,
    checks: Vec<String>,
    kind: Kind,
}

enum Kind {
    MostDown(usize),
    LeastUp(usize),
    MostRacks(usize),
}

impl Rule {
    pub fn covers(&self, host: usize) -> bool {
        self.members.contains(&host)
    }

    fn counts(&self, check: &String) -> bool {
        self.checks.is_empty() || self.checks.contains(check)
    }
}

impl World {
    /// Each set of hosts that a sweep since `since` may have found not to have joined, the largest first.
    pub(super) fn possibly_unjoined(&self, since: Option<Time>) -> Vec<Vec<usize>> {
        let holds = self.api.ledger().holds;
        let is_unjoined = |at: &usize| {
            let (host, machine) = (self.host(*at), &self.machines[*at]);
            let last_known = host.told_unjoined_at.max(host.held_to_join_until);
            let is_held = || holds.iter().any(|hold| hold.host == machine.name && self.is_to_join(hold, *at));
            machine.is_joining && (is_held() || (last_known.is_some() && last_known >= since))
        };
        self.hosts().filter(is_unjoined).fold(vec![Vec::new()], |sets, at| {
            sets.into_iter().flat_map(|set| [[&set[..], &[at]].concat(), set]).collect()
        })
    }

    /// Being taken by a ScaleOut does not make a member any less of one.
    pub(super) fn is_to_join(&self, hold: &Hold, at: usize) -> bool {
        let host = self.host(at);
        let said_so = host.told_unjoined_at.is_some() && host.told_unjoined_at >= host.freed_at;
        self.machines[at].is_joining
            && self.observer.operations[&hold.owner.operation].procedure().joins()
            && (said_so || self.machines[at].marks.joined_by.is_none())
    }

    /// A budget that recent probes do not show to have room for this host.
    pub(super) fn unproven_budget(
        &self,
        operation: &str,
        at: usize,
        since: Time,
        decided: Time,
    ) -> Option<String> {
        let passed_since = self.oldest_check(decided, Some(since));
        let fleet = self.api.fleet().unwrap();
        let retired = self.retired(&fleet.spec);
        let unproven = |unjoined: Vec<usize>| {
            self.rules(&fleet.spec, self.largest_limit(operation, &unjoined), &unjoined).into_iter().find(
                |rule| {
                    let is_down = |other: &usize| {
                        *other == at
                            || (!retired.contains(other)
                                && !self.is_proven(&fleet.spec, rule, *other, passed_since))
                    };
                    self.is_broken(rule, &self.hosts().filter(is_down).collect::<Vec<_>>(), &[])
                },
            )
        };
        let broken: Option<Vec<_>> = self.possibly_unjoined(Some(since)).into_iter().map(unproven).collect();
        Some(broken?.remove(0).name)
    }

    pub(super) fn rules(
        &self,
        fleet: &HostFleetSpec,
        max_unavailable: usize,
        unjoined: &[usize],
    ) -> Vec<Rule> {
        let everyone: Vec<_> = self.hosts().filter(|at| !unjoined.contains(at)).collect();
        let mut rules = vec![Rule {
            name: "maxUnavailable".into(),
            members: everyone.clone(),
            checks: Vec::new(),
            kind: Kind::MostDown(max_unavailable),
        }];
        for budget in &fleet.budgets {
            let members: Vec<_> = everyone
                .iter()
                .copied()
                .filter(|at| is_selected(budget.selector.as_ref(), &self.machines[*at]))
                .collect();
            // A group that has yet to be formed needs no protection.
            let mut add = |members: Vec<_>, kind| {
                let rule = Rule { name: budget.name.clone(), members, checks: budget.checks.clone(), kind };
                rules.extend((!rule.members.is_empty()).then_some(rule))
            };
            let sets = budget
                .replica_sets
                .iter()
                .flatten()
                .chain(budget.replica_sets_from.iter().flat_map(|_| &self.shards));
            for set in sets {
                add(
                    set.hosts
                        .iter()
                        .map(|name| self.machine_named(name))
                        .filter(|at| !unjoined.contains(at))
                        .collect(),
                    Kind::LeastUp(set.min_available.into()),
                );
            }
            let kinds = [
                budget.max_unavailable.map(|most| Kind::MostDown(amount(most, members.len(), 1))),
                budget.min_available.map(|least| Kind::LeastUp(least.into())),
                budget.quorum.as_ref().map(|_| Kind::LeastUp(members.len() / 2 + 1)),
                budget.max_domains.map(|most| Kind::MostRacks(most.into())),
            ];
            kinds.into_iter().flatten().for_each(|kind| add(members.clone(), kind));
        }
        rules
    }

    pub fn retired(&self, fleet: &HostFleetSpec) -> Vec<usize> {
        let is_in_service =
            |at: &usize| fleet.hosts.get(*at).is_some_and(|entry| entry.out_of_service.is_none());
        self.hosts().filter(|at| !is_in_service(at)).collect()
    }

    /// A host may be in `down` twice, and then counts twice.
    pub(super) fn is_broken(&self, rule: &Rule, down: &[usize], retired: &[usize]) -> bool {
        let down: Vec<_> = down.iter().filter(|at| rule.covers(**at)).collect();
        let dead = retired.iter().filter(|at| rule.covers(**at) && !down.contains(at)).count();
        match rule.kind {
            Kind::MostDown(most) => down.len() > most,
            Kind::LeastUp(least) => down.len() + dead + least > rule.members.len(),
            Kind::MostRacks(most) => {
                down.iter().map(|at| self.machines[**at].rack).collect::<BTreeSet<_>>().len() > most
            }
        }
    }

    fn checks_of<'a>(
        &'a self,
        fleet: &'a HostFleetSpec,
        at: usize,
    ) -> impl Iterator<Item = &'a crate::api::Check> {
        fleet.checks.iter().filter(move |check| is_selected(check.selector.as_ref(), &self.machines[at]))
    }

    /// Whether each of these checks has passed on the host in a probe begun since `since`.
    pub(super) fn has_passed(
        &self,
        fleet: &HostFleetSpec,
        at: usize,
        since: Option<Time>,
        wanted: impl Fn(&crate::api::Check) -> bool,
    ) -> bool {
        let passed_at =
            |name: &String| self.observer.hosts.get(&at).and_then(|host| host.passed_at.get(name)).copied();
        self.checks_of(fleet, at)
            .filter(|check| wanted(check))
            .all(|check| passed_at(&check.name).is_some_and(|time| Some(time) >= since))
    }

    pub(super) fn is_proven(
        &self,
        fleet: &HostFleetSpec,
        rule: &Rule,
        at: usize,
        since: Option<Time>,
    ) -> bool {
        self.has_passed(fleet, at, since, |check| rule.counts(&check.name))
    }

    pub(super) fn was_seen_down(&self, rule: &Rule, at: usize, since: Option<Time>) -> bool {
        let failures = self.observer.hosts.get(&at).into_iter().flat_map(|host| &host.failed_at);
        failures.into_iter().any(|(check, time)| rule.counts(check) && Some(*time) >= since)
    }

    pub(super) fn largest_limit(&self, operation: &str, unjoined: &[usize]) -> usize {
        let specs = self.observer.operations[operation].specs.iter();
        specs.map(|spec| amount(spec.max_unavailable, self.hosts().len() - unjoined.len(), 1)).max().unwrap()
    }
}
