//! What a fleet's status says of its hosts' health.

use rollgate_lab::{SERVICE_PORT, wait_for, wait_until};

use crate::fixture::*;

#[track_caller]
fn once_unhealthy(site: &Site, hosts: usize) -> Value {
    let has_them =
        |status: &Value| status["lastSweepAt"].is_string() && status["counts"]["unhealthy"] == hosts;
    wait_for(&format!("{hosts} unhealthy hosts"), || Some(site.fleet_status()).filter(has_them))
}

#[test]
fn an_idle_fleet_is_swept_only_with_a_sweep_interval() {
    let site = Site::new(2);
    site.web(2).sicken();
    wait_until("the fleet to be read", || site.fleet_status()["counts"]["hosts"] == 2);
    site.comes_to_rest_at(&[UNTOUCHED; 2]);
    assert_eq!(site.web(1).log().count("probe"), 0);

    site.fleet(json!({"sweepInterval": "1s"}));
    let first = once_unhealthy(&site, 1);
    let [entry] = items(&first["unavailable"]) else { panic!("{first:#}") };
    assert_eq!([&entry["host"], &entry["check"]], ["web2", "health"]);
    assert_mentions(text(&entry["message"]), &["503"]);
    let is_later = |status: &Value| status["lastSweepAt"] != first["lastSweepAt"];
    let later = wait_for("another sweep", || Some(site.fleet_status()).filter(is_later));
    assert_eq!(later["unavailable"][0]["since"], entry["since"]);

    site.web(2).repair();
    assert!(items(&once_unhealthy(&site, 0)["unavailable"]).is_empty());
    let log = site.web(1).log();
    assert!(log.all("probe").is_sorted_by(|one, next| (next.at - one.at).as_millis() >= 900), "{log}");
}

#[test]
fn the_sweep_that_blocks_an_operation_is_shown_and_the_list_is_capped() {
    let site = Site::new(1);
    let address = site.web(1).address();
    site.web(1).sicken();
    let hosts: Vec<_> =
        (1..=120).map(|n| json!({"name": format!("vm{n}"), "address": address, "port": 20000 + n})).collect();
    let check = json!({"name": "health", "attempts": 1, "http": {"url": format!("http://{address}:{SERVICE_PORT}/health")}});
    site.fleet(json!({"hosts": hosts, "checks": [check]}));
    site.procedure(json!({"drain": [], "restart": [], "resume": []}));
    let halt = site.roll_all().exceeds_budget(&["120 hosts", "vm1"]);
    assert!(text(&halt["message"]).len() < 1000, "{halt:#}");
    assert_eq!(items(&once_unhealthy(&site, 120)["unavailable"]).len(), 100);
}
