//! Rolls over Nodes. The observer knows nothing of drains, so these are judged by the Nodes' own history.

use serde_json::json;

use super::process::Process;
use super::world::Weather;
use super::{Sim, sleep};
use crate::api::{Duration, Phase};
use crate::host::nodes::{Cordon, contract};

fn set_up(sim: &Sim) {
    let drain = json!([{"name": "drain", "drainNode": {}}]);
    let resume = json!([{"name": "resume", "uncordonNode": {}}]);
    sim.set_up(3, json!({"nodes": {"expectedCount": 3}}), json!({"drain": drain, "resume": resume}));
    sim.world().add_cluster();
}

/// Each Node was cordoned once, alone, and restarted once while it was empty.
#[track_caller]
fn assert_rolled(sim: &Sim, story: &str) {
    assert_eq!(sim.runs("restart"), [1; 3], "{story}");
    let mut spells = Vec::new();
    for at in 0..3 {
        let (restart, world) = (sim.started_at(at + 1, "restart"), sim.world());
        let [from, to] = world.cluster.nodes[at].changes[..] else { panic!("{story}: not one cordon") };
        assert!(from < restart && restart < to && world.pods_on(at, restart).is_empty(), "{story}");
        spells.push((from, to, at));
    }
    spells.sort();
    assert!(spells.windows(2).all(|pair| pair[0].1 < pair[1].0), "{story}: two Nodes were out");
    assert_eq!(spells[2].2, 0, "{story}: the controller's own Node was not last");
    assert_eq!(sim.world().api.ledger().holds, [], "{story}");
}

#[test]
fn a_crash_at_any_write_or_eviction_changes_nothing() {
    let roll = |crash_at| {
        let sim = Sim::run(0, false, async |sim| {
            sim.world().crash_at = crash_at;
            set_up(sim);
            sim.apply("op", json!({}));
            sim.reaches("op", Phase::Succeeded).await;
        });
        assert_rolled(&sim, &format!("a crash at {crash_at:?}"));
        sim
    };
    let undisturbed = roll(None);
    assert_eq!(undisturbed.world().observer.lives, 2, "it evicts itself");
    let crash_points = undisturbed.world().crash_points;
    (1..=crash_points).for_each(|at| drop(roll(Some(at))));
}

#[test]
fn two_controllers_that_crash_pause_and_lose_requests_cordon_each_node_once() {
    for seed in 0..40 {
        let sim = Sim::run(seed, false, async |sim| {
            set_up(sim);
            sim.start_controller();
            sim.world().weather =
                Weather { bad_store: 15, late_watch: 5, crashes: 1, pauses: 1, ..Weather::default() };
            sim.apply("op", json!({"onBlocked": "Wait"}));
            sim.reaches("op", Phase::Succeeded).await;
            // For whatever is still on its way.
            sleep(Duration::seconds(600)).await;
        });
        assert_rolled(&sim, &format!("seed {seed}"));
    }
}

#[test]
fn a_node_that_is_uncordoned_while_the_controller_is_away_is_not_restarted() {
    Sim::run(0, true, async |sim| {
        set_up(sim);
        sim.apply("op", json!({}));
        sim.until("a drain has ended", |world| {
            world.api.operation("op").is_some_and(|it| it.state().hosts.iter().any(|host| host.kept.drained))
        })
        .await;
        sim.crash_controller();
        sim.world().set_cordon(1, None);
        assert!(sim.halts().await.message.contains("uncordoned"));
        assert_eq!(sim.runs("restart"), [0; 3]);
    });
}

#[test]
fn a_drain_that_a_later_attempt_has_overtaken_cordons_nothing() {
    // Of the same step, of the next one, and of a rollback.
    for later in ["0.2.0.2", "0.2.1.1", "1.2.0.1"] {
        Sim::run(0, true, async |sim| {
            set_up(sim);
            sim.world().cluster.min_available = 3;
            sim.apply("op", json!({}));
            let cordoned =
                |world: &super::world::World| world.cluster.nodes.iter().position(|it| it.cordon.is_some());
            sim.until("a cordon", |world| cordoned(world).is_some()).await;
            // As another leader leaves it, which has been through the whole turn.
            let at = cordoned(&sim.world()).unwrap();
            sim.world().tamper(at, |node, _| {
                let overtaken = node.drain.as_ref().map(|key| key.replace(" 0.2.0.1", &format!("0 {later}")));
                (node.cordon, node.drain) = (None, overtaken);
            });
            let message = sim.halts().await.message;
            assert!(message.contains("a later hold or step"), "it has cordoned the Node again: {message}");
            assert_eq!(cordoned(&sim.world()), None);
        });
    }
}

#[test]
fn a_drain_keeps_its_deadline_and_its_cordon_through_crashes() {
    Sim::run(0, true, async |sim| {
        set_up(sim);
        sim.world().cluster.min_available = 3;
        sim.apply("op", json!({}));
        for _ in 0..2 {
            sleep(Duration::seconds(800)).await;
            sim.crash_controller();
        }
        let halt = sim.halts().await;
        assert!(halt.message.contains("the disruption budget shop"), "{}", halt.message);
        let node = sim.world().cluster.nodes[1].clone();
        assert!((1795..1805).contains(&(halt.since - node.changes[0]).std().as_secs()));
        assert!(matches!(node.cordon, Some(Cordon::OfFleet(_))) && node.changes.len() == 1);
        assert_eq!(sim.runs("restart"), [0; 3]);
    });
}

#[test]
fn the_simulated_nodes_keep_the_contract() {
    Sim::run(0, false, async |sim| {
        sim.world().add_machines(3, 0);
        sim.world().add_cluster();
        contract::check(&Process::new(sim), "h2").await;
        sim.world().tamper(2, |_, machine| machine.up_from = None);
        let delete = || sim.world().tamper(2, |node, _| node.is_deleted = true);
        contract::check_watch(&Process::new(sim), "h3", delete).await;
    });
}
