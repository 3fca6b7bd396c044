//! Recipes for which the lab has no real server.

use super::super::*;

#[test]
#[ignore = "needs root"]
fn a_nodemanager_restarts_only_once_it_is_decommissioned_and_no_longer_excluded() {
    let system = System::start("yarn", &[], None, &["nm1", "nm2", "rm1"]);
    system.apply("operation.yaml");
    let roll = system.site.operation("restart-nodemanagers");
    for (node, stops) in [("nm1", [0, 0]), ("nm2", [1, 0])] {
        roll.until("a wait for the containers", |status| {
            status["hosts"][0]["name"] == node
                && status["waiting"]["reason"] == "Checks"
                && status["phase"] == "Draining"
        });
        assert_eq!(system.stops(&["nm1", "nm2"]), stops);
        system.run("rm1", &format!("set-state {node} DECOMMISSIONED"));
    }
    completes(&roll, 2);
    assert_eq!(system.host("rm1").details("DECOMMISSIONING"), ["nm1", "nm2"]);
    assert_eq!(system.run("rm1", "cat /etc/hadoop/conf/yarn.exclude"), "old-host\n");
}

#[test]
#[ignore = "needs root"]
fn the_next_broker_waits_for_under_replicated_partitions() {
    let brokers = ["kafka1", "kafka2", "kafka3"];
    let system = System::start("kafka", &[], None, &brokers);
    system.run("kafka1", "echo \"echo 'Topic: t Partition: 3' >/srv/index.html\" >>/usr/local/bin/on-stop");
    system.apply("operation.yaml");
    let roll = system.site.operation("restart-brokers");
    roll.until("the gate", |status| status["waiting"]["reason"] == "Gate");
    assert_eq!(system.stops(&brokers), [1, 0, 0]);
    system.run("kafka1", ": >/srv/index.html");
    completes(&roll, 3);
    assert_eq!(system.stops(&brokers), [1; 3]);
}
