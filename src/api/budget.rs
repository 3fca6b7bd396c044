use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, Probe, Selector, one_probe};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.maxUnavailable), has(self.minAvailable), has(self.quorum), has(self.topologyKey), \
                 has(self.replicaSets), has(self.replicaSetsFrom)].filter(set, set).size() == 1",
        "message": "a budget needs exactly one of maxUnavailable, minAvailable, quorum, topologyKey, \
                    replicaSets and replicaSetsFrom",
    },
    {"rule": "has(self.topologyKey) == has(self.maxDomains)", "message": "topologyKey and maxDomains go together"},
]))]
pub struct Budget {
    /// Shown wherever the budget holds a roll up.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// The hosts that it counts. Default: all.
    pub selector: Option<Selector>,
    /// Only these checks, by name, count against it; holds always do. Default: all.
    #[serde(default)]
    #[schemars(length(max = 32), inner(length(max = 63)))]
    pub checks: Vec<String>,
    /// At most this many are unavailable: a number, or a percentage of the hosts counted.
    pub max_unavailable: Option<Amount>,
    /// At least this many stay available.
    #[serde(default, deserialize_with = "super::number::unquoted")]
    #[schemars(transform = super::number::quotable)]
    pub min_available: Option<u16>,
    /// A majority stays available. Write `quorum: {}`.
    pub quorum: Option<Quorum>,
    /// The label that names a host's failure domain, such as its rack. Every host counted must have it.
    #[schemars(length(min = 1, max = 317))]
    pub topology_key: Option<String>,
    /// Unavailable hosts lie in at most this many domains.
    #[serde(default, deserialize_with = "super::number::unquoted")]
    #[schemars(range(min = 1), transform = super::number::quotable)]
    pub max_domains: Option<u16>,
    /// Groups of hosts that carry the same data.
    #[schemars(length(min = 1, max = 4096))]
    pub replica_sets: Option<Vec<ReplicaSet>>,
    /// Asks the live system for its replica sets, before each batch.
    pub replica_sets_from: Option<ReplicaSetsFrom>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Quorum {}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplicaSet {
    /// Shown when this set holds a roll up.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// The hosts that carry it. Ranges are allowed.
    #[schemars(length(min = 1, max = 256), inner(length(max = 253)))]
    pub hosts: Vec<String>,
    /// At least this many of them stay available.
    #[serde(deserialize_with = "super::number::unquoted")]
    #[schemars(transform = super::number::quotable)]
    pub min_available: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    one_probe(),
    {"rule": "!has(self.command) || has(self.runOn)", "message": "a command here needs runOn"},
]))]
pub struct ReplicaSetsFrom {
    /// An expression over the probe's reply that yields a list of `name`, `hosts` and `minAvailable`.
    /// Hosts are matched by name or address; one that is not in the fleet counts as down.
    #[schemars(length(min = 1, max = 4096))]
    pub sets: String,
    #[serde(flatten)]
    pub probe: Probe,
}
