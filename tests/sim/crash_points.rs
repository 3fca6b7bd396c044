//! A crash just before and just after every write and effect of a roll, each compared with the undisturbed run.

use serde_json::json;

use super::procedures::{THE_HOST, command, file, on_balancers, reboot};
use super::scenario::{step, with};
use super::stories::with_quorum;
use super::world::deeds::NO_HOST;
use super::{Sim, sleep};
use crate::api::{Duration, Notes, Phase, Progress, Recap, StepResult};

#[derive(Debug, PartialEq)]
struct EndState {
    /// What ran for each host, in order, and then for none.
    effects: Vec<Vec<String>>,
    progress: Progress,
    /// Without those that a new controller has closed: it starts no disruption that another has decided on.
    steps: Vec<(String, String, u32, StepResult)>,
    /// Without its times.
    recap: Recap,
    notes: Vec<Notes>,
    records: usize,
    holds: usize,
    finalizers: usize,
}

/// Enough hosts that steps are moved to a record on the way. The test's time grows with their square.
fn plain_roll(sim: &Sim) {
    let fleet =
        with(with_quorum(), json!({"gates": [{"name": "gate", "http": {"url": "http://cluster/gate"}}]}));
    let flush = with(step("flush"), json!({"when": "host.labels.rack != 'c'"}));
    let procedure = json!({"drain": [step("drain"), flush], "restart": [step("stop"), step("start")], "waitReady": [step("warm")], "postcheck": [step("verify")]});
    sim.set_up(7, fleet, procedure);
    sim.apply("op", json!({"ramp": [1], "batchSize": 4, "maxUnavailable": 4, "soak": "1s"}));
}

/// One host is changed and rebooted, and one is found as it should be.
fn configuring_roll(sim: &Sim) {
    sim.world().add_machines(2, 0);
    sim.world().add_balancers();
    sim.world().machines[1].files.insert("configure".into(), "v0 h2".into());
    let source = json!({"configMapKeyRef": {"name": "config", "key": "content"}});
    let procedure = json!({
        "before": [with(command("open", &[NO_HOST]), on_balancers("Any", true))],
        "prepare": [with(file("configure", source), json!({"notify": ["reboot"]}))],
        "drain": [with(command("drain", &[THE_HOST]), on_balancers("All", true))],
        "restart": [reboot("1m")],
        "after": [with(command("close", &[NO_HOST, "{{ operation.result }}"]), on_balancers("Any", false))],
    });
    sim.set_up_for_these(json!({}), procedure);
    sim.apply("op", json!({"runKey": "a"}));
}

fn run(roll: fn(&Sim), crash_at: Option<u64>) -> (EndState, u64) {
    let sim = Sim::run(0, false, async |sim| {
        sim.world().crash_at = crash_at;
        roll(sim);
        sim.reaches("op", Phase::Succeeded).await;
        sleep(Duration::seconds(60)).await;
    });
    let (operation, world) = (sim.operation("op"), sim.world());
    assert_eq!(world.observer.violations, [""; 0], "with a crash at {crash_at:?}");
    assert_eq!(world.observer.lives, 1 + u64::from(crash_at.is_some()), "with a crash at {crash_at:?}");
    let status = operation.state();
    let all_steps = world.api.records.values().flat_map(|record| &record.spec.steps).chain(&status.steps);
    let (closed, steps): (Vec<_>, Vec<_>) =
        all_steps.partition(|step| step.message.iter().any(|it| it.ends_with("was closed")));
    let mut steps = Vec::from_iter(steps.iter().map(|step| {
        let earlier = closed
            .iter()
            .filter(|it| (&it.host, &it.place) == (&step.host, &step.place) && it.attempt < step.attempt);
        (step.host.clone(), step.place.name.clone(), step.attempt - earlier.count() as u32, step.result)
    }));
    steps.sort_by(|left, right| left.0.cmp(&right.0));
    let state = EndState {
        effects: world
            .machines
            .iter()
            .map(|machine| machine.log.iter().map(|(_, step)| step.clone()).collect())
            .chain([world.once_log.clone()])
            .collect(),
        progress: status.progress.clone(),
        steps,
        recap: Recap {
            time: Default::default(),
            skipped: status.recap.skipped - closed.len(),
            ..status.recap.clone()
        },
        notes: world
            .machines
            .iter()
            .flat_map(|it| it.marks.notes.values().map(|(_, notes)| notes.clone()))
            .collect(),
        records: world.api.records.len(),
        holds: world.api.ledger().holds.len(),
        finalizers: world.api.metadata().flat_map(|object| object.finalizers.iter().flatten()).count(),
    };
    (state, world.crash_points)
}

/// Returns the state that every run ends in.
fn crash_everywhere(roll: fn(&Sim)) -> EndState {
    let (undisturbed, crash_points) = run(roll, None);
    println!("{crash_points} crash points");
    for crash_at in 1..=crash_points {
        assert_eq!(run(roll, Some(crash_at)).0, undisturbed, "with a crash at {crash_at}");
    }
    undisturbed
}

#[test]
fn a_crash_at_any_write_or_effect_changes_nothing() {
    let end = crash_everywhere(plain_roll);
    assert_eq!(end.effects[0], ["drain", "flush", "stop", "start", "warm", "resume", "verify"]);
    assert_eq!((end.progress.done, end.records, end.holds, end.finalizers), (7, 2, 0, 0));
}

#[test]
fn nor_does_it_lose_a_change_or_repeat_a_reboot() {
    let end = crash_everywhere(configuring_roll);
    assert_eq!(end.effects[0], ["configure", "drain", "drain", "reboot", "resume"]);
    assert_eq!(end.effects[1], ["configure"]);
    assert_eq!(end.effects.last().unwrap(), &["open", "close"]);
    assert_eq!((end.progress.done, end.progress.unchanged, end.holds), (1, 1, 0));
    assert_eq!(end.notes, vec![Notes { run_key: Some("a".into()), ..Notes::default() }; 2]);
}
