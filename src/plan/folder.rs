//! The `files` action, rendered for one host.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::file::{FileJob, FileSpec};
use super::template::Scope;
use super::{Plan, Within, digest};
use crate::api::{File, Files};

pub const MAX_FILES: usize = 500;

#[derive(Clone, Debug, PartialEq)]
pub struct FolderJob {
    /// Its `backup` names what the host keeps for a rollback.
    pub spec: FileSpec,
    pub removes_strays: bool,
    pub restores: bool,
    sources: BTreeMap<String, Arc<[u8]>>,
    each: FileJob,
}

impl FolderJob {
    pub(super) fn new(files: &Files, scope: &Scope, plan: &Plan) -> Result<Self, String> {
        let validate = Some(files.validate.clone()).filter(|argv| !argv.is_empty() && !files.restores);
        let (path, mode, owner) =
            (files.path.trim_end_matches('/').into(), files.mode.clone(), files.owner.clone());
        let (backup, content, config_map_key_ref, secret_key_ref) = Default::default();
        let template = files.template;
        let each = File {
            path,
            mode,
            owner,
            validate,
            backup,
            content,
            config_map_key_ref,
            secret_key_ref,
            template,
        };
        let each = FileJob::new(&each, scope, plan)?;
        let mut spec = each.spec.clone();
        if !files.validate.iter().any(|word| word.contains("%s")) {
            spec.validate.pop();
        }
        let depth = spec.path.split('/').filter(|part| !matches!(*part, "" | ".")).count();
        if files.remove_strays && depth < 2 && !scope.defers_template(&files.path) {
            return Err(format!("removeStrays would empty {}; name a folder below it", spec.path));
        }

        let sources = if files.restores { BTreeMap::new() } else { plan.sources(files) };
        if sources.len() > MAX_FILES {
            return Err(format!(
                "{} files are past the limit of {MAX_FILES}; spread them over several steps",
                sources.len()
            ));
        }
        let is_inside = |name: &&String| {
            !name.contains(char::is_control) && !name.split('/').any(|part| matches!(part, "" | "." | ".."))
        };
        if let Some(name) = sources.keys().find(|name| !is_inside(name)) {
            return Err(format!("contents: {name:?} is not a path inside the folder"));
        }
        Ok(Self { spec, removes_strays: files.remove_strays, restores: files.restores, sources, each })
    }

    pub fn render(&self, scope: &Scope) -> Result<Vec<(String, Vec<u8>)>, String> {
        let render = |(name, source): (&String, &Arc<[u8]>)| {
            Ok((name.clone(), self.each.render(source, scope).within(name)?))
        };
        self.sources.iter().map(render).collect()
    }

    /// `FOLDER.EPOCH`, with the epoch of the first turn that may have changed the folder since it last served.
    pub fn backup(&self, unproven: &[String], epoch: u64) -> String {
        let folder = format!("{}.", digest(self.spec.path.as_bytes(), 16));
        unproven
            .iter()
            .find(|it| it.starts_with(&folder))
            .cloned()
            .unwrap_or_else(|| format!("{folder}{epoch}"))
    }
}

impl Plan {
    pub(super) fn sources(&self, files: &Files) -> BTreeMap<String, Arc<[u8]>> {
        let written = files.contents.iter().map(|(name, text)| (name.clone(), text.as_bytes().into()));
        let of_map = files.config_map_ref.iter().flat_map(|map| self.whole_config_map(&map.name));
        written.chain(of_map.map(|(name, content)| (name.into(), content.clone()))).collect()
    }
}
