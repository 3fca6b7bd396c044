use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use itertools::Itertools;

use super::destination::hops_of;
use super::placement::Selections;
use super::request::reply_names;
use super::template::Scope;
use super::{
    Down, Host, Inventory, Limit, NODE_CHECKS, NodeEntry, NodeHosts, SecretNeed, Unjoined, Windows, Within,
    fleet_secrets, machine_of,
};
use crate::api::{
    Budget, Check, Departure, Duration, Endpoint, Hold, HostFleet, HostFleetSpec, Lifecycle, Strings, selects,
};

/// Up to this many hosts, asking them all before each batch costs next to nothing.
const LARGEST_SMALL_FLEET: usize = 100;

/// The name by which an operation overrides the fleet's windows.
pub const WINDOWS: &str = "windows";
pub const NO_SSH: &str = "it runs over SSH, but the fleet has no ssh";
/// In all the sets that the budgets list, once ranges are expanded.
const MAX_REPLICAS: usize = 500_000;
/// A sweep holds every host's requests at once.
const MAX_SWEEP_MIB: usize = 64;

/// One generation of a HostFleet's spec, found valid.
#[derive(Debug)]
pub struct Fleet {
    /// Its namespace and name.
    pub id: String,
    /// Differs whenever the spec or its Nodes do, so that no sweep outlives the inventory that it was about.
    pub generation: i64,
    /// A digest of the hosts in their order, and of how each is reached.
    pub machines: String,
    /// Without `hosts`, which are in `inventory`, and `vars`.
    pub spec: HostFleetSpec,
    pub inventory: Inventory,
    pub nodes: NodeHosts,
    pub vars: Arc<Strings>,
    /// As if every host had joined.
    pub limits: Vec<Limit>,
    pub windows: Windows,
    pub secrets: BTreeSet<SecretNeed>,
    pub serving_count: usize,
    pub longest_name: usize,
    pub(super) selections: Selections,
    /// By machine, the Nodes that are reached through a pod.
    by_pod: HashMap<(String, u16), String>,
}

impl Fleet {
    /// `members` are the Nodes that its selector picks.
    pub fn new(object: &HostFleet, members: &[NodeEntry]) -> Result<Self, String> {
        let mut spec = object.spec.clone();
        let nodes = NodeHosts::new(&spec, members).within("nodes")?;
        let fingerprint = BuildHasherDefault::<DefaultHasher>::default().hash_one(members);
        spec.ssh
            .iter()
            .flat_map(|ssh| &ssh.settings.jump)
            .try_for_each(|jump| hops_of(jump).map(drop))
            .within("ssh: jump")?;
        let inventory = Inventory::new(&spec, members).within("hosts")?;
        let own_logins = Vec::from_iter(
            std::mem::take(&mut spec.hosts).into_iter().filter_map(|it| Some((it.name, it.ssh?))),
        );
        let mut secrets = fleet_secrets(&spec);
        if spec.ssh.is_some() {
            secrets.extend(inventory.accesses.secrets(inventory.with_auxiliaries().count()).within("hosts")?);
        }
        if spec.sweep_interval.is_some_and(|interval| interval < Duration::seconds(1)) {
            return Err("sweepInterval must be at least 1s".into());
        }
        if spec.max_evidence_age.is_some_and(|age| age != Duration::ZERO && age < Duration::seconds(20)) {
            return Err("maxEvidenceAge must be 0s, or at least 20s".into());
        }
        let limits = limits(&spec, &inventory, &Unjoined::new())?;
        let places = inventory.hosts().iter().map(|it| (&it.name, &it.endpoint, it.out_of_service.is_some()));
        let machines =
            serde_json::to_vec(&(Vec::from_iter(places), &spec.ssh, own_logins)).unwrap_or_default();
        let by_pod =
            inventory.with_auxiliaries().filter(|it| spec.uses_node_pods() && nodes.names.contains(&it.name));
        let fleet = Self {
            by_pod: by_pod.map(|host| (machine_of(&host.endpoint), host.name.clone())).collect(),
            machines: super::digest(&machines, 16),
            id: format!("{}/{}", object.metadata.namespace.as_deref().unwrap_or_default(), object.name()),
            generation: object.generation().wrapping_add_unsigned(fingerprint),
            nodes,
            vars: Arc::new(std::mem::take(&mut spec.vars)),
            windows: Windows::new(&spec.windows).within(WINDOWS)?,
            secrets,
            serving_count: inventory.hosts().iter().filter(|host| host.out_of_service.is_none()).count(),
            longest_name: inventory.hosts().iter().map(|host| host.name.len()).max().unwrap_or_default(),
            selections: Selections::default(),
            inventory,
            limits,
            spec,
        };
        let mut bytes = 0;
        fleet.serving().try_for_each(|host| fleet.vet_checks(host, &mut bytes))?;
        if let Some(host) = fleet.serving().find(|host| host.joining && !fleet.spec.has_shells()) {
            let name = &host.name;
            return Err(format!("{name} is joining, which is marked over SSH, but the fleet has no ssh"));
        }
        fleet.vet_access()?;
        fleet.vet_alertmanager().within("alertmanager")?;
        fleet.vet_bmcs().within("hosts")?;
        fleet.vet_gates()?;
        fleet.vet_budgets()?;
        Ok(fleet)
    }

    /// The hosts that are not marked `outOfService`.
    pub fn max_evidence_age(&self) -> Option<Duration> {
        let by_size = (self.inventory.hosts().len() > LARGEST_SMALL_FLEET).then_some(Duration::seconds(60));
        self.spec.max_evidence_age.or(by_size).filter(|age| *age > Duration::ZERO)
    }

    pub fn serving(&self) -> impl Iterator<Item = &Host> {
        self.inventory.hosts().iter().filter(|host| host.out_of_service.is_none())
    }

    pub fn out_of_service(&self) -> impl Iterator<Item = Down<'_>> {
        self.inventory.hosts().iter().filter(|host| host.out_of_service.is_some()).map(Down::OutOfService)
    }

    /// Whether any budget counts the host.
    pub fn has_budget_for(&self, host: &Host) -> bool {
        let mut live = self.spec.budgets.iter().filter(|budget| budget.replica_sets_from.is_some());
        self.limits.iter().any(|limit| limit.covers(host))
            || live.any(|it| selects(&it.selector, &host.labels))
    }

    pub fn limits_without(&self, unjoined: &Unjoined) -> Cow<'_, [Limit]> {
        // Leaving hosts out cannot make a valid budget invalid.
        let fewer = (!unjoined.is_empty()).then(|| limits(&self.spec, &self.inventory, unjoined).ok());
        fewer.flatten().map_or(Cow::Borrowed(&self.limits), Cow::Owned)
    }

    /// All that counts against the budgets. A host that is held counts as that alone.
    pub fn down<'a>(&'a self, failing: impl Iterator<Item = Down<'a>>, holds: &[&'a Hold]) -> Vec<Down<'a>> {
        let names: BTreeSet<_> = holds.iter().map(|hold| hold.host.as_str()).collect();
        let unheld = failing.chain(self.out_of_service()).filter(|down| !names.contains(down.name()));
        let members = holds.iter().filter(|hold| !self.is_held_to_join(hold));
        let held = members.map(|hold| Down::Held(self.inventory.get(&hold.host), hold));
        // Each Node short of `expectedCount`.
        unheld.chain(held).chain(std::iter::repeat_n(Down::Missing, self.nodes.missing)).collect()
    }

    pub fn is_held_to_join(&self, hold: &Hold) -> bool {
        hold.joining && self.inventory.get(&hold.host).is_some_and(|host| host.joining)
    }

    pub fn is_node(&self, name: &str) -> bool {
        self.nodes.names.contains(name)
    }

    /// Whether a host may be given a turn.
    pub fn is_workable(&self, host: &Host) -> bool {
        host.out_of_service.is_none() && !self.nodes.departed.contains_key(&host.name)
    }

    /// Such a Node has no address to probe, and fails the checks that every Node has.
    pub fn is_deleted_node(&self, name: &str) -> bool {
        self.nodes.departed.get(name) == Some(&Departure::Deleted)
    }

    /// With those that a Node has of itself.
    pub fn check_names(&self, host: &Host) -> impl Iterator<Item = &str> {
        let of_node = self.is_node(&host.name).then_some(NODE_CHECKS).into_iter().flatten();
        of_node.chain(self.checks_of(host).map(|check| check.name.as_str()))
    }

    pub fn checks_of(&self, host: &Host) -> impl Iterator<Item = &Check> {
        let checks = if self.is_deleted_node(&host.name) { &[] } else { &*self.spec.checks };
        checks.iter().filter(|check| selects(&check.selector, &host.labels))
    }

    pub fn scope(&self, host: Option<&Host>) -> Scope {
        host.map_or_else(|| Scope::of_fleet(&self.vars), |host| Scope::of_host(host, &self.vars))
    }

    /// The labels that decide which budgets count a host.
    pub fn budget_labels(&self, host: &Host) -> Strings {
        let keys = self.spec.budgets.iter().flat_map(|budget| {
            budget.selector.iter().flat_map(|selector| selector.keys()).chain(&budget.topology_key)
        });
        keys.filter_map(|key| Some((key.clone(), host.labels.get(key)?.clone()))).collect()
    }

    pub fn require_shells(&self) -> Result<(), String> {
        self.spec.has_shells().then_some(()).ok_or_else(|| NO_SSH.into())
    }

    /// The Node at this address, if that is reached through a pod.
    pub fn node_at(&self, endpoint: &Endpoint) -> Option<&String> {
        self.by_pod.get(&machine_of(endpoint))
    }

    fn vet_checks(&self, host: &Host, bytes: &mut usize) -> Result<(), String> {
        if self.check_names(host).next().is_none() {
            return Err(format!("no check applies to {}, so its health cannot be judged", host.name));
        }
        let scope = self.scope(Some(host));
        self.checks_of(host).try_for_each(|check| {
            let requests = self
                .vetted_requests(&check.probe, Some(host), &scope)
                .within(format_args!("check {:?} on {}", check.name, host.name))?;
            *bytes += requests.iter().map(super::Request::rendered_size).sum::<usize>();
            if *bytes > MAX_SWEEP_MIB << 20 {
                return Err(format!(
                    "the requests of the fleet's checks are together past the limit of {MAX_SWEEP_MIB} MiB; shorten their bodies, or split the fleet"
                ));
            }
            Ok(())
        })
    }

    fn vet_access(&self) -> Result<(), String> {
        let has_only_pods = self.spec.uses_node_pods() && self.spec.ssh.is_none();
        let mut others =
            self.inventory.with_auxiliaries().filter(|it| has_only_pods && !self.is_node(&it.name));
        match others.find(|host| host.out_of_service.is_none()) {
            Some(host) => {
                Err(format!("{} is no Node, so no pod reaches it, and the fleet needs ssh", host.name))
            }
            None => Ok(()),
        }
    }

    fn vet_gates(&self) -> Result<(), String> {
        for gate in &self.spec.gates {
            self.vet_probe(&gate.probe, None, &self.scope(None))
                .within(format_args!("gate {:?}", gate.name))?;
        }
        let is_live_set = |name: &str| {
            let mut live = self.spec.budgets.iter().filter(|budget| budget.replica_sets_from.is_some());
            live.any(|budget| name.starts_with(&format!("{}/", budget.name)))
        };
        let known = |name: &String| {
            name == WINDOWS || self.spec.gates.iter().any(|gate| gate.name == *name) || is_live_set(name)
        };
        match self.spec.overridable.iter().find(|name| !known(name)) {
            Some(name) => Err(format!(
                "overridable: {name:?} is not a gate, {WINDOWS:?}, or BUDGET/SET for a live replica set"
            )),
            None => Ok(()),
        }
    }

    fn vet_budgets(&self) -> Result<(), String> {
        self.spec.budgets.iter().try_for_each(|budget| {
            let place = format_args!("budget {:?}", budget.name);
            let exists = |name: &str| {
                self.spec.checks.iter().any(|check| check.name == name)
                    || (self.spec.nodes.is_some() && NODE_CHECKS.contains(&name))
            };
            if let Some(name) = budget.checks.iter().find(|name| !exists(name)) {
                return Err(format!("{place}: {name:?} is not a check of the fleet"));
            }
            // Such a host could be dead and never count.
            let is_judged =
                |host: &Host| self.check_names(host).any(|name| budget.checks.iter().any(|it| it == name));
            let mut members = self.serving().filter(|host| {
                selects(&budget.selector, &host.labels)
                    && self.is_workable(host)
                    && budget.replica_sets.is_none()
                    && budget.replica_sets_from.is_none()
            });
            if let Some(host) = members.find(|host| !budget.checks.is_empty() && !is_judged(host)) {
                return Err(format!("{place}: none of its checks applies to {}", host.name));
            }
            let Some(from) = &budget.replica_sets_from else { return Ok(()) };
            let scope = self.scope(None);
            self.vet_probe(&from.probe, None, &scope).within(place)?;
            scope.vet(&from.sets, reply_names(&from.probe)).within("sets").within(place)
        })
    }
}

fn limits(spec: &HostFleetSpec, inventory: &Inventory, unjoined: &Unjoined) -> Result<Vec<Limit>, String> {
    let sets = spec.budgets.iter().flat_map(|budget| budget.replica_sets.iter().flatten());
    let count: usize = sets.flat_map(|set| &set.hosts).map(|pattern| super::range::count(pattern)).sum();
    if count > MAX_REPLICAS {
        return Err(format!(
            "budgets: the replica sets name hosts more than the limit of {MAX_REPLICAS} times; list fewer sets"
        ));
    }
    let of_budget =
        |it: &Budget| Limit::of_budget(it, inventory, unjoined).within(format_args!("budget {:?}", it.name));
    spec.budgets.iter().map(of_budget).flatten_ok().collect()
}
