//! Each error names a next step. None of these reaches a host or a cluster.

use std::fs;

use tempfile::TempDir;

use super::*;

const FLEET: &str = "
apiVersion: rollgate.io/v1alpha1
kind: HostFleet
metadata: {name: web, namespace: default}
spec:
  hosts: [{name: 'web[1:2].invalid'}]
  ssh: {user: ops}
  checks: [{name: up, command: {argv: ['true']}}]
---
apiVersion: rollgate.io/v1alpha1
kind: Procedure
metadata: {name: restart}
spec:
  restart: [{name: restart, command: {argv: ['true']}}]
";

/// A folder with files, and a local store that has `FLEET`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        for (name, text) in [
            ("fleet.yaml", FLEET),
            ("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}}"),
            ("list.yaml", "{apiVersion: v1, kind: list, items: []}"),
            ("values.yaml", "replicas: 2"),
            ("hosts.ini", "[web]\nweb1 zone=a\n"),
            ("hosts.txt", "web1\n"),
            ("empty", ""),
        ] {
            fs::write(desk.0.path().join(name), text).unwrap();
        }
        run(desk.command("apply -f fleet.yaml --state state")).ends(0, &[]);
        desk
    }

    fn command(&self, words: &str) -> Command {
        let mut command = offline(&words.split(' ').collect::<Vec<_>>());
        command.env("HOME", self.0.path()).current_dir(self.0.path());
        command
    }

    #[track_caller]
    fn refuses(&self, mistakes: &[(&str, &str, &str)]) {
        for &(words, cause, next_step) in mistakes {
            run(self.command(&format!("--state state {words}"))).ends(1, &[cause, next_step]);
        }
    }
}

#[test]
fn a_wrong_file() {
    Desk::new().refuses(&[
        ("plan -f nowhere.yaml", "cannot read nowhere.yaml", "; check the path"),
        ("plan -f pod.yaml", "have no HostFleet", "`rollgate init`"),
        ("plan -f values.yaml", "it has no apiVersion", "; add one"),
        ("plan -f fleet.yaml -f list.yaml", "v1 has no kind \"list\"", "did you mean `List`?"),
        ("apply -f pod.yaml", "nothing that Rollgate applies", "name others with -f"),
        ("apply -f fleet.yaml -n other", "not the one given with -n", "; leave -n out"),
        ("check -f pod.yaml", "no such HostFleet", "; add its file with -f"),
        ("status --ssh-config nowhere", "cannot read nowhere", "after --ssh-config"),
        ("init etcd empty", "cannot write empty", "name another folder"),
        ("import empty", "lists no host", "one host a line"),
        ("import hosts.txt --vars zone", "has no variables", "; leave --vars out"),
        ("import hosts.ini --vars colour", "which no host has", "`import` lists them"),
    ]);
}

#[test]
fn an_unknown_name() {
    Desk::new().refuses(&[
        ("retry roll", "has no RollingOperation \"roll\"", "`rollgate run -f FILE`"),
        ("get schedule nightly", "has no RollingSchedule", "`rollgate apply -f FILE`"),
        ("hosts mail", "has no HostFleet \"mail\"", "; it has web"),
        ("status web", "has no RollingOperation \"web\"", "`rollgate hosts web --state state`"),
        ("check fleet.yaml", "has no HostFleet \"fleet.yaml\"", "take after -f"),
        ("check mail -f fleet.yaml", "no such HostFleet", "; they have web"),
        ("history mail", "has a host \"mail\"", "`rollgate hosts --state state` lists them"),
        ("plan -f fleet.yaml --host mail", "has a host \"mail\"", "without --host"),
        ("retire web mail --reason dead", "is not in the fleet", "`rollgate hosts web`"),
        ("release web web1.invalid", "nothing to release", "`rollgate hosts --out --state state`"),
        ("start restart --fleet web --hosts mail --dry-run", "matches no host", "; it has web1.invalid"),
        ("start restart --fleet web --hosts all,!web* --dry-run", "no host is left", "take out a pattern"),
    ]);
}

#[test]
fn another_file_for_the_same_fleet() {
    let desk = Desk::new();
    let guards =
        "  budgets: [{name: a, maxUnavailable: 1}]\n  windows: [{start: '0 2 * * *', duration: 1h}]\n  ssh:";
    fs::write(desk.0.path().join("guarded.yaml"), FLEET.replace("  ssh:", guards)).unwrap();
    let apply = |file: &str| run(desk.command(&format!("apply -f {file} --state state"))).ends(0, &[]).err;
    assert_eq!(apply("guarded.yaml") + &apply("guarded.yaml"), "");
    assert_mentions(&apply("fleet.yaml"), &["has lost its budgets, windows", "apply its earlier file"]);
}

#[test]
fn a_store_that_cannot_be_opened() {
    let desk = Desk::new();
    fs::create_dir_all(desk.0.path().join("odd/store.db/inside")).unwrap();
    for (words, cause, next_step) in [
        ("status --state empty", "cannot keep the state", "name another folder"),
        ("status --state odd", "cannot use", "; check its permissions"),
        ("status --kubeconfig nowhere", "no cluster to talk to", "--local"),
    ] {
        run(desk.command(words)).ends(1, &[cause, next_step]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    let ran = offline(&["init"]).stdout(full).output().unwrap();
    assert_eq!(ran.status.code(), Some(1));
    assert_mentions(
        &String::from_utf8_lossy(&ran.stderr),
        &["cannot write the output", "; send it elsewhere"],
    );
}
