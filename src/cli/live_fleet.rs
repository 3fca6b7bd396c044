//! A fleet's hosts, reached from this machine with the Secrets that the controller would use.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use kube::Api;
use kube::api::ListParams;

use super::Failure;
use super::cluster::Cluster;
use crate::api::{HostFleet, HostFleetSpec, Lifecycle};
use crate::clock::SystemClock;
use crate::controller::kubernetes::nodes::{KubernetesNodes, convert};
use crate::engine::{Coverage, LedgerMark, Sweep, SweepTask};
use crate::host::Network;
use crate::plan::{Fleet, NodeEntry, SecretNeed, members_among};
use crate::probe::sweep;
use crate::reach::{Reach, Secret, Secrets};

pub fn validated(object: &HostFleet, nodes: &[NodeEntry]) -> Result<Arc<Fleet>, Failure> {
    Ok(Arc::new(
        Fleet::new(object, nodes)
            .map_err(|why| format!("HostFleet {:?} is invalid: {why}", object.name()))?,
    ))
}

pub async fn fetch(cluster: &Cluster, name: &str) -> Result<Arc<Fleet>, Failure> {
    let object = cluster.get::<HostFleet>(name).await?;
    validated(&object, &nodes(cluster, &object.spec).await?)
}

/// The cluster is asked only for a fleet that has Nodes.
pub async fn nodes(cluster: &Cluster, fleet: &HostFleetSpec) -> Result<Vec<NodeEntry>, Failure> {
    if fleet.nodes.is_none() {
        return Ok(Vec::new());
    }
    let all =
        cluster.ask(Api::<core::Node>::all(cluster.client.clone()).list(&ListParams::default())).await?;
    Ok(members_among(all.into_iter().map(|node| convert::node(node).entry), fleet))
}

pub async fn reach<'a>(
    cluster: &Cluster,
    fleet: &Arc<Fleet>,
    needs: impl IntoIterator<Item = &'a SecretNeed>,
) -> Result<Reach, Failure> {
    let (transport, mut secrets) = (Arc::new(Network::default()), Secrets::default());
    for need in needs {
        let secret = cluster.get::<core::Secret>(&need.name).await?;
        let data = secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect();
        let version = secret.metadata.resource_version.unwrap_or_default();
        secrets.0.insert(need.name.clone(), Arc::new(Secret::new(version, data)));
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
    };
    let gates = task(
        reach.fleet.spec.gates.iter().map(|gate| gate.name.clone()).collect(),
        Coverage::Only(Vec::new()),
    );
    let hosts = task(Vec::new(), Coverage::FleetBut(Default::default()));
    let (gates, hosts) = tokio::join!(sweep(reach, &gates), sweep(reach, &hosts));
    Sweep { failed_gates: gates.failed_gates, ..hosts }
}
