use serde_json::{Value, json};

use super::manifest::{Document, Files, Manifests};
use super::plan::Review;
use super::store::{Kind, Objects};
use super::watch::{json_line, watch};
use super::words::{now, span};
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::{Lifecycle, Phase, RollingOperation, Time};

/// An operation freezes what it finds, so it comes last.
const APPLIED: [&str; 5] = ["Secret", "ConfigMap", "HostFleet", "Procedure", "RollingOperation"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Keep watching through halts, until the operations end
    #[arg(long)]
    follow: bool,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let manifests = Manifests::read(&args.files, &objects.namespace)?;
    let documents: Vec<_> = APPLIED.iter().flat_map(|kind| manifests.of_kind(kind)).collect();
    let is_stray = |it: &&&Document| options.namespace.as_ref().is_some_and(|given| *given != it.namespace);
    if let Some(stray) = documents.iter().find(is_stray) {
        let place = format!("{} is in namespace {:?}", stray.title(), stray.namespace);
        return Err(format!("{place}, which is not the one given with -n").into());
    }
    if !Review::of(&manifests, Some(&objects)).await.tell_findings() {
        return Err("nothing was applied".into());
    }
    if manifests.of_kind("RollingOperation").next().is_none() {
        return Err("these files have no RollingOperation to run, and nothing was applied".into());
    }
    for other in manifests.documents.iter().filter(|it| !APPLIED.iter().any(|kind| it.is(kind))) {
        output::warn(format_args!("{} is not applied; use kubectl for it", other.title()));
    }

    // A rehearsal first, so that a refusal leaves nothing half applied.
    for document in &documents {
        apply(document, &objects, true).await?;
    }
    let mut operations = Vec::new();
    for document in documents {
        let object = apply(document, &objects, false).await?;
        output::note(format_args!("{} is applied.", document.title()));
        if document.is("RollingOperation") {
            let operation = serde_json::from_value::<RollingOperation>(object)?;
            if operation.spec.dry_run && operation.state().phase == Phase::Planned {
                output::note(
                    "It had its dry run before, and its verdict may be from then. For a new one, delete it first.",
                );
            }
            operations.push(operation);
        }
    }
    watch_in_turn(operations, &objects, args.follow, options).await
}

/// Each after those that it depends on, up to the first that does not succeed.
async fn watch_in_turn(
    mut left: Vec<RollingOperation>,
    objects: &Objects,
    follow: bool,
    options: &Options,
) -> Outcome {
    while !left.is_empty() {
        let is_left = |name: &String| left.iter().any(|other| other.name() == name);
        let is_free = |it: &RollingOperation| !it.spec.depends_on.iter().any(is_left);
        let operation = left.remove(left.iter().position(is_free).unwrap_or_default());
        let objects = objects.within(operation.metadata.namespace.as_deref().unwrap_or_default());
        let options = options.pointing_at(&objects);
        let exit = match operation.state().finished_at {
            Some(time) => tell_past(&operation, time, &options)?,
            None => watch(operation, &objects, follow, &options).await?,
        };
        if exit != Exit::Success {
            for other in &left {
                output::note(format_args!("{} is applied too, and is not being watched.", other.name()));
            }
            return Ok(exit);
        }
    }
    Ok(Exit::Success)
}

/// No recap, which would read as if it had just run.
fn tell_past(operation: &RollingOperation, ended: Time, options: &Options) -> Outcome {
    let (name, status) = (operation.name(), operation.state());
    let when = format!("had already ended at {ended} ({} ago): {:?}", span(now() - ended), status.phase);
    let also = if operation.spec.run_key.is_some() { ", and a new runKey" } else { "" };
    let words = format!(
        "{name} {when}. Nothing ran now.\n  \
         To run it again: give it a new metadata.name{also}\n  \
         To see that run: {}",
        options.command(&format!("status {name}"))
    );
    if options.wants_json() {
        output::note(words);
        output::print(&json_line(operation))?;
    } else {
        output::print(&format!("{words}\n"))?;
    }
    Ok(if status.phase == Phase::Succeeded { Exit::Success } else { Exit::Trouble })
}

async fn apply(document: &Document, objects: &Objects, dry_run: bool) -> Result<Value, Failure> {
    let mut object = document.written.clone();
    // What `kubectl get -o yaml` adds cannot be applied.
    for field in ["managedFields", "resourceVersion", "uid"] {
        object["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
    }
    object["status"] = json!(null);
    crate::api::drop_nulls(&mut object);
    let kind = Kind { name: document.kind.clone(), namespace: document.namespace.clone() };
    let applied = objects.store.apply(&kind, &document.name, &object, dry_run).await;
    applied.map_err(|why| format!("{} cannot be applied: {why}", document.title()).into())
}
