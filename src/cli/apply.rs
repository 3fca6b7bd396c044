//! `apply`, and the first half of `run`: storing manifests, all or none.

use serde_json::{Value, json};

use super::manifest::{Document, Files, Manifests};
use super::plan::Review;
use super::store::{Applying, Kind, Objects};
use super::{Exit, Failure, Options, Outcome, output};
use crate::api::HostFleet;
use crate::plan::listed;

/// An operation freezes what it finds, so it comes last.
const APPLIED: [&str; 6] =
    ["Secret", "ConfigMap", "HostFleet", "Procedure", "RollingSchedule", "RollingOperation"];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Store all that fits the schemas, as kubectl does, even if it could not run as it stands
    #[arg(long)]
    force: bool,
}

pub async fn run(args: Args, options: &Options) -> Outcome {
    let objects = options.objects().await?;
    let manifests = Manifests::read(&args.files, &objects.namespace)?;
    review(&manifests, &objects, args.force, options).await?;
    if documents(&manifests).next().is_none() {
        return Err(
            "these files have nothing that Rollgate applies; name others with -f, or use kubectl".into()
        );
    }
    let stored = store(&manifests, &objects, false, options).await?;
    let told = |(document, _): &(&Document, _)| match options.wants_json() {
        true => {
            json!({"kind": document.kind, "namespace": document.namespace, "name": document.name}).to_string()
        }
        false => output::harmless(&format!("{} is applied.", document.title())),
    };
    output::lines(&Vec::from_iter(stored.iter().map(told)))?;
    if objects.foreground.is_some() && manifests.of_kind("RollingSchedule").next().is_some() {
        let controller = format!("rollgate controller{}", options.location.flags());
        output::note(format_args!("A schedule starts its runs only while `{controller}` is running."));
    }
    Ok(Exit::Success)
}

fn documents(manifests: &Manifests) -> impl Iterator<Item = &Document> {
    APPLIED.iter().flat_map(|kind| manifests.of_kind(kind))
}

/// Prints the findings, and fails if any is an error.
pub async fn review(
    manifests: &Manifests,
    objects: &Objects,
    only_schemas: bool,
    options: &Options,
) -> Result<Review, Failure> {
    let is_stray = |it: &&Document| options.namespace.as_ref().is_some_and(|given| *given != it.namespace);
    if let Some(stray) = documents(manifests).find(is_stray) {
        let place = format!("{} is in namespace {:?}", stray.title(), stray.namespace);
        return Err(format!(
            "{place}, which is not the one given with -n; leave -n out, or change metadata.namespace"
        )
        .into());
    }
    let review =
        if only_schemas { Review::of_schemas(manifests) } else { Review::of(manifests, Some(objects)).await };
    if review.tell_findings() {
        Ok(review)
    } else {
        Err("nothing was applied; mend what is shown above".into())
    }
}

/// Returns each with what has been stored.
pub async fn store<'a>(
    manifests: &'a Manifests,
    objects: &Objects,
    runs_now: bool,
    options: &Options,
) -> Result<Vec<(&'a Document, Value)>, Failure> {
    for other in manifests.documents.iter().filter(|it| !APPLIED.iter().any(|kind| it.is(kind))) {
        output::warn(format_args!("{} is not applied; use kubectl for it", other.title()));
    }
    let apply = async |document: &Document, dry_run| {
        let kind = Kind { name: document.kind.clone(), namespace: document.namespace.clone() };
        let (object, how) =
            (applicable(document, options)?, Applying { dry_run, file: document.path(), runs_now });
        let applied = objects.store.apply(&kind, &document.name, &object, how).await;
        applied.map_err(|why| Failure::from(format!("{} cannot be applied: {why}", document.title())))
    };
    // Each `apply` would leave one more roll behind, for a controller to start unasked.
    let (chosen, left_out): (Vec<_>, Vec<_>) =
        documents(manifests).partition(|it| runs_now || !it.is("RollingOperation") || it.has_own_name());
    if !left_out.is_empty() {
        output::note("A RollingOperation with generateName is left out; `rollgate run` starts it.");
    }
    // A rehearsal first, so that a refusal leaves nothing half applied.
    for document in &chosen {
        apply(document, true).await?;
    }
    let mut stored = Vec::new();
    for document in chosen {
        if runs_now {
            objects.within(&document.namespace).reserve(&document.kind, &document.name);
        }
        let old = match document.is("HostFleet") {
            true => {
                objects.within(&document.namespace).find::<HostFleet>(&document.name).await.ok().flatten()
            }
            false => None,
        };
        let new = apply(document, false).await?;
        old.inspect(|old| warn_of_lost_guards(document, &json!(old.spec), &new["spec"]));
        stored.push((document, new));
    }
    Ok(stored)
}

/// Another file that names the same fleet replaces it whole, which is easy to overlook.
fn warn_of_lost_guards(fleet: &Document, old: &Value, new: &Value) {
    let has = |spec: &Value, field: &str| spec[field].as_array().is_some_and(|list| !list.is_empty());
    let guards = ["budgets", "gates", "windows", "notifications"];
    let lost = Vec::from_iter(guards.into_iter().filter(|field| has(old, field) && !has(new, field)));
    if !lost.is_empty() {
        output::warn(format_args!(
            "{} has lost its {}, which this file lacks. If you did not mean that, apply its earlier file again",
            fleet.title(),
            listed(lost)
        ));
    }
}

fn applicable(document: &Document, options: &Options) -> Result<Value, Failure> {
    let mut object = document.written.clone();
    // What `kubectl get -o yaml` adds cannot be applied.
    for field in ["managedFields", "resourceVersion", "uid"] {
        object["metadata"].as_object_mut().and_then(|metadata| metadata.remove(field));
    }
    object["status"] = json!(null);
    crate::api::drop_nulls(&mut object);
    if document.is("HostFleet") {
        keep_ssh_config(&mut object["spec"], options)?;
    }
    Ok(object)
}

/// Without `--ssh-config`, a later command could reach other machines by the same names. So the fleet keeps it.
pub fn keep_ssh_config(fleet: &mut Value, options: &Options) -> Result<(), Failure> {
    let Some(file) = options.location.ssh_config()?.filter(|_| fleet["ssh"].is_object()) else {
        return Ok(());
    };
    let flag =
        [json!("-F"), json!(file.to_str().ok_or("the path of --ssh-config is not UTF-8; rename the file")?)];
    let add = |ssh: &mut Value| {
        let args = ssh["args"].as_array().cloned().unwrap_or_default();
        ssh["args"] = if args.ends_with(&flag) { args } else { [&args[..], &flag].concat() }.into();
    };
    add(&mut fleet["ssh"]);
    let hosts = fleet.get_mut("hosts").and_then(Value::as_array_mut).into_iter().flatten();
    hosts.filter(|host| host["ssh"]["args"].is_array()).for_each(|host| add(&mut host["ssh"]));
    Ok(())
}
