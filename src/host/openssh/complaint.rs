//! What `ssh` says when it fails. It says it in English, whatever the locale.

use itertools::Itertools;

use crate::host::HostError;
use crate::plan::tail;

pub const MAX_BYTES: usize = 16 << 10;
/// Trying again mends none of these.
const REFUSALS: [&str; 4] = [
    "Permission denied (",
    "Too many authentication failures",
    "Unable to negotiate",
    "administratively prohibited",
];

pub fn of_spawning(error: std::io::Error) -> HostError {
    match error.kind() {
        std::io::ErrorKind::NotFound => {
            HostError::Denied("there is no ssh on the PATH: install OpenSSH 8.5 or later".into())
        }
        _ => HostError::Unreachable(format!("cannot run ssh: {error}")),
    }
}

pub fn of_login(name: &str, stderr: &[u8]) -> HostError {
    let (text, said) = (String::from_utf8_lossy(stderr), format!("ssh {name}: {}", one_line(stderr)));
    let try_by_hand = || format!("{said}; see whether `ssh {name}` lets you in");
    if text.contains("REMOTE HOST IDENTIFICATION HAS CHANGED") || text.contains("REVOKED HOST KEY") {
        HostError::HostKey(format!("{said}; find out why before you change known_hosts"))
    } else if text.contains("Host key verification failed") {
        HostError::HostKey(format!(
            "ssh {name}: a host key is not known; verify it on a terminal, or add it to known_hosts"
        ))
    } else if REFUSALS.iter().any(|words| text.contains(words)) {
        HostError::Denied(try_by_hand())
    } else {
        HostError::Unreachable(try_by_hand())
    }
}

/// Never final: the next call logs in anew, and finds out.
pub fn of_session(name: &str, stderr: &[u8]) -> HostError {
    // Once the runner has spoken, the rest may be a command's.
    let own =
        String::from_utf8_lossy(stderr).split("\nrollgate-").next().unwrap_or_default().trim().to_owned();
    let why = if own.is_empty() { own } else { format!(": {}", one_line(own.as_bytes())) };
    HostError::Unreachable(format!("the connection to {name} was lost{why}"))
}

pub fn one_line(stderr: &[u8]) -> String {
    let text = String::from_utf8_lossy(stderr);
    let mut lines =
        text.split(char::is_control).map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('@'));
    let line = lines.join("; ");
    if line.is_empty() { "it ended without a word".into() } else { tail(&line, 400).to_string() }
}
