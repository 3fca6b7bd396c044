//! `retire`: adds to a fleet's `spec.retired`.

use serde_json::{Map, json};

use super::{Exit, Options, Outcome, live_fleet, output};
use crate::api::{HoldState, HostFleet};
use crate::plan::listed;

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Args {
    /// The HostFleet
    fleet: String,
    /// Names or ranges
    #[arg(required = true, value_name = "HOST")]
    hosts: Vec<String>,
    /// Why; shown wherever the host counts
    #[arg(long, value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
}

pub async fn run(Args { fleet, hosts: patterns, reason }: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let hosts = match objects.get::<HostFleet>(&fleet).await?.spec.nodes {
        // The controller passes over a name that it does not know, so this is the only check of it.
        Some(_) => {
            let live = live_fleet::fetch(&objects, &fleet).await?;
            live_fleet::names_in(&live.inventory, &fleet, &patterns)?
        }
        None => live_fleet::fetch_names(&objects, &fleet, &patterns).await?,
    };
    let retired = Map::from_iter(hosts.iter().map(|host| (host.clone(), json!(reason))));
    let written = objects.merge::<HostFleet>(&fleet, json!({"retired": retired})).await?;
    let holds_any = |fleet: &HostFleet| {
        fleet.holds().any(|hold| hold.state == HoldState::Abandoned && retired.contains_key(&hold.host))
    };
    // With a local store, nothing else might come to end their holds.
    if objects.foreground.is_some() && holds_any(&written) {
        objects.wait_for(&written, PATIENCE, |fleet| (!holds_any(&fleet)).then_some(())).await;
    }
    let release = options.command(&format!("release {fleet} {}", patterns.join(" ")));
    let message = format!("Retired: {}. To bring back: {release}", listed(&hosts));
    if options.wants_json() {
        output::json(&json!({"retired": hosts, "message": message}))?;
    } else {
        output::lines(&[output::harmless(&message)])?;
    }
    Ok(Exit::Success)
}
