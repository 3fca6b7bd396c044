//! How answers, decisions and stops move a host.

use super::scene::{Scene, failed, health, reply, silent, succeeded};
use crate::engine::{Ended, Reply, Task, host};

const ROLLBACK: &str = "rollback: {after: [restart], steps: [{name: undo, RUN}]}";
const IGNORED: &str = "restart: [{name: restart, RUN, ignoreFailure: true}]";

#[test]
fn a_restart_that_ends_leads_on_or_halts() {
    let (lost, killed) = (|| reply(Reply::Lost), || reply(Reply::TimedOut(Ended::default())));
    for (procedure, spec, answer, expected) in [
        ("", "", succeeded(), "Running checks#1"),
        ("", "", reply(Reply::Closed), "Running restart#2"),
        ("", "", failed(), "Halted restart#1 | StepFailed: Retry MarkDone SkipHost"),
        (IGNORED, "", failed(), "Running checks#1"),
        (IGNORED, "", lost(), "Halted restart#1 | OutcomeUnknown: Retry MarkDone SkipHost"),
        (ROLLBACK, "", failed(), "Running undo#1"),
        (ROLLBACK, "", killed(), "Halted restart#1 | StepTimedOut: Retry MarkDone SkipHost"),
        ("", "maxFailures: 1", failed(), "Abandoning restart#1"),
        ("", "maxFailures: 1", killed(), "Abandoning restart#1"),
        ("", "maxFailures: 1", lost(), "Halted restart#1 | OutcomeUnknown: Retry MarkDone SkipHost"),
        (ROLLBACK, "cancel: true", failed(), "Abandoning restart#1"),
    ] {
        let mut scene = Scene::started("", procedure, spec).with_host("Running restart, touched: true");
        assert_eq!(scene.hear(answer.clone()).hosts(), expected, "{procedure} {spec} {answer:?}");
    }
}

#[test]
fn a_decision_takes_effect_once_the_attempt_cannot_run_any_more() {
    for (answer, decision, expected) in [
        (failed(), "Retry", "Running restart#2"),
        (failed(), "MarkDone", "Running checks#1"),
        (failed(), "SkipHost", "Abandoning restart#1"),
        (failed(), "Approve", "Halted restart#1 | StepFailed: Retry MarkDone SkipHost"),
        (silent(), "Retry", "Running restart#1"),
        (silent(), "MarkDone", "Running restart#1"),
        (silent(), "SkipHost", "Running restart#1"),
    ] {
        let mut scene =
            Scene::started("", "", "").with_host("Running restart, touched: true, deadline: null");
        assert_eq!(scene.hear(answer.clone()).decide(decision).hosts(), expected, "{answer:?} {decision}");
    }
}

#[test]
fn what_is_read_back_comes_before_the_decision() {
    for (decision, read_back, expected) in [
        ("Retry", reply(Reply::Closed), "Running restart#2"),
        ("Retry", succeeded(), "Running checks#1"),
        ("MarkDone", failed(), "Running checks#1"),
        ("SkipHost", reply(Reply::Closed), "Abandoning restart#1"),
        ("SkipHost", succeeded(), "Abandoning checks#0"),
    ] {
        let host = format!("Running restart, touched: true, unsettled: true, decided: {decision}");
        assert_eq!(
            Scene::started("", "", "").with_host(&host).hear(read_back).hosts(),
            expected,
            "{decision}"
        );
    }
}

#[test]
fn beside_a_failure_only_a_host_that_has_restarted_goes_on() {
    for (other, expected) in [
        ("Due drain", "Due drain#0"),
        ("Due restart, touched: true", "Due restart#0"),
        ("Due restart, touched: true, restarted: true", "Running restart#1"),
        ("Due resume, touched: true, restarted: true", "Running resume#1"),
    ] {
        // The failure is heard in the very pass in which the other host becomes due.
        let mut scene = Scene::started("", "", "strategy: Free").with_host("Running restart, touched: true");
        scene.pass().answer(|_| failed());
        let hosts = scene.with_host(other).pass().hosts();
        assert_eq!(hosts.split(" | ").nth(1), Some(expected), "{hosts}");
    }
}

#[test]
fn a_cancel_gives_back_what_is_untouched_and_finishes_what_has_restarted() {
    for (on_cancel, host, expected) in [
        ("Hold", "Due drain", "Returning drain#0"),
        ("Hold", "Due restart, touched: true", "Abandoning restart#0"),
        ("Resume", "Due restart, touched: true", "Running checks#1"),
        ("Hold", "Due resume, touched: true, restarted: true", "Running resume#1"),
        ("Resume", "Halted restart, touched: true", "Abandoning restart#1"),
        ("Hold", "Halted drain, unsettled: true", "Running drain#1"),
        ("Hold", "Running drain", "Running drain#1"),
    ] {
        let mut scene =
            Scene::started("", "", &format!("cancel: true, onCancel: {on_cancel}")).with_host(host);
        assert_eq!(scene.pass().hosts(), expected, "{on_cancel} {host}");
        let may_start = |task: &Task| matches!(task, Task::Step(step) if step.may_start);
        assert_eq!(
            scene.started_tasks().iter().any(|(_, task)| may_start(task)),
            host.contains("restarted"),
            "{host}"
        );
    }
}

#[test]
fn a_linear_batch_takes_each_step_together() {
    for (strategy, expected) in
        [("Linear", "Running drain#1 | Due restart#0"), ("Free", "Running drain#1 | Running restart#1")]
    {
        let scene = Scene::started("", "", &format!("strategy: {strategy}")).with_host("Running drain");
        assert_eq!(scene.with_host("Due restart, touched: true").pass().hosts(), expected);
    }
}

#[test]
fn a_host_is_resumed_only_after_its_checks_have_passed_for_long_enough() {
    for (age, passed_for, expected) in [
        (9, Some(4), "Running checks#1"),
        (9, Some(5), "Running resume#1"),
        (59, None, "Running checks#1"),
        (60, None, "Halted checks#1 | ReadyTimeout: Retry SkipHost"),
    ] {
        let scene = Scene::started("", "stableFor: 5s", "")
            .with_host("Running checks, touched: true, restarted: true");
        let mut scene = scene.after(age);
        assert_eq!(scene.hear(health(scene.now, passed_for)).hosts(), expected, "{age} {passed_for:?}");
    }
}

#[test]
fn a_stored_host_is_stored_again_as_it_was() {
    let cause = "rollback: {step: null, attempt: 0, reason: SoakFailed, message: m}";
    for words in [
        "Due drain, prepared: true, notified: [a], deadline: '2026-03-02T12:00:15Z'",
        "Running restart, touched: true, drained: true, unsettled: true, decided: MarkDone",
        "Halted resume, touched: true, restarted: true, unsettled: true",
        "Halted",
        "Finished, unchanged: true",
        "Marking, reverting: true, touched: true, marks: {serial: 2, pending: true}",
        &format!("Releasing, {cause}"),
        "Returning drain",
        "Passing",
        "Abandoning restart, unsettled: true",
        "Abandoning restart, epoch: 0",
    ] {
        let stored = Scene::started("", "", "").with_host(words).operation.status.unwrap();
        let mut status = stored.clone();
        host::store(host::load(&mut status), &mut status);
        assert_eq!(status, stored, "{words}");
    }
}
