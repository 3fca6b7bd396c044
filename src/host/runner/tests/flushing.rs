//! What is flushed to disk, by each kind of `sync`.

use super::files::{put, spec};
use super::local::{Local, installed};
use crate::host::Transport;
use crate::host::contract::{Fixture, finished, launch};
use crate::plan::MarksRequest;

#[tokio::test]
async fn only_the_journal_the_marks_and_the_written_file_are_flushed() {
    for tools in ["dash", "uutils", "busybox"] {
        let host = Local::new(tools);
        let (strace, log) = (installed("strace"), host.path("calls"));
        let calls = "trace=sync,syncfs,fsync,fdatasync";
        let real = host.path("real/sync");
        host.install("sync", &format!("exec {strace:?} -qqyA -e {calls} -o {log:?} {real:?} \"$@\""));
        assert_eq!(put(&host, "key", spec(&host), b"new").await, (0, String::new()));
        let joined = MarksRequest { joined_by: Some("me".into()), ..MarksRequest::read("any") };
        host.marks(&host.machine(), &joined).await.unwrap().unwrap();

        let calls = host.stage.read("calls");
        assert!(calls.lines().all(|call| call.starts_with("fdatasync(")), "{tools}: {calls}");
        for flushed in ["/step.key>", "/epoch.1>", "/marks>", "/etc/.rollgate.", "/etc>"] {
            assert!(calls.contains(flushed), "{tools}: {calls}");
        }
    }
}

#[tokio::test]
async fn a_sync_that_takes_no_files_still_serves() {
    let host = Local::new("dash");
    host.install("sync", "[ \"$1\" != -d ] || { echo 'sync: invalid option' >&2; exit 1; }");
    assert_eq!(host.run("key", launch(host.exits("key", 0))).await, finished(0, "key"));
}
