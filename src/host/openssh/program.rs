//! Starting `ssh`.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;
use tokio::process::Command;

use super::askpass::{self, Prompts};
use super::complaint;
use crate::host::HostError;

/// What suits a person's session, and would break or slow down ours. The first value of an option stands.
const OPTIONS: [&str; 7] = [
    "ClearAllForwardings=yes",
    "ControlPersist=no",
    "ForwardX11=no",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "ServerAliveCountMax=3",
    "ServerAliveInterval=5",
];
/// macOS starts a process with 256, and allows this many.
const OPEN_FILES: u64 = 10_240;

pub struct Program {
    config: Option<PathBuf>,
    prompts: Option<Arc<Prompts>>,
    /// For sockets, whose paths are too short for one in the store's folder.
    folder: OnceLock<io::Result<TempDir>>,
    files: AtomicUsize,
}

/// What OpenSSH's configuration makes of a destination.
pub struct Resolved {
    pub host_name: String,
    pub port: u16,
    pub user: String,
    pub is_proxied: bool,
    pub(super) known_hosts_command: String,
}

impl Program {
    /// `config` takes the place of `~/.ssh/config`. Without `prompts`, whatever needs a person is refused.
    pub fn new(config: Option<PathBuf>, prompts: Option<Arc<Prompts>>) -> Self {
        Self { config, prompts, folder: OnceLock::new(), files: AtomicUsize::new(0) }
    }

    pub fn prompts(&self) -> Option<&Arc<Prompts>> {
        self.prompts.as_ref()
    }

    /// A fleet names it only once it is stored, and is to keep the logins that were made before.
    pub(super) fn without_own_config(&self, mut args: Vec<String>) -> Vec<String> {
        let names_it =
            |pair: &[String]| pair[0] == "-F" && self.config.as_deref() == Some(Path::new(&pair[1]));
        if let Some(at) = args.windows(2).position(names_it) {
            args.drain(at..at + 2);
        }
        args
    }

    /// `args` end with `--` and the destination.
    pub async fn resolve(&self, args: &[String]) -> Result<Resolved, HostError> {
        let output = self.command(&["-G"], args).stdin(Stdio::null()).output().await;
        let output = output.map_err(complaint::of_spawning)?;
        if !output.status.success() {
            return Err(HostError::Denied(format!(
                "ssh: {}; check your ssh configuration",
                complaint::one_line(&output.stderr)
            )));
        }
        let text = String::from_utf8_lossy(&output.stdout);
        let value = |name: &str| {
            text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')).unwrap_or_default()
        };
        Ok(Resolved {
            host_name: value("hostname").into(),
            port: value("port").parse().map_err(|_| HostError::Denied("ssh -G names no port".into()))?,
            user: value("user").into(),
            is_proxied: !value("proxyjump").is_empty() || !value("proxycommand").is_empty(),
            known_hosts_command: value("knownhostscommand").into(),
        })
    }

    /// A process's files do not go when it exits.
    pub fn clean_up(&self) {
        if let Some(Ok(folder)) = self.folder.get() {
            std::fs::remove_dir_all(folder.path()).ok();
        }
    }

    pub(super) fn command(&self, own: &[&str], args: &[String]) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.args(own).args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        // A jump host's ssh is given none of our options, but has the same environment.
        match self.prompts.as_ref().zip(self.folder.get().and_then(|made| made.as_ref().ok())) {
            Some((_, folder)) => ssh.env("SSH_ASKPASS", folder.path().join(askpass::PROGRAM)),
            None => ssh.env("SSH_ASKPASS", "false").args(["-o", "BatchMode=yes"]),
        };
        // Of several files and of several answers about a terminal, the last stands.
        let (options, destination) = args.split_at(args.len().saturating_sub(2));
        ssh.args(options).args(self.config.iter().flat_map(|file| [Path::new("-F"), file])).arg("-T");
        // In a group of its own, so that Ctrl-C leaves the hosts in flight their connections.
        ssh.args(destination).env("SSH_ASKPASS_REQUIRE", "force").process_group(0);
        ssh
    }

    /// A path that nothing has yet, in a folder that no other user can enter.
    pub(super) fn new_path(&self) -> Result<PathBuf, HostError> {
        let folder = self.folder.get_or_init(|| self.make_folder()).as_ref();
        let folder = folder.map_err(|error| {
            HostError::Denied(format!("ssh needs a temporary folder: {error}; name one in TMPDIR"))
        })?;
        Ok(folder.path().join(self.files.fetch_add(1, Ordering::Relaxed).to_string()))
    }

    fn make_folder(&self) -> io::Result<TempDir> {
        let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
        let wanted = Some(maximum.map_or(OPEN_FILES, |most| most.min(OPEN_FILES)));
        if current.is_some() && current < wanted {
            setrlimit(Resource::Nofile, Rlimit { current: wanted, maximum }).ok();
        }
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("rollgate.").permissions(private).tempdir()?;
        self.prompts.iter().try_for_each(|prompts| askpass::serve(folder.path(), prompts.clone()))?;
        Ok(folder)
    }
}
