//! A journal and its marks belong to one machine, though several have one `stateDir`.

use std::fs;
use std::path::PathBuf;

use rollgate_lab::SSHD_PORT;

use super::*;

fn site(hosts: usize) -> (Site, PathBuf) {
    let site = Site::new(hosts);
    let shared = site.web(1).home().join("state");
    site.fleet(json!({"stateDir": shared}));
    (site, shared)
}

fn keyed(more: Value) -> Value {
    with(with(all(), json!({"runKey": "v1"})), more)
}

/// As release 0.1.0 wrote it.
fn write_unsigned(path: PathBuf, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, format!("1 {content}\n")).unwrap();
}

fn write_unsigned_run_key(state_dir: PathBuf) {
    let notes = state_dir.join("marks/notes/default/00001798185600000000.0000000002");
    write_unsigned(notes, r#"{"runKey":"v1"}"#);
}

#[test]
fn hosts_that_share_a_folder_are_each_rolled_once() {
    let (site, _) = site(3);
    site.roll("first", keyed(json!({}))).succeeds();
    site.assert_actions(&[ROLLED; 3]);
    assert_counts(&site.roll("again", keyed(json!({}))).succeeds()["progress"], json!({"skipped": 3}));

    site.roll("together", with(all(), json!({"batchSize": 3, "maxUnavailable": 3}))).succeeds();
    site.assert_actions(&[&ROLLED.repeat(2)[..]; 3]);
}

#[test]
fn balancers_that_share_a_folder_each_run_the_step() {
    let (site, _) = site(3);
    site.describe_hosts(json!([{"name": "web[2:3]", "auxiliary": true, "labels": {"role": "balancer"}}]));
    let everywhere = json!({"runOn": {"selector": role("balancer"), "mode": "All"}});
    site.procedure(json!({"drain": [with(mark("remove"), everywhere)]}));
    site.roll_all().succeeds();
    site.assert_actions(&[&["restart", "resume"], &["remove"], &["remove"]]);
}

#[test]
fn a_machine_keeps_its_marks_under_another_name_and_shares_none_with_a_host_beside_it() {
    let (site, _) = site(1);
    let host = site.web(1);
    let direct = format!("[{}]:{SSHD_PORT} {}\n", host.address(), host.host_key().public);
    site.ssh_secret(json!({"known_hosts": site.known_hosts() + &direct}));
    let entry = |name, port| json!({"name": name, "address": host.address(), "port": port});
    site.roll("first", keyed(json!({}))).succeeds();

    // By all that a shell can see, these two are one machine.
    site.fleet(json!({"hosts": [site.host_entries()[0], entry("twin", SSHD_PORT)]}));
    assert_counts(
        &site.roll("twin", keyed(json!({}))).succeeds()["progress"],
        json!({"done": 1, "skipped": 1}),
    );

    site.fleet(json!({"hosts": site.host_entries(), "stateDir": host.home().join("other")}));
    site.roll("afresh", keyed(json!({}))).succeeds();
    site.fleet(json!({"hosts": [entry("renamed", SSHD_PORT)]}));
    site.roll("renamed", keyed(json!({}))).succeeds();
    assert_eq!(host.log().count("restart"), 3);
}

#[test]
fn an_unsigned_run_key_spares_only_a_host_that_has_its_folder_to_itself() {
    let (alone, folder) = site(1);
    write_unsigned_run_key(folder);
    alone.roll("again", keyed(json!({}))).succeeds();
    alone.assert_untouched();

    let (site, shared) = site(2);
    write_unsigned_run_key(shared);
    site.roll("one", keyed(only(&["web2"]))).succeeds();
    site.assert_actions(&[UNTOUCHED, ROLLED]);
    site.roll("all", keyed(json!({}))).succeeds();
    site.assert_actions(&[ROLLED; 2]);
}

#[test]
fn an_unsigned_joined_mark_in_a_shared_folder_neither_skips_a_host_nor_joins_it_twice() {
    let (site, shared) = site(2);
    write_unsigned(shared.join("marks/joined"), "earlier");
    site.describe_hosts(json!([{"name": "web[1:2]", "joining": true}]));
    site.web(2).crash_service();
    site.procedure(json!({"type": "ScaleOut", "drain": null, "restart": [svc("start")], "resume": null}));
    let grow = site.roll("grow", only(&["web2"]));
    grow.is_blocked("InvalidSpec", &["web2", "in doubt", "marks/joined"]);
    site.assert_untouched();

    site.describe_hosts(json!([{"name": "web2", "joining": true}]));
    fs::remove_file(shared.join("marks/joined")).unwrap();
    grow.succeeds();
    site.assert_actions(&[UNTOUCHED, &["start"]]);
}
