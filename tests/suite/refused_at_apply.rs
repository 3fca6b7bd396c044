//! What can be judged from one object alone is refused by the API server, with a sentence that says why.

use rollgate_lab::Kubectl;

use crate::fixture::*;

#[track_caller]
fn assert_refused(kubectl: &Kubectl, kind: &str, spec: Value, why: &str) {
    let Err(error) = kubectl.apply(&manifest(kind, "bad", spec.clone())) else { panic!("accepted: {spec}") };
    assert_mentions(&error.to_string(), &[why]);
}

#[test]
fn bad_targets() {
    let kubectl = cluster().new_namespace().unwrap();
    for (spec, why) in [
        (json!({"hosts": []}), "at least one host"),
        (json!({"hosts": ["web1", "web2", "web1"]}), "Duplicate value: \"web1\""),
        (json!({"selector": {}}), "empty selector"),
        (json!({"selector": {"matchLabels": {}}}), "empty selector"),
        (json!({}), "exactly one of hosts and selector"),
        (
            json!({"hosts": ["web1"], "selector": {"matchLabels": {"a": "b"}}}),
            "exactly one of hosts and selector",
        ),
    ] {
        assert_refused(&kubectl, "RollingOperation", spec, why);
    }
}

#[test]
fn a_batch_over_the_budget_or_the_limit() {
    let kubectl = cluster().new_namespace().unwrap();
    let all = |numbers| with(json!({"hosts": ["*"]}), numbers);
    for (numbers, why) in [
        (json!({"batchSize": 2}), "must not exceed maxUnavailable"),
        (json!({"batchSize": 3, "maxUnavailable": 2}), "must not exceed maxUnavailable"),
        (json!({"batchSize": "10%", "maxUnavailable": "9%"}), "must not exceed maxUnavailable"),
        (json!({"batchSize": 0}), "at least 1"),
        (json!({"batchSize": 1001, "maxUnavailable": 2000}), "at most 1000"),
        (json!({"maxUnavailable": "101%"}), "maxUnavailable in body should match"),
    ] {
        assert_refused(&kubectl, "RollingOperation", all(numbers), why);
    }
    for (name, numbers) in [
        ("largest", json!({"batchSize": 1000, "maxUnavailable": 1000})),
        ("percent", json!({"batchSize": "9%", "maxUnavailable": "10%"})),
    ] {
        kubectl.apply(&manifest("RollingOperation", name, all(numbers))).unwrap();
    }
}

#[test]
fn bad_steps() {
    let kubectl = cluster().new_namespace().unwrap();
    let too_many: Vec<Value> = (0..33).map(|n| mark(&format!("step-{n}"))).collect();
    for (steps, why) in [
        (json!([with(svc("restart"), json!({"script": {"run": "true"}}))]), "exactly one action"),
        (json!([{"name": "idle"}]), "exactly one action"),
        (json!([mark("checks")]), "reserved"),
        (json!([with(svc("restart"), json!({"timeout": "-5s"}))]), "timeout"),
        (json!([with(svc("restart"), json!({"wehn": "false"}))]), "unknown field"),
        (json!(too_many), "at most 32"),
    ] {
        assert_refused(&kubectl, "Procedure", json!({"restart": steps}), why);
    }
}

#[test]
fn bad_fleets() {
    let kubectl = cluster().new_namespace().unwrap();
    for (spec, why) in [
        (json!({"hosts": []}), "at least one host"),
        (
            json!({"checks": [{"name": "two", "tcp": {"port": 1}, "http": {"url": url("/")}}]}),
            "exactly one of",
        ),
        (json!({"gates": [{"name": "nowhere", "command": {"argv": ["true"]}}]}), "needs runOn"),
        (json!({"stateDir": "journal"}), "absolute path"),
    ] {
        assert_refused(&kubectl, "HostFleet", with(json!({"hosts": [{"name": "web1"}]}), spec), why);
    }
}

#[test]
fn edits_that_would_make_it_another_run() {
    let kubectl = cluster().new_namespace().unwrap();
    kubectl.apply(&manifest("RollingOperation", "roll", json!({"hosts": ["web1"], "cancel": true}))).unwrap();
    for (edit, why) in [
        (json!({"hosts": ["web2"]}), "hosts cannot be changed"),
        (json!({"procedure": "other"}), "procedure cannot be changed"),
        (json!({"params": {"version": "2"}}), "params cannot be changed, added or removed"),
        (json!({"cancel": false}), "cannot be taken back"),
    ] {
        assert_mentions(&kubectl.patch("rop/roll", &json!({"spec": edit})).unwrap_err().to_string(), &[why]);
    }
}
