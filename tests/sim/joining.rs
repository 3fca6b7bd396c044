//! Stories of hosts that have yet to join, or only look so.

use serde_json::json;

use super::scenario::step;
use super::stories::{FAILS, takes, with_quorum};
use super::world::api_server::{DEFAULT, key};
use super::{Sim, sleep};
use crate::api::{Choice, Duration, Phase};
use crate::controller::store::Kind;

impl Sim {
    fn apply_bootstrap(&self) {
        self.world().apply_fleet(json!({}));
        self.world().apply_procedure_as(DEFAULT, json!({"type": "Bootstrap", "restart": [step("join")]}));
        self.apply("op", json!({"confirmBootstrap": DEFAULT}));
    }

    fn set_up_blank(&self) {
        self.world().add_machines(3, 3);
        (0..3).for_each(|at| self.world().make_blank(at));
        self.start_controller();
    }
}

#[test]
fn a_cluster_that_is_powered_off_is_not_bootstrapped_from_objects_made_anew() {
    Sim::tell(async |sim| {
        sim.set_up_blank();
        sim.apply_bootstrap();
        sim.reaches("op", Phase::Succeeded).await;
        for (kind, name) in [(Kind::Operation, "op"), (Kind::Procedure, DEFAULT), (Kind::Fleet, DEFAULT)] {
            sim.world().delete(&key(kind, name));
        }
        sim.until("every object is gone", |world| world.api.metadata().next().is_none()).await;
        (0..3).for_each(|at| sim.world().power_off(at));

        sim.apply_bootstrap();
        let halt = sim.halts().await;
        assert!(halt.message.contains("a cluster may exist: h1 cannot be asked"), "{}", halt.message);
        // The machines come back, and their services do not.
        sim.world().machines.iter_mut().for_each(|machine| machine.is_powered = true);
        sim.world().answer("op", &halt, Choice::Retry);
        let halt = sim.halts().await;
        assert!(halt.message.contains("a cluster exists: marks/joined"), "{}", halt.message);
        assert_eq!(sim.runs("join"), [1; 3]);
    });
}

#[test]
fn lost_probes_do_not_make_a_living_host_look_blank() {
    Sim::tell(async |sim| {
        sim.set_up_blank();
        {
            let machine = &mut sim.world().machines[2];
            (machine.is_installed, machine.loses_probes) = (true, 2);
            machine.repair(Default::default());
        }
        sim.apply_bootstrap();
        let halt = sim.halts().await;
        assert!(halt.message.contains("a cluster exists: the checks pass on h3"), "{}", halt.message);
        assert_eq!(sim.runs("join"), [0; 3]);
    });
}

#[test]
fn a_host_that_has_not_joined_is_refused_for_that_and_not_for_its_role() {
    Sim::tell(async |sim| {
        sim.world().add_machines(3, 3);
        sim.world().make_blank(0);
        sim.world().power_off(0);
        let last = json!({"http": {"url": "http://{{ host.name }}/role"}, "expect": "json.leads"});
        sim.set_up_for_these(json!({}), json!({"last": last}));
        sim.apply("op", json!({}));
        let halt = sim.halts().await;
        sim.world().machines[0].is_powered = true;
        sim.world().answer("op", &halt, Choice::Retry);
        let message = sim.halts().await.message;
        assert!(message.starts_with("h1: it has yet to join"), "{message}");
    });
}

#[test]
fn two_controllers_that_have_heard_different_marks_do_not_fight_over_the_status() {
    Sim::tell(async |sim| {
        sim.world().add_machines(3, 3);
        (0..2).for_each(|at| sim.world().make_blank(at));
        sim.set_up_for_these(json!({}), json!({}));
        sim.apply("op", json!({}));
        sim.reaches("op", Phase::Blocked).await;
        sim.world().power_off(1);
        sim.start_controller();
        let before = sim.world().api.version;
        sleep(Duration::seconds(10)).await;
        assert_eq!(sim.world().api.version, before + 1);
        assert!(sim.operation("op").state().conditions[3].message.ends_with("and h1 has yet to join"));
    });
}

#[test]
fn a_silent_member_that_a_scale_out_takes_still_counts_against_the_quorum() {
    for was_abandoned in [false, true] {
        Sim::tell(async |sim| {
            // Four members can spare one host, and so could the three without h1.
            sim.world().add_machines(4, 4);
            sim.world().machines[0].is_joining = true;
            sim.world().machines[0].marks.joined_by = Some("an earlier operation".into());
            sim.set_up_for_these(with_quorum(), json!({}));
            sim.world().apply_procedure_as("join", json!({"type": "ScaleOut", "restart": [step("join")]}));
            if was_abandoned {
                sim.script(1, "restart", FAILS);
                sim.apply("first", json!({"hosts": ["h1"]}));
                let halt = sim.halts().await;
                sim.world().answer("first", &halt, Choice::SkipHost);
                sim.reaches("first", Phase::Failed).await;
            }
            sim.world().power_off(0);
            sim.apply("grow", json!({"hosts": ["h1"], "procedure": "join", "maxUnavailable": 3}));
            sim.reaches("grow", Phase::Blocked).await;
            assert_eq!(sim.world().api.ledger().holds[0].owner.operation, "grow");

            sim.apply("op", json!({"hosts": ["h2"], "maxUnavailable": 3}));
            sleep(Duration::seconds(60)).await;
            assert_eq!(sim.runs("drain")[1], 0);
            let message = sim.operation("op").state().waiting.clone().unwrap().message;
            assert!(message.contains("quorum"), "{message}");
        });
    }
}

#[test]
fn a_scale_out_that_lets_go_of_a_blank_host_holds_up_no_restart() {
    Sim::tell(async |sim| {
        sim.world().add_machines(4, 3);
        sim.world().make_blank(3);
        sim.world().machines[3].disk_is_full = true;
        sim.set_up_for_these(json!({}), json!({}));
        sim.world().apply_procedure_as("join", json!({"type": "ScaleOut", "restart": [step("join")]}));
        sim.apply("grow", json!({"hosts": ["h4"], "procedure": "join"}));
        sim.halts().await;
        sleep(Duration::seconds(20)).await;

        sim.script(1, "drain", takes(3));
        sim.apply("op", json!({"hosts": ["h1"]}));
        sim.starts(1, "drain").await;
        sim.world().edit_operation("grow", "cancel", |spec| spec.cancel = true);
        sim.until("h4 is free", |world| world.api.ledger().holds.iter().all(|hold| hold.host != "h4")).await;
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.runs("restart"), [1, 0, 0, 0]);
    });
}

#[test]
fn a_bootstrap_goes_on_from_a_first_host_that_a_person_set_up() {
    Sim::tell(async |sim| {
        sim.set_up_blank();
        sim.apply_bootstrap();
        sim.until("a hold", |world| !world.api.ledger().holds.is_empty()).await;
        sim.until("an open journal", |world| !world.machines[0].journals.is_empty()).await;
        sim.world().machines[0].disk_is_full = true;
        let halt = sim.halts().await;
        {
            let machine = &mut sim.world().machines[0];
            (machine.is_installed, machine.disk_is_full) = (true, false);
            machine.repair(Default::default());
        }
        sim.world().answer("op", &halt, Choice::MarkDone);
        sim.reaches("op", Phase::Succeeded).await;
        assert_eq!(sim.runs("join"), [0, 1, 1]);
    });
}
