//! All of it at once: the image, the chart and the examples, on Nodes that run pods and really reboot.

mod reboots;
mod upgrades;

use rollgate_lab::{
    BUSYBOX_IMAGE, FullHost, Key, Kubectl, NodeCluster, Registry, Store, Watch, output_of, wait_for,
    wait_until, workspace,
};

use super::fixture::object;
use crate::fixture::*;

/// Three Nodes with a shop on them, and a namespace for Rollgate.
struct Plant {
    nodes: Vec<FullHost>,
    ops: Kubectl,
    store: Store,
    operations: Watch,
    budgets: Watch,
    key: Key,
    _registry: Registry,
    cluster: NodeCluster,
}

impl Plant {
    /// `prepare` has the Nodes before they run any pod.
    fn new(chart_value: &str, prepare: impl FnOnce(&NodeCluster, &[FullHost])) -> Self {
        let (cluster, key) = (NodeCluster::start().unwrap(), Key::new().unwrap());
        let registry = Registry::start(cluster.network()).unwrap();
        let repository = format!("{}/rollgate", registry.address());
        let image = format!("IMAGE={repository}:{}", env!("CARGO_PKG_VERSION"));
        output_of(packing("make").args(["image", "push", &image]).envs(registry.buildah())).unwrap();
        let nodes = cluster.add_nodes(&["node1", "node2", "node3"], &key).unwrap();
        prepare(&cluster, &nodes);
        let (kubectl, ops) = (cluster.kubectl(), cluster.new_namespace().unwrap());
        kubectl.apply(&shop()).unwrap();
        let level = if chart_value == "nodes.podAccess" { "privileged" } else { "restricted" };
        let label = format!("pod-security.kubernetes.io/enforce={level}");
        ops.run(&["label", "namespace", ops.namespace(), &label]).unwrap();
        let value = format!("--set={chart_value}=true,image.repository={repository}");
        let mut helm = ops.helm(&["install", "rollgate", &value, "--wait", "--timeout=5m"]).unwrap();
        output_of(helm.arg(workspace().join("charts/rollgate"))).unwrap();
        kubectl.run(&["rollout", "status", "deployment/shop", "--timeout=5m"]).unwrap();
        let budgets = Watch::in_group(kubectl, "policy/v1", "poddisruptionbudgets").unwrap();
        let operations = Watch::start(&ops, "rollingoperations").unwrap();
        Self {
            nodes,
            store: Store::Kubernetes(ops.clone()),
            ops,
            operations,
            budgets,
            key,
            _registry: registry,
            cluster,
        }
    }

    /// The pod of the controller that acts.
    fn leader(&self) -> Value {
        wait_for("a leader", || {
            let holder = &self.ops.get(&["leases"]).unwrap()["items"][0]["spec"]["holderIdentity"];
            self.ops.get(&["pod", holder.as_str()?.split('_').next()?]).ok()
        })
    }

    /// Applies an example whose schedule is to come each minute, and returns its first run.
    fn run_on_schedule(&self, example: &str) -> Operation<'_> {
        let times = regex::Regex::new(r#"schedule: ".*""#).unwrap();
        self.ops.apply(&times.replace(example, r#"schedule: "* * * * *""#)).unwrap();
        let first = || self.store.list("rollingoperations").unwrap().into_iter().next();
        Operation::new(text(&wait_for("a run", first)["metadata"]["name"]), &self.store, &self.operations)
    }

    #[track_caller]
    fn assert_the_shop_kept_its_budget(&self) {
        wait_until("the shop to be whole", || {
            self.budgets.latest("shop").is_some_and(|it| it["status"]["currentHealthy"] == 4)
        });
        // A pod that went down with its Node would have looked healthy for a while, and then been restarted.
        let restarts = "-o=jsonpath={.items[*].status.containerStatuses[*].restartCount}";
        assert_eq!(self.cluster.kubectl().run(&["get", "pods", restarts]).unwrap(), "0 0 0 0");
        let healthy =
            self.budgets.history("shop").into_iter().map(|it| it["status"]["currentHealthy"].as_u64());
        assert_eq!(healthy.min(), Some(Some(3)));
    }

    /// Each of these Nodes has rebooted once, and alone; no other has. Returns their names in that order.
    #[track_caller]
    fn assert_rebooted(&self, numbers: &[usize]) -> Vec<&str> {
        let mut outages = Vec::new();
        for (number, node) in (1..).zip(&self.nodes) {
            let (boots, object) = (node.boots(), self.ops.get(&["node", node.name()]).unwrap());
            assert_eq!(boots.len(), 1 + usize::from(numbers.contains(&number)), "{}", node.name());
            assert_eq!(object["spec"]["unschedulable"], Value::Null, "{}", node.name());
            assert_eq!(object["status"]["nodeInfo"]["bootID"], json!(boots.last()));
            if let [_, boot] = node.log().all("boot")[..] {
                outages.push((node.log().at("shutdown"), boot.at, node.name()));
            }
        }
        outages.sort();
        assert!(outages.windows(2).all(|pair| pair[0].1 < pair[1].0), "{outages:?}");
        outages.into_iter().map(|(.., name)| name).collect()
    }
}

fn example(file: &str) -> String {
    std::fs::read_to_string(workspace().join("examples").join(file)).unwrap()
}

/// For good: the lab itself cannot log in afterwards.
fn remove_sshd(node: &FullHost) {
    node.run("rm /usr/sbin/sshd; systemctl stop ssh").unwrap();
    assert!(node.run("true").is_err());
}

/// Four pods, of which three must stay. A new one takes a while to be ready, so the budget has to hold drains up.
fn shop() -> String {
    let labels = json!({"app": "shop"});
    let probe = json!({"exec": {"command": ["true"]}, "initialDelaySeconds": 2, "periodSeconds": 2, "timeoutSeconds": 60});
    let container =
        json!({"name": "shop", "image": BUSYBOX_IMAGE, "imagePullPolicy": "Never", "readinessProbe": probe});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let deployment = json!({"replicas": 4, "selector": {"matchLabels": labels}, "template": template});
    let budget = json!({"minAvailable": 3, "selector": {"matchLabels": labels}});
    [
        object("apps/v1", "Deployment", "shop", json!({"spec": deployment})),
        object("policy/v1", "PodDisruptionBudget", "shop", json!({"spec": budget})),
    ]
    .join("\n")
}
