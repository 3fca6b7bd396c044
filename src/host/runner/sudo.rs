//! A step's secrets travel on stdin, which sudo can be told to log.

use std::time::Duration;

use super::{Shell, exec};
use crate::host::{HostError, Launch, Machine, Program};

/// To log its input, sudo gives the command another pipe than the one that it was given.
const ASK: &str = r#": | {
    own=$(readlink /proc/self/fd/0) && given=$(sudo -n sh -c 'readlink /proc/self/fd/0') || exit
    [ "$own" = "$given" ] || echo logged
}"#;
const TIMEOUT: Duration = Duration::from_secs(30);

pub async fn refuse_logged_secret(
    shell: &impl Shell,
    machine: &Machine,
    launch: &Launch,
) -> Result<(), HostError> {
    let has_secret =
        !launch.keep_output || matches!(&launch.program, Program::File { spec, .. } if spec.is_secret);
    if !machine.sudo || !has_secret {
        return Ok(());
    }
    let as_user = Machine { sudo: false, ..machine.clone() };
    let answer = exec(shell, &as_user, &["sh", "-c", ASK].map(String::from), TIMEOUT).await?;
    if answer.exit_code != 0 {
        return Err(HostError::Denied(format!(
            "sudo cannot be tried before a Secret is sent: {}",
            answer.stderr.trim()
        )));
    }
    if !answer.stdout.is_empty() {
        return Err(HostError::Denied(format!(
            "sudo logs its input, so the step's Secret was not sent: put `Defaults:{} !log_input` in sudoers",
            machine.login.user
        )));
    }
    Ok(())
}
