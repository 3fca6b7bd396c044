//! Every kind of budget, reduced to limits that are judged in one way.

mod tally;

use std::collections::{BTreeSet, HashMap};
use std::fmt;

pub(super) use self::tally::{Leftover, Tally};
use super::{Down, Host, Inventory, Unjoined, Within, hosts, listed};
use crate::api::{Amount, Budget, OtherLedger, OtherRoom, ReplicaSet, Selector, selects};

const SHOWN_ERRORS: usize = 3;

#[derive(Clone, Debug)]
pub struct Limit {
    /// How messages name it.
    pub title: String,
    pub(super) members: Members,
    /// Only these count against it. Empty: all.
    checks: Vec<String>,
    rule: Rule,
    /// For a live replica set: the name by which an operation sets it aside.
    pub override_name: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Members {
    Matching(Option<Selector>),
    Named(BTreeSet<String>),
}

#[derive(Clone, Debug)]
enum Rule {
    AtMost(usize),
    AtLeast {
        needed: usize,
        of: usize,
    },
    Majority {
        of: usize,
    },
    Domains {
        key: String,
        most: usize,
    },
    /// The live system could not say what its replica sets are.
    Unknown(String),
}

impl Limit {
    /// An operation's `maxUnavailable`, which counts the whole fleet.
    pub fn of_operation(title: String, most: usize) -> Self {
        let (members, rule) = (Members::Matching(None), Rule::AtMost(most));
        Self { title, members, checks: Vec::new(), rule, override_name: None }
    }

    /// What a budget of another fleet has left for these hosts.
    pub fn of_other_fleet(other: &OtherLedger, room: &OtherRoom, inventory: &Inventory) -> Self {
        let title = format!("{} of HostFleet {}, beside the hosts that it holds", room.budget, other.fleet);
        let members = Members::Named(inventory.at(&room.hosts).map(|host| host.name.clone()).collect());
        Self { members, ..Self::of_operation(title, room.room) }
    }

    /// The limits that a budget sets without asking the live system.
    pub fn of_budget(
        budget: &Budget,
        inventory: &Inventory,
        unjoined: &Unjoined,
    ) -> Result<Vec<Self>, String> {
        let mut members: Vec<_> =
            inventory.hosts().iter().filter(|host| selects(&budget.selector, &host.labels)).collect();
        if members.is_empty() {
            return Err("its selector matches no host".into());
        }
        if !keep_joined(&mut members, unjoined) {
            return Ok(Vec::new());
        }
        let mut serving = members.iter().filter(|host| host.out_of_service.is_none());
        let rule = if let Some(amount) = budget.max_unavailable {
            // A percentage rounds up to one host, but a plain 0 means what it says.
            Rule::AtMost(if amount == Amount::Hosts(0) { 0 } else { amount.at_least_one_of(serving.count()) })
        } else if let Some(needed) = budget.min_available {
            Rule::AtLeast { needed: needed.into(), of: members.len() }
        } else if budget.quorum.is_some() {
            Rule::Majority { of: members.len() }
        } else if let Some(key) = &budget.topology_key {
            if let Some(host) = serving.find(|host| !host.labels.contains_key(key)) {
                return Err(format!("{} has no label {key:?}", host.name));
            }
            Rule::Domains { key: key.clone(), most: budget.max_domains.unwrap_or(1).into() }
        } else {
            let of_set = |set: &ReplicaSet| {
                let members =
                    inventory.resolve(&set.hosts).within(format_args!("replica set {:?}", set.name))?;
                Ok(Self::of_set(budget, set, members, unjoined))
            };
            return budget.replica_sets.iter().flatten().map(of_set).filter_map(Result::transpose).collect();
        };
        Ok(vec![Self::over_selector(budget, rule)])
    }

    /// The limits that the live system's answer to `replicaSetsFrom` sets.
    pub fn of_live_sets(
        budget: &Budget,
        sets: &Result<Vec<ReplicaSet>, String>,
        inventory: &Inventory,
        unjoined: &Unjoined,
    ) -> Vec<Self> {
        let sets = match sets {
            Ok(sets) => sets,
            Err(why) => return vec![Self::over_selector(budget, Rule::Unknown(why.clone()))],
        };
        let mut by_address: HashMap<&str, Option<&Host>> = HashMap::new();
        for host in inventory.hosts() {
            // An address that several hosts share names none of them.
            by_address.entry(&host.endpoint.address).and_modify(|found| *found = None).or_insert(Some(host));
        }
        let find = |name: &String| inventory.get(name).or_else(|| *by_address.get(name.as_str())?);
        sets.iter()
            .filter_map(|set| {
                let limit = Self::of_set(budget, set, set.hosts.iter().filter_map(find).collect(), unjoined)?;
                Some(Self { override_name: Some(format!("{}/{}", budget.name, set.name)), ..limit })
            })
            .collect()
    }

    fn of_set(
        budget: &Budget,
        set: &ReplicaSet,
        mut members: Vec<&Host>,
        unjoined: &Unjoined,
    ) -> Option<Self> {
        let exists = keep_joined(&mut members, unjoined);
        let members = members.into_iter().filter(|host| selects(&budget.selector, &host.labels));
        let names: BTreeSet<_> = members.map(|host| host.name.clone()).collect();
        exists.then(|| Self {
            title: format!("replica set {:?} of budget {:?}", set.name, budget.name),
            rule: Rule::AtLeast { needed: set.min_available.into(), of: names.len() },
            members: Members::Named(names),
            checks: budget.checks.clone(),
            override_name: None,
        })
    }

    fn over_selector(budget: &Budget, rule: Rule) -> Self {
        let members = Members::Matching(budget.selector.clone());
        let (title, checks) = (format!("budget {:?}", budget.name), budget.checks.clone());
        Self { title, members, checks, rule, override_name: None }
    }

    pub fn covers(&self, host: &Host) -> bool {
        match &self.members {
            Members::Matching(selector) => selects(selector, &host.labels),
            Members::Named(names) => names.contains(&host.name),
        }
    }

    pub fn counts(&self, down: &Down) -> bool {
        let covered = down.host().is_some_and(|host| self.covers(host));
        match down {
            Down::OutOfService(_) => {
                covered && matches!(self.rule, Rule::AtLeast { .. } | Rule::Majority { .. })
            }
            Down::Failing(_, failures, applicable) => {
                // A host that has none of these checks could otherwise be dead and never count.
                let has_none = || !applicable.iter().any(|name| self.checks.contains(name));
                covered && (has_none() || failures.iter().any(|failure| self.checks.contains(&failure.name)))
            }
            Down::Unprobed(_) | Down::Elsewhere(..) => covered,
            Down::Missing => matches!(self.members, Members::Matching(_)),
            Down::Held(_, hold) => {
                covered
                    || matches!(&self.members, Members::Matching(selector) if selects(selector, &hold.labels))
            }
        }
    }

    /// Whether `batch` may go while `down` is down. A host in both counts twice, unless this is a repair: that
    /// counts it once, and is never refused by a limit from which it takes nothing more.
    pub fn judge(&self, down: &[Down], batch: &[&Host], repair: bool) -> Result<(), Excess> {
        let counted = || down.iter().filter(|down| self.counts(down));
        let (already, added): (Vec<&Host>, Vec<&Host>) = (batch.iter().filter(|host| self.covers(host)))
            .partition(|host| counted().any(|down| down.name() == host.name));
        let mut once = self.tally(down);
        added.iter().for_each(|host| once.add(host));
        let mut twice = once.clone();
        already.iter().filter(|_| !repair).for_each(|host| twice.add(host));
        if twice.is_within() || (repair && added.is_empty()) {
            return Ok(());
        }
        let causes = || counted().map(|down| self.cause(down));
        let sentence = match once.is_within() {
            true => {
                format!("{} has no room for a target that is down already: {}", self.title, listed(causes()))
            }
            false => once.explain(down),
        };
        let errors = causes().filter_map(|down| down.error()).take(SHOWN_ERRORS).collect();
        Err(Excess { title: self.title.clone(), sentence, errors, remedy: self.remedy() })
    }

    /// What to do about a replica set that no host's recovery can help.
    pub(super) fn remedy(&self) -> Option<String> {
        let Rule::AtLeast { needed, of } = self.rule else { return None };
        let name = self.override_name.as_ref().filter(|_| needed >= of)?;
        Some(format!(
            "Give the set more members; or, to set it aside, add {name:?} to the fleet's overridable and, with a \
             reason, to the operation's overrides"
        ))
    }

    /// How much of it is used, and how much may be: in hosts, or for `maxDomains` in domains.
    pub fn usage(&self, down: &[Down]) -> (usize, usize) {
        let Tally { hosts, former_members, domains, .. } = self.tally(down);
        match self.rule {
            Rule::AtMost(most) => (hosts, most),
            Rule::AtLeast { needed, of } => (hosts, (of + former_members).saturating_sub(needed)),
            Rule::Majority { of } => (hosts, (of + former_members).saturating_sub(1) / 2),
            Rule::Domains { most, .. } => (domains.len(), most),
            Rule::Unknown(_) => (hosts, 0),
        }
    }
}

/// False if that leaves none: a group that has yet to be formed needs no protection.
fn keep_joined(members: &mut Vec<&Host>, unjoined: &Unjoined) -> bool {
    let was_empty = members.is_empty();
    members.retain(|host| !unjoined.contains(&host.name));
    was_empty || !members.is_empty()
}

/// What it allows, in numbers.
impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.title)?;
        match &self.rule {
            Rule::AtMost(most) => write!(f, "at most {} unavailable", hosts(*most)),
            Rule::AtLeast { needed, of } => write!(f, "at least {needed} of {} available", hosts(*of)),
            Rule::Majority { of } => write!(f, "a quorum, {} of {}, available", of / 2 + 1, hosts(*of)),
            Rule::Domains { key, most } => {
                write!(f, "unavailable hosts in at most {most} of the values of {key:?}")
            }
            Rule::Unknown(why) => write!(f, "unknown ({why})"),
        }?;
        if self.checks.is_empty() { Ok(()) } else { write!(f, ", judged by {}", listed(&self.checks)) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Excess {
    pub title: String,
    /// The limit, its numbers and the hosts that use it up.
    pub sentence: String,
    /// What the first of those hosts' checks said, which may differ each time.
    pub errors: Vec<String>,
    pub remedy: Option<String>,
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.sentence)?;
        self.errors.iter().chain(&self.remedy).try_for_each(|more| write!(f, ". {more}"))
    }
}
