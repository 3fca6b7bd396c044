use std::collections::BTreeSet;

use crate::api::{ProcedureSpec, Strings};
use crate::cli::words::did_you_mean;
use crate::plan::Inventory;

const FIXED_NAMES: [&str; 5] = ["host.name", "host.address", "host.labels", "operation.name", "operation.id"];

/// What was meant by the name that one of the planner's messages says does not exist.
pub fn respelling(
    message: &str,
    inventory: &Inventory,
    vars: &Strings,
    procedure: Option<&ProcedureSpec>,
) -> Option<String> {
    let hosts = || inventory.with_auxiliaries();
    let params = || procedure.iter().flat_map(|procedure| &procedure.params).map(|param| param.name.as_str());
    if let Some(typed) = message.strip_suffix(" is undefined").and_then(|start| start.rsplit(' ').next()) {
        let vars =
            vars.keys().chain(hosts().flat_map(|host| host.vars.keys())).map(|name| format!("vars.{name}"));
        let labels = hosts().flat_map(|host| host.labels.keys()).map(|name| format!("host.labels.{name}"));
        let params = params().map(|name| format!("params.{name}"));
        let known: BTreeSet<_> =
            vars.chain(labels).chain(params).chain(FIXED_NAMES.map(String::from)).collect();
        // One that is spelt right is only missing on this host.
        return did_you_mean(typed, &known).filter(|_| !known.contains(typed));
    }
    let typed = message.rsplit('"').nth(1)?;
    if message.contains("is not in the fleet") {
        did_you_mean(typed, hosts().map(|host| host.name.as_str()))
    } else if message.contains("has no step") {
        did_you_mean(typed, procedure?.restart.iter().map(|step| step.name.as_str()))
    } else {
        None
    }
}
