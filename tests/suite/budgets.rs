//! Each kind of budget shapes the batches, and blocks one that no longer fits.

use crate::fixture::*;

fn budget(site: &Site, budget: Value) {
    site.fleet(json!({"budgets": [with(json!({"name": "the-budget"}), budget)]}));
}

/// All hosts in one batch, with so much room that only the fleet's budgets can object.
fn greedy() -> Value {
    json!({"hosts": ["*"], "batchSize": 10, "maxUnavailable": 20})
}

fn shard(name: &str, hosts: [&str; 2]) -> Value {
    json!({"name": name, "hosts": hosts, "minAvailable": 1})
}

#[test]
fn max_unavailable_counts_the_hosts_that_it_selects() {
    let site = Site::new(4);
    site.describe_hosts(json!([{"name": "web[1:3]", "labels": {"role": "cache"}}]));
    // Half of three hosts rounds down to one.
    budget(&site, json!({"selector": role("cache"), "maxUnavailable": "50%"}));
    site.roll("roll", greedy()).succeeds();
    site.assert_batches(&[&[1, 4], &[2], &[3]]);
}

#[test]
fn min_available_keeps_that_many_up() {
    let site = Site::new(3);
    budget(&site, json!({"minAvailable": 1}));
    site.web(3).sicken();
    let roll = site.roll("roll", greedy());
    let halt =
        roll.exceeds_budget(&["the-budget", "0 of 3 hosts", "needs 1", r#"web3 fails check "health""#]);
    site.assert_untouched();

    site.web(3).repair();
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_batches(&[&[1, 2], &[3]]);
}

#[test]
fn three_quorum_members_among_ten_workers_go_one_a_batch() {
    let site = Site::new(10);
    site.describe_hosts(json!([{"name": "web[1:3]", "labels": {"role": "member"}}]));
    budget(&site, json!({"selector": role("member"), "quorum": {}}));
    site.roll("roll", in_batches_of(3)).succeeds();
    site.assert_batches(&[&[1, 4, 5], &[2, 6, 7], &[3, 8, 9], &[10]]);
}

#[test]
fn half_is_no_quorum() {
    let site = Site::new(4);
    budget(&site, json!({"quorum": {}}));
    site.web(4).sicken();
    site.roll("roll", greedy()).exceeds_budget(&["the-budget", "2 of 4 hosts", "quorum of 3", "web4"]);
    site.assert_untouched();
}

#[test]
fn a_sick_host_uses_up_its_rack() {
    let site = Site::new(3);
    site.describe_hosts(json!([
        {"name": "web1", "labels": {"rack": "east"}},
        {"name": "web[2:3]", "labels": {"rack": "west"}},
    ]));
    budget(&site, json!({"topologyKey": "rack", "maxDomains": 1}));
    site.web(3).sicken();
    let only = |host| json!({"hosts": [host], "maxUnavailable": 2});
    site.roll("same-rack", only("web2")).succeeds();
    site.roll("other-rack", only("web1")).exceeds_budget(&["the-budget", "east", "west", "allows 1", "web3"]);
    site.assert_actions(&[UNTOUCHED, ROLLED, UNTOUCHED]);
}

#[test]
fn hosts_that_share_a_replica_set_go_apart() {
    let site = Site::new(4);
    budget(&site, json!({"replicaSets": [shard("a", ["web1", "web2"]), shard("b", ["web2", "web3"])]}));
    site.roll("roll", greedy()).succeeds();
    site.assert_batches(&[&[1, 3, 4], &[2]]);
}

#[test]
fn live_replica_sets_are_asked_for_before_each_batch() {
    let site = Site::new(4);
    let system = Bulletin::new(json!({"shards": [shard("a", ["web1", "web2"])]}));
    budget(&site, json!({"replicaSetsFrom": {"http": {"url": system.url()}, "sets": "json.shards"}}));
    site.web(1).pause_at("resume");
    let roll = site.roll("roll", in_batches_of(2));
    site.web(1).wait_for("resume");
    system.post(json!({"shards": [shard("a", ["web2", &site.web(4).address().to_string()])]}));
    site.web(1).let_go("resume");
    roll.succeeds();
    site.assert_batches(&[&[1, 3], &[2], &[4]]);
}

#[test]
fn live_replica_sets_that_cannot_be_read_let_nothing_go() {
    let site = Site::new(2);
    let system = Bulletin::new(json!({"error": "no controller"}));
    budget(&site, json!({"replicaSetsFrom": {"http": {"url": system.url()}, "sets": "json.shards"}}));
    let roll = site.roll("roll", json!({"hosts": ["web1"]}));
    let halt = roll.exceeds_budget(&["the-budget", "cannot be judged", "shards"]);
    site.assert_untouched();

    // A replica on a host outside the fleet is not known to be up.
    system.post(json!({"shards": [shard("lonely", ["web1", "stranger"])]}));
    roll.decide(&halt, "Retry");
    roll.is_blocked("InvalidSpec", &["lonely", "web1"]);
    site.assert_untouched();

    system.post(json!({"shards": []}));
    let halt = roll.exceeds_budget(&["the-budget", "the list is empty"]);
    site.assert_untouched();

    system.post(json!({"shards": [shard("a", ["web1", "web2"])]}));
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_actions(&[ROLLED, UNTOUCHED]);
}

#[test]
fn only_its_own_checks_count_against_a_budget() {
    let site = Site::new(2);
    site.fleet(json!({"checks": [
        {"name": "health", "attempts": 1, "http": {"url": url("/health")}},
        {"name": "alive", "attempts": 1, "http": {"url": url("/status")}},
    ]}));
    budget(&site, json!({"checks": ["alive"], "maxUnavailable": 1}));
    let web1 = json!({"hosts": ["web1"], "maxUnavailable": 2});
    site.web(2).sicken();
    site.roll("while-sick", web1.clone()).succeeds();
    site.web(2).crash_service();
    site.roll("while-dead", web1).exceeds_budget(&["the-budget", r#"web2 fails check "alive""#]);
    site.assert_actions(&[ROLLED, UNTOUCHED]);
}

#[test]
fn operations_share_a_budget_and_are_told_who_uses_it_up() {
    let site = Site::new(2);
    budget(&site, json!({"maxUnavailable": 1}));
    site.web(1).pause_at("drain");
    let first = site.roll("patching", json!({"hosts": ["web1"], "maxUnavailable": 2}));
    site.web(1).wait_for("drain");
    let second = site.roll("deploy", json!({"hosts": ["web2"], "maxUnavailable": 2}));
    assert_mentions(
        text(&second.waits_for("RunningOperation")["message"]),
        &["the-budget", "2 hosts", "limit is 1", "web1 is held by patching", "next is web2"],
    );
    site.web(1).let_go("drain");
    first.succeeds();
    second.succeeds();
    site.assert_batches(&[&[1], &[2]]);
}

#[test]
fn a_budget_that_can_never_be_met_says_so_before_the_first_host() {
    let site = Site::new(3);
    site.describe_hosts(json!([{"name": "web[2:3]", "labels": {"role": "pair"}}]));
    budget(&site, json!({"selector": role("pair"), "quorum": {}}));
    let roll = site.roll("roll", greedy());
    roll.is_blocked("InvalidSpec", &["web2 can never go", "the-budget", "quorum of 2"]);
    for (impossible, words) in [
        (json!({"selector": role("pair"), "minAvailable": 2}), ["web2 can never go", "needs 2"]),
        (json!({"selector": role("pair"), "maxUnavailable": 0}), ["web2 can never go", "limit is 0"]),
        (json!({"minAvailable": 4}), ["no host can ever go", "needs 4"]),
        (json!({"replicaSets": [{"name": "solo", "hosts": ["web3"], "minAvailable": 1}]}), ["web3", "solo"]),
        (json!({"replicaSets": [shard("a", ["web1", "web9"])]}), ["the-budget", "web9"]),
        (json!({"topologyKey": "role", "maxDomains": 1}), ["the-budget", "web1 has no label"]),
        (json!({"selector": role("piar"), "quorum": {}}), ["the-budget", "matches no host"]),
        (json!({"checks": ["helth"], "quorum": {}}), ["the-budget", "helth"]),
    ] {
        budget(&site, impossible);
        assert_eq!(state(&roll.is_blocked("InvalidSpec", &words)), HALTED);
    }
    site.assert_untouched();

    budget(&site, json!({"selector": role("pair"), "minAvailable": 1}));
    roll.succeeds();
    site.assert_batches(&[&[1, 2], &[3]]);
}

#[test]
fn a_live_set_that_can_never_be_met_says_so_and_can_be_set_aside_alone() {
    let site = Site::new(3);
    let lonely = json!({"name": "lonely", "hosts": ["web3"], "minAvailable": 2});
    let system = Bulletin::new(json!([lonely, shard("pair", ["web1", "web2"])]));
    budget(&site, json!({"replicaSetsFrom": {"http": {"url": system.url()}, "sets": "json"}}));
    let roll = site.roll("roll", in_batches_of(3));
    let halt = roll.exceeds_budget(&["\"lonely\"", "can never be met", "\"the-budget/lonely\""]);
    site.assert_untouched();

    site.fleet(json!({"overridable": ["the-budget/lonely"]}));
    roll.set(json!({"overrides": {"names": ["the-budget/lonely"], "reason": "a scratch table"}}));
    roll.decide(&halt, "Retry");
    roll.succeeds();
    site.assert_batches(&[&[1, 3], &[2]]);
    site.wait_for_event(&["the-budget/lonely set aside", "a scratch table"]);
}
