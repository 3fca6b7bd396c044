//! Kubernetes Nodes as hosts, and the steps that act on them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Selector, is_false};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FleetNodes {
    /// Picks the Nodes by their labels. Default: all.
    pub selector: Option<Selector>,
    /// How many there should be. Each one short counts as unavailable, so deleting a dead Node frees nothing.
    #[serde(default, deserialize_with = "super::number::unquoted")]
    #[schemars(range(min = 1, max = 10000), transform = super::number::quotable)]
    pub expected_count: Option<u16>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DrainNode {
    /// Also evicts pods that have an emptyDir volume, whose data is lost.
    #[serde(skip_serializing_if = "is_false")]
    pub delete_empty_dir_data: bool,
    /// Also evicts pods that have no controller to replace them. Disruption budgets still apply.
    #[serde(skip_serializing_if = "is_false")]
    pub force: bool,
    /// Pods that are left to finish, and waited for.
    pub wait_for_pods: Option<Selector>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UncordonNode {}
