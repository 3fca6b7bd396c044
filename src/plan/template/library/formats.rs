//! `%`, `format` and `comment`. minijinja formats each field; the text around the fields keeps its origin.

use minijinja::formatting::{FormatStyle, format};

use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::READ;
use crate::plan::template::value::{Draft, Origin, Shape, Text, Value};

pub const FILTERS: Table =
    &[(&["format"], |cx, value, args| printf(cx, &value.to_text(&cx.meter)?, args)), (&["comment"], comment)];

pub const METHODS: Table = &[(&["format"], braces)];

pub fn percent(context: &Context, format: &Text, values: &Value) -> Outcome {
    let mut arguments = Arguments::default();
    match values {
        Value::List(tuple) if tuple.shape == Shape::Tuple => {
            arguments.plain.extend(context.items(values)?.iter().cloned())
        }
        Value::Dict(_) if format.contains("%(") => {
            for (key, value) in context.entries(values)? {
                arguments.named.insert((&**key.text()?).into(), value);
            }
        }
        _ => arguments.plain.push_back(values.clone()),
    }
    printf(context, format, &mut arguments).and_then(|text| arguments.finish().map(|()| text))
}

fn printf(context: &Context, format: &Text, arguments: &mut Arguments) -> Outcome {
    let (format, named) = (context.read(&format.clone().into())?, std::mem::take(&mut arguments.named));
    let (mut draft, mut rest) = (Draft::new(&context.meter), &*format);
    while let Some((before, field)) = rest.split_once('%') {
        draft.push_range(&format, format.range_of(before))?;
        let keyed = field.strip_prefix('(').and_then(|field| field.split_once(')'));
        let field = keyed.map_or(field, |(_, field)| field);
        let end = field.find(|c: char| c.is_ascii_alphabetic() || c == '%').ok_or_else(malformed)?;
        rest = &field[end + 1..];
        match (&field[..=end], keyed) {
            ("%", _) => draft.push("%", format.origin())?,
            (spec, Some((name, _))) => write_field(&mut draft, FormatStyle::Printf, spec, named.get(name))?,
            (spec, None) => {
                write_field(&mut draft, FormatStyle::Printf, spec, arguments.plain.pop_front().as_ref())?
            }
        }
    }
    draft.push_range(&format, format.range_of(rest))?;
    Ok(draft.finish().into())
}

fn braces(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (format, Arguments { plain, named }) = (context.read(value)?, std::mem::take(arguments));
    let (mut draft, mut rest, mut in_turn) = (Draft::new(&context.meter), &*format, plain.iter());
    while let Some(at) = rest.find(['{', '}']) {
        let is_doubled = rest[at + 1..].starts_with(&rest[at..=at]);
        draft.push_range(&format, format.range_of(&rest[..at + usize::from(is_doubled)]))?;
        if is_doubled {
            rest = &rest[at + 2..];
            continue;
        }
        let (field, after) =
            rest[at..].strip_prefix('{').and_then(|field| field.split_once('}')).ok_or_else(malformed)?;
        let (name, spec) = field.split_once(':').unwrap_or((field, ""));
        let value = match name.parse() {
            Ok(place) => plain.get(place),
            Err(_) if name.is_empty() => in_turn.next(),
            Err(_) => named.get(name),
        };
        write_field(&mut draft, FormatStyle::StrFormat, spec, value)?;
        rest = after;
    }
    draft.push_range(&format, format.range_of(rest))?;
    Ok(draft.finish().into())
}

fn malformed() -> Fault {
    Fault::new("a field of the format is malformed")
}

fn write_field(draft: &mut Draft, style: FormatStyle, spec: &str, value: Option<&Value>) -> Outcome<()> {
    let value = value.ok_or_else(|| Fault::new("a field of the format has no value"))?;
    let is_printf = matches!(style, FormatStyle::Printf);
    if spec == if is_printf { "s" } else { "" } {
        return draft.push_text(&value.to_text(draft.meter)?);
    }
    if spec.len() > 20
        || spec.split(|c: char| !c.is_ascii_digit()).any(|number| number.trim_start_matches('0').len() > 3)
    {
        return Err(Fault::new("a field of the format is wider than the limit of 999 characters"));
    }
    let text = value.to_text(draft.meter)?;
    draft.meter.spend(8 + text.len() / READ)?;
    let argument = match (value, value.as_int()) {
        _ if spec.ends_with('s') => minijinja::Value::from(&*text),
        (Value::Float(number), _) if is_printf && spec.ends_with(['d', 'i']) => (*number as i128).into(),
        (Value::Float(number), _) => (*number).into(),
        (_, Some(whole)) => whole.into(),
        _ => (&*text).into(),
    };
    let field = if is_printf { format!("%{spec}") } else { format!("{{:{spec}}}") };
    let written = format(style, &field, &[argument])
        .map_err(|error| Fault::about("{} does not fit its field", &[value]).citing(error))?;
    draft.meter.spend(written.len() / READ)?;
    draft.push(&written, Origin::Data)
}

fn comment(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (beginning, decoration, end) = match &*arguments.text_or("style", "plain")? {
        "plain" => ("", "# ", ""),
        "erlang" => ("", "% ", ""),
        "c" => ("", "// ", ""),
        "cblock" => ("/*\n", " * ", "\n */"),
        "xml" => ("<!--\n", " - ", "\n-->"),
        _ => return Err(Fault::new("the style must be plain, erlang, c, cblock or xml")),
    };
    let decoration = context.read(&arguments.text_or("decoration", decoration)?.into())?;
    let bare = decoration.trim_end();
    let (prefix, postfix) = (arguments.text_or("prefix", bare)?, arguments.text_or("postfix", bare)?);
    let mut draft = Draft::new(&context.meter);
    let opening = [beginning, &prefix, if matches!(&*prefix, "" | "\n") { "" } else { "\n" }];
    opening.iter().try_for_each(|part| draft.write(part))?;
    let text = context.read(value)?;
    let mut lines = text.split('\n').peekable();
    while let Some(line) = lines.next() {
        let line = format!("{}{line}", &*decoration);
        match (lines.peek(), line.strip_suffix(&*decoration)) {
            (Some(_), Some(start)) => draft.write(&format!("{start}{bare}\n"))?,
            (Some(_), None) => draft.write(&format!("{line}\n"))?,
            (None, _) => draft.write(&line)?,
        }
    }
    ["\n", &postfix, end].iter().try_for_each(|part| draft.write(part))?;
    Ok(draft.finish_as(Origin::Data).into())
}
