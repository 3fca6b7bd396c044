use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use super::Local;
use crate::host::contract::launch;
use crate::host::{Answer, Program, Sensitive, UNCHANGED};
use crate::plan::FileSpec;

const NAME: &str = "etc/a 'name' $(x)";

pub fn spec(host: &Local) -> FileSpec {
    fs::create_dir_all(host.path("etc")).unwrap();
    FileSpec { path: host.path(NAME).display().to_string(), ..FileSpec::default() }
}

/// The exit code, and what was said.
pub async fn put(host: &Local, key: &str, spec: FileSpec, content: &[u8]) -> (i32, String) {
    match host.run(key, launch(Program::File { spec, content: Sensitive(content.into()) })).await {
        Answer::Finished(output) => (output.exit_code, output.stderr),
        answer => panic!("{answer:?}"),
    }
}

fn found(host: &Local, name: &str) -> (Vec<u8>, u32) {
    (fs::read(host.path(name)).unwrap(), fs::metadata(host.path(name)).unwrap().mode() & 0o7777)
}

fn files_in_etc(host: &Local) -> usize {
    fs::read_dir(host.path("etc")).unwrap().count()
}

pub async fn any_bytes_arrive_and_only_a_difference_is_a_change(host: &Local) {
    // More than one argument could hold.
    let every_byte: Vec<u8> = (0..=255).chain(*b"\x001\\c%s").chain([b'x'; 140_000]).collect();
    let private = || FileSpec { mode: Some("0600".into()), ..spec(host) };
    for (key, spec, content, code, mode) in [
        ("new", spec(host), &every_byte[..], 0, 0o644),
        ("same", spec(host), &every_byte, UNCHANGED, 0o644),
        ("emptied", spec(host), b"", 0, 0o644),
        ("mode", private(), b"", 0, 0o600),
        ("same-mode", private(), b"", UNCHANGED, 0o600),
        ("mode-is-kept", spec(host), b"-n\n\n", 0, 0o600),
    ] {
        assert_eq!(put(host, key, spec, content).await, (code, String::new()), "{key}");
        assert!(found(host, NAME) == (content.into(), mode), "{key}");
        assert_eq!(files_in_etc(host), 1, "{key}");
    }
}

pub async fn a_file_that_validate_refuses_replaces_nothing(host: &Local) {
    let validate = ["grep", "-q", "good", "\0"].map(String::from).to_vec();
    let checked = || FileSpec { validate: validate.clone(), ..spec(host) };
    assert_eq!(put(host, "good", checked(), b"good").await.0, 0);
    let (code, said) = put(host, "bad", checked(), b"bad").await;
    assert!(code == 1 && said.contains("validate refused"), "{said}");
    assert_eq!((found(host, NAME).0, files_in_etc(host)), (b"good".into(), 1));

    for (key, path, why) in
        [("folder", "etc", "not a regular file"), ("nowhere", "no/file", "does not exist")]
    {
        let (code, said) =
            put(host, key, FileSpec { path: host.path(path).display().to_string(), ..spec(host) }, b"").await;
        assert!(code == 1 && said.contains(why), "{said}");
    }
}

pub async fn a_link_stays_a_link_and_the_old_file_is_kept_on_request(host: &Local) {
    let kept = || FileSpec { backup: Some(host.path("old").display().to_string()), ..spec(host) };
    fs::write(host.path("target"), "one").unwrap();
    symlink(host.path("target"), kept().path).unwrap();
    for (key, code) in [("first", 0), ("again", UNCHANGED)] {
        assert_eq!(put(host, key, kept(), b"two").await.0, code);
        assert_eq!([found(host, "target").0, found(host, "old").0], [b"two", b"one"]);
    }
    assert!(host.path(NAME).is_symlink());
}
