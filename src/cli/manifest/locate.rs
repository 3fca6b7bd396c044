//! Finding the line that one of the planner's messages is about.
//!
//! The planner knows no files. Its messages lead down to the fault, as in `check "http" on web1: url: ...`, and
//! that way is followed through the documents.

use super::node::Node;
use super::{Document, Finding};

/// Earlier documents are searched first. A message that leads nowhere is put at the name of the first.
pub fn locate(documents: &[&Document], message: &str) -> Option<Finding> {
    let specs = || {
        let (named, others) =
            documents.iter().partition::<Vec<&Document>, _>(|document| message.contains(&document.kind));
        named.into_iter().chain(others).map(|document| (document, document.node.nearest("/spec")))
    };
    let parts: Vec<_> = message.split(": ").collect();
    let by_heading = specs().find_map(|(document, spec)| {
        let start = heading(spec, parts[0], false)?;
        let (last, way) = parts[1..].split_last()?;
        let node = way.iter().fold(start, |node, part| heading(node, part, true).unwrap_or(node));
        Some((document, quoted_in(node, message).or_else(|| field_in(node, last)).unwrap_or(node)))
    });
    let found = by_heading
        .or_else(|| specs().find_map(|(document, spec)| Some((document, quoted_in(spec, message)?))))
        .or_else(|| specs().find_map(|(document, spec)| Some((document, field_in(spec, message)?))))
        .or_else(|| specs().find_map(|(document, spec)| Some((document, hinted_in(spec, message)?))));
    match found {
        Some((document, node)) => Some(document.finding_at(node.line, message.into())),
        None => Some(documents.first()?.finding("/metadata/name", message.into())),
    }
}

/// The line of the field that a sentence about `node` names, or else that of `node`.
pub fn named_line(node: &Node, sentence: &str) -> usize {
    field_in(node, sentence).unwrap_or(node).line
}

/// What `budget "racks"` or `url` stands for inside `node`.
fn heading<'a>(node: &'a Node, text: &str, may_be_deep: bool) -> Option<&'a Node> {
    let word = text.split([' ', '[']).next()?;
    let places = if may_be_deep { node.descendants() } else { node.children() };
    let is_key =
        |key: &str| !key.is_empty() && (key.starts_with(word) || word.starts_with(key.trim_end_matches('s')));
    let exact = places.iter().find(|(key, _)| *key == word);
    let (_, field) = exact.or_else(|| places.iter().find(|(key, _)| word.len() > 3 && is_key(key)))?;
    let name = quotations(text).next().or_else(|| text.split(' ').nth(1));
    let is_named = |item: &&Node| name.is_some() && item.get("name").and_then(Node::text) == name;
    let item = field.descendants().into_iter().map(|(_, item)| item).find(is_named);
    // A parameter is declared in one object, and its value set in another.
    item.or(name.and_then(|name| field.get(name))).or(Some(field).filter(|_| !text.contains('"')).copied())
}

/// The last value or key inside `node` that the message quotes.
fn quoted_in<'a>(node: &'a Node, message: &str) -> Option<&'a Node> {
    let inside = node.descendants();
    let own_name = node.get("name").and_then(Node::text);
    let quotes: Vec<_> =
        quotations(message).filter(|quote| Some(*quote) != own_name && !quote.is_empty()).collect();
    let exact = |quote: &&str| inside.iter().rfind(|(key, node)| node.text() == Some(quote) || key == quote);
    quotes.iter().rev().find_map(exact).map(|(_, node)| *node)
}

/// The field of `node` that a sentence names first.
fn field_in<'a>(node: &'a Node, sentence: &str) -> Option<&'a Node> {
    let fields = node.children();
    let words = || words(sentence);
    // Everyday words such as "hosts" count only if nothing more telling is said.
    let telling = words().filter(|word| !["hosts", "name", "fleet", "procedure"].contains(word));
    let first = words().take(1).chain(telling).find_map(|word| fields.iter().find(|(key, _)| *key == word));
    first.map(|(_, node)| *node)
}

/// The field whose value a sentence names, or whose name begins with one of its words: `batch` for `batchSize`.
fn hinted_in<'a>(node: &'a Node, sentence: &str) -> Option<&'a Node> {
    let is_hint = |key: &str, field: &Node, word: &str| {
        word.len() > 4 && ((key.starts_with(word) && key != word) || field.text() == Some(word))
    };
    let mut fields = node.children().into_iter();
    fields.find(|(key, field)| words(sentence).any(|word| is_hint(key, field, word))).map(|(_, field)| field)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
}

fn quotations(text: &str) -> impl Iterator<Item = &str> {
    text.split('"').skip(1).step_by(2)
}
