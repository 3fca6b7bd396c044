//! Releasing holds that no operation looks after: each is an entry of the fleet's `spec.releases`.

use itertools::Itertools;
use serde_json::json;

use super::{Args, IS_RELEASED, Released};
use crate::api::{Hold, HostFleet, Procedure, Release, ReleaseProgress, RollingOperation};
use crate::cli::hand_over::release_stands;
use crate::cli::store::Objects;
use crate::cli::words::now;
use crate::cli::{Failure, Options, output};
use crate::engine::UNHEALTHY;
use crate::plan::{head, listed};

/// The list is bounded, so past this the oldest entries make room.
const KEPT_RELEASES: usize = 500;

pub async fn release(
    objects: &Objects,
    seen: &HostFleet,
    left: &[&Hold],
    args: &Args,
    options: &Options,
) -> Result<Vec<Released>, Failure> {
    let mut outcomes = Vec::new();
    for part in left.chunks(KEPT_RELEASES) {
        let requests = Vec::from_iter(part.iter().map(|hold| request(seen, hold, args)));
        outcomes.extend(ask(objects, &requests, args, options).await?);
    }
    if !args.resume {
        let released = left.iter().zip(&outcomes).filter(|(_, (_, outcome))| outcome.is_ok());
        warn_of_drains(objects, released.map(|(hold, _)| *hold)).await;
    }
    Ok(outcomes)
}

/// A drained host may well pass its checks.
async fn warn_of_drains(objects: &Objects, released: impl Iterator<Item = &Hold>) {
    for (operation, holds) in released.into_group_map_by(|hold| &hold.owner.operation) {
        let Ok(Some(operation)) = objects.find::<RollingOperation>(operation).await else { continue };
        let Ok(Some(procedure)) = objects.find::<Procedure>(&operation.spec.procedure).await else {
            continue;
        };
        if !procedure.spec.resume.is_empty() {
            let hosts = listed(holds.iter().map(|hold| &hold.host));
            output::warn(format_args!(
                "without --resume, no resume step has run on {hosts}; undo any drain yourself, or roll it again"
            ));
        }
    }
}

async fn ask(
    objects: &Objects,
    requests: &[Release],
    args: &Args,
    options: &Options,
) -> Result<Vec<Released>, Failure> {
    let add = |fleet: &HostFleet| {
        let kept = fleet.spec.releases.iter().filter(|old| !requests.iter().any(|new| new.host == old.host));
        Ok(json!({"spec": {"releases": Vec::from_iter(kept.tail(KEPT_RELEASES).chain(requests))}}))
    };
    let written = objects.edit(&args.fleet, add).await?;
    // `--all` is for those that are healthy now.
    let is_passed_over = |fleet: &HostFleet, request: &Release| {
        let is_idle = |it: &ReleaseProgress| !it.running && it.message.starts_with(UNHEALTHY);
        args.all && progress(fleet, request).is_some_and(is_idle)
    };
    let mut latest = written.clone();
    let ended = |fleet: HostFleet| {
        let has_ended = requests.iter().all(|it| outcome(&fleet, it).is_some() || is_passed_over(&fleet, it));
        // The other fleets learn of it from the hosts.
        let is_posted = !fleet.status.as_ref().is_some_and(|status| status.sharing.is_telling());
        latest = fleet;
        (has_ended && is_posted).then_some(())
    };
    objects.wait_for(&written, args.timeout.std(), ended).await;

    let withdrawn = Vec::from_iter(requests.iter().filter(|request| is_passed_over(&latest, request)));
    if !withdrawn.is_empty() {
        let withdraw = |fleet: &HostFleet| {
            let is_kept = |it: &&Release| !(withdrawn.contains(it) && is_passed_over(fleet, it));
            Ok(json!({"spec": {"releases": Vec::from_iter(fleet.spec.releases.iter().filter(is_kept))}}))
        };
        objects.edit(&args.fleet, withdraw).await?;
    }
    let told = |request: &Release| {
        let why = progress(&latest, request).map_or("no controller has taken it up yet", |it| &it.message);
        let again =
            format!("release {} {}{}", args.fleet, request.host, if args.resume { " --resume" } else { "" });
        let stands = match withdrawn.contains(&request) {
            true => String::new(),
            false => format!(". {}", release_stands(objects, &again, options)),
        };
        (request.host.clone(), outcome(&latest, request).unwrap_or(Err(format!("{why}{stands}"))))
    };
    Ok(requests.iter().map(told).collect())
}

fn outcome(fleet: &HostFleet, request: &Release) -> Option<Result<String, String>> {
    let Some(hold) = fleet.holds().find(|hold| hold.host == request.host) else {
        return Some(Ok(IS_RELEASED.into()));
    };
    let is_done = fleet.status.iter().any(|status| status.released.contains(request));
    if hold.owner.operation != request.operation || is_done {
        let taken = format!("{} has taken it over; `rollgate status` shows it", hold.owner.operation);
        return Some(if is_done { Ok(IS_RELEASED.into()) } else { Err(taken) });
    }
    let progress = progress(fleet, request)?;
    progress.failed.then(|| Err(progress.message.replace("change the entry", "run this command again")))
}

fn progress<'a>(fleet: &'a HostFleet, request: &Release) -> Option<&'a ReleaseProgress> {
    fleet.holds().filter_map(|hold| hold.release.as_ref()).find(|progress| progress.request == *request)
}

fn request(fleet: &HostFleet, hold: &Hold, args: &Args) -> Release {
    let reason = args.reason.clone().unwrap_or_else(|| "released from the command line".into());

    let (host, operation) = (hold.host.clone(), hold.owner.operation.clone());
    let mut request = Release { host, operation, reason, resume: args.resume };

    // An entry works once, so one that is asked for again must differ.
    let has_failed =
        hold.release.as_ref().is_some_and(|earlier| earlier.failed && earlier.request == request);
    if has_failed || fleet.status.iter().any(|status| status.released.contains(&request)) {
        request.reason = format!("{} (again at {})", head(&request.reason, 200), String::from(now()));
    }
    request
}
