//! Ansible's tests and filters with regular expressions.

use std::rc::Rc;

use regex_automata::util::captures::Captures;

use super::pattern::Searcher;
use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::PATTERN;
use crate::plan::template::value::{Draft, Origin, Text, Value};

pub const TESTS: Table = &[
    (&["search", "regex"], |cx, value, args| is_match(cx, value, args, false)),
    (&["match"], |cx, value, args| is_match(cx, value, args, true)),
];

pub const FILTERS: Table = &[
    (&["regex_replace"], replace),
    (&["regex_search"], search),
    (&["regex_findall"], find_all),
    (&["regex_escape"], |cx, value, _| {
        let is_special = |c: &char| "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(*c);
        let text = cx.read(value)?;
        cx.meter.spend(text.len() / 2)?;
        let escaped =
            text.chars().flat_map(|c| Some(c).filter(is_special).map(|_| '\\').into_iter().chain([c]));
        Ok(Text::new(&String::from_iter(escaped), Origin::Pattern).into())
    }),
];

fn searcher(
    context: &Context,
    pattern: &str,
    ignores_case: bool,
    is_multiline: bool,
) -> Outcome<Rc<Searcher>> {
    PATTERN.check(pattern.len())?;
    context.meter.spend(pattern.len() / 4)?;
    let mut source =
        String::from(if ignores_case { "(?i)" } else { "" }) + if is_multiline { "(?m)" } else { "" };
    let (mut chars, mut class_length) = (pattern.chars().peekable(), None);
    while let Some(c) = chars.next() {
        source.push(c);
        let escaped = if c == '\\' { chars.next() } else { None };
        // Python reads these as plain characters, and a file must come out as it would there.
        let is_plain = |c| context.is_file() && matches!(c, '[' | '&' | '~');
        match (escaped, class_length) {
            (Some('Z'), None) => source.push('z'),
            (Some(c @ ('<' | '>')), _) if context.is_file() => {
                source.replace_range(source.len() - 1.., &c.to_string())
            }
            (Some(escaped), _) => source.push(escaped),
            (None, Some(_)) if is_plain(c) => source.insert(source.len() - 1, '\\'),
            (None, None)
                if context.is_file() && matches!(c, '*' | '+' | '?' | '}') && chars.peek() == Some(&'+') =>
            {
                return Err(Fault::new("a possessive repeat is not supported"));
            }
            (None, _) => {}
        }
        class_length = match (c, class_length) {
            ('[', None) | ('^', Some(0)) => Some(0),
            (']', Some(1..)) | (_, None) => None,
            (_, Some(length)) => Some(length + 1),
        };
    }
    context.searcher(source)
}

fn is_match(context: &Context, value: &Value, arguments: &mut Arguments, is_anchored: bool) -> Outcome {
    let text = if context.is_file() { value.to_text(&context.meter)? } else { value.text()?.clone() };
    let pattern = arguments.text("pattern")?;
    let searcher = searcher(context, &pattern, arguments.flag("ignorecase"), arguments.flag("multiline"))?;
    searcher.is_match(&text, is_anchored, &context.meter).map(Value::Bool)
}

enum Piece {
    Text(String),
    /// Its number or its name.
    Group(String),
}

/// A replacement, with Python's `\1`, `\g<name>` and `\n`.
fn pieces(replacement: &str) -> Outcome<Vec<Piece>> {
    let (mut pieces, mut rest) = (Vec::new(), replacement);
    while let Some((before, escape)) = rest.split_once('\\') {
        let digits = escape.bytes().take(3).take_while(u8::is_ascii_digit).count();
        let named = escape.strip_prefix("g<").and_then(|name| name.split_once('>'));
        let (piece, length) = match (escape.chars().next(), named) {
            (_, Some((name, _))) => (Piece::Group(name.into()), name.len() + 3),
            (Some('1'..='9'), _) if digits < 3 => (Piece::Group(escape[..digits].into()), digits),
            (Some('n'), _) => (Piece::Text("\n".into()), 1),
            (Some('r'), _) => (Piece::Text("\r".into()), 1),
            (Some('t'), _) => (Piece::Text("\t".into()), 1),
            (Some('\\'), _) => (Piece::Text("\\".into()), 1),
            (Some(c), _) if !c.is_ascii_alphanumeric() => (Piece::Text("\\".into()), 0),
            _ => return Err(Fault::new("the replacement has an escape that is not supported")),
        };
        pieces.extend([Piece::Text(before.into()), piece]);
        rest = &escape[length..];
    }
    pieces.push(Piece::Text(rest.into()));
    Ok(pieces)
}

/// `None` for one that took no part in the match.
fn group<'t>(text: &'t str, groups: &Captures, name: &str) -> Outcome<Option<&'t str>> {
    let by_name = || groups.group_info().to_index(groups.pattern()?, name);
    let place = name.parse().ok().or_else(by_name).filter(|place| *place < groups.group_len());
    let place = place.ok_or_else(|| Fault::new("the pattern has no such group"))?;
    Ok(groups.get_group(place).map(|span| &text[span.range()]))
}

fn replace(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (text, pattern) = (value.to_text(&context.meter)?, arguments.text("pattern")?);
    let replacement = arguments.text_or("replacement", "")?;
    context.meter.spend(replacement.len())?;
    let pieces = pieces(&replacement)?;
    let searcher = searcher(context, &pattern, arguments.flag("ignorecase"), arguments.flag("multiline"))?;
    let most = Some(arguments.count_or("count", 0)?).filter(|count| *count > 0).unwrap_or(usize::MAX);
    let (mut draft, mut done) = (Draft::new(&context.meter), 0);
    searcher.each_match(&text, most, &context.meter, |groups| {
        let found = text.range_of(group(&text, groups, "0")?.unwrap_or(&text));
        draft.push_range(&text, std::mem::replace(&mut done, found.end)..found.start)?;
        pieces.iter().try_for_each(|piece| match piece {
            Piece::Text(piece) => draft.push(piece, replacement.origin()),
            Piece::Group(name) => {
                draft.push_range(&text, group(&text, groups, name)?.map_or(0..0, |it| text.range_of(it)))
            }
        })
    })?;
    draft.push_range(&text, done..text.len())?;
    Ok(draft.finish_like(&text).into())
}

fn search(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (text, pattern) = (value.to_text(&context.meter)?, arguments.text("regex")?);
    let wanted = std::mem::take(&mut arguments.plain);
    let searcher = searcher(context, &pattern, arguments.flag("ignorecase"), arguments.flag("multiline"))?;
    let mut found = Value::Null;
    searcher.each_match(&text, 1, &context.meter, |groups| {
        let of = |name: &str| {
            group(&text, groups, name)?
                .map_or(Ok(Value::Null), |it| text.slice(it, &context.meter).map(Value::Text))
        };
        let named = |reference: &Value| match &pieces(&context.read(reference)?)?[..] {
            [_, Piece::Group(name), _] => of(name),
            _ => Err(Fault::about(r"{} is not a group such as \1 or \g<name>", &[reference])),
        };
        found = if wanted.is_empty() {
            of("0")?
        } else {
            Value::list(wanted.iter().map(named).collect::<Outcome<_>>()?)?
        };
        Ok(())
    })?;
    Ok(found)
}

fn find_all(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (text, pattern) = (value.to_text(&context.meter)?, arguments.text("regex")?);
    let is_multiline = arguments.flag("multiline");
    let searcher = searcher(context, &pattern, arguments.flag("ignorecase"), is_multiline)?;
    let mut found = Vec::new();
    searcher.each_match(&text, usize::MAX, &context.meter, |groups| {
        let part = |place| &text[groups.get_group(place).map_or(0..0, |it| it.range())];
        let of = |place| text.slice(part(place), &context.meter).map(Value::Text);
        found.push(match groups.group_len() {
            count @ ..=2 => of(count - 1)?,
            count => Value::tuple((1..count).map(of).collect::<Outcome<_>>()?)?,
        });
        Ok(())
    })?;
    Value::list(found)
}
