use super::{Answer, quoting};
use crate::api::{Duration, Endpoint};
use crate::plan::template::Scope;
use crate::reach::Reach;

pub async fn ask(
    reach: &Reach,
    endpoint: &Endpoint,
    argv: &[String],
    timeout: Duration,
) -> Result<Answer, String> {
    let machine = reach.machine(endpoint, None)?;
    let output =
        reach.transport.exec(&machine, argv, timeout.std()).await.map_err(|error| error.to_string())?;
    let said = if output.stderr.trim().is_empty() { &output.stdout } else { &output.stderr };
    let summary = quoting(format!("exit code {}", output.exit_code), said);
    if output.truncated {
        return Err(format!("its output is longer than {} bytes", crate::host::MAX_REPLY));
    }
    // It could not be run, or was killed. That is no answer, and must not read as "no".
    if output.exit_code >= 126 {
        return Err(summary);
    }
    let numbers = Scope::default().with("exitCode", output.exit_code);
    Ok(Answer::new(output.exit_code == 0, summary, numbers, Some(("stdout", output.stdout))))
}
