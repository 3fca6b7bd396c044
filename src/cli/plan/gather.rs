//! Finding what an object refers to: among the files, or else in the cluster.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ConfigMap;

use super::review::Reviewer;
use crate::api::{HostFleet, KeyRef, ProcedureSpec, Strings};
use crate::cli::cluster::Object;
use crate::cli::live_fleet;
use crate::cli::manifest::Document;
use crate::cli::words::did_you_mean;
use crate::controller::kubernetes::nodes::convert;
use crate::plan::{NodeEntry, config_map_entry, members_among};

impl Reviewer<'_> {
    /// The object that a field of an operation names.
    pub async fn fetch<K: Object>(&mut self, operation: &Document, field: &str, name: &str) -> Option<K> {
        let (kind, manifests) = (K::kind(&()), self.manifests);
        if let Some(document) = manifests.find(&kind, &operation.namespace, name) {
            return self.typed(document);
        }
        let (absence, way_out) = match self.cluster {
            None => {
                ("is not in these files", "add its file with -f, or take it from the cluster with --live")
            }
            Some(_) => match self.look_up(&operation.namespace, name).await? {
                Some(object) => return Some(object),
                None => ("is neither in these files nor in the cluster", "add its file with -f"),
            },
        };
        let elsewhere = manifests.of_kind(&kind).find(|other| other.name == name);
        let suggestion = (elsewhere
            .map(|other| format!("the one here is in namespace {:?}", other.namespace)))
        .or_else(|| did_you_mean(name, manifests.of_kind(&kind).map(|other| other.name.as_str())));
        let finding = operation.finding(&format!("/spec/{field}"), format!("{kind} {name:?} {absence}"));
        self.refuse(finding.suggesting(suggestion.or(Some(way_out.into()))))
    }

    /// `None` where the cluster cannot be asked.
    async fn look_up<K: Object>(&mut self, namespace: &str, name: &str) -> Option<Option<K>> {
        let found = self.cluster?.within(namespace).find(name).await;
        found.map_err(|failure| self.review.failed_lookups.push(failure)).ok()
    }

    /// One that is not to be had counts as empty. A key that is left out is then refused by the planner.
    pub async fn config_maps(&mut self, procedure: &ProcedureSpec, namespace: &str) -> Strings {
        let mut frozen = Strings::new();
        for key in procedure.steps().filter_map(|step| step.file.as_ref()?.config_map_key_ref.as_ref()) {
            let map = match self.manifests.find("ConfigMap", namespace, &key.name) {
                Some(document) => serde_json::from_value(document.written.clone()).ok(),
                None => self.look_up::<ConfigMap>(namespace, &key.name).await.flatten(),
            };
            self.review
                .unchecked
                .extend(map.is_none().then(|| format!("ConfigMap {:?}, and what it holds", key.name)));
            let content = map.map_or(Some(Vec::new()), |map| content_of(map, key));
            frozen.extend(content.map(|content| (config_map_entry(key), BASE64_STANDARD.encode(content))));
        }
        frozen
    }

    /// `None` where a fleet has Nodes, and they are not to be had.
    pub async fn nodes(&mut self, fleet: &HostFleet) -> Option<Vec<NodeEntry>> {
        if let Some(cluster) = self.cluster {
            return live_fleet::nodes(cluster, fleet)
                .await
                .map_err(|failure| self.review.failed_lookups.push(failure))
                .ok();
        }
        let listed = self
            .manifests
            .of_kind("Node")
            .filter_map(|node| serde_json::from_value(node.written.clone()).ok());
        let listed: Vec<_> = listed.map(|node| convert::node(node).entry).collect();
        (fleet.spec.nodes.is_none() || !listed.is_empty())
            .then(|| members_among(listed.into_iter(), &fleet.spec))
    }
}

fn content_of(map: ConfigMap, key: &KeyRef) -> Option<Vec<u8>> {
    let text = map.data.and_then(|mut data| data.remove(&key.key)).map(String::into_bytes);
    text.or_else(|| Some(map.binary_data?.remove(&key.key)?.0))
}
