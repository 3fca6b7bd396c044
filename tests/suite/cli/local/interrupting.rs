//! A roll goes on only while a command drives it, and the next goes on from there.

use rollgate_lab::Signal;

use super::*;

#[test]
fn ctrl_c_lets_the_host_in_flight_finish_a_second_leaves_and_watch_goes_on() {
    let laptop = Laptop::new(3).with_manifests(json!({}));
    (1..=2).for_each(|n| laptop.web(n).pause_at("restart"));
    let mut first = Terminal::start(&laptop.rollgate("run -f roll.yaml"));
    laptop.web(1).wait_for("restart");
    first.press_ctrl_c();
    first.says(&["No further host starts", "rollgate watch roll"]);
    laptop.web(1).let_go("restart");
    assert_eq!(first.exit_code(), Some(130));
    laptop.assert_actions(&[ROLLED, UNTOUCHED, UNTOUCHED]);
    assert_eq!(laptop.web(1).relay().connections(), 1, "Ctrl-C has reached ssh");
    assert!(
        items(&laptop.fleet_status()["holds"]).is_empty()
            && laptop.fleet_status()["sharing"]["signIn"].is_null()
    );

    let mut second = Terminal::start(&laptop.rollgate("watch roll"));
    laptop.web(2).wait_for("restart");
    second.press_ctrl_c();
    second.says(&["Ctrl-C again"]);
    second.press_ctrl_c();
    assert_eq!(second.exit_code(), Some(130));
    laptop.run("status roll").ends(0, &["No process drives roll now"]);
    laptop.web(2).let_go("restart");
    laptop.run("watch roll").ends(0, &["3 of 3 hosts done"]);
    laptop.assert_actions(&[ROLLED; 3]);
}

#[test]
fn a_halt_lets_the_rest_of_its_batch_finish_and_a_decision_drives_on() {
    let laptop = Laptop::new(3).with_manifests(with(in_batches_of(2), json!({"strategy": "Free"})));
    laptop.web(1).pause_at("restart");
    laptop.web(1).fail_at("resume");
    laptop.web(2).pause_at("restart");
    let roll = laptop.start(&[], "run -f roll.yaml");
    (1..=2).for_each(|n| laptop.web(n).wait_for("restart"));
    laptop.web(1).let_go("restart");
    roll.says("StepFailed");
    laptop.web(2).let_go("restart");
    roll.ends(2);
    laptop.assert_actions(&[&["drain", "restart", "refused"], ROLLED, UNTOUCHED]);

    laptop.web(1).repair();
    laptop.run("retry roll").ends(0, &["accepted", "3 of 3 hosts done"]);
    laptop.assert_actions(&[&["drain", "restart", "refused", "resume"], ROLLED, ROLLED]);
}

#[test]
fn a_command_drives_what_it_names_and_nothing_else_that_is_stored() {
    let laptop = Laptop::new(2).with_manifests(json!({}));
    laptop.run("apply -f roll.yaml").ends(0, &["RollingOperation \"roll\" is applied"]);
    laptop.run("hold default web1 --reason disk --procedure default").ends(0, &["Held: web1"]);
    laptop.run("can-take default web2").ends(2, &["No:"]);
    laptop.run("release default web1").ends(0, &["is released"]);
    laptop.run("start default --hosts web2").ends(0, &["1 of 1 host done"]);
    laptop.assert_actions(&[&["drain", "resume"], ROLLED]);
    assert_eq!(laptop.store.read("rollingoperations/roll").unwrap()["status"]["observedGeneration"], -1);

    laptop.run("suspend roll --reason later").ends(0, &[]);
    let watch = laptop.start(&[], "watch roll");
    watch.says("spec.suspend");
    laptop.run("cancel roll").ends(0, &["is cancelled"]);
    watch.ends(2);
    laptop.assert_actions(&[&["drain", "resume"], ROLLED]);
}

#[test]
fn after_a_kill_the_next_roll_says_what_is_in_its_way_and_a_cancel_clears_that() {
    let laptop = Laptop::new(2).with_manifests(json!({}));
    laptop.web(1).pause_at("restart");
    let killed = laptop.start(&[], "run -f roll.yaml");
    laptop.web(1).wait_for("restart");
    killed.process.signal(Signal::KILL);
    killed.process.wait();
    laptop.web(1).let_go("restart");

    let next = laptop.start(&[], "exec --hosts web2 --no-check -- svc mark next");
    next.says("roll is unfinished");
    next.says("roll of HostFleet default/default");
    laptop.run("cancel roll").ends(2, &["Cancelled"]);
    next.ends(0);
    laptop.assert_actions(&[ROLLED, &["next"]]);
}

#[test]
fn a_process_that_has_slept_while_its_connections_died_goes_on() {
    let laptop = Laptop::new(2).with_manifests(json!({}));
    laptop.web(1).pause_at("restart");
    let roll = laptop.start(&[], "run -f roll.yaml");
    laptop.web(1).wait_for("restart");
    roll.process.signal(Signal::STOP);
    laptop.hosts.iter().for_each(|host| host.relay().cut());
    laptop.web(1).let_go("restart");
    wait_until("the new service", || laptop.web(1).log().count("ready") == 2);
    roll.process.signal(Signal::CONT);
    roll.ends(0);
    laptop.assert_actions(&[ROLLED; 2]);
}

#[test]
fn ctrl_c_at_the_last_host_starts_no_further_operation() {
    let laptop = Laptop::new(2);
    let next = manifest("RollingOperation", "next", json!({"hosts": ["web2"]}));
    laptop
        .user
        .home()
        .write("two.yaml", &format!("{}\n{next}", laptop.manifests(json!({"hosts": ["web1"]}))))
        .unwrap();
    laptop.web(1).pause_at("resume");
    let mut terminal = Terminal::start(&laptop.rollgate("run -f two.yaml"));
    laptop.web(1).wait_for("resume");
    terminal.press_ctrl_c();
    terminal.says(&["No further host starts"]);
    laptop.web(1).let_go("resume");
    assert_eq!(terminal.exit_code(), Some(130));
    terminal.says(&["rollgate watch next"]);
    laptop.assert_actions(&[ROLLED, UNTOUCHED]);
}

#[test]
fn a_release_that_outlasts_its_command_says_how_it_goes_on() {
    let laptop = Laptop::new(1).with_manifests(json!({}));
    laptop.run("apply -f roll.yaml").ends(0, &[]);
    laptop.run("hold default web1 --reason disk --procedure default").ends(0, &[]);
    laptop.web(1).pause_at("resume");
    let said =
        laptop.run("release default web1 --timeout 1s").ends(2, &["goes on with `rollgate watch hold-"]).out;
    laptop.web(1).let_go("resume");
    laptop.run(said.split('`').nth(1).unwrap().trim_start_matches("rollgate ")).ends(0, &[]);
    laptop.assert_actions(&[&["drain", "resume"]]);
    assert!(items(&laptop.fleet_status()["holds"]).is_empty());
}
