//! The `file` action, rendered for one host.

use std::sync::Arc;

use super::argv::{render_argv, render_word};
use super::template::Scope;
use super::{Plan, Within};
use crate::api::{File, KeyRef};

#[derive(Clone, Debug, PartialEq)]
pub struct FileJob {
    pub spec: FileSpec,
    pub content: Content,
    /// The content may be large or secret, so it is rendered only as it is sent.
    pub is_template: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSpec {
    pub path: String,
    pub mode: Option<String>,
    /// The content is a Secret's, so what `validate` prints is discarded.
    pub is_secret: bool,
    pub owner: Option<String>,
    /// Empty, or with at least one word that ends in [`Self::DRAFT`].
    pub validate: Vec<String>,
    pub backup: Option<String>,
    /// The file that is replaced has never served, so a backup that exists is the one to go back to.
    pub keeps_backup: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Bytes(Arc<[u8]>),
    Secret(KeyRef),
}

impl FileSpec {
    /// Stands for the new file's path. No rendered word can hold it.
    pub const DRAFT: char = '\0';

    /// Without `mode`, for a file that does not exist yet.
    pub fn new_mode(&self) -> &'static str {
        if self.is_secret { "0600" } else { "0644" }
    }
}

impl FileJob {
    pub(super) fn new(file: &File, scope: &Scope, plan: &Plan) -> Result<Self, String> {
        let field = |name, template: &String, is_valid: fn(&str) -> bool, wanted| {
            let text = render_word(template, scope).within(name)?;
            let is_valid = is_valid(&text) || scope.defers_template(template);
            if is_valid { Ok(text) } else { Err(format!("{name}: {text:?} is not {wanted}")) }
        };
        let path = |name, template| field(name, template, is_path, "a file's absolute path without ..");
        let content = match (&file.secret_key_ref, &file.config_map_key_ref) {
            (Some(key), _) => Content::Secret(key.clone()),
            (None, Some(key)) => Content::Bytes(plan.config_map(key)?),
            (None, None) => Content::Bytes(file.content.as_deref().unwrap_or_default().as_bytes().into()),
        };
        let mode = |mode| field("mode", mode, is_mode, "an octal mode such as \"0644\"");
        let owner = |owner| field("owner", owner, is_owner, "user or user:group");
        let validate = |argv: &Vec<String>| validator(argv, scope).within("validate");
        let spec = FileSpec {
            path: path("path", &file.path)?,
            mode: file.mode.as_ref().map(mode).transpose()?,
            is_secret: file.secret_key_ref.is_some(),
            owner: file.owner.as_ref().map(owner).transpose()?,
            validate: file.validate.as_ref().map_or(Ok(Vec::new()), validate)?,
            backup: file.backup.as_ref().map(|backup| path("backup", backup)).transpose()?,
            keeps_backup: false,
        };
        Ok(Self { spec, content, is_template: file.template })
    }

    pub fn render(&self, source: &[u8], scope: &Scope) -> Result<Vec<u8>, String> {
        if !self.is_template {
            return Ok(source.into());
        }
        let text = str::from_utf8(source).map_err(|_| "its content is a template, but is not text")?;
        scope.render_file(text).map(String::into_bytes).within("content")
    }
}

/// Only a `%s` that the Procedure spells out stands for the path; one that a value brings along is data.
fn validator(argv: &[String], scope: &Scope) -> Result<Vec<String>, String> {
    let mut rendered = render_argv(argv, scope)?;
    for (source, word) in argv.iter().zip(&mut rendered).skip(1).filter(|(source, _)| source.contains("%s")) {
        let ends_a_word = source.ends_with("%s") && !source.contains(char::is_whitespace);
        match word.strip_suffix("%s").filter(|_| ends_a_word) {
            Some(start) => *word = format!("{start}{}", FileSpec::DRAFT),
            None => return Err(format!("%s must end an argument that has no spaces, unlike in {source:?}")),
        }
    }
    if !rendered.iter().any(|word| word.ends_with(FileSpec::DRAFT)) {
        rendered.push(FileSpec::DRAFT.into());
    }
    Ok(rendered)
}

/// A parameter must not lead out of the folder that the Procedure names.
fn is_path(text: &str) -> bool {
    text.starts_with('/') && !text.ends_with('/') && !text.split('/').any(|part| part == "..")
}

fn is_mode(text: &str) -> bool {
    (3..=4).contains(&text.len()) && text.bytes().all(|digit| (b'0'..=b'7').contains(&digit))
}

fn is_owner(text: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c| c != '-')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@$-".contains(c))
    };
    text.splitn(2, ':').all(is_name)
}
