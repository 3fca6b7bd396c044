use serde::Serialize;

use super::File;
use crate::cli::output::harmless;
use crate::plan::head;

/// Something that is wrong in a file.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    pub file: String,
    pub line: usize,
    /// The kind and the name.
    pub object: Option<String>,
    /// As in `spec.restart[0].name`.
    pub field: Option<String>,
    pub message: String,
    /// What the line says.
    pub text: Option<String>,
    pub suggestion: Option<String>,
}

impl Finding {
    pub fn new(file: &File, line: usize, message: String) -> Self {
        let quoted = file.quote(line).map(|text| head(text, 1000));
        let odd_space = quoted.as_ref().is_some_and(|text| text.contains('\u{a0}'));
        Self {
            file: file.name.clone(),
            line,
            object: None,
            field: None,
            message,
            text: quoted.map(|text| head(harmless(&text).trim_end(), 200)),
            suggestion: odd_space.then(|| "this line has a no-break space; type a plain one".into()),
        }
    }

    pub fn suggesting(self, suggestion: Option<String>) -> Self {
        Self { suggestion: suggestion.or(self.suggestion), ..self }
    }

    /// It begins with `file:line:`, which editors and CI systems turn into a link.
    pub fn describe(&self, severity: &str) -> String {
        let subject: String =
            [&self.object, &self.field].into_iter().flatten().map(|part| format!("{part}: ")).collect();
        let mut text = format!("{}:{}: {severity}: {subject}{}", self.file, self.line, self.message);
        text.extend(self.text.iter().map(|line| format!("\n{:>6} | {line}", self.line)));
        text.extend(self.suggestion.iter().map(|suggestion| format!("\n{:>6} = {suggestion}", "")));
        text
    }
}
