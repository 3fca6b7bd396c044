//! The machines as Kubernetes Nodes, with one Deployment under a disruption budget, and the controller's pod.

use super::World;
use super::machine::Machine;
use crate::api::{Duration, Strings, Time};
use crate::host::nodes::{Cordon, Node, NodeEdit, NodeError, Pod};
use crate::plan::{NodeEntry, OwnNode};

const TERMINATION: Duration = Duration::seconds(2);
const STARTUP: Duration = Duration::seconds(5);
const CONTROLLER: &str = "controller";

#[derive(Default)]
pub struct Cluster {
    pub nodes: Vec<NodeState>,
    /// Every pod that there has been.
    pub pods: Vec<PodState>,
    pub min_available: usize,
    pub forbids_watch: bool,
}

#[derive(Clone, Default)]
pub struct NodeState {
    version: u64,
    drain: Option<String>,
    pub cordon: Option<Cordon>,
    pub is_deleted: bool,
    pub labels: Strings,
    /// When it was cordoned, and when that was lifted, in turn.
    pub changes: Vec<Time>,
}

pub struct PodState {
    pub app: &'static str,
    pub node: usize,
    pub created_at: Time,
    pub gone_at: Option<Time>,
}

impl World {
    /// One pod on each Node, all but one of which must stay. The controller is on the first.
    pub fn add_cluster(&mut self) {
        let count = self.machines.len();
        let pod = |app, node| PodState { app, node, created_at: Time::default(), gone_at: None };
        let pods = (0..count).map(|node| pod("shop", node)).chain([pod(CONTROLLER, 0)]).collect();
        self.cluster = Cluster {
            nodes: vec![NodeState::default(); count],
            pods,
            min_available: count - 1,
            forbids_watch: false,
        };
    }

    pub fn node(&self, at: usize) -> Node {
        let (machine, state) = (&self.machines[at], &self.cluster.nodes[at]);
        Node {
            entry: NodeEntry {
                name: machine.name.clone(),
                labels: state.labels.clone(),
                ..NodeEntry::default()
            },
            version: state.version.to_string(),
            ailment: (!machine.is_up(self.now())).then(|| "the kubelet is down".into()),
            boot_id: machine.boot_id(),
            cordon: state.cordon.clone(),
            drain: state.drain.clone(),
            cordoned_at: state.cordon.as_ref().and(state.changes.last().copied()),
            ..Node::default()
        }
    }

    pub fn existing_nodes(&self) -> Vec<Node> {
        let existing = self.cluster.nodes.iter().enumerate().filter(|(_, node)| !node.is_deleted);
        existing.map(|(at, _)| self.node(at)).collect()
    }

    /// Anything that a person does to a Node or its machine.
    pub fn tamper(&mut self, at: usize, change: impl FnOnce(&mut NodeState, &mut Machine)) {
        change(&mut self.cluster.nodes[at], &mut self.machines[at]);
        self.cluster.nodes[at].version += 1;
        self.changes.send_replace(());
    }

    pub fn edit_node(&mut self, node: &Node, edit: &NodeEdit) -> Result<(), NodeError> {
        let at = self.machine_named(&node.entry.name);
        if self.cluster.nodes[at].version.to_string() != node.version {
            return Err(NodeError::Conflict);
        }
        self.say(|_| format!("Node {}: {edit:?}", node.entry.name));
        match edit {
            NodeEdit::Cordon { fleet, .. } => self.set_cordon(at, Some(Cordon::OfFleet(fleet.clone()))),
            NodeEdit::Uncordon => self.set_cordon(at, None),
            NodeEdit::Mark { .. } => self.cluster.nodes[at].version += 1,
        }
        if let NodeEdit::Cordon { drain, .. } | NodeEdit::Mark { drain } = edit {
            self.cluster.nodes[at].drain = Some(drain.clone());
        }
        Ok(())
    }

    pub fn set_cordon(&mut self, at: usize, cordon: Option<Cordon>) {
        let now = self.now();
        let node = &mut self.cluster.nodes[at];
        (node.cordon, node.version) = (cordon, node.version + 1);
        node.changes.push(now);
        self.changes.send_replace(());
    }

    pub fn pods_on(&self, at: usize, time: Time) -> Vec<Pod> {
        let is_there = |pod: &PodState| pod.created_at <= time && pod.gone_at.is_none_or(|gone| time < gone);
        let pods = self.cluster.pods.iter().enumerate().filter(|(_, pod)| pod.node == at && is_there(pod));
        pods.map(|(uid, pod)| Pod {
            name: pod.app.into(),
            uid: uid.to_string(),
            created_at: pod.created_at,
            is_terminating: pod.gone_at.is_some(),
            ..Pod::default()
        })
        .collect()
    }

    pub fn evict(&mut self, uid: &str) -> Result<(), NodeError> {
        let (now, cluster) = (self.now(), &mut self.cluster);
        let is_ready = |pod: &&PodState| {
            pod.app != CONTROLLER && pod.gone_at.is_none() && pod.created_at + STARTUP <= now
        };
        let has_room = cluster.pods.iter().filter(is_ready).count() > cluster.min_available;
        let pod = uid.parse().ok().and_then(|at: usize| cluster.pods.get_mut(at));
        let Some(pod) = pod.filter(|pod| pod.gone_at.is_none()) else { return Ok(()) };
        if pod.app != CONTROLLER && !has_room {
            return Err(NodeError::NotNow("the disruption budget shop has no room".into()));
        }
        pod.gone_at = Some(now + TERMINATION);
        let (app, node) = (pod.app, cluster.nodes.iter().rposition(|node| node.cordon.is_none()));
        cluster.pods.extend(node.map(|node| PodState { app, node, created_at: now, gone_at: None }));
        if app == CONTROLLER {
            self.controllers.clone().iter().for_each(|life| self.crash(life));
        }
        Ok(())
    }

    pub fn own_node(&self) -> Option<OwnNode> {
        let at = self.cluster.pods.iter().rfind(|pod| pod.app == CONTROLLER)?.node;
        let can_move =
            self.cluster.nodes.iter().enumerate().any(|(other, node)| other != at && node.cordon.is_none());
        Some(OwnNode { node: self.machines[at].name.clone(), can_move })
    }
}
