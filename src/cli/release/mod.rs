//! `release`: the way back for a host that is held by a person, abandoned or retired.

mod abandoned;
mod gone;

use std::collections::BTreeSet;

use futures::future::try_join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::hand_over::{await_return, give_back};
use super::store::Objects;
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::{Duration, Hold, HoldState, HostFleet, Lifecycle};
use crate::plan::{MAX_HOSTS, expand, listed};

#[derive(clap::Args)]
pub struct Args {
    /// The HostFleet
    fleet: String,
    /// Names or ranges
    #[arg(value_name = "HOST", required_unless_present_any = ["all", "gone"])]
    hosts: Vec<String>,
    /// Every abandoned host that is healthy; not those that a person holds
    #[arg(long, conflicts_with = "hosts")]
    all: bool,
    /// First say that this other fleet's ledger is gone for good; its holds pass to this fleet
    #[arg(long, value_name = "LEDGER")]
    gone: Option<String>,
    /// Why; recorded in an Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// First run the resume and postcheck steps that an abandoned host missed
    #[arg(long)]
    resume: bool,
    /// How long to wait for the outcome; the release stands after that
    #[arg(long, value_name = "DURATION", default_value = "1m")]
    timeout: Duration,
}

/// What has become of one host. Both are the end of a sentence that begins with its name.
type Released = (String, Result<String, String>);

enum Standing<'a> {
    Retired,
    InHand(&'a Hold),
    Abandoned(&'a Hold),
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = &options.objects().await?;
    let mut fleet = objects.get::<HostFleet>(&args.fleet).await?;
    if let Some(ledger) = &args.gone {
        let message;
        (fleet, message) = gone::declare(objects, &fleet, ledger, args.timeout).await?;
        if args.hosts.is_empty() && !args.all {
            let said = if options.wants_json() {
                json!({"gone": ledger, "message": message}).to_string()
            } else {
                output::harmless(&message)
            };
            output::lines(&[said])?;
            return Ok(Exit::Success);
        }
    }
    let names: Vec<_> = match args.all {
        true => fleet
            .holds()
            .filter(|it| it.state == HoldState::Abandoned && it.reason.is_none())
            .map(|it| it.host.clone())
            .collect(),
        false => args.hosts.iter().map(|pattern| expand(pattern, MAX_HOSTS)).flatten_ok().try_collect()?,
    };
    // Each is judged before any is written.
    let standings: Vec<_> = BTreeSet::from_iter(&names)
        .into_iter()
        .map(|host| Ok::<_, Failure>((host, standing(&fleet, host, options)?)))
        .try_collect()?;

    let (mut left, mut others) = (Vec::new(), Vec::new());
    for (host, standing) in standings {
        match standing {
            Standing::Abandoned(hold) => left.push(hold),
            Standing::InHand(hold) => others.push((host, Some(hold))),
            Standing::Retired if args.resume => {
                let turn = options.command(&format!("start PROCEDURE --fleet {} --hosts {host}", args.fleet));
                return Err(format!(
                    "{host} is retired, so no operation holds it or has steps left for it; \
                     release it without --resume, and then give it a whole turn: {turn}"
                )
                .into());
            }
            Standing::Retired => others.push((host, None)),
        }
    }
    let others = others.into_iter().map(|(host, hold)| bring_back(objects, &args, host, hold, options));
    let (left, others) =
        futures::try_join!(abandoned::release(objects, &fleet, &left, &args, options), try_join_all(others))?;
    report([left, others].concat(), &args, options)
}

fn standing<'a>(fleet: &'a HostFleet, host: &str, options: &Options) -> Result<Standing<'a>, Failure> {
    let name = fleet.name();
    match fleet.holds().find(|hold| hold.host == host) {
        _ if fleet.spec.retired.contains_key(host) => return Ok(Standing::Retired),
        Some(hold) if hold.state == HoldState::Abandoned => return Ok(Standing::Abandoned(hold)),
        Some(hold) if hold.reason.is_some() => return Ok(Standing::InHand(hold)),
        Some(Hold { owner, .. }) => {
            let see = format!("see `{}`", options.command(&format!("status {}", owner.operation)));
            return Err(format!(
                "{} still works on {host}; first skip the host or cancel: {see}",
                owner.operation
            )
            .into());
        }
        None => {}
    }
    let mut others = fleet.status.iter().flat_map(|status| &status.elsewhere);
    let why = match others.find(|other| other.holds.iter().any(|hold| hold.host == host)) {
        Some(other) if other.served => format!("HostFleet {} holds {host}: release it there", other.fleet),
        Some(other) => format!(
            "HostFleet {} holds {host}: release it there or, if that fleet is gone for good, run `{}`",
            other.fleet,
            options.command(&format!("release {name} {host} --gone {}", other.ledger))
        ),
        None if fleet.holds().next().is_none() => {
            let hosts = options.command("hosts --out");
            format!(
                "fleet {name} holds no host, so there is nothing to release; see `{hosts}`. To resume a host that is still drained, roll it again"
            )
        }
        None => format!(
            "fleet {name} does not hold {host:?}, only {}",
            listed(fleet.holds().map(|hold| &hold.host))
        ),
    };
    Err(output::harmless(&why).into())
}

async fn bring_back(
    objects: &Objects,
    args: &Args,
    host: &String,
    hold: Option<&Hold>,
    options: &Options,
) -> Result<Released, Failure> {
    let Some(hold) = hold else {
        objects.merge::<HostFleet>(&args.fleet, json!({"retired": {host: Value::Null}})).await?;
        return Ok((
            host.clone(),
            Ok("is no longer retired, and counts again. It has not been checked or resumed; if a roll had drained it, roll it by that Procedure".into()),
        ));
    };
    let asked =
        give_back(objects, &hold.owner.operation, std::slice::from_ref(host), args.reason.as_deref()).await?;
    let outcome = await_return(objects, &asked, host, args.timeout.std(), options).await;
    Ok((host.clone(), outcome.map(|()| IS_RELEASED.into())))
}

const IS_RELEASED: &str = "is healthy, and is released";

fn report(outcomes: Vec<Released>, args: &Args, options: &Options) -> Outcome {
    let message = |(host, outcome): &Released| match outcome {
        Ok(how) => format!("{host} {how}."),
        Err(why) => format!("{host} is still held: {why}."),
    };
    let row = |it: &Released| json!({"host": it.0, "released": it.1.is_ok(), "message": message(it)});
    match &outcomes[..] {
        [only] if options.wants_json() && !args.all => output::json(&row(only))?,
        _ if options.wants_json() => output::json(&Vec::from_iter(outcomes.iter().map(row)))?,
        [] => output::lines(&[format!("No host of fleet {} is abandoned.", args.fleet)])?,
        _ => output::lines(&Vec::from_iter(outcomes.iter().map(|it| output::harmless(&message(it)))))?,
    }
    Ok(if outcomes.iter().all(|(_, outcome)| outcome.is_ok()) { Exit::Success } else { Exit::Trouble })
}
