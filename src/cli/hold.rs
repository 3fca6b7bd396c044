//! `hold`: for a person until `release`, or for the length of a command.

use std::process::Command;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::hand_over::{Taken, Wanted, await_return, give_back, take, withdraw};
use super::store::Objects;
use super::words::{new_name, parameter};
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::{Duration, Lifecycle, RollingOperation, Strings};
use crate::plan::{head, listed};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    wanted: Wanted,
    /// Why; shown wherever the hosts count, in other fleets too
    #[arg(long, value_name = "TEXT", required_unless_present = "command")]
    reason: Option<String>,
    /// Drain the hosts by this Procedure first; `release` then resumes them
    #[arg(long, value_name = "NAME")]
    procedure: Option<String>,
    /// A value for the Procedure; may be repeated
    #[arg(long, value_name = "NAME=VALUE", requires = "procedure", value_parser = parameter)]
    param: Vec<(String, String)>,
    /// Wait for room, rather than exit with 2
    #[arg(long)]
    wait: bool,
    /// How long to wait for the checks after the command; the release stands after that
    #[arg(long, value_name = "DURATION", default_value = "1m", requires = "command")]
    timeout: Duration,
    /// Run this here, and release the hosts if it succeeds
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let Wanted { fleet, hosts, .. } = &args.wanted;
    super::live_fleet::fetch_names(&objects, fleet, hosts).await?;
    // Its arguments may hold secrets.
    let of_command = || format!("running {}", head(&args.command[0], 200));
    let mut spec = args.wanted.spec(&args.reason.clone().unwrap_or_else(of_command));
    spec["hold"]["procedure"] = json!(args.procedure);
    spec["params"] = json!(Strings::from_iter(args.param.clone()));
    spec["onBlocked"] = json!(if args.wait { "Wait" } else { "Halt" });

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let operation: RollingOperation = objects.apply(&new_name("hold-"), spec).await?;
    let see = format!("See `{}`.", options.command(&format!("status {}", operation.name())));
    let stopped = async {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    };
    let taken = tokio::select! {
        taken = take(&objects, operation.clone(), args.wait) => taken?,
        () = stopped => {
            let is_undone = withdraw(&objects, &operation).await?;
            output::note(if is_undone { "The hold is withdrawn, and has taken no host.".into() } else { format!("The hold has begun, and stands. {see}") });
            return Ok(Exit::Interrupted);
        }
    };
    let report = Report { operation: operation.name(), options, has_command: !args.command.is_empty() };
    let held = match taken {
        Taken::Held(held) => held,
        Taken::Refused(why) => {
            return report.tell(&[], &format!("{} cannot be taken now: {why}", listed(hosts)), Exit::Trouble);
        }
        Taken::Halted(why) => {
            return report.tell(&[], &format!("The hold has halted: {why}. {see}"), Exit::Trouble);
        }
    };
    let release = options.command(&format!("release {fleet} {}", hosts.join(" ")));
    if args.command.is_empty() {
        return report.tell(
            &held,
            &format!("Held: {}. To give back: {release}", listed(&held)),
            Exit::Success,
        );
    }

    // An interrupt reaches the command too, and its end decides.
    let argv = args.command.clone();
    let ran = tokio::task::spawn_blocking(move || Command::new(&argv[0]).args(&argv[1..]).status()).await?;
    if let Some(status) = ran.as_ref().ok().filter(|status| !status.success()) {
        let text =
            format!("The command failed ({status}). Still held: {}. To give back: {release}", listed(&held));
        return report.tell(&held, &text, Exit::Trouble);
    }
    let left = tokio::select! {
        left = release_all(&objects, &operation, &held, args.timeout, options) => left?,
        _ = interrupt.recv() => return Ok(Exit::Interrupted),
        _ = terminate.recv() => return Ok(Exit::Interrupted),
    };
    ran.map_err(|error| format!("cannot run {}: {error}; check the command after --", args.command[0]))?;
    match left.first() {
        None => report.tell(&[], &format!("Healthy, and released: {}.", listed(&held)), Exit::Success),
        Some((_, why)) => {
            let names = Vec::from_iter(left.iter().map(|(host, _)| host.clone()));
            report.tell(&names, &format!("Still held: {}: {why}.", listed(&names)), Exit::Trouble)
        }
    }
}

/// Returns the hosts that are still held, and why.
async fn release_all(
    objects: &Objects,
    operation: &RollingOperation,
    hosts: &[String],
    timeout: Duration,
    options: &Options,
) -> Result<Vec<(String, String)>, Failure> {
    let asked = &give_back(objects, operation.name(), hosts, None).await?;
    let wait = async |host: &String| {
        Some((host.clone(), await_return(objects, asked, host, timeout.std(), options).await.err()?))
    };
    Ok(futures::future::join_all(hosts.iter().map(wait)).await.into_iter().flatten().collect())
}

struct Report<'a> {
    operation: &'a str,
    options: &'a Options,
    /// Then stdout is the command's.
    has_command: bool,
}

impl Report<'_> {
    fn tell(&self, held: &[String], message: &str, exit: Exit) -> Outcome {
        if self.options.wants_json() {
            output::lines(&[
                json!({"operation": self.operation, "held": held, "message": message}).to_string()
            ])?;
        } else if self.has_command || exit != Exit::Success {
            output::note(output::harmless(message));
        } else {
            output::lines(&[output::harmless(message)])?;
        }
        Ok(exit)
    }
}
