//! Which Nodes are a fleet's: those that its selector picks, and those that left it while they were unavailable.

use std::collections::{BTreeMap, BTreeSet};

use super::range::expand;
use super::{MAX_HOSTS, NODE_CHECKS, NodeEntry};
use crate::api::{
    Departure, FleetNodes, HostFleet, HostFleetSpec, Strings, UnavailableNode, UnavailableNodes, selects,
};

const FORMAT: u32 = 1;

/// A Node as the cluster shows it.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub entry: NodeEntry,
    pub vigour: Vigour,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vigour {
    Ready,
    Ailing,
    /// It was Ready when its removal began, so however it ends, it has been scaled away.
    Leaving,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    pub members: Vec<NodeEntry>,
    /// To be kept in the fleet's status: a Node that has gone cannot say how it was.
    pub unavailable: Option<UnavailableNodes>,
}

impl Roster {
    /// `earlier` are members that have been seen unavailable, and that the status may not show yet.
    pub fn new(fleet: &HostFleet, cluster: Vec<Sighting>, earlier: &[NodeEntry]) -> Self {
        let Some(spec) = &fleet.spec.nodes else { return Self::default() };
        let stored = fleet.status.as_ref().and_then(|status| status.unavailable_nodes.as_ref());
        let of_status = stored.iter().flat_map(|it| &it.nodes).map(|node| (&node.name, &node.labels));
        let mut suspects: BTreeMap<_, _> =
            of_status.chain(earlier.iter().map(|node| (&node.name, &node.labels))).collect();
        let (troubled, uncounted) = (troubled_hosts(fleet), uncounted_hosts(&fleet.spec));
        suspects.retain(|name, _| !uncounted.contains(*name));

        let (mut members, mut nodes) = (Vec::new(), Vec::new());
        let mut remember = |NodeEntry { name, labels, departure, .. }: &NodeEntry| {
            let labels = deciding_labels(&fleet.spec, labels);
            nodes.push(UnavailableNode { name: name.clone(), labels, departure: *departure });
        };
        for Sighting { mut entry, vigour } in cluster {
            let is_down = vigour == Vigour::Ailing || troubled.contains(&entry.name);
            let former = suspects.remove(&entry.name);
            if !selects(&spec.selector, &entry.labels) {
                // If its former labels are not picked either, a person has edited the selector.
                let Some(former) = former.filter(|it| is_down && selects(&spec.selector, it)) else {
                    continue;
                };
                entry.labels.extend(former.clone());
                entry.departure = Some(Departure::Relabelled);
            }
            if is_down && !uncounted.contains(&entry.name) {
                remember(&entry);
            }
            if is_down || vigour == Vigour::Ready {
                members.push(entry);
            }
        }
        if !stored.is_some_and(|stored| is_written_off(spec, stored, members.len())) {
            for (name, labels) in suspects {
                let (name, labels) = (name.clone(), deciding_labels(&fleet.spec, labels));
                // Its address may be another machine's by now.
                let entry = NodeEntry { name, labels, address: None, departure: Some(Departure::Deleted) };
                remember(&entry);
                members.push(entry);
            }
        }
        let unavailable = UnavailableNodes { format: FORMAT, expected_count: spec.expected_count, nodes };
        Self { members, unavailable: Some(unavailable).filter(|it| !it.nodes.is_empty()) }
    }
}

/// The hosts that are held, or failed one of the fleet's own checks. A Node that is only cordoned is not among them.
pub fn troubled_hosts(fleet: &HostFleet) -> BTreeSet<String> {
    let Some(status) = &fleet.status else { return BTreeSet::new() };
    let failing = status.unavailable.iter().filter(|it| !NODE_CHECKS.contains(&it.check.as_str()));
    failing.map(|it| &it.host).chain(status.holds.iter().map(|hold| &hold.host)).cloned().collect()
}

fn uncounted_hosts(spec: &HostFleetSpec) -> BTreeSet<String> {
    let entries = spec.hosts.iter().filter(|it| it.out_of_service.is_some() || it.auxiliary == Some(true));
    entries.flat_map(|entry| expand(&entry.name, MAX_HOSTS)).flatten().take(MAX_HOSTS).collect()
}

/// A person has lowered `expectedCount` to what is left.
fn is_written_off(spec: &FleetNodes, stored: &UnavailableNodes, left: usize) -> bool {
    spec.expected_count.is_some_and(|now| Some(now) < stored.expected_count && usize::from(now) <= left)
}

/// A Node has many labels, and a whole pool may be down at once.
fn deciding_labels(spec: &HostFleetSpec, labels: &Strings) -> Strings {
    let of_nodes = spec.nodes.iter().flat_map(|nodes| &nodes.selector);
    let selectors = of_nodes.chain(spec.budgets.iter().flat_map(|budget| &budget.selector));
    let domains = spec.budgets.iter().flat_map(|budget| &budget.topology_key);
    let keys = selectors.flat_map(|selector| selector.keys()).chain(domains);
    keys.filter_map(|key| Some((key.clone(), labels.get(key)?.clone()))).collect()
}
