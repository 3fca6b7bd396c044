use std::collections::BTreeSet;

use super::history::History;
use super::output::{self, Screen, Tone};
use super::view::step_row;
use super::words::did_you_mean;
use super::{Exit, Failure, Options, Outcome};
use crate::plan::{CHECKS, listed};

#[derive(clap::Args)]
pub struct Args {
    /// The RollingOperation
    name: String,
    /// Only this host; may be repeated
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Only the step or the phase of this name; may be repeated
    #[arg(long, value_name = "NAME")]
    step: Vec<String>,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let history = History::of(objects.get(&args.name).await?, &objects).await?;
    vet(&args, &history)?;

    let picks = |wanted: &[String], names: &[&String]| {
        wanted.is_empty() || names.iter().any(|name| wanted.contains(name))
    };
    let mut steps = history.steps;
    steps.retain(|step| {
        picks(&args.host, &[&step.host])
            && picks(&args.step, &[&step.place.name, &step.place.phase.to_string()])
    });
    if options.wants_json() {
        output::json(&steps)?;
        return Ok(Exit::Success);
    }
    if steps.is_empty() {
        output::note("No such step has begun.");
    }
    let screen = Screen::detect();
    let rows: Vec<_> = steps.iter().map(|step| step_row(step, step.started_at)).collect();
    let mut lines = Vec::new();
    for (step, row) in steps.iter().zip(screen.table(0, &rows)) {
        lines.push(row);
        let said = step.message.iter().flat_map(|message| message.lines());
        lines.extend(said.map(|line| format!("  | {}", screen.paint(Tone::Plain, line))));
    }
    output::lines(&lines)?;
    Ok(Exit::Success)
}

/// A misspelt name would otherwise look like a host on which nothing has happened.
fn vet(args: &Args, history: &History) -> Result<(), Failure> {
    let Some(plan) = &history.plan else { return Ok(()) };
    let hosts = plan.targets.iter().flat_map(|group| group.hosts.clone()).collect();
    let planned = plan.procedure.steps().map(|step| step.name.clone());
    let phases = plan.procedure.phases().map(|(phase, _)| phase.to_string());
    let begun = history.steps.iter().map(|step| step.place.name.clone());
    let steps: BTreeSet<_> = planned.chain(phases).chain(begun).chain([CHECKS.into()]).collect();
    for (what, wanted, known) in [("target", &args.host, hosts), ("step or phase", &args.step, steps)] {
        if let Some(name) = wanted.iter().find(|name| !known.contains(*name)) {
            let hint = did_you_mean(name, &known).unwrap_or_else(|| format!("it has {}", listed(&known)));
            return Err(format!("{} has no {what} {name:?}; {hint}", args.name).into());
        }
    }
    Ok(())
}
