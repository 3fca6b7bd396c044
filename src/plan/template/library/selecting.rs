//! The filters that choose among values, or apply another filter or test to each.

use super::access::{attribute_or, picked};
use super::{Arguments, Context, Function, Table};
use crate::plan::template::Value;
use crate::plan::template::fault::{Fault, Outcome};

pub const FILTERS: Table = &[
    (&["default", "d"], |_, value, args| {
        let (default, also_if_empty) = (args.take("default_value"), args.flag("boolean"));
        let is_missing = matches!(value, Value::Undefined) || (also_if_empty && !value.is_truthy());
        Ok(if is_missing { default.unwrap_or_else(|| "".into()) } else { value.clone() })
    }),
    (&["mandatory"], |_, value, args| match (value, args.text_or("msg", "")?) {
        (Value::Undefined, message) => Err(Fault::new("a value is undefined").citing(&*message)),
        _ => Ok(value.clone()),
    }),
    (&["ternary"], |cx, value, args| {
        let (if_true, if_false) = (args.required("true_val")?, args.required("false_val")?);
        match args.given("none_val") {
            Some(if_null) if matches!(value, Value::Null) => Ok(if_null),
            _ => Ok(if cx.condition(value)? { if_true } else { if_false }),
        }
    }),
    (&["select"], |cx, value, args| select(cx, value, None, args, true)),
    (&["reject"], |cx, value, args| select(cx, value, None, args, false)),
    (&["selectattr"], |cx, value, args| select(cx, value, Some(args.required("attribute")?), args, true)),
    (&["rejectattr"], |cx, value, args| select(cx, value, Some(args.required("attribute")?), args, false)),
    (&["map"], map),
    (&["attr"], |cx, value, args| match cx.is_file() {
        true => Err(Fault::new("in Ansible it does not read a map's keys; use [name]")),
        false => super::item(cx, value, &args.required("name")?),
    }),
    (&["extract"], |cx, value, args| {
        let found = super::item(cx, &args.required("container")?, value)?;
        match args.given("morekeys") {
            Some(keys @ Value::List(_)) => {
                cx.items(&keys)?.iter().try_fold(found, |it, key| super::item(cx, &it, key))
            }
            Some(key) => super::item(cx, &found, &key),
            None => Ok(found),
        }
    }),
];

/// The function that the first argument names, with the arguments after it.
fn named(
    context: &Context,
    arguments: &mut Arguments,
    find: fn(&str) -> Option<Function>,
) -> Outcome<Option<(Function, Arguments)>> {
    const SEARCH: usize = 20;
    let Some(name) = arguments.plain.pop_front() else { return Ok(None) };
    context.meter.spend(SEARCH)?;
    let function =
        find(name.text()?).ok_or_else(|| Fault::about("{} names no known filter or test", &[&name]))?;
    Ok(Some((function, std::mem::take(arguments))))
}

fn call(context: &Context, (function, arguments): &(Function, Arguments), item: &Value) -> Outcome {
    context.meter.spend(arguments.len())?;
    function.call(context, item, arguments.clone())
}

fn select(
    context: &Context,
    value: &Value,
    path: Option<Value>,
    arguments: &mut Arguments,
    wanted: bool,
) -> Outcome {
    let (test, mut kept) = (named(context, arguments, super::test)?, Vec::new());
    for item in context.items(value)?.iter() {
        let subject = picked(context, item, &path)?;
        let verdict = test.as_ref().map_or(Ok(subject.clone()), |test| call(context, test, &subject))?;
        if verdict.is_truthy() == wanted {
            kept.push(item.clone());
        }
    }
    Value::list(kept)
}

fn map(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let items = context.items(value)?;
    if let Some(filter) = named(context, arguments, super::filter)? {
        return Value::list(items.iter().map(|item| call(context, &filter, item)).collect::<Outcome<_>>()?);
    }
    let (path, default) = (arguments.required("attribute")?, arguments.given("default"));
    Value::list(items.iter().map(|it| attribute_or(context, it, &path, &default)).collect::<Outcome<_>>()?)
}
