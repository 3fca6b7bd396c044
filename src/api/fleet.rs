use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Budget, Duration, FleetNodes, FleetStatus, HostSsh, Probe, Selector, Ssh, Strings, one_probe};

/// Which machines exist, how to reach them, what healthy means and how much may be lost.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "rollgate.io", version = "v1alpha1", kind = "HostFleet", namespaced, category = "rollgate")]
#[kube(status = "FleetStatus", doc = "A set of machines, with their health checks and budgets.")]
#[kube(
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Hosts","type":"integer","jsonPath":".status.counts.hosts"}"#,
    printcolumn = r#"{"name":"Unhealthy","type":"integer","jsonPath":".status.counts.unhealthy"}"#,
    printcolumn = r#"{"name":"Held","type":"integer","jsonPath":".status.counts.held"}"#,
    printcolumn = r#"{"name":"Abandoned","type":"integer","jsonPath":".status.counts.abandoned"}"#,
    printcolumn = r#"{"name":"Swept","type":"date","jsonPath":".status.lastSweepAt"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.nodes) || (has(self.hosts) && size(self.hosts) > 0)",
    "message": "a fleet needs at least one host, or nodes",
}]))]
pub struct HostFleetSpec {
    /// The machines: at most 10,000 once ranges are expanded. Entries for one name merge, the later winning.
    #[serde(default)]
    #[schemars(length(max = 10000))]
    pub hosts: Vec<HostEntry>,
    /// Kubernetes Nodes as hosts, with their labels and InternalIP. An entry of `hosts` adds to the Node of its name.
    /// Each has the checks `node-ready` and `node-schedulable`.
    pub nodes: Option<FleetNodes>,
    /// Strings that templates see as `vars`. A host's own override them.
    #[serde(default)]
    #[schemars(schema_with = "super::strings::<256, 16384>")]
    pub vars: Strings,
    /// How to log in. Not needed where nothing runs over SSH.
    pub ssh: Option<Ssh>,
    /// The journal's folder on each host, on a local disk that survives a reboot. Default:
    /// `/var/lib/rollgate`, or `$HOME/.local/state/rollgate` for a user other than root without sudo.
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [
        {"rule": "self.matches('^/+[^/]')", "message": "stateDir must be an absolute path below /"},
    ]))]
    pub state_dir: Option<String>,
    /// What makes one host healthy. Every host needs at least one.
    #[serde(default)]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub checks: Vec<Check>,
    /// What must hold for the whole fleet before each batch and after the last.
    #[serde(default)]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub gates: Vec<Gate>,
    /// How much may be unavailable at once, whichever operations run.
    #[serde(default)]
    #[schemars(length(max = 32), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub budgets: Vec<Budget>,
    /// When hosts may start. Hosts that have started finish. Default: always.
    #[serde(default)]
    #[schemars(length(max = 32))]
    pub windows: Vec<Window>,
    /// What an operation may set aside: gates by name, `windows`, and live replica sets as `BUDGET/SET`.
    #[serde(default)]
    #[schemars(length(max = 64), inner(length(max = 317)))]
    pub overridable: Vec<String>,
    /// How to log in to the hosts' BMCs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub redfish: Option<super::Redfish>,
    /// The site's Alertmanager, for silences and `alerts` probes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alertmanager: Option<super::Alertmanager>,
    /// Who is told when an operation starts, halts, waits for long or ends, and when a schedule misses a time.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub notifications: Vec<super::Receiver>,
    /// Abandoned holds to end, each once its host is healthy.
    #[serde(default)]
    #[schemars(length(max = 1000))]
    pub releases: Vec<Release>,
    /// Dead hosts by name, each with its reason. It is `outOfService`, in a form that applying `hosts` does not undo.
    #[serde(default, skip_serializing_if = "Strings::is_empty")]
    #[schemars(schema_with = "super::strings::<10000, 256>")]
    pub retired: Strings,
    /// Ledgers of `status.elsewhere` that are gone for good, each with its `revision`. Their holds pass to this fleet.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("maxProperties" = 1000))]
    pub gone_ledgers: BTreeMap<String, u64>,
    /// Also sweep this often while no operation runs, to keep the status current. Default: never.
    // CEL reads only Go's syntax; the planner judges the rest.
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "!self.matches('^(0|([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+)$') || duration(self) >= duration('1s')",
        "message": "sweepInterval must be at least 1s",
    }]))]
    pub sweep_interval: Option<Duration>,
    /// How old a host's last passed check may be when a drain is decided. With `0s`, every batch asks every host anew. Default:
    /// that for up to 100 hosts, and `60s` for more. Otherwise at least `20s`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_evidence_age: Option<Duration>,
}

impl HostFleet {
    pub fn holds(&self) -> impl Iterator<Item = &super::Hold> {
        self.status.iter().flat_map(|status| &status.holds)
    }

    pub fn held_hosts(&self) -> Vec<String> {
        self.holds().map(|hold| hold.host.clone()).collect()
    }
}

impl HostFleetSpec {
    pub fn uses_node_pods(&self) -> bool {
        self.nodes.as_ref().is_some_and(|nodes| nodes.access == super::NodeAccess::Pod)
    }

    pub fn silences(&self) -> bool {
        self.alertmanager.as_ref().is_some_and(|alertmanager| alertmanager.silence)
    }

    /// Whether programs can run on its hosts, which then have journals, marks and boards.
    pub fn has_shells(&self) -> bool {
        self.ssh.is_some() || self.uses_node_pods()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostEntry {
    /// The host's name, or a range of names such as `dn[01:20]`, `n[1:9:2]` or `r[a:d]`.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// A DNS name or an IP address, which may be written as `user@address:port`. Default: the name.
    #[schemars(length(min = 1, max = 253))]
    pub address: Option<String>,
    /// The SSH port. Default: that of `ssh`.
    #[serde(default, deserialize_with = "super::number::unquoted")]
    #[schemars(range(min = 1), transform = super::number::quotable)]
    pub port: Option<u16>,
    /// The SSH user. Default: that of `ssh`.
    #[schemars(length(min = 1, max = 64))]
    pub user: Option<String>,
    /// Where logging in to this host differs from the fleet's `ssh`.
    pub ssh: Option<Box<HostSsh>>,
    /// The name, address or URL of its BMC, for `power`. Rendered. A BMC of several systems needs the URL of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub bmc: Option<String>,
    /// For selectors, and for templates as `host.labels`.
    #[serde(default)]
    #[schemars(schema_with = "super::strings::<1024, 253>")]
    pub labels: Strings,
    /// Strings for templates, overriding the fleet's.
    #[serde(default)]
    #[schemars(schema_with = "super::strings::<256, 16384>")]
    pub vars: Strings,
    /// Known dead: not probed, skipped as a target, and outside `maxUnavailable` and `maxDomains`.
    /// It still counts as down for `quorum`, `minAvailable` and replica sets.
    pub out_of_service: Option<OutOfService>,
    /// Only a place for `runOn`, such as a balancer: it has no checks, is in no budget and is never a target.
    pub auxiliary: Option<bool>,
    /// In no budget until a ScaleOut or a Bootstrap has completed on it, which is marked in its `stateDir`.
    /// One that cannot be asked counts as joined.
    pub joining: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct OutOfService {
    /// Why; shown wherever the host counts.
    #[schemars(length(min = 1, max = 256))]
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [one_probe()]))]
pub struct Check {
    /// Shown wherever the check fails.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// What a pass proves, for a Procedure's `requires`.
    pub evidence: Option<Evidence>,
    /// The hosts that it applies to. Default: all.
    pub selector: Option<Selector>,
    /// It can pass only while the host is in service, so `waitReady` leaves it out.
    #[serde(default)]
    pub after_resume: bool,
    #[serde(flatten)]
    pub probe: Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Evidence {
    Process,
    Probe,
    Membership,
    Business,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    one_probe(),
    {
        "rule": "!(has(self.command) || has(self.systemd)) || has(self.runOn)",
        "message": "a systemd or command gate needs runOn",
    },
    {"rule": "self.name != 'windows'", "message": "the name windows is reserved"},
]))]
pub struct Gate {
    /// Shown wherever the gate fails.
    #[schemars(length(min = 1, max = 63))]
    pub name: String,
    /// How long it may take to come true.
    #[serde(default = "default_within")]
    pub within: Duration,
    #[serde(flatten)]
    pub probe: Probe,
}

fn default_within() -> Duration {
    Duration::seconds(60)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Window {
    /// When it opens, as a five-field cron expression that restricts the day of the month or the weekday, not both.
    #[schemars(length(max = 256))]
    pub start: String,
    /// How long it stays open, in elapsed time.
    pub duration: Duration,
    /// An IANA name, such as `Europe/Berlin`. Its rules come from the controller's tzdata.
    #[serde(default = "default_time_zone")]
    #[schemars(length(max = 64))]
    pub time_zone: String,
}

pub(super) fn default_time_zone() -> String {
    "UTC".into()
}

/// Ends one abandoned hold, once. Change `reason` to ask again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Release {
    /// The held host.
    #[schemars(length(min = 1, max = 253))]
    pub host: String,
    /// The operation that abandoned it, as `status.holds` names it.
    #[schemars(length(min = 1, max = 253))]
    pub operation: String,
    /// Why; recorded in an Event.
    #[serde(default)]
    #[schemars(length(max = 256))]
    pub reason: String,
    /// First runs the resume and postcheck steps that the host missed. The operation must still exist.
    #[serde(default)]
    pub resume: bool,
}
