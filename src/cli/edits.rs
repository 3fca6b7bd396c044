//! What has been edited since an operation froze its plan.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::api::core::v1::ConfigMap;

use super::cluster::Cluster;
use super::{Failure, output};
use crate::api::{FrozenPlan, HostFleet, KeyRef, OperationRecord, Procedure, RollingOperation, TargetGroup};
use crate::plan::{Inventory, config_map_entry};

/// The objects whose edits `refreshPlan` would take up. A changed Secret is not among them: its step refuses to run.
pub async fn since_plan(operation: &RollingOperation, cluster: &Cluster) -> Result<Vec<String>, Failure> {
    let Some(summary) = &operation.state().plan else { return Ok(Vec::new()) };
    let Some(plan) = cluster.find::<OperationRecord>(&summary.record).await?.and_then(|it| it.spec.plan)
    else {
        return Ok(Vec::new());
    };
    let (spec, mut edited) = (&operation.spec, Vec::new());
    if cluster.find::<Procedure>(&spec.procedure).await?.is_some_and(|now| now.spec != plan.procedure) {
        edited.push(format!("Procedure {:?}", spec.procedure));
    }
    if cluster.find::<HostFleet>(&spec.fleet).await?.is_some_and(|fleet| has_other_vars(&fleet, &plan)) {
        edited.push(format!("the vars of HostFleet {:?}", spec.fleet));
    }
    let keys = || plan.procedure.steps().filter_map(|step| step.file.as_ref()?.config_map_key_ref.as_ref());
    for name in keys().map(|key| &key.name).collect::<BTreeSet<_>>() {
        match cluster.find::<ConfigMap>(name).await {
            Ok(Some(map)) if keys().any(|key| key.name == *name && has_other_content(&map, key, &plan)) => {
                edited.push(format!("ConfigMap {name:?}"));
            }
            Ok(_) => {}
            // The chart's roles do not read ConfigMaps, and that must not hide the other edits.
            Err(why) => output::note(format_args!("warning: ConfigMap {name:?} may have changed: {why}")),
        }
    }
    Ok(edited)
}

fn has_other_vars(fleet: &HostFleet, plan: &FrozenPlan) -> bool {
    let has_template =
        plan.procedure.steps().any(|step| step.file.as_ref().is_some_and(|file| file.template));
    if !has_template && !serde_json::to_string(&plan.procedure).is_ok_and(|text| text.contains("vars")) {
        return false;
    }
    // Nodes bring no variables of their own.
    let inventory = Inventory::new(&fleet.spec, &[]).ok();
    let differs = |group: &TargetGroup| {
        let mut hosts = group.hosts.iter().filter_map(|name| inventory.as_ref()?.get(name));
        hosts.any(|host| *host.vars != group.vars)
    };
    fleet.spec.vars != plan.vars || plan.targets.iter().any(differs)
}

fn has_other_content(map: &ConfigMap, key: &KeyRef, plan: &FrozenPlan) -> bool {
    let text = map.data.iter().filter_map(|data| Some(data.get(&key.key)?.as_bytes()));
    let binary = map.binary_data.iter().filter_map(|data| Some(&*data.get(&key.key)?.0));
    let content = text.chain(binary).next().map(|bytes| BASE64_STANDARD.encode(bytes));
    content.as_ref() != plan.config_maps.get(&config_map_entry(key))
}
