//! The tests that ask what a value is.

use super::relation::same;
use super::{Arguments, Context, Table, numbers};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::value::{Origin, Value};

macro_rules! is {
    ($pattern:pat) => {
        |_, value, _| Ok(matches!(value, $pattern).into())
    };
}

pub const TESTS: Table = &[
    (&["defined"], |_, value, _| Ok((!matches!(value, Value::Undefined)).into())),
    (&["undefined"], is!(Value::Undefined)),
    (&["none"], is!(Value::Null)),
    (&["boolean"], is!(Value::Bool(_))),
    (&["true"], is!(Value::Bool(true))),
    (&["false"], is!(Value::Bool(false))),
    (&["number"], is!(Value::Int(_) | Value::Float(_) | Value::Bool(_))),
    (&["integer", "int"], is!(Value::Int(_))),
    (&["float"], is!(Value::Float(_))),
    (&["string"], is!(Value::Text(_))),
    (&["mapping"], is!(Value::Dict(_))),
    (&["iterable"], is!(Value::Text(_) | Value::List(_) | Value::Dict(_))),
    (&["callable"], is!(Value::Macro(..))),
    (&["sequence"], |cx, value, _| {
        // Jinja takes text and maps for sequences, which would let a check pass on the wrong kind of reply.
        let counts = cx.is_file() && matches!(value, Value::Text(_) | Value::Dict(_));
        Ok((counts || matches!(value, Value::List(_))).into())
    }),
    (&["escaped", "safe"], |_, value, _| {
        Ok(matches!(value, Value::Text(text) if matches!(text.origin(), Origin::Safe | Origin::Markup))
            .into())
    }),
    (&["odd"], |_, value, _| Ok((value.whole()? % 2 != 0).into())),
    (&["even"], |_, value, _| Ok((value.whole()? % 2 == 0).into())),
    (&["divisibleby"], |_, value, args| {
        let remainder = value.whole()?.checked_rem(args.required("num")?.whole()?);
        Ok((remainder.ok_or_else(|| Fault::new("it divides by 0"))? == 0).into())
    }),
    (&["lower"], |cx, value, _| has_case(cx, value, char::is_lowercase, char::is_uppercase)),
    (&["upper"], |cx, value, _| has_case(cx, value, char::is_uppercase, char::is_lowercase)),
    (&["startingwith"], |cx, value, args| {
        super::methods::has_end(cx, value, args, |text, end| text.starts_with(end))
    }),
    (&["endingwith"], |cx, value, args| {
        super::methods::has_end(cx, value, args, |text, end| text.ends_with(end))
    }),
    (&["sameas"], |cx, value, args| match args.required("other")? {
        other if cx.is_file() && !matches!(other, Value::Bool(_) | Value::Null) => {
            Err(Fault::new("it takes true, false or none; use == for other values"))
        }
        other => Ok((value.kind() == other.kind() && same(cx, value, &other)?).into()),
    }),
    (&["truthy"], |cx, value, args| truthy(cx, value, args).map(Value::Bool)),
    (&["falsy"], |cx, value, args| truthy(cx, value, args).map(|truth| Value::Bool(!truth))),
    (&["any"], |cx, value, _| Ok(truths(cx, value)?.contains(&true).into())),
    (&["all"], |cx, value, _| Ok((!truths(cx, value)?.contains(&false)).into())),
    (&["subset", "issubset"], |cx, value, args| is_subset(cx, value, &args.required("b")?)),
    (&["superset", "issuperset"], |cx, value, args| is_subset(cx, &args.required("b")?, value)),
    (&["filter"], |_, value, _| Ok(super::filter(value.text()?).is_some().into())),
    (&["test"], |_, value, _| Ok(super::test(value.text()?).is_some().into())),
];

fn has_case(context: &Context, value: &Value, wanted: fn(char) -> bool, other: fn(char) -> bool) -> Outcome {
    let text = context.read(value)?;
    Ok((text.contains(wanted) && !text.contains(other)).into())
}

fn truthy(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome<bool> {
    if arguments.flag("convert_bool") { numbers::boolean(context, value) } else { Ok(value.is_truthy()) }
}

fn truths(context: &Context, value: &Value) -> Outcome<Vec<bool>> {
    context.items(value)?.iter().map(|item| context.condition(item)).collect()
}

fn is_subset(context: &Context, part: &Value, whole: &Value) -> Outcome {
    Ok(super::sorting::set_of(context, part)?.is_subset(&super::sorting::set_of(context, whole)?).into())
}
