//! Putting a failed host back, unasked or by decision.

use super::*;

/// The rollback's step mends a host that its restart made sick.
fn site(hosts: usize, rollback: Value) -> Site {
    let site = Site::new(hosts);
    site.procedure(json!({"rollback": with(json!({"steps": [svc("repair")]}), rollback)}));
    site
}

#[test]
fn a_host_that_never_gets_ready_is_rolled_back_and_no_other_is_touched() {
    let site = site(2, json!({"after": ["waitReady"]}));
    site.procedure(json!({"readyTimeout": "6s"}));
    site.web(1).sicken_at("restart");
    let roll = site.roll("roll", with(all(), json!({"maxUnavailable": 2})));
    assert_eq!(roll.halts("RolledBack")["host"], "web1");
    site.wait_for_holds(&[]);
    site.comes_to_rest_at(&[&["drain", "restart", "repair", "resume"], UNTOUCHED]);
    assert_counts(&roll.status()["recap"], json!({"rescued": 1}));
}

#[test]
fn a_host_that_serves_again_is_drained_before_its_rollback() {
    let site = site(1, json!({"after": ["postcheck"]}));
    let verify = json!({"name": "verify", "script": {"run": "test -e \"$HOME/undone\""}});
    let undo = json!({"name": "undo", "script": {"run": "svc mark undo; touch \"$HOME/undone\""}});
    site.procedure(json!({"postcheck": [verify], "rollback": {"steps": [undo]}}));
    site.roll_all().halts("RolledBack");
    site.assert_actions(&[&["drain", "restart", "resume", "drain", "undo", "resume"]]);
}

#[test]
fn a_host_that_fails_its_soak_is_rolled_back() {
    let site = site(2, json!({"after": ["soak"]}));
    let roll = site.roll("roll", with(all(), json!({"soak": "10m"})));
    roll.reaches("Soaking");
    site.web(1).sicken();
    roll.halts("RolledBack");
    site.assert_actions(&[&["drain", "restart", "resume", "drain", "repair", "resume"], UNTOUCHED]);
}

#[test]
fn a_serving_host_is_not_drained_for_its_rollback_beyond_the_budget() {
    let site = site(2, json!({"after": ["postcheck"]}));
    site.procedure(json!({"resume": [svc("resume"), mark("back")], "postcheck": [mark("verify")]}));
    site.web(1).fail_at("verify");
    site.web(1).pause_at("back");
    let roll = site.roll_all();
    site.web(1).wait_for("back");
    site.web(2).sicken();
    // Until the last sweep is ten seconds old, the budget is not judged again.
    std::thread::sleep(std::time::Duration::from_secs(10));
    site.web(1).let_go("back");
    let halt = roll.exceeds_budget(&["web2"]);
    site.assert_actions(&[&["drain", "restart", "resume", "back", "refused"], UNTOUCHED]);

    site.hosts.iter().for_each(|host| host.repair());
    roll.decide(&halt, "Retry");
    roll.halts("RolledBack");
    assert_eq!(site.web(1).log().actions()[5..], ["drain", "repair", "resume", "back", "verify"]);
}

#[test]
fn by_default_it_waits_for_a_decision_and_then_for_its_precondition() {
    let site = site(1, json!({"when": {"command": {"argv": ["svc", "mark", "may-undo"]}, "attempts": 1}}));
    site.web(1).fail_at("restart");
    site.web(1).fail_at("may-undo");
    let roll = site.roll_all();
    let halt = roll.halts("StepFailed");
    site.assert_actions(&[&["drain", "refused"]]);

    roll.decide(&halt, "Rollback");
    let halt = halts_saying(&roll, "StepFailed", &["when"]);
    site.assert_actions(&[&["drain", "refused", "refused"]]);

    site.web(1).repair();
    roll.decide(&halt, "Rollback");
    roll.halts("RolledBack");
    site.assert_actions(&[&["drain", "refused", "refused", "may-undo", "repair", "resume"]]);
}

#[test]
fn a_step_that_timed_out_starts_no_rollback() {
    let site = site(1, json!({"after": ["restart"]}));
    site.procedure(json!({"restart": [{"name": "slow", "timeout": "1s", "script": {"run": "sleep 600"}}]}));
    let halt = site.roll_all().halts("StepTimedOut");
    assert!(!items(&halt["choices"]).contains(&json!("Rollback")), "{halt:#}");
    site.comes_to_rest_at(&[&["drain"]]);
}

#[test]
fn a_rollback_that_fails_is_not_repeated_and_its_host_stays_out() {
    let site = site(2, json!({"after": ["restart", "waitReady"]}));
    site.web(1).fail_at("restart");
    site.web(1).fail_at("repair");
    let roll = site.roll_all();
    assert_eq!(roll.halts("StepFailed")["step"], "repair");
    site.comes_to_rest_at(&[&["drain", "refused", "refused"], UNTOUCHED]);
    site.wait_for_holds(&["web1 roll Active"]);
    assert_counts(&roll.status()["recap"], json!({"rescued": 0, "failed": 2}));
}

#[test]
fn a_rollback_restores_the_file_that_last_served() {
    let site = Site::new(1);
    let (path, backup) = (site.web(1).home().join("conf"), site.web(1).home().join("conf.old"));
    std::fs::write(&path, "first").unwrap();
    let file = json!({"name": "conf", "file": {"path": path, "content": "{{ params.v }}", "template": true, "backup": backup}});
    site.procedure(json!({
        "params": [{"name": "v"}],
        "prepare": [notifying(&["restart"], file), mark("prepared")],
        "rollback": {"after": ["restart"], "steps": [{"name": "undo", "command": {"argv": ["cp", backup, path]}}]},
    }));
    let roll = |version: &str| site.roll(version, with(all(), json!({"params": {"v": version}})));
    let fail_and_read = |version: &str, event, reason| {
        site.web(1).fail_at(event);
        let failed = roll(version);
        failed.halts(reason);
        cancel(&failed);
        site.web(1).repair();
        std::fs::read_to_string(&path).unwrap()
    };
    roll("served").succeeds();
    assert_eq!(fail_and_read("unserved", "prepared", "StepFailed"), "unserved");
    assert_eq!(fail_and_read("bad", "restart", "RolledBack"), "served");

    std::fs::write(&path, "by hand").unwrap();
    assert_eq!(fail_and_read("worse", "restart", "RolledBack"), "by hand");
}
