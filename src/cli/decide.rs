//! `retry`, `done`, `skip`, `rollback` and `approve`: each adds to an operation's `spec.decisions`.

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::store::Objects;
use super::view::advice::objection;
use super::watch::watch;
use super::{Exit, Failure, Options, Outcome, edits, output};
use crate::api::{Choice, Decision, Halt, Lifecycle, RollingOperation};
use crate::plan::listed;

/// How long to wait for the controller to take a decision up.
const PATIENCE: Duration = Duration::from_secs(30);
/// The list is bounded, so past this the oldest answers make room.
const KEPT_DECISIONS: usize = 1000;

#[derive(clap::Args)]
pub struct Args {
    /// The RollingOperation
    name: String,
    /// Answer the halt of this host; may be repeated
    #[arg(long, value_name = "NAME")]
    host: Vec<String>,
    /// Answer the halt with this id; may be repeated
    #[arg(long, value_name = "ID")]
    halt: Vec<String>,
    /// Answer every halt that offers this choice
    #[arg(long, conflicts_with_all = ["host", "halt"])]
    all: bool,
    /// Why; recorded in an Event
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Then watch the operation
    #[arg(short, long)]
    watch: bool,
}

#[derive(clap::Args)]
pub struct RetryArgs {
    #[command(flatten)]
    decision: Args,
    /// Take up the Procedure, variables, ConfigMaps and Secrets as they are now
    #[arg(long)]
    refresh_plan: bool,
    /// Go on with the frozen plan, though they have been edited
    #[arg(long, conflicts_with = "refresh_plan")]
    keep_plan: bool,
}

pub async fn retry(args: RetryArgs, options: &Options) -> Outcome {
    let refresh_plan = (args.refresh_plan || args.keep_plan).then_some(args.refresh_plan);
    decide(Choice::Retry, refresh_plan, args.decision, options).await
}

pub async fn run(action: Choice, args: Args, options: &Options) -> Outcome {
    decide(action, None, args, options).await
}

/// `refresh_plan` is `None` where the person has not said.
async fn decide(action: Choice, refresh_plan: Option<bool>, args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    // Chosen once, so that a halt which is raised while the write is repeated is not answered unseen.
    let seen = objects.get::<RollingOperation>(&args.name).await?;
    let halts = choose(&seen, action, &args, options)?;
    if refresh_plan.is_none() {
        mind_edits(&seen, action, &objects).await?;
    }
    let refresh_plan = refresh_plan.unwrap_or_default();
    let by = objects.store.user().await;
    let answer = |halt: &&Halt| Decision {
        halt: halt.id.clone(),
        action,
        by: by.clone(),
        reason: args.reason.clone(),
        refresh_plan,
    };
    let answers: Vec<_> = halts.iter().map(answer).collect();
    let is_answered = |id: &String| halts.iter().any(|halt| halt.id == *id);
    let still_open = |operation: &RollingOperation| {
        operation.state().halts.iter().filter(|halt| is_answered(&halt.id)).count()
    };

    let see = format!("see `{}`", options.command(&format!("status {}", args.name)));
    let add = |operation: &RollingOperation| {
        if still_open(operation) < halts.len() {
            return Err(
                format!("someone else has just answered that halt, and nothing was written; {see}").into()
            );
        }
        let kept = operation.spec.decisions.iter().filter(|it| !is_answered(&it.halt)).tail(KEPT_DECISIONS);
        Ok(json!({"spec": {"decisions": kept.chain(&answers).collect::<Vec<_>>()}}))
    };
    // Asked first, since a controller lets go of an operation that the decision ends.
    let is_undriven = objects.is_undriven(&args.name);
    let written = objects.edit(&args.name, add).await?;
    let refusal = |it: &RollingOperation| {
        objection(it).filter(|why| why.split(' ').any(|word| is_answered(&word.into()))).map(String::from)
    };
    let is_judged = |it: &RollingOperation| {
        it.state().observed_generation >= written.generation()
            && (still_open(it) == 0 || refusal(it).is_some())
    };
    let judged =
        objects.wait_for(&written, PATIENCE, |operation| is_judged(&operation).then_some(operation)).await;
    if let Some(why) = judged.as_ref().filter(|it| still_open(it) > 0).and_then(refusal) {
        // Left in place, it would take effect by itself as soon as the objection went away.
        let withdraw = |operation: &RollingOperation| {
            let is_open = |id: &String| operation.state().halts.iter().any(|halt| halt.id == *id);
            let mut kept = operation.spec.decisions.clone();
            kept.retain(|it| !(answers.contains(it) && is_open(&it.halt)));
            Ok(json!({"spec": {"decisions": kept}}))
        };
        objects.edit(&args.name, withdraw).await?;
        return Err(format!("{why}; it has been withdrawn; {see}").into());
    }

    if options.wants_json() {
        output::print(&format!("{}\n", json!({"decisions": answers, "takenUp": judged.is_some()})))?;
    } else {
        let state =
            if judged.is_some() { "accepted" } else { "stored, but no controller has taken it up yet" };
        let titles = listed(halts.iter().copied().map(title));
        output::print(&format!("{action:?} for {titles}: {state}.\n"))?;
    }
    if args.watch || (is_undriven && objects.drive(&written).await?) {
        watch(written, &objects, false, options).await
    } else {
        output::note(format_args!("To follow it: {}", options.command(&format!("watch {}", args.name))));
        Ok(Exit::Success)
    }
}

/// Whoever has mended a Procedure expects the mended one to run.
async fn mind_edits(operation: &RollingOperation, action: Choice, objects: &Objects) -> Result<(), Failure> {
    // Whoever may answer a halt need not be allowed to read anything else.
    let edited = edits::since_plan(operation, objects).await.unwrap_or_else(|why| {
        output::warn(format_args!("its plan may be out of date: {why}"));
        Vec::new()
    });
    if edited.is_empty() {
        return Ok(());
    }
    let news = format!("{} changed after {} froze its plan", edited.join(" and "), operation.name());
    if action == Choice::Retry {
        let way_out = "add --refresh-plan to take that up, or --keep-plan to go on without it";
        return Err(format!("{news}, and nothing was retried; {way_out}").into());
    }
    output::warn(format_args!("{news}; it goes on with that plan"));
    Ok(())
}

/// Never guesses among several halts.
fn choose<'a>(
    operation: &'a RollingOperation,
    action: Choice,
    args: &Args,
    options: &Options,
) -> Result<Vec<&'a Halt>, Failure> {
    let (name, open) = (&args.name, &operation.state().halts);
    let see = format!("see `{}`", options.command(&format!("status {name}")));
    let (all_open, phase) = (listed(open.iter().map(title)), operation.state().phase);
    if open.is_empty() {
        return Err(format!("{name} is {phase:?} and has no halt to answer; {see}").into());
    }
    let is_named = |halt: &Halt, word: &String| halt.id == *word || halt.host.as_ref() == Some(word);
    let named = || args.host.iter().chain(&args.halt);
    if let Some(word) = named().find(|word| !open.iter().any(|halt| is_named(halt, word))) {
        return Err(format!("{name} has no halt for {word:?}, only {all_open}").into());
    }
    let chosen: Vec<_> = match (named().count(), open.len()) {
        (0, _) if args.all => open.iter().filter(|halt| halt.choices.contains(&action)).collect(),
        (0, 1) => open.iter().collect(),
        (0, count) => {
            let way_out = "pick with --host, --halt or --all";
            return Err(format!("{name} has {count} halts ({all_open}); {way_out}").into());
        }
        _ => open.iter().filter(|halt| named().any(|word| is_named(halt, word))).collect(),
    };
    let misfit = chosen.iter().copied().find(|halt| !halt.choices.contains(&action));
    let Some(halt) = misfit.or(open.first().filter(|_| chosen.is_empty())) else { return Ok(chosen) };
    let offered = halt.choices.iter().map(|choice| choice.command()).join(" or ");
    let needs = match action {
        Choice::Rollback => ". A rollback needs a Procedure with `rollback`, and a halt in a host's turn",
        _ => "",
    };
    Err(format!("{} cannot be answered with {}, only with {offered}{needs}", title(halt), action.command())
        .into())
}

fn title(halt: &Halt) -> String {
    format!("{:?}{}", halt.reason, halt.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default())
}
