use itertools::Itertools;
use serde_json::json;

use super::words::now;
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::{Duration, Hold, HoldState, HostFleet, Release};
use crate::plan::listed;

/// The list is bounded, so past this the oldest entries make room.
const KEPT_RELEASES: usize = 500;

#[derive(clap::Args)]
pub struct Args {
    /// The HostFleet
    fleet: String,
    /// The host that an operation has left held
    host: String,
    /// Why; recorded in an Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// First run the resume and postcheck steps that the host missed
    #[arg(long)]
    resume: bool,
    /// How long to wait for the outcome; the release goes on after that
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: Duration,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let seen = objects.get::<HostFleet>(&args.fleet).await?;
    let request = request(&seen, &args, options)?;
    let add = |fleet: &HostFleet| {
        let kept = fleet.spec.releases.iter().filter(|other| other.host != request.host).tail(KEPT_RELEASES);
        Ok(json!({"spec": {"releases": kept.chain([&request]).collect::<Vec<_>>()}}))
    };
    let written = objects.edit(&args.fleet, add).await?;

    let mut latest = "no controller has taken it up yet".to_owned();
    let ended = |fleet: HostFleet| {
        let Some(hold) = hold_on(&fleet, &args.host) else { return Some(Ok(())) };
        if hold.owner.operation != request.operation {
            return Some(Err(format!("{} has taken it over", hold.owner.operation)));
        }
        let progress = hold.release.as_ref().filter(|progress| progress.request == request)?;
        latest.clone_from(&progress.message);
        progress.failed.then(|| Err(progress.message.replace("change the entry", "run this command again")))
    };
    let outcome = objects.wait_for(&written, args.timeout.std(), ended).await;
    let (host, is_released) = (&args.host, outcome == Some(Ok(())));
    let message = match outcome {
        Some(Ok(())) => format!("{host} is healthy, and is released."),
        Some(Err(why)) => format!("{host} is still held: {why}."),
        None => format!("{host} is still held: {latest}. The release stands, and ends the hold when it can."),
    };
    if options.wants_json() {
        output::json(&json!({"host": host, "released": is_released, "message": message}))?;
    } else {
        output::lines(&[output::harmless(&message)])?;
    }
    Ok(if is_released { Exit::Success } else { Exit::Trouble })
}

fn request(fleet: &HostFleet, args: &Args, options: &Options) -> Result<Release, Failure> {
    let (host, status) = (&args.host, fleet.status.clone().unwrap_or_default());
    let held = listed(status.holds.iter().map(|hold| &hold.host));
    let hold = hold_on(fleet, host).ok_or_else(|| match status.holds.len() {
        0 => format!("fleet {} holds no host, so there is nothing to release", args.fleet),
        _ => format!("fleet {} does not hold {host:?}, only {held}", args.fleet),
    })?;
    let operation = hold.owner.operation.clone();
    if hold.state == HoldState::Active {
        let see = format!("see `{}`", options.command(&format!("status {operation}")));
        return Err(format!("{operation} still works on {host}; first skip the host or cancel: {see}").into());
    }
    let reason = args.reason.clone().unwrap_or_else(|| "released from the command line".into());
    let mut request = Release { host: host.clone(), operation, reason, resume: args.resume };
    // An entry works once, so one that is asked for again must differ.
    let has_failed =
        hold.release.as_ref().is_some_and(|earlier| earlier.failed && earlier.request == request);
    if has_failed || status.released.contains(&request) {
        request.reason =
            format!("{} (again at {})", crate::plan::head(&request.reason, 200), String::from(now()));
    }
    Ok(request)
}

fn hold_on<'a>(fleet: &'a HostFleet, host: &str) -> Option<&'a Hold> {
    fleet.status.as_ref()?.holds.iter().find(|hold| hold.host == host)
}
