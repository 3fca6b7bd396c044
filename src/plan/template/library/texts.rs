//! Filters on text. Those that cut it or add to it keep the origin of each part.

use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{READ, SEARCHED, TEXT};
use crate::plan::template::value::{Draft, Origin, Text, Value};

pub const FILTERS: Table = &[
    (&["string"], |cx, value, _| value.to_text(&cx.meter).map(Value::Text)),
    (&["lower"], |cx, value, _| recase(cx, value, str::to_lowercase)),
    (&["upper"], |cx, value, _| recase(cx, value, str::to_uppercase)),
    (&["capitalize"], |cx, value, _| recase(cx, value, capitalized)),
    (&["title"], |cx, value, _| titled(cx, value, |c| is_space(c) || "-({[<".contains(c))),
    (&["trim"], |cx, value, args| strip(cx, value, args, [true, true])),
    (&["replace"], replace),
    (&["split"], |cx, value, args| split(cx, value, args, false)),
    (&["lines"], |cx, value, _| {
        let text = cx.read(value)?;
        slices(cx, &text, text.lines())
    }),
    (&["indent"], indent),
    (&["center"], |cx, value, args| {
        let width = args.count_or("width", 80)?;
        pad(cx, value, width, " ", |room| room / 2 + (room & width & 1))
    }),
    (&["wordcount"], |cx, value, _| {
        let text = cx.read(value)?;
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
        Ok(words.filter(|word| !word.is_empty()).count().into())
    }),
    (&["truncate"], truncate),
];

pub const PATH_FILTERS: Table = &[
    (&["basename"], |cx, value, _| Ok(cx.read(value)?.rsplit('/').next().unwrap_or_default().into())),
    (&["dirname"], |cx, value, _| {
        let path = cx.read(value)?;
        let folder = &path[..path.rfind('/').map_or(0, |at| at + 1)];
        Ok(Some(folder.trim_end_matches('/')).filter(|rest| !rest.is_empty()).unwrap_or(folder).into())
    }),
    (&["splitext"], |cx, value, _| {
        let path = cx.read(value)?;
        let name = path.rsplit('/').next().unwrap_or_default().trim_start_matches('.');
        let (stem, extension) = path.split_at(path.len() - name.rfind('.').map_or(0, |at| name.len() - at));
        cx.pair((stem.into(), extension.into()))
    }),
    (&["path_join"], |cx, value, _| {
        let Value::List(_) = value else { return value.text().map(|_| value.clone()) };
        let mut path = String::new();
        for part in cx.items(value)?.iter() {
            let part = cx.read(part)?;
            if part.starts_with('/') {
                path.clear();
            } else if !path.is_empty() && !path.ends_with('/') {
                path.push('/');
            }
            path += &part;
        }
        Ok(path.into())
    }),
];

/// Python counts the separators of files, groups, records and units.
pub fn is_space(c: char) -> bool {
    c.is_whitespace() || ('\x1c'..='\x1f').contains(&c)
}

pub fn recase(context: &Context, value: &Value, change: impl Fn(&str) -> String) -> Outcome {
    let text = context.read(value)?;
    Ok(Text::new(&change(&text), text.origin()).into())
}

pub fn capitalized(text: &str) -> String {
    let (first, rest) = text.split_at(text.ceil_char_boundary(1));
    first.to_uppercase() + &rest.to_lowercase()
}

pub fn titled(context: &Context, value: &Value, ends_word: fn(char) -> bool) -> Outcome {
    context.meter.spend(context.read(value)?.len())?;
    recase(context, value, |text| text.split_inclusive(ends_word).map(capitalized).collect())
}

pub fn strip(
    context: &Context,
    value: &Value,
    arguments: &mut Arguments,
    [start, end]: [bool; 2],
) -> Outcome {
    let text = value.to_text(&context.meter)?;
    let chars = arguments.given("chars").map(|chars| chars.text().cloned()).transpose()?;
    let cost = 1 + chars.as_ref().map_or(0, |chars| chars.len() / SEARCHED);
    let goes = |c: char| {
        context.meter.spend(cost).is_ok()
            && chars.as_ref().map_or_else(|| is_space(c), |chars| chars.contains(c))
    };
    let rest = if start { text.trim_start_matches(goes) } else { &text };
    let rest = if end { rest.trim_end_matches(goes) } else { rest };
    // Fails if the steps ran out on the way.
    context.meter.spend(cost)?;
    text.slice(rest, &context.meter).map(Value::Text)
}

pub fn replace(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let text = value.to_text(&context.meter)?;
    let (old, new) =
        (context.read(&arguments.required("old")?)?, arguments.required("new")?.to_text(&context.meter)?);
    context.meter.spend(text.len() / SEARCHED)?;
    let (mut draft, mut done) = (Draft::new(&context.meter), 0);
    for (at, _) in text.match_indices(&*old).take(arguments.limit("count")?) {
        draft.push_range(&text, done..at)?;
        draft.push_text(&new)?;
        done = at + old.len();
    }
    draft.push_range(&text, done..text.len())?;
    Ok(draft.finish_like(&text).into())
}

pub fn slices<'a>(context: &Context, text: &Text, parts: impl Iterator<Item = &'a str>) -> Outcome {
    let slice =
        |part| context.meter.spend(1).and_then(|()| text.slice(part, &context.meter)).map(Value::Text);
    Value::list(parts.map(slice).collect::<Outcome<_>>()?)
}

pub fn split(context: &Context, value: &Value, arguments: &mut Arguments, is_from_end: bool) -> Outcome {
    let separator = arguments.given("sep").map(|separator| context.read(&separator)).transpose()?;
    let (text, most) = (value.text()?, arguments.limit("maxsplit")?.saturating_add(1));
    context.meter.spend(text.len() / if separator.is_some() { SEARCHED } else { READ })?;
    match separator.as_deref() {
        Some("") => Err(Fault::new("the separator is empty")),
        Some(separator) if is_from_end => {
            let parts = slices(context, text, text.rsplitn(most, separator))?;
            Value::list(context.items(&parts)?.iter().rev().cloned().collect())
        }
        Some(separator) => slices(context, text, text.splitn(most, separator)),
        None if is_from_end => Err(Fault::new("the argument sep is missing")),
        None => {
            let words = text.split(is_space).filter(|word| !word.is_empty()).take(most).enumerate();
            let with_rest =
                |(at, word)| if at + 1 == most { &text[text.range_of(word).start..] } else { word };
            slices(context, text, words.map(with_rest))
        }
    }
}

/// Python's `splitlines`.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    let is_break =
        |c| matches!(c, '\n' | '\r' | '\x0b' | '\x0c' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let mut follows_return = false;
    text.split_inclusive(is_break).filter_map(move |line| {
        let ends_pair = std::mem::replace(&mut follows_return, line.ends_with('\r')) && line == "\n";
        (!ends_pair).then(|| line.strip_suffix(is_break).unwrap_or(line))
    })
}

fn indent(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (unit, times) = match arguments.given("width").unwrap_or(Value::Int(4)) {
        Value::Text(unit) => (unit, 1),
        width => (Text::new(" ", Origin::Source), width.count()?),
    };
    let (indents_first, indents_blank) = (arguments.flag("first"), arguments.flag("blank"));
    let (text, mut draft) = (context.read(value)?, Draft::new(&context.meter));
    for (at, line) in lines(&format!("{}\n", &*text)).enumerate() {
        draft.write(if at == 0 { "" } else { "\n" })?;
        if if at == 0 { indents_first } else { indents_blank || !line.is_empty() } {
            draft.write_times(&unit, times)?;
        }
        draft.write(line)?;
    }
    Ok(draft.finish_as(if unit.origin() == Origin::Source { text.origin() } else { Origin::Data }).into())
}

/// `before` says how much of the room goes before the text.
pub fn pad(
    context: &Context,
    value: &Value,
    width: usize,
    fill: &str,
    before: impl Fn(usize) -> usize,
) -> Outcome {
    TEXT.check(width)?;
    let (text, mut draft) = (context.read(value)?, Draft::new(&context.meter));
    let room = width.saturating_sub(text.chars().count());
    draft.write_times(fill, before(room))?;
    draft.write(&text)?;
    draft.write_times(fill, room - before(room))?;
    Ok(draft.finish_as(Origin::Data).into())
}

fn truncate(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (length, cuts_words) = (arguments.count_or("length", 255)?, arguments.flag("killwords"));
    let end = context.read(&arguments.text_or("end", "...")?.into())?;
    let text = context.read(value)?;
    if text.chars().count() <= length.saturating_add(arguments.count_or("leeway", 5)?) {
        return Ok(text.into());
    }
    let kept: String = text.chars().take(length.saturating_sub(end.chars().count())).collect();
    let kept = kept.rsplit_once(' ').filter(|_| !cuts_words).map_or(&*kept, |(words, _)| words);
    Ok(format!("{kept}{}", &*end).into())
}
