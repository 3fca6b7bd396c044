//! A journal on a small disk of its own, in a private mount namespace.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::commands::output;
use super::local::Local;
use crate::host::contract::{Epoch, Fixture, finished, open};
use crate::host::transport::*;

/// A shell that holds the namespace. The state directory is a link into it.
struct Disk(Child);

impl Disk {
    fn mount(host: &Local) -> Self {
        let point = host.path("disk");
        fs::create_dir(&point).unwrap();
        let script = r#"while read -r options; do mount -t tmpfs -o "$options" tmpfs "$0"; echo $?; done"#;
        let mut holder = Command::new("unshare");
        holder.args(["--mount", "sh", "-c", script]).arg(&point).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut disk = Self(holder.spawn().unwrap());
        disk.set("size=1m");
        let inside = format!("/proc/{}/root{}", disk.0.id(), point.display());
        std::os::unix::fs::symlink(inside, host.stage.state_dir()).unwrap();
        disk
    }

    fn set(&mut self, options: &str) {
        writeln!(self.0.stdin.as_mut().unwrap(), "{options}").unwrap();
        assert_eq!(BufReader::new(self.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap(), "0");
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        self.0.wait().ok();
    }
}

#[track_caller]
fn assert_storage(answer: Answer, cause: &str) {
    assert!(matches!(&answer, Answer::Refused(Refusal::Storage(why)) if why.contains(cause)), "{answer:?}");
}

pub async fn a_read_only_journal_refuses_steps_and_still_answers(host: &Local) {
    let mut disk = Disk::mount(host);
    let epoch = Epoch::open(host, 1).await;
    let [before, after] = ["before", "after"].map(|key| epoch.exiting(key));
    epoch.send(&before).await;
    disk.set("remount,ro");
    assert_eq!(epoch.send(&before).await, finished(0, "before"));
    assert_eq!(open(host, 1).await, Opened::Ready(epoch.identity.clone()));
    assert!(
        matches!(open(host, 2).await, Opened::Refused(Refusal::Storage(why)) if why.contains("Read-only"))
    );
    assert_storage(epoch.send(&after).await, "Read-only");
    assert_storage(epoch.send(&epoch.closing("after")).await, "Read-only");
    assert_eq!(host.runs("after"), 0);
    disk.set("remount,rw");
    assert_eq!(epoch.send(&after).await, finished(0, "after"));
}

pub async fn a_step_that_fills_the_disk_keeps_its_result(host: &Local) {
    let _disk = Disk::mount(host);
    let epoch = Epoch::open(host, 1).await;
    let filler = host.stage.state_dir().join("filler");
    let fill = epoch.starting("fill", Program::Script(format!("seq 99999; cat /dev/zero >{filler:?}")));
    let answer = epoch.send(&fill).await;
    let kept = output(answer.clone());
    assert!(kept.exit_code == 1 && kept.stdout.ends_with("\n99999\n") && kept.stderr.contains("No space"));

    assert!(fs::write(filler.with_extension("more"), [0; 200_000]).is_err());
    assert_eq!(epoch.send(&fill).await, answer);
    let next = epoch.exiting("next");
    assert_storage(epoch.send(&next).await, "No space");
    assert_storage(epoch.send(&epoch.closing("next")).await, "No space");
    assert_eq!(host.runs("next"), 0);
    fs::remove_file(filler).unwrap();
    assert_eq!(epoch.send(&next).await, finished(0, "next"));
}
