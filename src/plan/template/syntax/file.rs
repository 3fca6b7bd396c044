//! How Ansible's `template` module reads a file: its header, its line breaks and the space around its tags.

use minijinja::syntax::SyntaxConfig;

use super::syntax_fault;
use crate::plan::head;
use crate::plan::template::fault::{Fault, Outcome};

const HEADER: &str = "#jinja2:";
const DELIMITERS: [(&str, &str); 6] = [
    ("block_start_string", "{%"),
    ("block_end_string", "%}"),
    ("variable_start_string", "{{"),
    ("variable_end_string", "}}"),
    ("comment_start_string", "{#"),
    ("comment_end_string", "#}"),
];

/// Any other file is written as it is, line breaks included.
pub fn is_file_template(text: &str) -> bool {
    text.starts_with(HEADER) || ["{{", "{%", "{#"].iter().any(|start| text.contains(start))
}

pub struct Layout {
    pub body: String,
    pub syntax: SyntaxConfig,
    pub line_break: &'static str,
    pub final_breaks: usize,
}

impl Layout {
    pub fn of_field(source: &str) -> Self {
        let syntax = SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default();
        Self { body: source.into(), syntax, line_break: "\n", final_breaks: 0 }
    }

    pub fn of_file(source: &str) -> Outcome<Self> {
        let (header, body) = match source.strip_prefix(HEADER).map(|rest| rest.split_once('\n')) {
            Some(Some((header, body))) => (Some(header), body),
            Some(None) => return Err(Fault::new("the #jinja2: header must end with a line break")),
            None => (None, source),
        };
        let (mut syntax, mut delimiters) =
            (SyntaxConfig::builder(), DELIMITERS.map(|(_, text)| text.to_owned()));
        let mut line_break = "\n";
        syntax.trim_blocks(true);
        for setting in header.iter().flat_map(|header| header.split(',')) {
            let (name, value) =
                setting.split_once(':').map_or((setting, ""), |(name, value)| (name.trim(), value.trim()));
            let quoted =
                ['"', '\''].iter().find_map(|quote| value.strip_prefix(*quote)?.strip_suffix(*quote));
            let delimiter = DELIMITERS.iter().position(|(known, _)| *known == name);
            match (name, value, quoted, delimiter) {
                ("trim_blocks", "True" | "False", ..) => _ = syntax.trim_blocks(value == "True"),
                ("lstrip_blocks", "True" | "False", ..) => _ = syntax.lstrip_blocks(value == "True"),
                ("keep_trailing_newline", "True" | "False", ..) => {
                    _ = syntax.keep_trailing_newline(value == "True")
                }
                ("newline_sequence", _, Some(r"\n"), _) => line_break = "\n",
                ("newline_sequence", _, Some(r"\r\n"), _) => line_break = "\r\n",
                ("newline_sequence", _, Some(r"\r"), _) => line_break = "\r",
                (_, _, Some(text), Some(at)) if (1..=8).contains(&text.len()) && !text.contains('\\') => {
                    delimiters[at] = text.into();
                }
                _ => {
                    let setting = head(setting.trim(), 60);
                    return Err(Fault::of_source(format!("the #jinja2: header cannot have {setting:?}")));
                }
            }
        }
        let [block, end_block, value, end_value, comment, end_comment] = delimiters;
        syntax.block_delimiters(block, end_block).variable_delimiters(value, end_value);
        Ok(Self {
            body: body.replace("\r\n", "\n").replace('\r', "\n"),
            syntax: syntax.comment_delimiters(comment, end_comment).build().map_err(syntax_fault)?,
            line_break,
            final_breaks: source.len() - source.trim_end_matches('\n').len(),
        })
    }

    /// Text between tags, which starts at `offset`. Jinja keeps the line break after `{% raw %}`; minijinja trims it.
    pub fn text(&self, text: &str, offset: usize) -> String {
        let (open, close) = self.syntax.block_delimiters();
        let tag = || {
            self.body.get(..offset)?.strip_suffix('\n')?.strip_suffix(close)?.trim_end().strip_suffix("raw")
        };
        let follows_raw =
            tag().is_some_and(|start| start.trim_end().trim_end_matches(['-', '+']).ends_with(open));
        let text = if follows_raw { format!("\n{text}") } else { text.into() };
        if self.line_break == "\n" { text } else { text.replace('\n', self.line_break) }
    }
}
