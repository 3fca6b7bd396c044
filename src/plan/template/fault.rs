//! Why a source cannot be evaluated, worded twice: with the values at fault, and without.
//!
//! The discreet wording is made only of constants and of the source, so no value can reach it.

use std::fmt::Display;

use super::Value;

pub type Outcome<T = Value> = Result<T, Fault>;

#[derive(Clone, Debug)]
pub struct Fault(Box<Wordings>);

#[derive(Clone, Debug)]
struct Wordings {
    open: String,
    discreet: String,
    line: Option<u16>,
}

impl Fault {
    pub fn new(message: &'static str) -> Self {
        Self::of_source(message.into())
    }

    /// `message` may quote the source, but no value.
    pub fn of_source(message: String) -> Self {
        Self(Box::new(Wordings { open: message.clone(), discreet: message, line: None }))
    }

    /// Each `{}` in `message` stands for one of `values`.
    pub fn about(message: &'static str, values: &[&Value]) -> Self {
        let fill = |word: fn(&Value) -> String| {
            let words = values.iter().map(|value| word(value)).chain([String::new()]);
            message.split("{}").zip(words).map(|(part, word)| format!("{part}{word}")).collect()
        };
        let (open, discreet) = (fill(Value::described), fill(|value| value.kind().into()));
        Self(Box::new(Wordings { open, discreet, line: None }))
    }

    /// Adds what a library says, which may quote a value.
    pub fn citing(mut self, detail: impl Display) -> Self {
        self.0.open = format!("{}: {}", self.0.open, crate::plan::head(&detail.to_string(), 200));
        self
    }

    pub fn inside(mut self, function: &'static str) -> Self {
        for wording in [&mut self.0.open, &mut self.0.discreet] {
            if !wording.starts_with(function) {
                *wording = format!("{function}: {wording}");
            }
        }
        self
    }

    pub fn on_line(mut self, line: u16) -> Self {
        self.0.line.get_or_insert(line);
        self
    }

    /// A line's number is of no use for a source that has only one.
    pub fn worded(&self, is_private: bool, source: &str) -> String {
        let message = if is_private { &self.0.discreet } else { &self.0.open };
        match self.0.line.filter(|_| source.trim_end().contains('\n')) {
            Some(line) => format!("line {line}: {message}"),
            None => message.clone(),
        }
    }
}
