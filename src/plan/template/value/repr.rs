//! Values written as Python writes them.

use super::{Draft, Origin, Shape, Text, Value};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{Meter, READ};

impl Value {
    /// Python's `str`.
    pub fn to_text(&self, meter: &Meter) -> Outcome<Text> {
        if let Self::Text(text) = self { Ok(text.clone()) } else { self.repr(meter, false) }
    }

    /// Ansible turns tuples into lists before it writes a value.
    pub fn repr(&self, meter: &Meter, tuples_as_lists: bool) -> Outcome<Text> {
        meter.spend(self.weight())?;
        let mut draft = Draft::new(meter);
        self.write_repr(&mut draft, tuples_as_lists)?;
        Ok(draft.finish_as(Origin::Data))
    }

    fn write_repr(&self, draft: &mut Draft, tuples_as_lists: bool) -> Outcome<()> {
        match self {
            Self::Null => draft.write("None"),
            Self::Bool(truth) => draft.write(if *truth { "True" } else { "False" }),
            Self::Int(number) => draft.write(&number.to_string()),
            Self::Float(number) => draft.write(&float_text(*number)),
            Self::Text(text) => {
                // What is not ASCII has to be looked up.
                draft.meter.spend(text.len() / READ + text.len() - text.chars().count())?;
                draft.write(&quoted(text))
            }
            Self::List(list) => {
                let (open, close) = match list.shape {
                    Shape::Range => {
                        return Err(Fault::new("a range cannot be written into text; add | list"));
                    }
                    Shape::Set => return Err(Fault::new("a set cannot be written into text; add | sort")),
                    Shape::Tuple if !tuples_as_lists => ("(", if list.len() == 1 { ",)" } else { ")" }),
                    Shape::Tuple | Shape::List => ("[", "]"),
                };
                draft.write(open)?;
                for (at, item) in list.iter().enumerate() {
                    draft.write(if at == 0 { "" } else { ", " })?;
                    item.write_repr(draft, tuples_as_lists)?;
                }
                draft.write(close)
            }
            Self::Dict(dict) => {
                draft.write("{")?;
                for (at, (key, value)) in dict.iter().enumerate() {
                    draft.write(if at == 0 { "" } else { ", " })?;
                    key.write_repr(draft, false)?;
                    draft.write(": ")?;
                    value.write_repr(draft, tuples_as_lists)?;
                }
                draft.write("}")
            }
            Self::Unusable(fault) => Err(fault.clone()),
            Self::Undefined | Self::Namespace(_) | Self::Macro(..) | Self::Loop(..) => {
                Err(Fault::about("{} cannot be written into text", &[self]))
            }
        }
    }
}

/// Rust picks the same digits as Python, and an exponent for the same numbers.
pub fn float_text(number: f64) -> String {
    let text = format!("{number:?}");
    match text.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => format!("{digits}e{exponent:+03}"),
        None => text,
    }
}

fn quoted(text: &str) -> String {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    let mut written = String::from(quote);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => written.extend(c.escape_default()),
            _ if c == quote => written.extend(['\\', c]),
            ' '..='~' => written.push(c),
            _ if is_printable(c) => written.push(c),
            ..='\u{ff}' => written += &format!("\\x{:02x}", u32::from(c)),
            ..='\u{ffff}' => written += &format!("\\u{:04x}", u32::from(c)),
            _ => written += &format!("\\U{:08x}", u32::from(c)),
        }
    }
    written.push(quote);
    written
}

/// Rust also escapes a combining mark, unless it follows another character.
fn is_printable(c: char) -> bool {
    String::from_iter([' ', c]).escape_debug().nth(1) == Some(c)
}
