//! `files.from`: a folder beside the manifest, which only the command line can read.

use std::path::Path;

use serde_json::{Map, Value};
use walkdir::WalkDir;

use super::{Document, Finding, MAX_OBJECT_BYTES};
use crate::plan::{MAX_FILES, Within};

const LISTS: [&str; 9] =
    ["before", "prepare", "drain", "restart", "rollback/steps", "waitReady", "resume", "postcheck", "after"];

/// Puts `contents` in the place of each `from`.
pub(super) fn take_in(document: &mut Document) -> Result<(), Box<Finding>> {
    for list in LISTS {
        let steps =
            document.written.pointer(&format!("/spec/{list}")).and_then(Value::as_array).map_or(0, Vec::len);
        for pointer in (0..steps).map(|at| format!("/spec/{list}/{at}/files")) {
            let manifest = document.path().map(Path::to_owned);
            let Some(files) = document.written.pointer_mut(&pointer).and_then(Value::as_object_mut) else {
                continue;
            };
            let Some(from) = files.remove("from") else { continue };
            let contents = match from.as_str() {
                _ if files.contains_key("contents") => Err("it does not go with contents".into()),
                Some(from) => read(manifest.as_deref().and_then(Path::parent), from),
                None => Err("it must be the path of a folder".into()),
            };
            match contents {
                Ok(contents) => drop(files.insert("contents".into(), contents.into())),
                Err(why) => {
                    return Err(document.finding(&format!("{pointer}/from"), format!("from: {why}")).into());
                }
            }
        }
    }
    Ok(())
}

/// A manifest from someone else must not send this user's other files to its hosts.
fn read(beside: Option<&Path>, from: &str) -> Result<Map<String, Value>, String> {
    let beside =
        beside.ok_or("a manifest that is piped in has no folder beside it; name its file with -f")?;
    let beside = beside.canonicalize().within(from)?;
    let inside = |path: &Path| match path.canonicalize().within(path.display())? {
        real if real.starts_with(&beside) => Ok(real),
        _ => Err(format!("{} is outside the manifest's folder; copy it there", path.display())),
    };
    let (folder, mut contents, mut size) = (inside(&beside.join(from))?, Map::new(), 0);
    let walk = WalkDir::new(&folder).min_depth(1).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| !is_litter(&entry.file_name().to_string_lossy())) {
        let entry = entry.within(from)?;
        if !entry.file_type().is_file() {
            continue;
        }
        size += entry.metadata().within(from)?.len();
        if contents.len() == MAX_FILES || size > MAX_OBJECT_BYTES as u64 {
            return Err(format!(
                "{from} is past the limit of {MAX_FILES} files, or of {} MiB; spread them over several steps",
                MAX_OBJECT_BYTES >> 20
            ));
        }
        let name = entry
            .path()
            .strip_prefix(&folder)
            .ok()
            .and_then(Path::to_str)
            .ok_or("a file's name is not UTF-8; rename it")?;
        let bytes = std::fs::read(inside(entry.path())?).within(name)?;
        let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
        contents.insert(
            name.into(),
            text.ok_or(format!("{name} is not UTF-8 text; put the folder in a ConfigMap"))?.into(),
        );
    }
    if contents.is_empty() {
        Err(format!("{from} is no folder with files; check the path, which starts at the manifest's folder"))
    } else {
        Ok(contents)
    }
}

/// What version control, editors and file managers leave about.
fn is_litter(name: &str) -> bool {
    [".git", ".gitkeep", ".DS_Store", "Thumbs.db"].contains(&name)
        || name.ends_with('~')
        || name.starts_with("._")
        || name.starts_with(".#")
        || (name.starts_with('.') && name.ends_with(".swp"))
}
