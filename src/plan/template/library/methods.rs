//! The methods of text, lists and `loop` that leave their subject as it is.

use super::texts::{capitalized, lines, pad, recase, replace, slices, split, strip, titled};
use super::{Arguments, Context, Table, lists, relation};
use crate::plan::template::Value;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::SEARCHED;

pub const METHODS: Table = &[
    (&["lower"], |cx, value, _| recase(cx, text(value)?, str::to_lowercase)),
    (&["upper"], |cx, value, _| recase(cx, text(value)?, str::to_uppercase)),
    (&["capitalize"], |cx, value, _| recase(cx, text(value)?, capitalized)),
    (&["title"], |cx, value, _| titled(cx, text(value)?, |c| !c.is_lowercase() && !c.is_uppercase())),
    (&["strip"], |cx, value, args| strip(cx, text(value)?, args, [true, true])),
    (&["lstrip"], |cx, value, args| strip(cx, text(value)?, args, [true, false])),
    (&["rstrip"], |cx, value, args| strip(cx, text(value)?, args, [false, true])),
    (&["replace"], |cx, value, args| replace(cx, text(value)?, args)),
    (&["split"], |cx, value, args| split(cx, value, args, false)),
    (&["rsplit"], |cx, value, args| split(cx, value, args, true)),
    (&["splitlines"], |cx, value, _| {
        let text = cx.read(text(value)?)?;
        slices(cx, &text, lines(&text))
    }),
    (&["startswith"], |cx, value, args| has_end(cx, value, args, |text, end| text.starts_with(end))),
    (&["endswith"], |cx, value, args| has_end(cx, value, args, |text, end| text.ends_with(end))),
    (&["join"], |cx, value, args| lists::join(cx, &args.required("iterable")?, text(value)?, None)),
    (&["isdigit"], |cx, value, _| match cx.read(text(value)?)? {
        text if text.contains(|c: char| c.is_numeric() && !c.is_ascii()) => {
            Err(Fault::new("only ASCII digits are known"))
        }
        text => Ok((!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())).into()),
    }),
    (&["ljust"], |cx, value, args| justify(cx, value, args, |_| 0)),
    (&["rjust"], |cx, value, args| justify(cx, value, args, |room| room)),
    (&["zfill"], |cx, value, args| {
        let (text, width) = (cx.read(text(value)?)?, args.required("width")?.count()?);
        let (sign, digits) = text.split_at(text.starts_with(['+', '-']).into());
        let digits = pad(cx, &digits.into(), width.saturating_sub(sign.len()), "0", |room| room)?;
        Ok(format!("{sign}{}", &**digits.text()?).into())
    }),
    (&["find"], |cx, value, args| {
        Ok(places(cx, text(value)?, args)?.first().map_or(Value::Int(-1), |at| (*at).into()))
    }),
    (&["index"], |cx, value, args| {
        let first = places(cx, value, args)?.first().copied();
        first.map(Value::from).ok_or_else(|| Fault::new("the value is not there"))
    }),
    (&["count"], |cx, value, args| Ok(places(cx, value, args)?.len().into())),
    (&["cycle"], |_, value, args| match (value, std::mem::take(&mut args.plain)) {
        (Value::Loop(_, turn), values) if !values.is_empty() => Ok(values[turn % values.len()].clone()),
        _ => Err(Fault::new("it is a method of loop, and takes at least one value")),
    }),
];

fn text(value: &Value) -> Outcome<&Value> {
    value.text().map(|_| value)
}

pub fn has_end(
    context: &Context,
    value: &Value,
    arguments: &mut Arguments,
    has: fn(&str, &str) -> bool,
) -> Outcome {
    let ends = match arguments.required("prefix")? {
        ends @ Value::List(_) => context.items(&ends)?.to_vec(),
        end => vec![end],
    };
    for end in ends {
        if has(value.text()?, &context.read(text(&end)?)?) {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn justify(
    context: &Context,
    value: &Value,
    arguments: &mut Arguments,
    before: fn(usize) -> usize,
) -> Outcome {
    let width = arguments.required("width")?.count()?;
    pad(context, text(value)?, width, &arguments.text_or("fillchar", " ")?, before)
}

/// Where the argument stands in a list, or among the characters of a text.
fn places(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome<Vec<usize>> {
    let (wanted, mut places) = (arguments.required("value")?, Vec::new());
    let Value::Text(within) = value else {
        for (at, item) in context.items(value)?.iter().enumerate() {
            places.extend(relation::same(context, &wanted, item)?.then_some(at));
        }
        return Ok(places);
    };
    context.meter.spend(within.len() / SEARCHED)?;
    let mut counted = 0;
    for (at, _) in within.match_indices(&*context.read(text(&wanted)?)?) {
        context.meter.spend(1)?;
        places.push(places.last().unwrap_or(&0) + within[counted..at].chars().count());
        counted = at;
    }
    Ok(places)
}
