use kube::api::{Patch, PatchParams};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, ResourceExt};
use serde_json::json;

use super::cluster::Cluster;
use super::manifest::{Document, Files, Manifests};
use super::plan::Review;
use super::watch::{json_line, watch};
use super::words::{now, span};
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::{Lifecycle, Phase, RollingOperation, Time};

/// Not the decisions' manager: an apply drops whatever its own manager had set and the file lacks.
const FIELD_MANAGER: &str = "rollgate-run";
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
    let cluster = Cluster::connect(options).await?;
    let manifests = Manifests::read(&args.files, &cluster.namespace)?;
    let documents: Vec<_> = APPLIED.iter().flat_map(|kind| manifests.of_kind(kind)).collect();
    if let Some(stray) =
        documents.iter().find(|it| options.namespace.as_ref().is_some_and(|given| *given != it.namespace))
    {
        let (title, namespace) = (stray.title(), &stray.namespace);
        return Err(
            format!("{title} is in namespace {namespace:?}, which is not the one given with -n").into()
        );
    }
    let review = Review::of(&manifests, Some(&cluster)).await?;
    if !review.tell_findings() {
        return Err("nothing was applied".into());
    }
    if manifests.of_kind("RollingOperation").next().is_none() {
        return Err("these files have no RollingOperation to run, and nothing was applied".into());
    }
    for other in manifests.documents.iter().filter(|it| !APPLIED.iter().any(|kind| it.is(kind))) {
        output::note(format_args!("warning: {} is not applied; use kubectl for it", other.title()));
    }

    // A rehearsal first, so that a refusal leaves nothing half applied.
    for document in &documents {
        apply(document, &cluster, true).await?;
    }
    let mut operations = Vec::new();
    for document in documents {
        let object = apply(document, &cluster, false).await?;
        output::note(format_args!("{} is applied.", document.title()));
        if document.is("RollingOperation") {
            let operation = object.try_parse::<RollingOperation>()?;
            if operation.spec.dry_run && operation.state().phase == Phase::Planned {
                output::note(
                    "It had its dry run before, and its verdict may be from then. For a new one, delete it first.",
                );
            }
            operations.push(operation);
        }
    }
    watch_in_turn(operations, &cluster, args.follow, options).await
}

/// Each after those that it depends on, up to the first that does not succeed.
async fn watch_in_turn(
    mut left: Vec<RollingOperation>,
    cluster: &Cluster,
    follow: bool,
    options: &Options,
) -> Outcome {
    while !left.is_empty() {
        let is_free =
            |it: &RollingOperation| !left.iter().any(|other| it.spec.depends_on.contains(&other.name_any()));
        let operation = left.remove(left.iter().position(is_free).unwrap_or_default());
        let cluster = cluster.within(&operation.namespace().unwrap_or_default());
        let options = options.pointing_at(&cluster);
        let exit = match operation.state().finished_at {
            Some(time) => tell_past(&operation, time, &options)?,
            None => watch(operation, &cluster, follow, &options).await?,
        };
        if exit != Exit::Success {
            left.iter().for_each(|other| {
                output::note(format_args!("{} is applied too, and is not being watched.", other.name()))
            });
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

async fn apply(document: &Document, cluster: &Cluster, dry_run: bool) -> Result<DynamicObject, Failure> {
    let mut object = document.written.clone();
    let version = object["apiVersion"].as_str().unwrap_or_default();
    let (group, version) = version.split_once('/').unwrap_or(("", version));
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &document.kind));
    let api = Api::<DynamicObject>::namespaced_with(cluster.client.clone(), &document.namespace, &resource);
    // What `kubectl get -o yaml` adds cannot be applied.
    for field in ["managedFields", "resourceVersion", "uid"] {
        object["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
    }
    object["status"] = json!(null);
    crate::api::drop_nulls(&mut object);
    let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force().validation_strict() };
    let applied = cluster.ask(api.patch(&document.name, &params, &Patch::Apply(&object))).await;
    applied.map_err(|why| format!("{} cannot be applied: {why}", document.title()).into())
}
