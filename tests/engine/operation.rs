//! The course of an operation, and its holds.

use std::sync::Arc;

use serde_json::json;

use super::scene::{Scene, failed, health, reply, succeeded, with};
use crate::api::{Opening, Phase, RollingOperation};
use crate::engine::{FoundMarks, Observation, OperationState, Reply, Task};
use crate::plan::{Marks, Problem};

const ONCE: &str =
    "before: [{name: open, http: {url: 'http://lb/'}}], after: [{name: close, http: {url: 'http://lb/'}}]";

#[test]
fn an_operation_starts_once_nothing_holds_it_back() {
    for (spec, expected) in [
        ("", "Admitting"),
        ("suspend: true", "Suspended Suspended"),
        ("dependsOn: [other]", "Blocked MissingObject"),
        ("dependsOn: [op]", "Blocked InvalidSpec"),
        ("startDeadline: '2026-03-02T12:00:01Z'", "Admitting"),
        ("startDeadline: '2026-03-02T12:00:00Z'", "Failed"),
        ("cancel: true", "Cancelled"),
        ("dryRun: true", "Pending"),
    ] {
        assert_eq!(Scene::new("", "", spec).hear(Observation::Recorded(Ok(()))).phase(), expected, "{spec}");
    }
    assert_eq!(
        Scene::new("", "", "").hear(Observation::Recorded(Err("no".into()))).phase(),
        "Pending Records"
    );
}

#[test]
fn the_next_batch_waits_for_people_and_windows() {
    for (fleet, spec, expected) in [
        ("", "", "Admitting"),
        ("", "suspend: true", "Suspended Suspended"),
        ("", "approveAfterBatches: [1]", "Waiting halt Approval"),
        ("", "batchSize: 2", "Blocked InvalidSpec"),
        ("windows: [{start: '0 22 * * *', duration: 1h}]", "", "Waiting Window"),
    ] {
        let mut scene = Scene::started(fleet, "", spec);
        scene.operation.status.as_mut().unwrap().cursor.batches_begun = 1;
        assert_eq!(scene.pass().phase(), expected, "{fleet} {spec}");
        assert_eq!(scene.started_tasks().is_empty(), expected != "Admitting", "a sweep");
    }
}

#[test]
fn before_precedes_the_hosts_and_after_follows_any_end() {
    let mut scene = Scene::started("", ONCE, "");
    scene.operation.status.as_mut().unwrap().cursor.opening = Opening::Vetting;
    let state = |scene: &Scene| (OperationState::of(scene.operation.state()), scene.hosts());
    assert_eq!(state(&scene), (OperationState::Opening, "".into()));
    scene.pass().answer(|_| succeeded());
    assert_eq!(state(&scene), (OperationState::Before, "Running open#1".into()));
    assert_eq!(state(scene.pass()), (OperationState::Rolling, "".into()));
    scene.operation.spec.cancel = true;
    scene.pass().pass().answer(|_| succeeded());
    assert_eq!(state(&scene), (OperationState::After, "Running close#1".into()));
    assert_eq!(scene.pass().phase(), "Cancelled");
}

#[test]
fn a_hold_ends_only_as_its_hosts_exit_says() {
    let over = "takenFrom: {operation: old, operationUid: old, since: '2026-03-01T00:00:00Z'}";
    for (host, is_takeover, expected) in [
        ("Releasing", false, ""),
        ("Releasing", true, ""),
        ("Returning drain", false, ""),
        ("Returning drain", true, "h1:Abandoned"),
        ("Passing", true, "h1:Abandoned"),
        ("Abandoning restart", false, "h1:Abandoned"),
        ("Running restart", false, "h1"),
    ] {
        let mut scene = Scene::started("", "", "suspend: true").with_host(host).after(1_000_000);
        let hold = &mut scene.object.status.as_mut().unwrap().holds[0];
        *hold = with(json!(hold), if is_takeover { over } else { "" });
        assert_eq!(scene.pass().holds(), expected, "{host} {is_takeover}");
        assert_ne!(scene.hosts(), "", "it stays until the stored ledger agrees");
        assert_eq!(scene.pass().hosts().is_empty(), !host.starts_with("Running"), "{host}");
    }
}

#[test]
fn a_hold_without_a_host_is_undone_and_a_host_without_a_hold_is_abandoned() {
    let mut scene = Scene::started("", "", "suspend: true");
    scene.hold("host: h3");
    assert_eq!(scene.pass().holds(), "");

    let mut scene = Scene::started("", "", "").with_host("Running restart, touched: true");
    scene.object.status.as_mut().unwrap().holds.clear();
    assert_eq!(
        [scene.pass().hosts(), scene.holds()],
        ["Abandoning restart#1 | OutcomeUnknown: Retry", "h1:Abandoned"]
    );
    assert!(scene.started_tasks().is_empty());
}

#[test]
fn without_its_objects_a_cancelled_operation_waits_before_it_abandons_a_host() {
    for (spec, host, age, expected) in [
        ("", "Running drain", 1000, "Running drain#1"),
        ("cancel: true", "Due drain", 0, "Returning drain#0"),
        ("cancel: true", "Running drain", 29, "Running drain#1"),
        ("cancel: true", "Running drain", 30, "Abandoning drain#1"),
    ] {
        let mut scene = Scene::started("", "", spec).with_host(host);
        scene.problem = Some(Problem::missing("Secret", "ssh"));
        if age > 0 {
            scene.pass();
        }
        assert_eq!(scene.after(age).pass().hosts(), expected, "{spec} {host} {age}");
    }
}

#[test]
fn it_ends_as_failed_if_any_host_did() {
    for (answer, expected) in [(succeeded(), Phase::Succeeded), (failed(), Phase::Failed)] {
        let procedure = "postcheck: [{name: last, RUN}]";
        let mut scene = Scene::started("", procedure, "maxFailures: 1")
            .with_host("Running last, touched: true, restarted: true");
        (1..4).for_each(|position| scene.operation.status.as_mut().unwrap().cursor.taken.insert(position));
        let now = scene.now;
        scene.hear(answer).answer(|task| match task {
            Task::Checks(_) => health(now, Some(0)),
            _ => reply(Reply::Closed),
        });
        assert_eq!(scene.pass().pass().operation.state().phase, expected);
    }
}

#[test]
fn a_restored_operation_keeps_its_id_and_its_plan() {
    let mut scene = Scene::started("", "", "");
    let stored = scene.operation.state().clone();
    scene.operation.metadata.uid = Some("restored".into());
    let status = scene.pass().operation.state();
    assert_eq!((&status.operation_id, &status.plan), (&stored.operation_id, &stored.plan));
}

#[test]
fn an_older_run_key_is_a_revert_unless_another_operation_wants_the_newer_on_that_host() {
    for (other, skipped) in [
        ("runKey: v2", 4),
        ("runKey: v2, hosts: [h1]", 1),
        ("runKey: v2, fleet: staging", 0),
        ("runKey: v2, procedure: other", 0),
        ("runKey: v3", 0),
    ] {
        let mut scene = Scene::started("", "", "runKey: v1").after(60);
        scene.operation.status.as_mut().unwrap().cursor.opening = Opening::Vetting;
        scene.siblings.push(Arc::new(RollingOperation::new("other", with(json!({"hosts": ["*"]}), other))));
        let marks = Marks { notes: with(json!({}), "runKey: v2"), has_completed: true, ..Marks::default() };
        let by_host = (1..=4).map(|number| (format!("h{number}"), Ok(marks.clone()))).collect();
        scene.hear(Observation::Marks(Arc::new(FoundMarks { by_host, alive: Vec::new() })));
        assert_eq!(scene.operation.state().progress.skipped, skipped, "{other}");
    }
}

#[test]
fn a_finalizer_or_a_first_status_that_does_not_come_is_shown() {
    let lacks: [fn(&mut Scene); 3] = [
        |scene| scene.object.metadata.finalizers = None,
        |scene| scene.operation.metadata.finalizers = None,
        |scene| scene.object.status = None,
    ];
    for lack in lacks {
        let mut scene = Scene::started("", "", "");
        lack(&mut scene);
        for (seconds, expected) in [(29, "Admitting"), (1, "Admitting Records"), (1, "Admitting Records")] {
            scene = scene.after(seconds);
            assert_eq!(scene.pass().phase(), expected);
            assert!(scene.started_tasks().is_empty());
        }
    }
}
