//! A fleet's hosts, reached from this machine with the Secrets that the controller would use.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::ListParams;

use super::Failure;
use super::cluster::Cluster;
use crate::api::{HostFleet, Lifecycle};
use crate::clock::SystemClock;
use crate::controller::kubernetes::nodes::{KubernetesNodes, convert};
use crate::controller::kubernetes::read_secret;
use crate::engine::{Coverage, LedgerMark, Sweep, SweepTask};
use crate::host::Network;
use crate::plan::{Fleet, NodeEntry, Roster, SecretNeed};
use crate::probe::sweep;
use crate::reach::{Reach, Secrets};

pub fn validated(object: &HostFleet, nodes: &[NodeEntry]) -> Result<Arc<Fleet>, Failure> {
    Ok(Arc::new(
        Fleet::new(object, nodes)
            .map_err(|why| format!("HostFleet {:?} is invalid: {why}", object.name()))?,
    ))
}

pub async fn fetch(cluster: &Cluster, name: &str) -> Result<Arc<Fleet>, Failure> {
    let object = cluster.get::<HostFleet>(name).await?;
    validated(&object, &nodes(cluster, &object).await?)
}

/// The cluster is asked only for a fleet that has Nodes. One from a file lacks the status, which the stored one lends.
pub async fn nodes(cluster: &Cluster, fleet: &HostFleet) -> Result<Vec<NodeEntry>, Failure> {
    if fleet.spec.nodes.is_none() {
        return Ok(Vec::new());
    }
    let mut fleet = fleet.clone();
    if fleet.metadata.uid.is_none() {
        let there = cluster.within(fleet.metadata.namespace.as_deref().unwrap_or(&cluster.namespace));
        // Its CRD need not be installed yet.
        fleet.status =
            there.find::<HostFleet>(fleet.name()).await.ok().flatten().and_then(|stored| stored.status);
    }
    let all =
        cluster.ask(Api::<core::Node>::all(cluster.client.clone()).list(&ListParams::default())).await?;
    let sightings = all.into_iter().map(|node| convert::node(node).into_sighting()).collect();
    Ok(Roster::new(&fleet, sightings, &[]).members)
}

pub async fn reach<'a>(
    cluster: &Cluster,
    fleet: &Arc<Fleet>,
    needs: impl IntoIterator<Item = &'a SecretNeed>,
) -> Result<Reach, Failure> {
    let (transport, mut secrets) = (Arc::new(Network::default()), Secrets::default());
    for need in needs {
        let secret = cluster.get::<core::Secret>(&need.name).await?;
        secrets.0.insert(need.name.clone(), Arc::new(read_secret(secret)));
        secrets.vet(need, &*transport).await?;
    }
    let nodes = Arc::new(KubernetesNodes { client: cluster.client.clone(), own_pod: None });
    Ok(Reach { transport, nodes, clock: Arc::new(SystemClock), fleet: fleet.clone(), secrets })
}

/// Every gate and every host. The controller's own sweep leaves the hosts alone once a gate has failed.
pub async fn look(reach: &Reach) -> Sweep {
    let task = |gates, hosts| SweepTask {
        ledger: LedgerMark::default(),
        gates,
        hosts,
        roles: None,
        finds_home: false,
        since: None,
    };
    let gates = task(
        reach.fleet.spec.gates.iter().map(|gate| gate.name.clone()).collect(),
        Coverage::Only(Vec::new()),
    );
    let hosts = task(Vec::new(), Coverage::FleetBut(Default::default()));
    let (gates, hosts) = tokio::join!(sweep(reach, &gates), sweep(reach, &hosts));
    Sweep { failed_gates: gates.failed_gates, ..hosts }
}
