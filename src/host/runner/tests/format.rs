//! What the runner makes of the files and tools that it finds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::local::{Local, RUNNER_TOOLS};
use crate::api::Notes;
use crate::host::contract::{Epoch, Fixture, open};
use crate::host::transport::*;
use crate::plan::{Marks, MarksRequest};

/// Journals like this exist on hosts. Never edit it: add another for a new format.
const FORMAT_1: [(&str, &str); 12] = [
    ("id", "1 6f1c0b0e-3a52-4d0c-9d57-0c3f4f1f2a77\n"),
    ("epoch.7/step.failed", "claim old-boot 811 5120 360\ngroup 823 5121\nfinished 3 whole\n"),
    ("epoch.7/stdout.failed", "out\n"),
    ("epoch.7/stderr.failed", "err\n"),
    ("epoch.7/step.partial", "claim old-boot 840 5200 361\ngroup 851 5201\nfinished 0 partial\n"),
    ("epoch.7/step.late", "claim old-boot 902 5300 362\ngroup 914 5301\ntimed-out 143 whole\n"),
    ("epoch.7/step.closed", "closed\n"),
    ("epoch.7/step.unstarted", "claim old-boot 950 5400 363\nclosed\n"),
    ("epoch.7/step.rebooted", "claim old-boot 1 0 364\ngroup 1 0\n"),
    // A power cut can leave these three.
    ("epoch.7/step.empty", ""),
    ("epoch.7/step.torn", "claim old-boot 990 5500 365\ngroup 999 5501\nfinished 1"),
    ("epoch.7/step.zeroes", "\0\0\0\0\0\0\0\0"),
];

pub async fn a_format_1_journal_still_opens(host: &Local) {
    host.stage.plant("journal", &FORMAT_1);
    assert_eq!(open(host, 6).await, Opened::Refused(Refusal::OldEpoch(7)));
    let epoch = Epoch::open(host, 7).await;
    assert_eq!(epoch.identity.journal_id, "6f1c0b0e-3a52-4d0c-9d57-0c3f4f1f2a77");
    let failed = Output { exit_code: 3, stdout: "out\n".into(), stderr: "err\n".into(), truncated: false };
    for (key, answer) in [
        ("failed", Answer::Finished(failed)),
        ("partial", Answer::Finished(Output { truncated: true, ..Output::default() })),
        ("late", Answer::TimedOut(Output { exit_code: 143, ..Output::default() })),
        ("closed", Answer::Closed),
        ("unstarted", Answer::Closed),
        ("rebooted", Answer::Lost),
        ("empty", Answer::Lost),
        ("torn", Answer::Lost),
        ("zeroes", Answer::Lost),
    ] {
        assert_eq!((epoch.send(&epoch.exiting(key)).await, host.runs(key)), (answer, 0));
    }

    host.stage.plant("journal", &[("unknown-to-this-version", "")]);
    assert_eq!(open(host, 8).await, Opened::Ready(epoch.identity));
    let kept = |name| host.stage.state_dir().join("journal").join(name).exists();
    assert!(!kept("epoch.7") && kept("unknown-to-this-version"));
}

pub async fn an_unknown_format_is_refused(host: &Local) {
    let epoch = Epoch::open(host, 1).await;
    for folder in [host.stage.state_dir(), host.stage.state_dir().join("journal")] {
        assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o700);
    }
    host.stage.plant("journal", &[("id", &format!("2 {}\n", epoch.identity.journal_id))]);
    let step = host.step(&host.machine(), &epoch.exiting("key")).await;
    for error in [step.unwrap_err(), host.open(&host.machine(), 2).await.unwrap_err()] {
        assert!(matches!(&error, HostError::Denied(why) if why.contains("has format \"2\"")), "{error}");
    }
    assert_eq!(host.runs("key"), 0);
}

pub async fn a_reused_pid_is_not_the_step(host: &Local) {
    let epoch = Epoch::open(host, 1).await;
    let mut stranger = Command::new("sleep").arg("100").process_group(0).spawn().unwrap();
    let (pid, boot) = (stranger.id(), &epoch.identity.boot_id);
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let start = stat.rsplit_once(") ").unwrap().1.split(' ').nth(19).unwrap();
    let entry = |boot: &str, start: &str| format!("claim {boot} {pid} {start} 0\ngroup {pid} {start}\n");
    let (reused, of_old_boot) = (entry(boot, "1"), entry("old-boot", start));
    host.stage.plant("journal", &[("epoch.1/step.a", &reused), ("epoch.1/step.b", &of_old_boot)]);
    assert_eq!(epoch.send(&epoch.closing("a")).await, Answer::Lost);
    assert_eq!(epoch.send(&epoch.closing("b")).await, Answer::Lost);

    host.stage.plant("journal", &[("epoch.1/step.c", &entry(boot, start))]);
    assert_eq!(open(host, 2).await, Opened::Busy);
    assert_eq!(stranger.try_wait().unwrap(), None);
    stranger.kill().unwrap();
    // Not reaped yet, as in a container without an init.
    Epoch::open(host, 2).await;
    stranger.wait().unwrap();
}

pub async fn a_missing_tool_is_named(host: &Local) {
    for tool in RUNNER_TOOLS {
        fs::rename(host.path("bin").join(tool), host.path("away")).unwrap();
        let error = host.open(&host.machine(), 1).await.unwrap_err();
        let names_it = |why: &str| why.ends_with(&format!("lacks {tool}")) || why.ends_with("not found");
        assert!(matches!(&error, HostError::Denied(why) if names_it(why)), "{error}");
        fs::rename(host.path("away"), host.path("bin").join(tool)).unwrap();
    }
}

pub async fn format_1_marks_are_still_read(host: &Local) {
    let marks = [
        ("notes/patch/00001798185600000000.0000000002", "1 {\"runKey\":\"v2\",\"due\":[\"nginx\"]}\n"),
        ("joined", "1 first\n"),
        ("bootstrap", "1 second\n"),
    ];
    host.stage.plant("marks", &marks);
    let read = async || host.marks(&host.machine(), &MarksRequest::read("patch")).await;
    let notes = Notes { run_key: Some("v2".into()), due: vec!["nginx".into()], ..Notes::default() };
    let expected = Marks {
        notes,
        joined_by: Some("first".into()),
        bootstrapped_by: Some("second".into()),
        is_presumed: true,
        ..Marks::default()
    };
    assert_eq!(read().await, Ok(Ok(expected)));

    host.stage.plant("marks", &[("joined", "2 first\n")]);
    assert!(read().await.unwrap_err().to_string().contains("has format \"2\""));
}
