//! JSON written as Python writes it.

use super::{Draft, Origin, Shape, Text, Value, float_text};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{Meter, READ};

pub struct JsonStyle<'a> {
    pub indent: Option<usize>,
    /// After an item, and after a key.
    pub separators: (&'a str, &'a str),
    pub sorts_keys: bool,
    pub is_ascii: bool,
    pub is_safe_in_html: bool,
}

impl JsonStyle<'_> {
    pub const COMPACT: Self = Self {
        indent: None,
        separators: (",", ":"),
        sorts_keys: false,
        is_ascii: false,
        is_safe_in_html: false,
    };

    pub fn text(&self, value: &Value, meter: &Meter) -> Outcome<Text> {
        meter.spend(value.weight())?;
        let mut draft = Draft::new(meter);
        self.write(value, 0, &mut draft)?;
        Ok(draft.finish_as(Origin::Json))
    }

    fn write(&self, value: &Value, depth: usize, draft: &mut Draft) -> Outcome<()> {
        match value {
            Value::Text(text) => self.write_string(text, draft),
            Value::List(list) if list.shape != Shape::Set => {
                self.write_all(["[", "]"], list, depth, draft, |item, draft| {
                    self.write(item, depth + 1, draft)
                })
            }
            Value::Dict(dict) => {
                let mut entries: Vec<_> = dict.iter().collect();
                if self.sorts_keys {
                    crate::plan::template::library::sort_by_key(&mut entries, false, draft.meter)?;
                }
                self.write_all(["{", "}"], &entries, depth, draft, |(key, value), draft| {
                    match key {
                        Value::Text(key) => self.write_string(key, draft)?,
                        _ => self.write_string(&scalar(key)?, draft)?,
                    }
                    draft.write(self.separators.1)?;
                    self.write(value, depth + 1, draft)
                })
            }
            _ => draft.write(&scalar(value)?),
        }
    }

    fn write_all<T>(
        &self,
        [open, close]: [&str; 2],
        items: &[T],
        depth: usize,
        draft: &mut Draft,
        write: impl Fn(&T, &mut Draft) -> Outcome<()>,
    ) -> Outcome<()> {
        let new_line = |depth: usize, draft: &mut Draft| match self.indent.filter(|_| !items.is_empty()) {
            Some(width) => {
                draft.write("\n").and_then(|()| draft.write_times(" ", width.saturating_mul(depth)))
            }
            None => Ok(()),
        };
        draft.write(open)?;
        for (at, item) in items.iter().enumerate() {
            draft.write(if at == 0 { "" } else { self.separators.0 })?;
            new_line(depth + 1, draft)?;
            write(item, draft)?;
        }
        new_line(depth, draft)?;
        draft.write(close)
    }

    fn write_string(&self, text: &str, draft: &mut Draft) -> Outcome<()> {
        draft.meter.spend(text.len() / READ)?;
        let quoted = serde_json::Value::from(text).to_string();
        draft.meter.spend((quoted.len() - text.len()) / 2)?;
        let needs_code = |c: char| {
            (self.is_ascii && c > '~') || (self.is_safe_in_html && matches!(c, '<' | '>' | '&' | '\''))
        };
        let mut written = 0;
        for (at, found) in quoted.match_indices(needs_code) {
            draft.write(&quoted[written..at])?;
            found.encode_utf16().try_for_each(|unit| draft.write(&format!("\\u{unit:04x}")))?;
            written = at + found.len();
        }
        draft.write(&quoted[written..])
    }
}

fn scalar(value: &Value) -> Outcome<String> {
    match value {
        Value::Null => Ok("null".into()),
        Value::Bool(truth) => Ok(truth.to_string()),
        Value::Int(number) => Ok(number.to_string()),
        Value::Float(number) if number.is_finite() => Ok(float_text(*number)),
        Value::Unusable(fault) => Err(fault.clone()),
        _ => Err(Fault::about("{} cannot be written as JSON", &[value])),
    }
}
