//! A roll goes on with the data that it began with, whatever else happens to the Secret.

use crate::fixture::*;

#[test]
fn only_changed_data_of_a_key_in_use_halts_a_roll() {
    let mut site = Site::new(4);
    site.secret("api", json!({"token": "hunter2", "other": "a"}));
    let env = json!([{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "api", "key": "token"}}}]);
    site.procedure(json!({"drain": [{"name": "drain", "command": {"argv": ["svc", "drain"], "env": env}}]}));
    (1..=3).for_each(|n| site.web(n).pause_at("restart"));
    site.roll_all();

    site.web(1).wait_for("restart");
    site.controller().process().signal(rollgate_lab::Signal::STOP);
    let edit =
        json!({"metadata": {"labels": {"a": "b"}, "annotations": {"c": "d"}}, "stringData": {"other": "b"}});
    site.kubectl.patch("secret/api", &edit).unwrap();
    site.controller.as_mut().unwrap().restart().unwrap();
    site.web(1).let_go("restart");

    let roll = site.operation("roll");
    roll.until("the second host", |status| status["hosts"][0]["name"] == "web2");
    site.web(2).wait_for("restart");
    site.kubectl.run(&["delete", "secret/api"]).unwrap();
    site.secret("api", json!({"token": "hunter2"}));
    site.web(2).let_go("restart");

    site.web(3).wait_for("restart");
    site.secret("api", json!({"token": "hunter3"}));
    site.web(3).let_go("restart");
    let halt = roll.halts("StepFailed");
    assert_mentions(text(&halt["message"]), &["\"api\" has changed", "refreshPlan"]);
    site.assert_actions(&[ROLLED, ROLLED, ROLLED, UNTOUCHED]);

    roll.answer(&halt, json!({"action": "Retry", "refreshPlan": true}));
    roll.succeeds();
    site.assert_actions(&[ROLLED; 4]);
}
