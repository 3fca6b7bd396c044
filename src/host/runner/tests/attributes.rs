//! What a replaced file keeps, with each set of tools that a host may have.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Command;

use rollgate_lab::output_of;

use super::files::{put, spec};
use super::local::Local;
use crate::host::UNCHANGED;
use crate::plan::FileSpec;

const RICH: &str =
    "chown 5:6 conf; chmod 4750 conf; setfacl -m u:7:rw,g::- conf; setfattr -n user.note -v 1 conf
    setfattr -n security.selinux -v system_u:object_r:etc_t:s0 conf";
const CAPABLE: &str = "setcap cap_net_bind_service+ep";

fn with_means() -> [Local; 4] {
    let with_attr = |tools| {
        let host = Local::new(tools);
        host.add_tools(&["getfattr", "setfattr"]);
        host
    };
    [Local::new("dash"), Local::new("uutils"), with_attr("uutils"), with_attr("busybox")]
}

fn sh(host: &Local, script: &str) -> String {
    output_of(Command::new("sh").args(["-ec", script]).current_dir(host.path("etc"))).unwrap()
}

/// Makes the old file.
fn conf(host: &Local, setup: &str) -> FileSpec {
    let spec = FileSpec { path: host.path("etc/conf").display().to_string(), ..spec(host) };
    sh(host, &format!("echo old >conf; {setup}"));
    spec
}

fn attributes(host: &Local, name: &str) -> String {
    sh(host, &format!("stat -c '%a %u:%g' {name}; getfattr -d -m - -e hex {name} | tail -n +2 | sort"))
}

#[tokio::test]
#[ignore = "needs root"]
async fn the_new_file_and_the_backup_have_all_that_the_old_one_had() {
    for host in with_means() {
        let backup = Some(host.path("etc/backup").display().to_string());
        let spec = FileSpec { backup, ..conf(&host, &format!("{RICH}; {CAPABLE} conf")) };
        let before = attributes(&host, "conf");
        assert_eq!(put(&host, "kept", spec.clone(), b"new").await, (0, String::new()));
        assert_eq!([attributes(&host, "conf"), attributes(&host, "backup")], [&*before; 2]);
        assert_eq!(sh(&host, "cat conf backup; ls -A"), "newold\nbackup\nconf\n");

        sh(&host, &format!("cp -a conf wanted; chown 8:9 wanted; {CAPABLE} wanted; chmod 2740 wanted"));
        let spec = FileSpec { mode: Some("2740".into()), owner: Some("8:9".into()), ..spec };
        for (key, code) in [("given", 0), ("again", UNCHANGED)] {
            assert_eq!(put(&host, key, spec.clone(), b"newer").await, (code, String::new()));
            assert_eq!(attributes(&host, "conf"), attributes(&host, "wanted"));
        }
    }
}

#[tokio::test]
async fn a_folders_default_acl_is_for_new_files_only() {
    for host in with_means().into_iter().chain([Local::new("busybox")]) {
        let old = conf(&host, "chmod 640 conf; setfacl -d -m u:9:rwx .");
        let before = attributes(&host, "conf");
        assert_eq!(put(&host, "old", old.clone(), b"new").await, (0, String::new()));
        assert_eq!(attributes(&host, "conf"), before);
        fs::remove_file(&old.path).unwrap();
        assert_eq!(put(&host, "new", old, b"new").await.0, 0);
        assert!(sh(&host, "getfacl -n conf").contains("user:9:rwx"));
    }
}

#[tokio::test]
#[ignore = "needs root"]
async fn bare_busybox_keeps_attributes_and_never_shows_half_a_file() {
    let host = Local::new("busybox");
    let spec = FileSpec { backup: Some(host.path("etc/backup").display().to_string()), ..conf(&host, RICH) };
    let before = attributes(&host, "conf");
    host.intercept("sync", "cat etc/conf >>seen");
    let (code, said) = put(&host, "key", spec, b"new\n").await;
    assert!(code == 0 && said.contains("backup lacks any ACL"), "{said}");
    assert_eq!(attributes(&host, "conf"), before);
    assert_eq!(sh(&host, "uniq ../seen; cat backup; ls -A"), "old\nnew\nold\nbackup\nconf\n");
}

#[tokio::test]
async fn bare_busybox_refuses_what_it_would_harm() {
    let host = Local::new("busybox");
    let (code, said) = put(&host, "program", conf(&host, r"printf '\177ELF' >conf"), b"new").await;
    assert!(code == 1 && said.contains("capabilities cannot be kept"), "{said}");
    let spec = conf(&host, "");
    let _reader = fs::File::open(&spec.path).unwrap();
    let (code, said) = put(&host, "open", spec, b"new").await;
    assert!(code == 1 && said.contains("is open as"), "{said}");
    assert_eq!(sh(&host, "cat conf; ls -A"), "old\nconf\n");
}

#[tokio::test]
async fn a_file_with_other_names_is_not_parted_from_them() {
    let host = Local::new("dash");
    let spec = conf(&host, "ln conf twin");
    assert_eq!(put(&host, "same", spec.clone(), b"old\n").await.0, UNCHANGED);
    let (code, said) = put(&host, "other", spec, b"new").await;
    assert!(code == 1 && said.contains("has 2 hard links"), "{said}");
    assert_eq!(host.path("etc/conf").metadata().unwrap().nlink(), 2);
}
