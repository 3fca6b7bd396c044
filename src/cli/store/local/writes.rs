//! What an API server does around a write: validation, ids, generations, finalizers and deletion.

use serde_json::{Value, json};

use super::database::Fault;
use super::tables::{Name, Tables};
use crate::api::{FINALIZER, drop_nulls};
use crate::cli::manifest;
use crate::cli::words::now;

/// As in etcd, so that what is stored here fits in a cluster.
const MAX_BYTES: usize = 1536 << 10;
/// Of `metadata`, what no manifest and no patch can set.
const MANAGED: [&str; 7] = [
    "creationTimestamp",
    "deletionTimestamp",
    "finalizers",
    "generation",
    "ownerReferences",
    "resourceVersion",
    "uid",
];

/// What patches have set stays, unless the manifest sets it too.
pub fn apply(tables: &Tables, name: &Name, mut object: Value, dry_run: bool) -> Result<Value, Fault> {
    let mut edited = tables.edited(name)?.unwrap_or(json!({}));
    forget(&mut edited, &object);
    json_patch::merge(&mut object, &edited);
    let old = tables.get(name)?;
    let new = admit(name, object, old.as_ref())?;
    if dry_run { Ok(new) } else { replace(tables, name, new, old, &edited) }
}

pub fn merge(tables: &Tables, name: &Name, mut patch: Value) -> Result<Value, Fault> {
    let gone = || Fault::Refused(format!("there is no {} {:?}", name.kind, name.name));
    let old = tables.get(name)?.ok_or_else(gone)?;
    let version = patch.get_mut("metadata").and_then(|it| it.as_object_mut()?.remove("resourceVersion"));
    if version.is_some_and(|version| version != old["metadata"]["resourceVersion"]) {
        return Err(Fault::Conflict);
    }
    let (mut object, mut edited) = (old.clone(), tables.edited(name)?.unwrap_or(json!({})));
    [&mut object, &mut edited].into_iter().for_each(|part| json_patch::merge(part, &patch));
    replace(tables, name, admit(name, object, Some(&old))?, Some(old), &edited)
}

/// For a controller's own objects, which need no judging. One that exists is left as it is.
pub fn create(tables: &Tables, name: &Name, mut object: Value) -> Result<(), Fault> {
    drop_nulls(&mut object);
    json_patch::merge(&mut object["metadata"], &birth());
    if tables.current(name)?.is_none() {
        tables.put(name, object, None)?;
    }
    Ok(())
}

/// As `create`, but one that exists gets the new spec.
pub fn put(tables: &Tables, name: &Name, mut object: Value) -> Result<(), Fault> {
    let Some(mut old) = tables.get(name)? else { return create(tables, name, object) };
    drop_nulls(&mut object);
    old["spec"] = object["spec"].take();
    tables.put(name, old, None).map(drop)
}

pub fn set_status(tables: &Tables, name: &Name, version: &str, mut status: Value) -> Result<Value, Fault> {
    let mut object = at_version(tables, name, version)?;
    drop_nulls(&mut status);
    object["status"] = status;
    tables.put(name, object, None)
}

pub fn protect(tables: &Tables, name: &Name, version: &str, is_protected: bool) -> Result<(), Fault> {
    let mut object = at_version(tables, name, version)?;
    let others =
        object["metadata"]["finalizers"].as_array().into_iter().flatten().filter(|it| *it != FINALIZER);
    let finalizers = Vec::from_iter(others.cloned().chain(is_protected.then(|| FINALIZER.into())));
    let finalizers = Some(finalizers).filter(|all| !all.is_empty());
    json_patch::merge(&mut object["metadata"], &json!({"finalizers": finalizers}));
    match object["metadata"].get("deletionTimestamp") {
        Some(_) if finalizers.is_none() => remove(tables, name, &object),
        _ => tables.put(name, object, None).map(drop),
    }
}

pub fn delete(tables: &Tables, name: &Name) -> Result<(), Fault> {
    let Some(mut object) = tables.get(name)? else { return Ok(()) };
    let metadata = &mut object["metadata"];
    if metadata.get("finalizers").is_none() {
        return remove(tables, name, &object);
    }
    if metadata.get("deletionTimestamp").is_none() {
        metadata["deletionTimestamp"] = now().to_string().into();
        next_generation(metadata);
        tables.put(name, object, None)?;
    }
    Ok(())
}

fn remove(tables: &Tables, name: &Name, object: &Value) -> Result<(), Fault> {
    tables.remove(name, object["metadata"]["uid"].as_str().unwrap_or_default())
}

fn at_version(tables: &Tables, name: &Name, version: &str) -> Result<Value, Fault> {
    tables.get(name)?.filter(|object| object["metadata"]["resourceVersion"] == version).ok_or(Fault::Conflict)
}

/// With its defaults, and with all that it inherits from `old`.
fn admit(name: &Name, mut object: Value, old: Option<&Value>) -> Result<Value, Fault> {
    object["metadata"]["namespace"] = name.namespace.as_str().into();
    let invalid = |why| Fault::Refused(format!("{} {:?} is invalid: {why}", name.kind, name.name));
    let mut new = manifest::admit(&object, old).map_err(invalid)?;
    if new.to_string().len() > MAX_BYTES {
        return Err(invalid(format!("it is past the limit of {} KiB; split it", MAX_BYTES >> 10)));
    }
    let inherited = old.map_or_else(birth, |old| old["metadata"].clone());
    for field in MANAGED {
        new["metadata"][field] = inherited[field].clone();
    }
    if let Some(old) = old {
        new["status"] = old["status"].clone();
        if new.get("spec") != old.get("spec") {
            next_generation(&mut new["metadata"]);
        }
    }
    drop_nulls(&mut new);
    Ok(new)
}

fn replace(
    tables: &Tables,
    name: &Name,
    new: Value,
    old: Option<Value>,
    edited: &Value,
) -> Result<Value, Fault> {
    let is_unchanged = old.as_ref() == Some(&new) && tables.edited(name)?.as_ref() == Some(edited);
    if is_unchanged { Ok(new) } else { tables.put(name, new, Some(edited)) }
}

fn birth() -> Value {
    json!({"uid": uuid::Uuid::new_v4().to_string(), "creationTimestamp": now().to_string(), "generation": 1})
}

fn next_generation(metadata: &mut Value) {
    metadata["generation"] = (metadata["generation"].as_i64().unwrap_or_default() + 1).into();
}

/// Takes out of `edited` all that `applied` sets.
fn forget(edited: &mut Value, applied: &Value) {
    let Some(fields) = edited.as_object_mut() else { return };
    fields.retain(|name, value| {
        let is_set = applied.get(name).is_some_and(|applied| !applied.is_object() || !value.is_object());
        forget(value, &applied[name]);
        !is_set && value.as_object().is_none_or(|fields| !fields.is_empty())
    });
}
