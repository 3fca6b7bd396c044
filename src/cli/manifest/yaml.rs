//! YAML as kubectl reads it, which is YAML 1.1: `no` is false, `0644` is 420 and `1.10` is 1.1.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};

use super::node::{Content, Node};
use super::size::{MAX_DOCUMENTS, MAX_REMARKS, Size, vet_depth};

const MERGE_KEY: &str = "<<";
const NOT_FINITE: [&str; 6] = [".inf", ".Inf", ".INF", ".nan", ".NaN", ".NAN"];

/// A line, and what is to be said of it.
type Remark = (usize, String);

#[derive(Default)]
pub struct Parsed {
    /// Up to the first error.
    pub documents: Vec<Node>,
    pub warnings: Vec<Remark>,
    pub error: Option<Remark>,
}

/// Whose reader of YAML 1.1 to follow.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Kubectl,
    Ansible,
}

/// `size` is that of all the input so far.
pub fn parse(text: &str, size: &mut Size, dialect: Dialect) -> Parsed {
    let (mut parsed, mut lines_before) = (Parsed::default(), 0);
    for part in json_objects(text).unwrap_or_else(|| vec![text]) {
        let mut reader = Reader {
            events: Parser::new_from_str(part),
            lines_before,
            anchors: HashMap::new(),
            size,
            depth: 0,
            in_brackets: false,
            dialect,
            parsed,
        };
        reader.parsed.error = reader.read_documents().err();
        parsed = reader.parsed;
        if parsed.error.is_some() {
            break;
        }
        lines_before += part.matches('\n').count();
    }
    parsed
}

/// kubectl takes JSON objects one after another, with no `---` between them.
fn json_objects(text: &str) -> Option<Vec<&str>> {
    text.trim_start().starts_with('{').then_some(())?;
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(object) = stream.next().filter(|_| parts.len() <= MAX_DOCUMENTS) {
        object.ok()?;
        parts.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(parts)
}

struct Reader<'a> {
    events: Parser<'a, StrInput<'a>>,
    lines_before: usize,
    anchors: HashMap<usize, Node>,
    size: &'a mut Size,
    depth: usize,
    in_brackets: bool,
    dialect: Dialect,
    parsed: Parsed,
}

impl Reader<'_> {
    fn read_documents(&mut self) -> Result<(), Remark> {
        while let Some(document) = self.next_node()? {
            if self.parsed.documents.len() == MAX_DOCUMENTS {
                let why = format!("this document is past the limit of {MAX_DOCUMENTS} a file");
                return Err((document.line, why));
            }
            if !matches!(document.content, Content::Scalar(Value::Null)) {
                self.parsed.documents.push(document);
            }
        }
        Ok(())
    }

    /// `None` at the end of a list, a map or the text.
    fn next_node(&mut self) -> Result<Option<Node>, Remark> {
        loop {
            let Some(event) = self.events.next_event() else { return Ok(None) };
            let (event, span) = event.map_err(|error| {
                (self.lines_before + error.marker().line(), format!("this is not YAML: {}", error.info()))
            })?;
            let line = self.lines_before + span.start.line();
            let (content, anchor) = match event {
                Event::Scalar(text, style, anchor, tag) => {
                    let is_literal = tag.as_ref().is_some_and(|tag| tag.to_string() == "!unsafe");
                    let is_typed = tag.map_or(style == ScalarStyle::Plain, |tag| {
                        matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                    });
                    if self.in_brackets && style == ScalarStyle::Plain && text.contains('?') {
                        let advice = "kubectl cannot read a ? inside {} or []; put the text in quotes";
                        self.warn(line, advice.into());
                    }
                    self.size.add(1, text.len()).map_err(|why| (line, why))?;
                    let value = match self.dialect {
                        Dialect::Kubectl if is_typed => resolve(&text).map_err(|why| (line, why))?,
                        Dialect::Ansible if is_typed => resolve_as_ansible(&text),
                        Dialect::Ansible if is_literal => serde_json::json!({"__ansible_unsafe": text}),
                        _ => text.into(),
                    };
                    (Content::Scalar(value), anchor)
                }
                Event::SequenceStart(style, anchor, _) => {
                    (self.nested(line, style, Self::read_list)?, anchor)
                }
                Event::MappingStart(style, anchor, _) => (self.nested(line, style, Self::read_map)?, anchor),
                Event::Alias(anchor) => (self.copy(anchor).map_err(|why| (line, why))?, 0),
                Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd => return Ok(None),
                _ => continue,
            };
            let node = Node { line, content };
            if anchor != 0 {
                self.size.add_copy(&node, 0).map_err(|why| (line, why))?;
                self.anchors.insert(anchor, node.clone());
            }
            return Ok(Some(node));
        }
    }

    fn nested(
        &mut self,
        line: usize,
        style: StructureStyle,
        read: fn(&mut Self) -> Result<Content, Remark>,
    ) -> Result<Content, Remark> {
        self.depth += 1;
        vet_depth(self.depth).and(self.size.add(1, 0)).map_err(|why| (line, why))?;
        let outer = std::mem::replace(&mut self.in_brackets, style == StructureStyle::Flow);
        let content = read(self);
        (self.depth, self.in_brackets) = (self.depth - 1, outer);
        content
    }

    fn warn(&mut self, line: usize, warning: String) {
        if self.parsed.warnings.len() < MAX_REMARKS {
            self.parsed.warnings.push((line, warning));
        }
    }

    fn copy(&mut self, anchor: usize) -> Result<Content, String> {
        let node =
            self.anchors.get(&anchor).ok_or("this alias is inside its own anchor; write its value out")?;
        self.size.add_copy(node, self.depth)?;
        Ok(node.content.clone())
    }

    fn read_list(&mut self) -> Result<Content, Remark> {
        std::iter::from_fn(|| self.next_node().transpose()).collect::<Result<_, _>>().map(Content::List)
    }

    /// For kubectl, whatever comes later wins, even a merge over a key that was written out.
    fn read_map(&mut self) -> Result<Content, Remark> {
        let (mut entries, mut written) = (Vec::new(), HashMap::new());
        while let Some(Node { line, content }) = self.next_node()? {
            let key = match content {
                Content::Scalar(Value::String(key)) => key,
                Content::Scalar(key @ (Value::Bool(_) | Value::Number(_))) => key.to_string(),
                _ => {
                    return Err((
                        line,
                        "a key must be text; a value that begins with {{ needs quotes".into(),
                    ));
                }
            };
            let value = Node { line, ..self.next_node()?.ok_or((line, "this key has no value".into()))? };
            let mut added = if key == MERGE_KEY { merged(value)? } else { vec![(key.clone(), value)] };
            if key == MERGE_KEY && self.dialect == Dialect::Ansible {
                added.retain(|(name, _)| !written.contains_key(name));
            }
            for (name, node) in added {
                if let Some(earlier) = written.remove(&name) {
                    self.warn(line, format!("this overrides the `{name}` of line {earlier}"));
                }
                entries.push((name, node));
            }
            written.insert(key, line);
        }
        let mut seen = HashSet::new();
        let is_last: Vec<_> = entries.iter().rev().map(|(name, _)| seen.insert(name)).collect();
        let last = entries.into_iter().zip(is_last.into_iter().rev()).filter(|(_, is_last)| *is_last);
        Ok(Content::Map(last.map(|(entry, _)| entry).collect()))
    }
}

/// The entries that `<<` brings. Of several maps the first wins, so it comes last.
fn merged(node: Node) -> Result<Vec<(String, Node)>, Remark> {
    match node.content {
        Content::Map(entries) => Ok(entries),
        Content::List(maps) => maps.into_iter().rev().map(merged).flatten_ok().collect(),
        Content::Scalar(_) => Err((node.line, "<< takes a map, or a list of maps".into())),
    }
}

/// What a scalar without quotes stands for.
fn resolve(text: &str) -> Result<Value, String> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if NOT_FINITE.contains(&text.trim_start_matches(['+', '-'])) => {
            return Err(format!("{text} cannot be stored; put it in quotes"));
        }
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// Python has no `y`, `n`, `0o7` or `1e3`, and keeps `2.0`.
fn resolve_as_ansible(text: &str) -> Value {
    let (digits, lower) = (text.replace('_', ""), text.to_lowercase());
    match resolve(text) {
        Ok(Value::Bool(_)) if text.len() == 1 => text.into(),
        Ok(Value::Number(_)) if text.contains('.') && !lower.contains('e') => {
            digits.parse::<f64>().ok().into()
        }
        Ok(Value::Number(_))
            if !lower.contains("0x")
                && (lower.contains(['o', 'e']) || (text.starts_with('0') && text.contains(['8', '9']))) =>
        {
            text.into()
        }
        resolved => resolved.unwrap_or_else(|_| text.into()),
    }
}

fn number(text: &str) -> Option<Value> {
    let digits =
        Some(text).filter(|text| text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)))?;
    let digits = digits.replace('_', "").to_lowercase();
    let (sign, size) = digits.split_at(usize::from(digits.starts_with(['+', '-'])));
    let bases = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8), ("", 10)];
    let (size, base) =
        bases.into_iter().find_map(|(prefix, base)| Some((size.strip_prefix(prefix)?, base)))?;
    if size.starts_with(|c: char| c.is_ascii_hexdigit())
        && let Ok(whole) = i64::from_str_radix(&format!("{sign}{size}"), base)
    {
        return Some(whole.into());
    }
    let float = digits.parse::<f64>().ok().filter(|float| float.is_finite())?;
    // kubectl sends 2.0 as 2.
    Some(if float.fract() == 0.0 && float.abs() < 9e15 { (float as i64).into() } else { float.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(text: &str) -> Parsed {
        super::parse(text, &mut Size::default(), Dialect::Kubectl)
    }

    #[test]
    fn scalars_mean_what_they_mean_to_kubectl() {
        let parsed =
            parse("[0644, 0x1f, 1_000, 1.10, 2.0, 08, 0, -3, y, 'y', !!str 1, 1:30, 10.0.0.1, -inf, 1h, ~]");
        let expected =
            json!([420, 31, 1000, 1.1, 2, 8, 0, -3, true, "y", "1", "1:30", "10.0.0.1", "-inf", "1h", null]);
        assert_eq!(parsed.documents[0].to_value(), expected);
    }

    #[test]
    fn a_question_mark_that_kubectl_cannot_read_is_pointed_out() {
        let warnings = parse("a: ['b?']\nc: d?\ne: {url: http://f/?g}").warnings;
        assert_eq!(warnings.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [3]);
    }

    #[test]
    fn lines_count_on_through_a_stream_of_json() {
        let parsed = parse("{\"a\": 1}\n\n{\n\t\"b\": 2\n}");
        assert_eq!(parsed.documents[1].nearest("/b").line, 4);
    }
}
