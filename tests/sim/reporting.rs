//! Small things that statuses and Events once got wrong.

use serde_json::json;

use super::stories::takes;
use super::world::api_server::{DEFAULT, key};
use super::{Sim, sleep};
use crate::api::{Duration, Phase, Release};
use crate::controller::store::{Kind, Object};

fn events(sim: &Sim, reason: &str) -> usize {
    let heading = format!(": Event {reason}: ");
    sim.world().transcript.iter().flatten().filter(|line| line.contains(&heading)).count()
}

#[test]
fn a_release_that_names_no_hold_is_pointed_out_once() {
    Sim::tell(async |sim| {
        sim.set_up(3, json!({}), json!({}));
        let entry =
            Release { host: "h1".into(), operation: "typo".into(), reason: String::new(), resume: false };
        sim.world().edit_fleet("a release", |spec| spec.releases.push(entry));
        sim.apply("op", json!({}));
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(events(sim, "NothingToRelease"), 1);
    });
}

#[test]
fn passes_that_keep_failing_say_so_in_an_event() {
    Sim::tell(async |sim| {
        sim.set_up(3, json!({}), json!({}));
        sleep(Duration::seconds(1)).await;
        // Half of this is the chance that a read fails.
        sim.world().weather.bad_store = 200;
        sim.apply("op", json!({}));
        sleep(Duration::seconds(60)).await;
        assert_eq!(events(sim, "PassFailed"), 1);
    });
}

#[test]
fn a_cancelled_operation_has_its_whole_grace_each_time_that_it_is_stranded() {
    Sim::tell(async |sim| {
        sim.set_up(3, json!({}), json!({}));
        sim.script(1, "restart", takes(55));
        sim.apply("op", json!({}));
        sim.starts(1, "restart").await;
        sim.world().edit_operation("op", "cancel", |spec| spec.cancel = true);
        for _ in 0..2 {
            sim.world().edit_fleet("a typo", |spec| spec.overridable.push("typo".into()));
            sleep(Duration::seconds(20)).await;
            sim.world().edit_fleet("the typo is mended", |spec| spec.overridable.clear());
            sleep(Duration::seconds(2)).await;
        }
        sim.reaches("op", Phase::Cancelled).await;
        assert_eq!((sim.runs("resume"), sim.world().api.ledger().holds.len()), (vec![1, 0, 0], 0));
    });
}

#[test]
fn a_dry_run_judges_anew_when_its_procedure_changes() {
    Sim::tell(async |sim| {
        sim.set_up(3, json!({}), json!({}));
        sim.apply("op", json!({"dryRun": true}));
        sim.reaches("op", Phase::Planned).await;
        sim.world().edit(&key(Kind::Procedure, DEFAULT), |object| {
            let Object::Procedure(procedure) = object else { return };
            std::sync::Arc::make_mut(procedure).spec.restart[0].when = Some("host.name != 'h1'".into());
        });
        sleep(Duration::seconds(5)).await;
        let verdict = sim.operation("op").state().plan.clone().unwrap().verdict;
        assert_eq!(verdict.unwrap(), "the first batch could go now: h2");
    });
}

#[test]
fn an_error_of_expect_does_not_quote_a_reply_that_may_echo_the_token() {
    Sim::tell(async |sim| {
        let http = json!({"url": "http://cluster/gate", "auth": {"secretRef": {"name": "token"}}});
        let gate = json!({"name": "gate", "within": "1s", "http": http, "expect": "body | int == 0"});
        sim.set_up(3, json!({"gates": [gate]}), json!({}));
        sim.world().gate_is_open = false;
        sim.apply("op", json!({}));
        let message = sim.halts().await.message;
        assert!(message.ends_with("expect: int: a text is not a number (status 503)"), "{message}");
    });
}
