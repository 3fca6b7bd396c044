//! Whose turn it is: racks, a quorum, `order`, and the leader last.

use rollgate_lab::{Controller, Key, wait_for, workspace};

use crate::fixture::*;

/// A system that says who leads, and a Procedure that asks it.
fn led_by(site: &Site, leader: &str) -> Bulletin {
    let system = Bulletin::new(json!({"leader": leader}));
    let last = json!({"http": {"url": system.url()}, "expect": "json.leader == host.name", "attempts": 1});
    site.procedure(json!({"last": last}));
    system
}

#[test]
fn twelve_hosts_never_lose_two_racks_or_two_members_and_a_moving_leader_goes_last() {
    let site = Site::new(12);
    // Neighbours are in different racks, and two members share one, so each budget has work of its own.
    site.describe_hosts(json!([
        {"name": "web[1:12:3]", "labels": {"rack": "a"}},
        {"name": "web[2:12:3]", "labels": {"rack": "b"}},
        {"name": "web[3:12:3]", "labels": {"rack": "c"}},
        {"name": "web1", "labels": {"role": "member"}},
        {"name": "web[3:4]", "labels": {"role": "member"}},
    ]));
    site.fleet(json!({"budgets": [
        {"name": "one-rack", "topologyKey": "rack", "maxDomains": 1},
        {"name": "ensemble", "selector": role("member"), "quorum": {}},
    ]}));
    let system = led_by(&site, "web1");
    site.web(2).pause_at("restart");
    let roll = site.roll("roll", in_batches_of(4));
    site.web(2).wait_for("restart");
    system.post(json!({"leader": "web3"}));
    site.web(2).let_go("restart");
    let status = roll.succeeds();

    site.assert_actions(&[ROLLED; 12]);
    site.assert_batches(&[&[2, 5, 8, 11], &[1, 7, 10], &[4], &[6, 9, 12], &[3]]);
    assert_eq!(status["progress"]["batches"], 5);
}

#[test]
fn order_finishes_one_group_before_the_next() {
    let site = Site::new(4);
    site.describe_hosts(json!([
        {"name": "web2", "labels": {"role": "primary"}},
        {"name": "web[3:4]", "labels": {"role": "replica"}},
    ]));
    site.procedure(json!({"order": [role("replica"), role("primary")]}));
    site.roll("roll", in_batches_of(4)).succeeds();
    site.assert_batches(&[&[3, 4], &[2], &[1]]);
}

#[test]
fn a_role_that_cannot_be_told_halts() {
    let site = Site::new(2);
    let system = led_by(&site, "web1");
    system.post(json!({"error": "election in progress"}));
    let roll = site.roll_all();
    let halt = roll.halts("RoleUnknown");
    assert_mentions(text(&halt["message"]), &["web1", "leader"]);
    site.assert_untouched();

    system.post(json!({"leader": "web1"}));
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_batches(&[&[2], &[1]]);
}

#[test]
fn last_asks_only_the_hosts_that_it_selects() {
    let site = Site::new(2);
    site.describe_hosts(json!([{"name": "web1", "labels": {"role": "member"}}]));
    site.procedure(json!({"last": {"selector": role("member"), "command": {"argv": ["true"]}}}));
    site.roll("roll", in_batches_of(2)).succeeds();
    site.assert_batches(&[&[2], &[1]]);
}

#[test]
fn the_leader_waits_for_every_pinned_slot() {
    let site = Site::new(2);
    let _system = led_by(&site, "web1");
    site.web(2).pause_at("drain");
    let roll = site.roll("roll", with(in_batches_of(2), json!({"strategy": "HostPinned"})));
    site.comes_to_rest_at(&[UNTOUCHED, &["drain"]]);
    site.web(2).let_go("drain");
    roll.succeeds();
    site.assert_batches(&[&[2], &[1]]);
}

#[test]
fn the_racks_example_plans_a_canary_and_then_one_rack_at_a_time() {
    let kubectl = cluster().new_namespace().unwrap();
    kubectl.run(&["apply", "-f", workspace().join("examples/racks").to_str().unwrap()]).unwrap();
    // Its window is closed, so that it is only planned, and its hosts are behind a jump host that is not there.
    let nowhere = rollgate_lab::Address::any().unwrap();
    let never = json!({"start": "0 0 29 2 *", "duration": "1ms"});
    kubectl
        .patch(
            "hostfleet/storage",
            &json!({"spec": {"windows": [never], "ssh": {"jump": {"address": nowhere.ip()}}}}),
        )
        .unwrap();
    kubectl.patch("rop/restart-storage", &json!({"spec": {"dryRun": false}})).unwrap();
    let key = Key::new().unwrap();
    let login =
        json!({"ssh-privatekey": key.private, "known_hosts": format!("*.example.com {}", key.public)});
    kubectl.apply(&secret("storage-ssh", login)).unwrap();

    let _controller =
        Controller::start(rollgate(), cluster(), &["--namespace", kubectl.namespace()]).unwrap();
    let status = wait_for("a verdict", || {
        Some(kubectl.get(&["rop/restart-storage"]).unwrap()["status"].take())
            .filter(|it| it["waiting"].is_object())
    });
    assert_eq!(status["waiting"]["reason"], "Window", "{status:#}");
    let record = kubectl.get(&["operationrecord", text(&status["plan"]["record"])]).unwrap();
    assert_eq!(
        record["spec"]["plan"]["batches"].to_string().replace(".example.com", ""),
        r#"[["a1"],["a2","a3","a4"],["b1","b2","b3","b4"],["c1","c2","c3"]]"#
    );
}
