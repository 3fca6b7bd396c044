//! Machines that share a `stateDir`, or have a copy of one. Each has its traits in namespaces of its own.

use std::fs;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use tokio::process::Command;

use super::local::{Local, installed};
use crate::api::{HostFleet, Notes};
use crate::host::contract::{Fixture, finished, launch};
use crate::host::runner::{self, Reply, Request, Shell};
use crate::host::transport::*;
use crate::plan::fixtures::yaml;
use crate::plan::{Fleet, Marks, MarksRequest, NotesWrite};

/// Takes the traits and then the shell's command line. Only the namespaces that `unshare` has made see any of it.
const DISGUISE: &str = r#"PATH=/usr/bin:/bin
    echo "$1" >/proc/sys/kernel/hostname
    mount -t tmpfs none /sys/class/net
    for card in bmc:be:3a ${2:+eth0:$2}; do
        mkdir -p "/sys/class/net/${card%%:*}/device"
        echo 0 >"/sys/class/net/${card%%:*}/addr_assign_type"
        echo "${card#*:}" >"/sys/class/net/${card%%:*}/address"
    done
    : >/sys/class/net/bmc/device/bInterfaceClass
    mount -t tmpfs none /etc
    mkdir /etc/ssh
    [ -z "$3" ] || echo "$3" >/etc/machine-id
    [ -z "$4" ] || echo "ssh-ed25519 $4 root" >/etc/ssh/ssh_host_ed25519_key.pub
    shift 4
    PATH=$0 exec "$@""#;

#[derive(Clone, Copy)]
struct Guise<'a> {
    disk: &'a Local,
    address: &'a str,
    name: &'a str,
    card: &'a str,
    system: &'a str,
    key: &'a str,
    key_is_in_etc: bool,
    /// The other host of its fleet: its address, and its key unless it is down.
    neighbour: (&'a str, Option<&'a str>),
}

#[async_trait]
impl Shell for Guise<'_> {
    async fn host_key(&self, machine: &Machine) -> Result<String, HostError> {
        let key = if machine.login.address == self.address { Some(self.key) } else { self.neighbour.1 };
        key.map(String::from).ok_or_else(|| HostError::Unreachable("down".into()))
    }

    async fn converse(&self, _: &Machine, request: Request) -> Result<Reply, HostError> {
        let mut shell = Command::new(installed("unshare"));
        shell.args(["--mount", "--uts", "/bin/sh", "-ec", DISGUISE]).arg(self.disk.path("bin"));
        shell.args([self.name, self.card, self.system, if self.key_is_in_etc { self.key } else { "" }]);
        shell.arg(self.disk.path("bin/sh"));
        self.disk.converse_by(shell, request).await
    }
}

#[derive(Debug, PartialEq)]
enum Taken {
    Same,
    InDoubt,
    Another,
}

impl<'a> Guise<'a> {
    fn server(disk: &'a Local) -> Self {
        Self {
            disk,
            address: "a",
            name: "web1",
            card: "02:01",
            system: "s1",
            key: "k1",
            key_is_in_etc: true,
            neighbour: ("elsewhere", None),
        }
    }

    fn machine(&self) -> Machine {
        let hosts = format!("hosts: [{{name: {}}}, {{name: {}}}]", self.address, self.neighbour.0);
        let spec = yaml(&format!("{hosts}\nchecks: [{{name: up, tcp: {{port: 22}}}}]"));
        let fleet = Fleet::new(&HostFleet::new("fleet", spec), &[]).unwrap();
        let login = Login { address: self.address.into(), port: 22, user: "root".into() };
        Machine { login, fleet: Some(Arc::new(fleet)), ..self.disk.machine() }
    }

    async fn open(&self, epoch: u64) -> String {
        match runner::open(self, &self.machine(), epoch).await.unwrap() {
            Opened::Ready(identity) => identity.journal_id,
            other => panic!("{other:?}"),
        }
    }

    async fn step(&self, journal_id: &str, epoch: u64, name: &str) -> Answer {
        let launch = Some(launch(self.disk.exits(name, 0)));
        let step =
            StepRequest { key: "key".into(), epoch, journal_id: journal_id.into(), boot_id: None, launch };
        runner::step(self, &self.machine(), &step).await.unwrap()
    }

    async fn read(&self) -> Marks {
        runner::marks(self, &self.machine(), &reading()).await.unwrap().unwrap()
    }

    async fn mark(&self, epoch: u64, notes: Notes) -> Marks {
        let (notes, by) = (Some(NotesWrite { epoch, serial: 1, notes }), Some("me".to_owned()));
        let request = MarksRequest {
            notes,
            joined_by: by.clone(),
            completed_by: by.clone(),
            bootstrapped_by: by,
            ..reading()
        };
        runner::marks(self, &self.machine(), &request).await.unwrap().unwrap()
    }
}

fn reading() -> MarksRequest {
    MarksRequest { run: Some("a1".into()), ..MarksRequest::read("patch") }
}

fn notes(run_key: Option<&str>) -> Notes {
    Notes { run_key: run_key.map(String::from), due: vec!["nginx".into()], ..Notes::default() }
}

/// What `later` is taken for, where `earlier` has left its journal and marks.
async fn taken_for(earlier: Guise<'_>, later: Guise<'_>) -> Taken {
    fs::remove_dir_all(earlier.disk.stage.state_dir()).ok();
    let (journal, marks) = (earlier.open(5).await, earlier.mark(5, notes(Some("v1"))).await);
    let found = later.read().await;
    if found == Marks::default() {
        assert_ne!(later.open(4).await, journal);
        later.open(9).await;
        later.mark(9, notes(Some("v2"))).await;
        if earlier.address != later.address {
            assert_eq!((earlier.open(5).await, earlier.read().await), (journal, marks));
        }
        return Taken::Another;
    }
    assert_eq!(later.open(5).await, journal);
    if found == marks {
        return Taken::Same;
    }
    assert_eq!(found, Marks { notes: notes(None), joined_in_doubt: true, has_completed: false, ..marks });
    let again = later.mark(6, notes(Some("v1"))).await;
    assert_eq!((again.notes, again.has_completed), (notes(Some("v1")), true));
    Taken::InDoubt
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_machine_is_known_again_and_a_clone_is_another() {
    for shell in ["dash", "bash", "busybox"] {
        let disk = Local::new(shell);
        let server = Guise::server(&disk);
        let container = Guise { card: "", ..server };
        let nameless = Guise { system: "", ..server };
        let own_sshd = Guise { key_is_in_etc: false, ..server };
        let moved = Guise { address: "b", ..server };
        let cloned_container = Guise { address: "b", name: "db", ..container };
        let cases = [
            ("moved", server, moved, Taken::Same),
            ("moved, renamed and rekeyed", server, Guise { name: "db", key: "k2", ..moved }, Taken::Same),
            ("swapped addresses", server, Guise { neighbour: ("a", Some("k2")), ..moved }, Taken::Same),
            ("rekeyed", own_sshd, Guise { key: "k2", ..own_sshd }, Taken::Same),
            ("a machine id for each boot", server, Guise { system: "s2", ..server }, Taken::Same),
            ("moved with no machine id", nameless, Guise { address: "b", ..nameless }, Taken::Same),
            ("a container renamed", container, Guise { name: "a/b c", ..container }, Taken::Same),
            ("a container moved", container, Guise { address: "b", ..container }, Taken::Same),
            ("reimaged", server, Guise { system: "s2", key: "k2", ..server }, Taken::InDoubt),
            ("a new board", server, Guise { card: "02:02", ..server }, Taken::InDoubt),
            ("replaced", server, Guise { card: "02:02", system: "s2", key: "k2", ..server }, Taken::Another),
            ("a clone", server, Guise { card: "02:02", ..moved }, Taken::Another),
            ("a cloned container", container, cloned_container, Taken::Another),
            ("a second sshd", own_sshd, Guise { address: "b", key: "k2", ..own_sshd }, Taken::Another),
            ("alike, in one fleet", server, Guise { neighbour: ("a", Some("k1")), ..moved }, Taken::Another),
        ];
        for (case, earlier, later, expected) in cases {
            assert_eq!(taken_for(earlier, later).await, expected, "{case}, under {shell}");
        }
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_clone_that_gets_an_address_which_was_left_is_another() {
    let disk = Local::new("dash");
    let server = Guise::server(&disk);
    let moved = Guise { address: "b", ..server };
    let marks = server.mark(1, notes(Some("v1"))).await;
    assert_eq!(moved.read().await, marks);
    assert_eq!(Guise { card: "02:02", ..server }.read().await, Marks::default());
    assert_eq!(moved.read().await, marks);
}

#[tokio::test]
#[ignore = "needs root"]
async fn a_machine_is_not_guessed_at_while_its_double_is_down() {
    let disk = Local::new("dash");
    Guise::server(&disk).open(1).await;
    let double = Guise { address: "b", neighbour: ("a", None), ..Guise::server(&disk) };
    let error = runner::open(&double, &double.machine(), 2).await.unwrap_err();
    assert!(error.to_string().contains("last seen at the address of a"), "{error}");
}

#[tokio::test]
#[ignore = "needs root"]
async fn machines_that_come_at_once_get_one_journal_each() {
    let disk = Local::new("dash");
    let server = Guise::server(&disk);
    let guises = [
        server,
        Guise { address: "b", card: "02:02", ..server },
        Guise { address: "c", system: "s3", neighbour: ("d", Some("k1")), ..server },
        Guise { address: "d", system: "s3", neighbour: ("c", Some("k1")), ..server },
    ];
    let alias = Guise { address: "alias", ..server };
    let all: Vec<_> = guises.iter().chain(&guises).chain([&alias]).collect();
    let ids = join_all(all.iter().map(|guise| guise.open(1))).await;
    assert_eq!((&ids[..4], &ids[8]), (&ids[4..8], &ids[0]));
    for (guise, id) in all.iter().zip(&ids) {
        assert_eq!(guise.step(id, 1, "step").await, finished(0, "step"));
    }
    assert_eq!(disk.runs("step"), 4);
}

#[tokio::test]
#[ignore = "needs root"]
async fn what_is_older_than_the_records_serves_whichever_machine_it_was_for() {
    let disk = Local::new("dash");
    let files = [
        ("journal/id", "1 old\n"),
        ("journal/epoch.7/step.key", "claim old-boot 811 5120 360\ngroup 823 5121\nfinished 3 whole\n"),
        ("marks/notes/patch/00000000000000000007.0000000002", "1 {\"runKey\":\"v1\",\"due\":[\"nginx\"]}\n"),
        ("marks/joined", "1 me\n"),
        ("marks/bootstrap", "1 me\n"),
    ];
    disk.stage.plant("", &files);
    let first = Guise::server(&disk);
    let held = Guise { address: "b", card: "02:02", ..first };
    let by = Some("me".to_owned());
    let marks = Marks { joined_by: by.clone(), bootstrapped_by: by, ..Marks::default() };
    assert_eq!(first.read().await, Marks { notes: notes(Some("v1")), is_presumed: true, ..marks.clone() });

    assert_eq!(held.step("old", 7, "again").await, finished(3, ""));
    assert_eq!(held.open(7).await, "old");
    assert_eq!((held.step("old", 7, "again").await, disk.runs("again")), (finished(3, ""), 0));
    assert_ne!(held.open(8).await, "old");

    let doubted = Marks { notes: notes(None), joined_in_doubt: true, ..marks };
    assert_eq!(first.read().await, doubted);
    first.mark(9, Notes { run_key: Some("v1".into()), ..Notes::default() }).await;
    assert_eq!(held.read().await, doubted);
}
