//! Holds that no operation works on, and their release.

use std::collections::BTreeSet;

use super::scene::{JOURNAL, Scene, failed, health, reply, silent, succeeded};
use crate::api::Time;
use crate::engine::fleet::{FleetInputs, decide_fleet};
use crate::engine::{Observation, Reply, Task};
use crate::plan::fixtures::yaml;

const ABANDONED: &str = "host: h1, state: Abandoned, stoppedAt: {phase: restart, name: restart}";

fn pass(scene: &mut Scene, gone: &[&str]) {
    let (status, agenda) = decide_fleet(&FleetInputs {
        object: &scene.object,
        fleet: Ok(&scene.fleet),
        unavailable_nodes: None,
        secrets: Ok(()),
        gone: &BTreeSet::from_iter(gone.iter().map(|uid| uid.to_string())),
        plans: &[("op".into(), (scene.plan.clone(), "op".into()))].into(),
        is_swept: false,
        wanted_by: None,
        awaits_others: false,
        observations: &scene.seen,
        now: scene.now,
    });
    (scene.object.status, scene.agenda) = (Some(status), agenda);
}

#[test]
fn only_a_person_ends_a_hold_that_was_left() {
    for (fleet, hold, gone, expected) in [
        ("", "host: h1", "", "h1"),
        ("", "host: h1", "op", "h1:Abandoned"),
        ("", ABANDONED, "op", "h1:Abandoned"),
        ("hosts: [{name: h2}]", ABANDONED, "", ""),
        ("hosts: [{name: h2}]", "host: h1", "", "h1"),
        ("hosts: [{name: h1, outOfService: {reason: dead}}, {name: h2}]", ABANDONED, "", ""),
        ("hosts: [{name: new, address: h1}]", ABANDONED, "", "new:Abandoned"),
    ] {
        let mut scene = Scene::new(fleet, "", "");
        scene.hold(hold);
        let mut scene = scene.after(1_000_000);
        pass(&mut scene, &[gone]);
        assert_eq!(scene.holds(), expected, "{fleet} {hold} {gone}");
    }
}

#[test]
fn a_release_runs_a_missed_step_as_a_turn_would() {
    type Heard = fn(Time) -> Observation;
    let (wait, ignored_wait) = ("wait: {tcp: {port: 1}}", "wait: {tcp: {port: 1}}, ignoreFailure: true");
    let rows: &[(&str, Heard, i64, &str)] = &[
        ("RUN", |_| succeeded(), 0, "released"),
        ("RUN", |_| failed(), 0, "its resume step \"it\" failed: exit code 1; change the entry"),
        ("RUN, ignoreFailure: true", |_| failed(), 0, "released"),
        (
            "RUN, when: 'steps.drain is defined'",
            |_| succeeded(),
            0,
            "its resume step \"it\" reads the result",
        ),
        ("RUN, when: 'false'", |_| failed(), 0, "released"),
        ("approval: {message: go}", |_| failed(), 0, "released"),
        ("RUN", |_| reply(Reply::Lost), 0, "its resume step \"it\" started, but left no result; change"),
        ("RUN", |_| silent(), 59, "h1 did not answer"),
        ("RUN", |_| silent(), 60, "its resume step \"it\" got no answer: timeout; change"),
        (wait, |now| health(now, None), 59, "the resume step \"it\" does not pass yet"),
        (wait, |now| health(now, None), 60, "its resume step \"it\" did not pass in time: no; change"),
        (ignored_wait, |now| health(now, None), 60, "released"),
        ("http: {url: 'http://lb/'}", |_| silent(), 0, "its resume step \"it\" may or may not have arrived"),
    ];
    for (action, heard, age, expected) in rows {
        let release = "releases: [{host: h1, operation: op, resume: true, reason: mended}]";
        let mut scene = Scene::new(release, &format!("resume: [{{name: it, timeout: 60s, {action}}}]"), "");
        scene.hold(ABANDONED);
        for number in 1..=10 {
            pass(&mut scene, &[]);
            // By now the step has been sent.
            scene = scene.after(if number == 5 { *age } else { 0 });
            let now = scene.now;
            scene.answer(|task| match task {
                Task::Open(_) => reply(Reply::Opened(yaml(JOURNAL), None)),
                Task::Checks(_) => health(now, Some(0)),
                _ => heard(now),
            });
        }
        let hold = scene.object.status.unwrap().holds.pop();
        let found = hold.map_or("released".into(), |hold| hold.release.unwrap().message);
        assert!(found.starts_with(expected), "{action} after {age} s: {found}");
    }
}

#[test]
fn a_takeover_that_is_undone_does_not_make_a_release_run_its_step_again() {
    let request = "{host: h1, operation: old, resume: true, reason: mended}";
    for (progress, is_failed) in [("running: true", true), ("failed: true", true), ("running: false", false)]
    {
        let mut scene = Scene::started(&format!("releases: [{request}]"), "", "");
        let release = format!("release: {{request: {request}, message: m, {progress}}}");
        scene.hold(&format!("{ABANDONED}, operation: old, operationUid: old, {release}"));
        assert_eq!(scene.swept("").pass().holds(), "h1");
        scene.operation.spec.suspend = true;
        assert_eq!(scene.pass().holds(), "h1:Abandoned");
        pass(&mut scene, &[]);
        assert_eq!(
            scene.object.status.unwrap().holds[0].release.as_ref().unwrap().failed,
            is_failed,
            "{progress}"
        );
    }
}

#[test]
fn a_step_that_an_earlier_version_sent_for_a_release_is_attached_to_and_gets_its_whole_time() {
    let request = "{host: h1, operation: op, resume: true, reason: mended}";
    let mut scene = Scene::new(&format!("releases: [{request}]"), "", "");
    let release = format!("{{request: {request}, journal: {JOURNAL}, running: true, message: m}}");
    scene.hold(&format!(
        "host: h1, state: Abandoned, stoppedAt: {{phase: resume, name: resume}}, release: {release}"
    ));
    pass(&mut scene, &[]);
    let [(_, Task::Visit(_)), (_, Task::Step(step))] = scene.started_tasks()[..] else {
        panic!("no step is sent")
    };
    assert_eq!(step.key, "op.resume.resume.1.9e10563dd715");
    assert_eq!(scene.object.status.unwrap().holds[0].release.as_ref().unwrap().since, Some(scene.now));
}
