//! Stories of notifications, keys, requests, reboots and steps on other hosts.

use serde_json::{Value, json};

use super::procedures::{THE_HOST, command, file, on_balancers, reboot, request};
use super::scenario::{step, with};
use super::stories::{BLOCKS, FAILS, takes};
use super::world::api_server::key;
use super::{Sim, sleep};
use crate::api::{Choice, Duration, HaltReason, HoldState, Phase, StepResult};
use crate::controller::store::Kind;

fn configure(name: &str) -> Value {
    with(file(name, json!({"content": "v0 {{ host.name }}"})), json!({"notify": ["restart"]}))
}

impl Sim {
    /// Deletes the operation by force, and releases the host that it leaves.
    async fn strip_and_release(&self, name: &str) {
        self.world().delete_operation(name);
        self.world().set_finalizers(&key(Kind::Operation, name), &[]);
        self.until("an abandoned hold", |world| world.api.ledger().holds[0].state == HoldState::Abandoned)
            .await;
        let hold = self.world().api.ledger().holds.remove(0);
        self.world().release(&hold, false);
    }
}

#[test]
fn ten_changes_cause_one_restart_and_none_causes_no_drain() {
    Sim::tell(async |sim| {
        let prepare: Vec<_> = (0..10).map(|number| configure(&format!("configure{number}"))).collect();
        sim.set_up(2, json!({}), json!({"prepare": prepare}));
        for (name, done, changed) in [("first", 2, 2 * 13), ("second", 0, 0)] {
            sim.apply(name, json!({}));
            sim.reaches(name, Phase::Succeeded).await;
            let status = sim.operation(name).state().clone();
            assert_eq!(
                (status.progress.done, status.progress.unchanged, status.recap.changed),
                (done, 2 - done, changed)
            );
            assert_eq!([sim.runs("drain"), sim.runs("restart")], [[1; 2]; 2]);
        }
    });
}

/// Configures a host, and adds to its Procedure a change that calls for no restart.
async fn set_up_a_tweak(sim: &Sim) {
    sim.set_up(1, json!({}), json!({"prepare": [configure("configure")]}));
    sim.apply("earlier", json!({}));
    sim.reaches("earlier", Phase::Succeeded).await;
    let tweak = with(configure("configure2"), json!({"notify": []}));
    sim.world().apply_procedure(json!({"prepare": [tweak, configure("configure")]}));
    sim.script(1, "configure2", takes(5));
}

#[test]
fn a_host_that_prepare_breaks_halts_the_roll_though_it_needs_no_restart() {
    Sim::tell(async |sim| {
        set_up_a_tweak(sim).await;
        sim.apply("op", json!({}));
        sim.starts(1, "configure2").await;
        sim.world().kill_service(0);
        let halt = sim.halts().await;
        assert_eq!((halt.reason, halt.step.as_deref()), (HaltReason::PostcheckFailed, Some("checks")));
        assert_eq!(sim.world().api.ledger().holds.len(), 1);

        let now = sim.world().now();
        sim.world().machines[0].repair(now);
        sim.world().decide("op", &halt, Choice::Retry, false);
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.operation("op").state().progress.unchanged, 1);
        assert_eq!([sim.runs("configure2"), sim.runs("drain"), sim.runs("restart")], [[1]; 3]);
    });
}

#[test]
fn only_a_host_that_prepare_has_changed_is_checked_without_a_restart() {
    Sim::tell(async |sim| {
        set_up_a_tweak(sim).await;
        for (name, wanted) in [("first", 1), ("second", 0)] {
            sim.apply(name, json!({}));
            sim.reaches(name, Phase::Succeeded).await;
            let status = sim.operation(name).state().clone();
            let checks = status.steps.iter().filter(|step| step.place.name == "checks").count();
            assert_eq!((checks, status.progress.unchanged), (wanted, 1), "{name}");
        }
    });
}

#[test]
fn a_restart_that_was_due_outlives_its_operation() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({"prepare": [configure("configure")]}));
        sim.script(1, "configure", takes(5));
        sim.apply("first", json!({"hosts": ["h1"]}));
        sim.starts(1, "configure").await;
        sim.strip_and_release("first").await;
        sim.until("the release", |world| world.api.ledger().holds.is_empty()).await;
        assert_eq!(sim.runs("restart"), [0; 2]);

        sim.apply("second", json!({"hosts": ["h1"]}));
        sim.reaches("second", Phase::Succeeded).await;
        assert_eq!(sim.runs("restart"), [1, 0]);
    });
}

#[test]
fn the_same_run_key_restarts_nothing_and_a_revert_to_an_older_one_rolls() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({}));
        for (run_key, restarts) in [("v1", 1), ("v1", 1), ("v2", 2), ("v1", 3)] {
            sim.apply("op", json!({"runKey": run_key}));
            sim.reaches("op", Phase::Succeeded).await;
            assert_eq!(sim.runs("restart"), [restarts; 2], "{run_key}");
            sim.world().delete_operation("op");
            sim.until("it is gone", |world| world.api.operation("op").is_none()).await;
        }
    });
}

#[test]
fn an_operation_that_git_makes_anew_restarts_nothing() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({}));
        sim.world().is_gitops = true;
        for _ in 0..2 {
            sim.apply("op", json!({}));
            sim.reaches("op", Phase::Succeeded).await;
            sim.world().delete_operation("op");
            sim.until("it is gone", |world| world.api.operation("op").is_none()).await;
        }
        assert_eq!(sim.runs("restart"), [1; 2]);
    });
}

#[test]
fn older_keys_from_git_do_not_undo_a_newer_until_that_is_pruned() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({}));
        sim.world().is_gitops = true;
        let prune = async |name: &str| {
            sim.world().delete_operation(name);
            sim.until("it is gone", |world| world.api.operation(name).is_none()).await;
        };
        for key in ["v1", "v2"] {
            sim.apply(key, json!({"runKey": key}));
            sim.reaches(key, Phase::Succeeded).await;
        }
        // A rebuilt cluster: the older is applied first.
        prune("v1").await;
        prune("v2").await;
        for key in ["v1", "v2"] {
            sim.apply(key, json!({"runKey": key}));
            sleep(Duration::seconds(5)).await;
        }
        sim.reaches("v1", Phase::Succeeded).await;
        assert_eq!(sim.runs("restart"), [2; 2]);

        // A revert: the newer is pruned last.
        prune("v1").await;
        sim.apply("v1", json!({"runKey": "v1"}));
        sleep(Duration::seconds(5)).await;
        prune("v2").await;
        sim.reaches("v1", Phase::Succeeded).await;
        assert_eq!(sim.runs("restart"), [3; 2]);
    });
}

#[test]
fn a_second_controller_leaves_a_request_to_the_one_that_sent_it() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({"drain": [request("drain", &[THE_HOST], false)]}));
        sim.start_controller();
        sim.apply("op", json!({}));
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.runs("drain"), [1; 2]);
    });
}

#[test]
fn a_request_whose_sender_crashed_is_not_sent_again() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({"drain": [request("drain", &[THE_HOST], false)]}));
        sim.script(1, "drain", BLOCKS);
        sim.apply("op", json!({}));
        sim.starts(1, "drain").await;
        sim.crash_controller();
        assert_eq!((sim.halts().await.reason, sim.runs("drain")), (HaltReason::OutcomeUnknown, vec![1, 0]));
    });
}

#[test]
fn a_retry_reads_a_garbled_boot_id_again() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({"drain": [], "restart": [reboot("1m")]}));
        sim.world().machines[0].misread_boot_ids.push_back(String::new());
        sim.apply("op", json!({}));
        let halt = sim.halts().await;
        assert!(halt.message.contains("no well-formed boot id"), "{}", halt.message);
        sim.world().answer("op", &halt, Choice::Retry);
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.runs("reboot"), [1; 2]);
    });
}

#[test]
fn a_release_waits_for_a_step_on_another_host_though_its_operation_has_vanished() {
    Sim::tell(async |sim| {
        sim.world().add_machines(2, 0);
        sim.world().add_balancers();
        let drain = with(command("drain", &[THE_HOST]), on_balancers("Any", false));
        sim.set_up_for_these(json!({}), json!({"drain": [drain]}));
        sim.script(1, "drain", takes(30));
        sim.apply("op", json!({}));
        sim.starts(1, "drain").await;
        sim.strip_and_release("op").await;
        sleep(Duration::seconds(25)).await;
        assert_eq!(sim.world().api.ledger().holds.len(), 1);
        sim.until("the release", |world| world.api.ledger().holds.is_empty()).await;
    });
}

#[test]
fn a_request_that_is_about_to_be_repeated_is_not_after_a_cancel() {
    Sim::tell(async |sim| {
        let drain = request("drain", &[THE_HOST], true);
        sim.set_up(3, json!({}), json!({"drain": [drain], "restart": [], "resume": []}));
        sim.world().weather.bad_network = 100;
        sim.apply("op", json!({}));
        sim.until("a lost answer", |world| world.api.operation("op").unwrap().state().waiting.is_some())
            .await;
        sim.world().weather.bad_network = 0;
        sim.world().edit_operation("op", "cancel", |spec| spec.cancel = true);
        sim.reaches("op", Phase::Cancelled).await;
        // Nobody knows whether it arrived, so the host stays held.
        assert_eq!(sim.operation("op").state().steps[0].result, StepResult::Unreachable);
        assert_eq!(sim.world().api.ledger().counts.abandoned, 1);
    });
}

#[test]
fn a_step_is_read_back_on_a_host_that_run_on_no_longer_matches() {
    Sim::tell(async |sim| {
        sim.world().add_machines(1, 0);
        sim.world().add_balancers();
        let drain = with(command("drain", &[THE_HOST]), on_balancers("Any", false));
        sim.set_up_for_these(json!({}), json!({"drain": [drain]}));
        sim.script(1, "drain", takes(30));
        sim.apply("op", json!({}));
        sim.starts(1, "drain").await;
        sim.world().edit_fleet("no balancers", |spec| {
            spec.hosts[1..].iter_mut().for_each(|host| host.labels.clear())
        });
        sim.crash_controller();
        sleep(Duration::seconds(40)).await;
        assert_eq!(sim.operation("op").state().steps[0].result, StepResult::Changed);
    });
}

#[test]
fn a_rollback_finishes_the_drain_that_failed_however_often_it_was_tried() {
    Sim::tell(async |sim| {
        sim.set_up(2, json!({}), json!({"rollback": {"after": [], "steps": [step("undo")]}}));
        sim.script(1, "drain", FAILS);
        sim.apply("op", json!({}));
        let halt = sim.halts().await;
        sim.world().answer("op", &halt, Choice::Retry);
        let halt = sim.halts().await;
        sim.world().machines[0].scripted.clear();
        sim.world().answer("op", &halt, Choice::Rollback);
        let halt = sim.halts().await;
        assert_eq!(
            (halt.reason, sim.runs("drain"), sim.runs("undo")),
            (HaltReason::RolledBack, vec![3, 0], vec![1, 0])
        );

        // A cancel drops the halt, with the answer that came at the same time.
        sim.world().answer("op", &halt, Choice::Retry);
        sim.world().edit_operation("op", "cancel", |spec| spec.cancel = true);
        sim.reaches("op", Phase::Cancelled).await;
        assert_eq!(sim.runs("drain"), [3, 0]);
    });
}
