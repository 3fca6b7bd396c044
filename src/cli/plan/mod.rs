//! `plan`: what the controller's own planner makes of some files.

mod actions;
mod diff;
mod gather;
mod health;
mod outline;
mod respelling;
mod review;
mod text;

use serde_json::json;

pub use self::review::Review;
use super::manifest::{Files, Manifests};
use super::output::{self, Screen};
use super::store::Objects;
use super::words::{count, did_you_mean};
use super::{Exit, Options, Outcome};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    #[command(flatten)]
    showing: Showing,
}

#[derive(clap::Args, Default)]
pub struct Showing {
    /// Take what the files lack from the store, and probe the hosts from this machine
    #[arg(long)]
    live: bool,
    /// With --live, show what the steps that write files would change on each host
    #[arg(long, requires = "live")]
    diff: bool,
    /// Show checks and steps as they are rendered for this host; may be repeated
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Shorten nothing, however many hosts there are
    #[arg(long)]
    all: bool,
}

pub(super) async fn run(args: Args, options: &Options) -> Outcome {
    let objects = if args.showing.live { Some(options.objects().await?) } else { None };
    let namespace = objects.as_ref().map(|objects| &objects.namespace).or(options.namespace.as_ref());
    let manifests = Manifests::read(&args.files, namespace.map_or("default", String::as_str))?;
    if manifests.errors.is_empty() && !manifests.documents.iter().any(|document| document.is_ours) {
        let lack = "these files have no HostFleet, Procedure, RollingOperation or RollingSchedule";
        return Err(format!("{lack}; name others with -f, or write some with `rollgate init`").into());
    }
    show(&manifests, objects.as_ref(), &args.showing, options).await
}

/// What the manifests refer to and lack is taken from `objects`.
pub(super) async fn show(
    manifests: &Manifests,
    objects: Option<&Objects>,
    args: &Showing,
    options: &Options,
) -> Outcome {
    let mut review = Review::of(manifests, objects).await;
    if let Some(failure) = review.failed_lookups.pop() {
        return Err(failure);
    }
    let known =
        || review.fleets.iter().flat_map(|it| it.fleet.inventory.hosts()).map(|host| host.name.as_str());
    if let Some(name) =
        args.host.iter().find(|name| review.errors.is_empty() && !known().any(|known| known == *name))
    {
        let hint =
            did_you_mean(name, known()).unwrap_or_else(|| "without --host, the plan lists them".into());
        return Err(format!("no fleet here has a host {name:?}; {hint}").into());
    }

    let (mut fleets, mut operations) = (Vec::new(), Vec::new());
    for reviewed in &review.fleets {
        let today = match objects.filter(|_| args.live) {
            Some(objects) => {
                Some(health::Today::of(reviewed, &objects.within(&reviewed.namespace), manifests).await?)
            }
            None => None,
        };
        fleets.push(outline::of_fleet(reviewed, today.as_ref(), &args.host));
        for planned in &reviewed.plans {
            let mut outline = outline::of_operation(planned, &reviewed.fleet, today.as_ref(), &args.host);
            if let Some(today) = today.as_ref().filter(|_| args.diff) {
                outline.diffs = Some(diff::of(&planned.plan, &today.reach, &args.host).await);
            }
            operations.push(outline);
        }
    }

    if options.wants_json() {
        let Review { errors, warnings, unchecked, .. } = &review;
        let valid = errors.is_empty();
        output::json(&json!({
            "valid": valid, "errors": errors, "warnings": warnings, "unchecked": unchecked,
            "fleets": fleets, "operations": operations,
        }))?;
        return Ok(if valid { Exit::Success } else { Exit::Error });
    }
    if !review.tell_findings() {
        return Err(format!(
            "{} found; mend what is shown above",
            count(review.errors.len(), "error", "errors")
        )
        .into());
    }
    let page = text::Page { screen: Screen::detect(), is_whole: args.all };
    output::lines(&page.write(&fleets, &operations, &review.unchecked))?;
    Ok(Exit::Success)
}
