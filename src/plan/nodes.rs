//! Which hosts of a fleet are Kubernetes Nodes.

use std::collections::{BTreeMap, BTreeSet};

use crate::api::{Departure, DrainNode, HostFleetSpec, Strings, selects};

/// The checks that every Node has. The second is `afterResume`.
pub const NODE_READY: &str = "node-ready";
pub const NODE_SCHEDULABLE: &str = "node-schedulable";
pub const NODE_CHECKS: [&str; 2] = [NODE_READY, NODE_SCHEDULABLE];
/// How they fail on a Node that was deleted while it was unavailable.
pub const NODE_DELETED: &str =
    "the Node was deleted while unavailable; to retire it, list it in the fleet's hosts with outOfService";

/// What makes a Node a host.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct NodeEntry {
    pub name: String,
    pub address: Option<String>,
    pub labels: Strings,
    pub departure: Option<Departure>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeAction {
    Drain(DrainNode),
    Uncordon,
}

/// The Node that the controller itself runs on.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnNode {
    pub node: String,
    /// Another Node would take its pod.
    pub can_move: bool,
}

#[derive(Debug, Default)]
pub struct NodeHosts {
    pub names: BTreeSet<String>,
    /// Those that count against the budgets, and are no targets.
    pub departed: BTreeMap<String, Departure>,
    /// How many it is short of `expectedCount`.
    pub missing: usize,
}

impl NodeHosts {
    pub(super) fn new(spec: &HostFleetSpec, members: &[NodeEntry]) -> Result<Self, String> {
        let Some(nodes) = &spec.nodes else { return Ok(Self::default()) };
        if let Some(check) = spec.checks.iter().find(|check| NODE_CHECKS.contains(&check.name.as_str())) {
            return Err(format!("every Node has a check named {:?} already", check.name));
        }
        // A misspelt label would otherwise leave every Node out of the budgets, with nothing said.
        if members.is_empty() {
            return Err("the selector matches no Node".into());
        }
        Ok(Self {
            names: members.iter().map(|node| node.name.clone()).collect(),
            departed: members.iter().filter_map(|node| Some((node.name.clone(), node.departure?))).collect(),
            missing: usize::from(nodes.expected_count.unwrap_or(0)).saturating_sub(members.len()),
        })
    }
}

/// Those of these Nodes that a fleet's selector picks.
pub fn members_among(cluster: impl Iterator<Item = NodeEntry>, spec: &HostFleetSpec) -> Vec<NodeEntry> {
    let is_member =
        |node: &NodeEntry| spec.nodes.as_ref().is_some_and(|it| selects(&it.selector, &node.labels));
    cluster.filter(is_member).collect()
}
