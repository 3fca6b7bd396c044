use super::store::Objects;
use super::view::fleets;
use super::{Format, dashboard, overview};
use serde_json::{Value, json};

use super::history::History;
use super::output::{self, Screen};
use super::view::advice::{Adviser, undriven};
use super::view::{hosts, summary};
use super::words::now;
use super::{Exit, Options, Outcome};
use crate::api::{HostFleet, Lifecycle};
use crate::engine::awaits_a_person;

#[derive(clap::Args)]
pub struct Args {
    /// The RollingOperation [default: show every fleet]
    name: Option<String>,
    /// Show every host and every halt, however many there are
    #[arg(long, requires = "name")]
    all: bool,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let Some(name) = &args.name else { return of_fleets(&objects, options).await };
    let operation = match objects.get(name).await {
        Err(why) if matches!(objects.find::<HostFleet>(name).await, Ok(Some(_))) => {
            let hosts = options.command(&format!("hosts {name}"));
            return Err(format!("{why}. For the fleet of that name, see `{hosts}`").into());
        }
        found => found?,
    };
    let history = History::of(operation, &objects).await?;
    if options.output == Format::Html {
        output::print(&dashboard::as_file(&history, &objects, options).await?)?;
        return Ok(Exit::Success);
    }
    if options.wants_json() {
        output::json(&as_json(&history))?;
        return Ok(Exit::Success);
    }
    let screen = Screen::detect();
    let particulars = summary::particulars(&history.operation, now(), screen);
    let grid = hosts::grid(&history, args.all, screen);
    output::lines(&report(&history, particulars, grid, args.all, options))?;
    let operation = &history.operation;
    if !operation.is_finished() && !awaits_a_person(operation) && objects.is_undriven(name) {
        output::lines(&[String::new(), undriven(name, options)])?;
    }
    Ok(Exit::Success)
}

async fn of_fleets(objects: &Objects, options: &Options) -> Outcome {
    if options.output == Format::Html {
        return Err("-o html is for one operation: name it, or see `rollgate dashboard`".into());
    }
    let all = overview::current_fleets(objects, &objects.list(None).await?, None).await?;
    if options.wants_json() {
        output::json(&json!({"namespace": objects.namespace, "fleets": all}))?;
    } else if all.is_empty() {
        output::note(format_args!(
            "There is no HostFleet in namespace {:?} of {}. `rollgate apply -f FILE` stores one.",
            objects.namespace,
            objects.store.whereabouts()
        ));
    } else {
        let blocks = all.iter().map(|fleet| fleets::fleet(fleet, options, now(), Screen::detect()));
        output::lines(&Vec::from_iter(blocks).join(&String::new()))?;
        let open = all.iter().flat_map(|fleet| &fleet.operations);
        let mut idle =
            open.filter(|it| it.finished_at.is_none() && !it.needs_a_person && objects.is_undriven(&it.name));
        if let Some(first) = idle.next() {
            output::note(format_args!("\n{}", undriven(&first.name, options)));
        }
    }
    Ok(Exit::Success)
}

/// The way out comes last, so that it is still on the screen when the output ends.
pub fn report(
    history: &History,
    particulars: Vec<String>,
    table: Vec<String>,
    every_halt: bool,
    options: &Options,
) -> Vec<String> {
    let (operation, screen, now) = (&history.operation, Screen::detect(), now());
    let adviser = Adviser { operation, steps: &history.steps, options, screen, now };
    let head = [vec![summary::headline(operation, screen)], particulars].concat();
    let blocks = [head, table, summary::totals(operation.state(), now, screen)];
    let body = blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join(&String::new());
    [body, adviser.about_holds(&history.abandoned), adviser.advise(every_halt)].concat()
}

fn as_json(history: &History) -> Value {
    let targets: Vec<_> =
        history.turns().iter().map(|turn| json!({"host": turn.host, "state": turn.standing})).collect();
    let operation = &history.operation;
    json!({"name": operation.name(), "namespace": operation.metadata.namespace, "targets": targets, "status": operation.state()})
}
