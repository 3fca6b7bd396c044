//! A Node that leaves its fleet frees its place in a budget only if it was well.

use serde_json::{Value, json};

use super::scenario::with;
use super::stories::takes;
use super::world::Weather;
use super::{Sim, sleep};
use crate::api::{Choice, Duration, HaltReason, Phase};

const MINUTE: Duration = Duration::seconds(60);

/// Four Nodes, of which the controller's own, h1, goes last.
async fn set_up(sim: &Sim, fleet: Value) {
    let nodes = json!({"hosts": [], "nodes": {"selector": {"matchLabels": {"pool": "a"}}}});
    let (drain, resume) =
        (json!({"name": "drain", "drainNode": {}}), json!({"name": "resume", "uncordonNode": {}}));
    sim.set_up(4, with(nodes, fleet), json!({"drain": [drain], "resume": [resume]}));
    sim.world().add_cluster();
    sim.world().cluster.min_available = 0;
    sim.world().cluster.nodes.iter_mut().for_each(|node| node.labels = [("pool".into(), "a".into())].into());
    sleep(Duration::seconds(5)).await;
}

fn kill(sim: &Sim, host: usize) {
    sim.world().tamper(host - 1, |_, machine| machine.up_from = None);
}

fn delete(sim: &Sim, host: usize) {
    sim.world().tamper(host - 1, |node, _| node.is_deleted = true);
}

fn relabel(sim: &Sim, host: usize) {
    sim.world().tamper(host - 1, |node, _| node.labels.clear());
}

/// No host moves until h4 is retired, and then each of the others does, once.
async fn blocks_until_retired(sim: &Sim) {
    let before = sim.runs("restart");
    sim.apply("later", json!({}));
    let halt = sim.halts().await;
    assert!(halt.reason == HaltReason::BudgetExceeded && halt.message.contains("h4"), "{}", halt.message);
    sleep(Duration::seconds(300)).await;
    assert_eq!(sim.runs("restart"), before);

    let entry = serde_json::from_value(json!({"name": "h4", "outOfService": {"reason": "dead"}})).unwrap();
    sim.world().edit_fleet("h4 is retired", |spec| spec.hosts.push(entry));
    sleep(MINUTE).await;
    sim.world().answer("later", &halt, Choice::Retry);
    sim.reaches("later", Phase::Succeeded).await;
    assert_eq!(sim.runs("restart"), [1, 1, 1, before[3]]);
}

#[test]
fn a_dead_node_counts_however_it_leaves_and_through_a_crash() {
    for leave in [delete, relabel] {
        for is_away in [false, true] {
            Sim::run(0, true, async |sim| {
                set_up(sim, json!({})).await;
                kill(sim, 4);
                if is_away {
                    sleep(Duration::seconds(1)).await;
                    sim.crash_controller();
                }
                leave(sim, 4);
                sleep(MINUTE).await;
                sim.crash_controller();
                blocks_until_retired(sim).await;
            });
        }
    }
}

#[test]
fn it_counts_in_a_budget_that_names_it_or_judges_by_other_checks() {
    let selector = json!({"matchLabels": {"pool": "a"}});
    for budget in [
        json!({"name": "pool", "selector": selector, "maxUnavailable": 1, "checks": ["up"]}),
        json!({"name": "sets", "replicaSets": [{"name": "s", "hosts": ["h2", "h3", "h4"], "minAvailable": 2}]}),
    ] {
        Sim::run(0, true, async |sim| {
            set_up(sim, json!({"budgets": [budget]})).await;
            kill(sim, 4);
            delete(sim, 4);
            sleep(MINUTE).await;
            sim.apply("op", json!({"maxUnavailable": 4}));
            let halt = sim.halts().await;
            assert!(halt.message.contains("h4 is missing"), "{}", halt.message);
            assert_eq!(sim.runs("restart"), [0; 4]);
        });
    }
}

#[test]
fn a_ready_node_that_fails_a_check_counts_too() {
    Sim::run(0, true, async |sim| {
        set_up(sim, json!({"sweepInterval": "10s"})).await;
        sim.world().tamper(3, |_, machine| machine.is_cut_off = true);
        sleep(MINUTE + MINUTE).await;
        delete(sim, 4);
        sleep(MINUTE).await;
        blocks_until_retired(sim).await;
    });
}

#[test]
fn an_abandoned_node_keeps_its_hold_when_it_leaves() {
    for leave in [delete, relabel] {
        Sim::run(0, true, async |sim| {
            set_up(sim, json!({})).await;
            sim.world().cluster.min_available = 4;
            sim.apply("op", json!({"hosts": ["h4"]}));
            sleep(MINUTE).await;
            sim.world().edit_operation("op", "cancel", |spec| spec.cancel = true);
            sim.reaches("op", Phase::Cancelled).await;
            sim.world().cluster.min_available = 0;
            leave(sim, 4);
            sleep(MINUTE + MINUTE).await;
            blocks_until_retired(sim).await;
        });
    }
}

#[test]
fn a_dead_node_that_comes_back_well_may_leave() {
    Sim::run(0, true, async |sim| {
        set_up(sim, json!({})).await;
        kill(sim, 4);
        delete(sim, 4);
        sleep(MINUTE).await;
        let now = sim.world().now();
        sim.world().tamper(3, |node, machine| (node.is_deleted, machine.up_from) = (false, Some(now)));
        sleep(Duration::seconds(2)).await;
        delete(sim, 4);
        sim.apply("op", json!({}));
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.runs("restart"), [1, 1, 1, 0]);
    });
}

#[test]
fn a_healthy_node_is_skipped_whenever_it_goes_before_its_turn() {
    for seed in 0..20 {
        Sim::run(seed, false, async |sim| {
            set_up(sim, json!({})).await;
            sim.world().cluster.forbids_watch = seed % 2 == 0;
            sim.crash_controller();
            sim.script(2, "restart", takes(seed.cast_signed()));
            sim.world().weather = Weather { late_watch: 10, ..Weather::default() };
            sim.apply("op", json!({}));
            sim.until("h2 is uncordoned", |world| world.cluster.nodes[1].changes.len() == 2).await;
            delete(sim, 3);
            sim.reaches("op", Phase::Succeeded).await;
            assert_eq!(sim.runs("restart"), [1, 1, 0, 1], "seed {seed}");
        });
    }
}

#[test]
fn a_healthy_node_that_goes_is_not_counted_as_available() {
    Sim::run(0, true, async |sim| {
        set_up(sim, json!({"budgets": [{"name": "three", "minAvailable": 3}]})).await;
        sim.apply("op", json!({}));
        sim.starts(2, "restart").await;
        delete(sim, 3);
        sleep(Duration::seconds(300)).await;
        assert_eq!(sim.operation("op").state().phase, Phase::Blocked);
        assert_eq!(sim.runs("restart"), [0, 1, 0, 0]);
    });
}
