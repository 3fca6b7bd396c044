//! `hosts`: each host's health, holder and last maintenance.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use serde::Serialize;

use super::history::{History, Standing};
use super::host_history::{newest_first, targets_taken};
use super::output::{self, Screen, Tone};
use super::overview::{self, FleetView, HostView};
use super::store::Objects;
use super::view::fleets::{about, particulars, state};
use super::words::{age, now, ranges};
use super::{Exit, Failure, Options, Outcome};
use crate::api::{Lifecycle, RollingOperation, Time};

/// With more hosts than this, those that look alike share a row.
const MOST_ROWS: usize = 30;
const WIDEST_NAMES: usize = 32;

#[derive(clap::Args)]
pub struct Args {
    /// The HostFleet [default: all]
    fleet: Option<String>,
    /// Only those that are unhealthy, held, stopped or retired
    #[arg(long)]
    out: bool,
    /// Give each host a row, however many there are
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    fleet: &'a str,
    #[serde(flatten)]
    host: &'a HostView,
    last_maintenance: Option<Maintenance>,
}

#[derive(Serialize)]
struct Maintenance {
    operation: String,
    at: Time,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let operations = objects.list(None).await?;
    let fleets = overview::current_fleets(&objects, &operations, args.fleet.as_deref()).await?;
    let (mut all, mut blocks) = (Vec::new(), Vec::new());
    for fleet in &fleets {
        let hosts = Vec::from_iter(fleet.hosts.iter().filter(|host| !args.out || host.is_out()));
        let mut last = last_maintenance(&fleet.name, &hosts, &operations, &objects).await?;
        let row = |host| Row { fleet: &fleet.name, host, last_maintenance: last.remove(&host.name) };
        let rows = Vec::from_iter(hosts.into_iter().map(row));
        fleet.problem.iter().for_each(|problem| output::warn(format_args!("{}: {problem}", fleet.name)));
        blocks.push(table(fleet, &rows, args.all));
        all.extend(rows);
    }
    if options.wants_json() {
        output::json(&all)?;
    } else if fleets.is_empty() {
        output::note(format_args!(
            "There is no HostFleet in namespace {:?}. `rollgate apply -f FILE` stores one.",
            objects.namespace
        ));
    } else {
        output::lines(&blocks.join(&String::new()))?;
    }
    Ok(Exit::Success)
}

/// The last turn that each has completed. It reads no further back than it must.
async fn last_maintenance(
    fleet: &str,
    hosts: &[&HostView],
    operations: &[RollingOperation],
    objects: &Objects,
) -> Result<HashMap<String, Maintenance>, Failure> {
    let (mut left, mut found) =
        (HashSet::<_>::from_iter(hosts.iter().map(|host| &*host.name)), HashMap::new());
    for operation in
        newest_first(operations).filter(|it| it.spec.fleet == fleet && it.state().progress.done > 0)
    {
        if left.is_empty() {
            break;
        }
        if targets_taken(operation, objects).await?.iter().any(|host| left.contains(&**host)) {
            let history = History::of(operation.clone(), objects).await?;
            for turn in history
                .turns()
                .iter()
                .filter(|turn| turn.standing == Standing::Done && left.remove(turn.host))
            {
                let at = turn.steps.iter().filter_map(|step| step.finished_at).max().unwrap_or_default();
                found.insert(turn.host.into(), Maintenance { operation: operation.name().into(), at });
            }
        }
    }
    Ok(found)
}

fn table(fleet: &FleetView, rows: &[Row], every_host: bool) -> Vec<String> {
    let (screen, now) = (Screen::detect(), now());
    let mut alike = IndexMap::<_, Vec<_>>::new();
    for (at, row) in rows.iter().enumerate() {
        let (host, apart) = (row.host, (every_host || rows.len() <= MOST_ROWS).then_some(at));
        let last = row.last_maintenance.as_ref().map(|it| &it.operation);
        alike.entry((apart, state(host.state).1, &host.holder, &host.why, last)).or_default().push(row);
    }
    let cells = |rows: &Vec<&Row>| {
        let names = match ranges(rows.iter().map(|row| &*row.host.name)).join(", ") {
            all if all.len() <= WIDEST_NAMES || rows.len() == 1 => all,
            _ => format!("{} +{}", rows[0].host.name, rows.len() - 1),
        };
        let last = rows.iter().flat_map(|row| &row.last_maintenance).max_by_key(|it| it.at);
        let last = last.map_or("-".into(), |it| format!("{} ago, {}", age(now - it.at), it.operation));
        let (tone, word) = state(rows[0].host.state);
        vec![(Tone::Plain, names), (tone, word.into()), (Tone::Plain, last)]
    };
    let titles = ["HOST", "STATE", "LAST MAINTENANCE"].map(|title| (Tone::Strong, title.to_owned())).into();
    let mut table =
        screen.table(0, &Vec::from_iter([titles].into_iter().chain(alike.values().map(cells)))).into_iter();
    let mut lines = vec![format!("{}  {}", screen.paint(Tone::Strong, &fleet.name), about(fleet, now))];
    lines.extend(table.next().filter(|_| !rows.is_empty()));
    for (line, rows) in table.zip(alike.values()) {
        lines.push(line);
        lines.extend(screen.wrap(2, &particulars(rows[0].host, now)));
    }
    lines
}
