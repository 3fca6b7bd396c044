//! `to_yaml` and `to_nice_yaml`, as PyYAML writes them. What it would fold, escape or anchor is refused.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::{Arguments, Context, Table, sort_by_key};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::value::{Draft, Origin, Value};

pub const FILTERS: Table = &[
    (&["to_yaml"], |cx, value, args| {
        to_yaml(cx, value, args.named("indent").unwrap_or(2.into()), Value::Null, args)
    }),
    (&["to_nice_yaml"], |cx, value, args| {
        to_yaml(cx, value, args.take("indent").unwrap_or(4.into()), false.into(), args)
    }),
];

/// What YAML 1.1 reads as something other than text.
static NOT_TEXT: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let words =
        "~|<<|=|null|Null|NULL|true|True|TRUE|false|False|FALSE|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF";
    let integers = "[-+]?(0b[01_]+|0[0-7_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(:[0-5]?[0-9])*)";
    let floats =
        r"([-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)([eE][-+][0-9]+)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)";
    let times = r"[-+]?[0-9][0-9_]*(:[0-5]?[0-9])+\.[0-9_]*|[0-9]{4}-[0-9]{2}-[0-9]{2}";
    let moments = r"[0-9]{4}(-[0-9]{1,2}){2}([Tt]| +)[0-9]{1,2}(:[0-9]{2}){2}(\.[0-9]*)?( *(Z|[-+][0-9]{1,2}(:[0-9]{2})?))?";
    Regex::new(&format!("^({words}|{integers}|{floats}|{times}|{moments})$")).ok()
});

struct Writer<'a> {
    context: &'a Context,
    draft: Draft<'a>,
    column: usize,
    indent: usize,
    width: usize,
    sorts_keys: bool,
    /// Which collections go on one line: all, none, or with `None` those that hold only scalars.
    flows: Option<bool>,
    seen: BTreeSet<usize>,
}

fn to_yaml(
    context: &Context,
    value: &Value,
    indent: Value,
    flows: Value,
    arguments: &mut Arguments,
) -> Outcome {
    context.meter.spend(value.weight().saturating_mul(16))?;
    let indent = Some(indent.count()?).filter(|indent| (2..10).contains(indent)).unwrap_or(2);
    let flows = arguments.named("default_flow_style").unwrap_or(flows);
    let mut writer = Writer {
        context,
        draft: Draft::new(&context.meter),
        column: 0,
        indent,
        width: Some(arguments.count_or("width", 80)?).filter(|width| *width > 2 * indent).unwrap_or(80),
        sorts_keys: arguments.named("sort_keys").is_none_or(|flag| flag.is_truthy()),
        flows: (!matches!(flows, Value::Null)).then(|| flows.is_truthy()),
        seen: BTreeSet::new(),
    };
    writer.node(value, 0, false)?;
    writer.draft.write("\n")?;
    Ok(writer.draft.finish_as(Origin::Data).into())
}

impl Writer<'_> {
    fn write(&mut self, text: &str) -> Outcome<()> {
        self.column += text.chars().count();
        self.draft.write(text)
    }

    /// Goes to a column, on a new line if this one is past it.
    fn go_to(&mut self, column: usize, is_first: bool) -> Outcome<()> {
        if !is_first {
            self.draft.write("\n")?;
            self.column = 0;
        }
        self.write(&" ".repeat(column.saturating_sub(self.column)))
    }

    fn is_inline(&self, value: &Value) -> bool {
        value.depth() == 0 || !value.is_truthy() || self.flows.unwrap_or(value.depth() == 1)
    }

    fn node(&mut self, value: &Value, column: usize, is_in_flow: bool) -> Outcome<()> {
        let (address, brackets, entries): (_, _, Vec<_>) = match value {
            Value::List(list) => {
                let items = self.context.items(value)?;
                (Arc::as_ptr(list).addr(), ["[", "]"], items.iter().map(|it| (None, it.clone())).collect())
            }
            Value::Dict(dict) => {
                let mut entries = self.context.entries(value)?;
                if self.sorts_keys {
                    sort_by_key(&mut entries, false, &self.context.meter)?;
                }
                let keyed = entries.into_iter().map(|(key, value)| (Some(key), value));
                (Arc::as_ptr(dict).addr(), ["{", "}"], keyed.collect())
            }
            _ => return self.scalar(value, is_in_flow),
        };
        if !self.seen.insert(address) {
            return Err(Fault::new("a list or map that occurs twice would need an anchor; use to_nice_json"));
        }
        if is_in_flow || self.is_inline(value) {
            return self.flow(brackets, &entries, column);
        }
        for (at, (key, value)) in entries.iter().enumerate() {
            self.go_to(column, at == 0)?;
            key.as_ref().map_or(Ok(()), |key| self.key(key, false))?;
            self.write(if key.is_some() { ":" } else { "-" })?;
            let is_inline = self.is_inline(value);
            let is_level = key.is_some() && !is_inline && matches!(value, Value::List(_));
            let inner = if is_level { column } else { column + self.indent };
            if is_inline {
                self.write(" ")?
            } else {
                self.go_to(inner, key.is_none())?
            }
            self.node(value, inner, false)?;
        }
        Ok(())
    }

    fn flow(
        &mut self,
        [open, close]: [&str; 2],
        entries: &[(Option<Value>, Value)],
        column: usize,
    ) -> Outcome<()> {
        let column = column.max(self.indent);
        self.write(open)?;
        for (at, (key, value)) in entries.iter().enumerate() {
            self.write(if at == 0 { "" } else { "," })?;
            if self.column > self.width {
                self.go_to(column, false)?
            } else {
                self.write(if at == 0 { "" } else { " " })?
            }
            if let Some(key) = key {
                self.key(key, true)?;
                self.write(": ")?;
            }
            self.node(value, column + self.indent, true)?;
        }
        self.write(close)
    }

    fn key(&mut self, key: &Value, is_in_flow: bool) -> Outcome<()> {
        if key.depth() > 0 || !(1..120).contains(&key.to_text(&self.context.meter)?.len()) {
            return Err(Fault::about("{} is not a short key", &[key]));
        }
        self.scalar(key, is_in_flow)
    }

    fn scalar(&mut self, value: &Value, is_in_flow: bool) -> Outcome<()> {
        let text = value.to_text(&self.context.meter)?;
        self.context.meter.spend(text.len())?;
        let is_simple = |c: char| matches!(c, ' '..='~') || (c.is_alphanumeric() && c <= '\u{d7ff}');
        let written = match value {
            Value::Null => "null".into(),
            Value::Bool(truth) => truth.to_string(),
            Value::Int(_) | Value::Float(_) if !text.contains(['e', 'n']) => text.to_string(),
            Value::Text(_) if text.chars().all(is_simple) && is_plain(&text, is_in_flow) => text.to_string(),
            Value::Text(_) if text.chars().all(is_simple) => format!("'{}'", text.replace('\'', "''")),
            _ => return Err(Fault::about("{} would be folded or escaped; use to_nice_json", &[value])),
        };
        if written.rfind(' ').is_some_and(|at| self.column + at > self.width) {
            return Err(Fault::about("{} would be folded; pass a greater width", &[value]));
        }
        self.write(&written)
    }
}

fn is_plain(text: &str, is_in_flow: bool) -> bool {
    let spaced = format!("{text} ");
    let opens_syntax = spaced.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| spaced.starts_with(start));
    let holds_syntax = spaced.contains(": ")
        || text.contains(" #")
        || (is_in_flow && text.contains(|c| ",?[]{}:".contains(c)));
    !opens_syntax
        && !holds_syntax
        && !text.ends_with(' ')
        && NOT_TEXT.as_ref().is_some_and(|other| !other.is_match(text))
}
