use super::access::picked;
use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::COPIED;
use crate::plan::template::value::{Draft, Shape, Value};

pub const FUNCTIONS: Table = &[(&["range"], range)];

pub const FILTERS: Table = &[
    (&["length", "count"], |cx, value, _| match value {
        Value::Text(text) => cx.meter.spend(text.len() / COPIED).map(|()| text.chars().count().into()),
        Value::List(list) => Ok(list.len().into()),
        Value::Dict(dict) => Ok(dict.len().into()),
        _ => Err(Fault::about("{} has no length", &[value])),
    }),
    (&["list"], |cx, value, _| match value {
        Value::List(set) if set.shape == Shape::Set => Ok(value.clone()),
        _ => Value::list(cx.items(value)?.to_vec()),
    }),
    (&["first"], |cx, value, _| end(cx, value, 0)),
    (&["last"], |cx, value, _| end(cx, value, -1)),
    (&["reverse"], |cx, value, _| match value {
        Value::Text(_) => Ok(String::from_iter(cx.read(value)?.chars().rev()).into()),
        _ => Value::list(cx.items(value)?.iter().rev().cloned().collect()),
    }),
    (&["join"], |cx, value, args| {
        let separator = args.given("d").unwrap_or_else(|| "".into());
        join(cx, value, &separator, args.given("attribute"))
    }),
    (&["batch"], batch),
    (&["slice"], columns),
    (&["flatten"], |cx, value, args| {
        let (levels, mut flat) = (args.count_or("levels", usize::MAX)?, Vec::new());
        let skips_nulls = args.take("skip_nulls").is_none_or(|flag| flag.is_truthy());
        flatten(cx, value, levels, skips_nulls, &mut flat)?;
        Value::list(flat)
    }),
    (&["chain"], |cx, value, args| {
        let parts = with_others(value, args);
        if parts.iter().all(|part| matches!(part, Value::Dict(_))) {
            return cx.dict(parts.iter().map(|part| cx.entries(part)).collect::<Outcome<Vec<_>>>()?.concat());
        }
        let lists = parts.iter().map(|part| cx.items(part)).collect::<Outcome<Vec<_>>>()?;
        Value::list(lists.iter().flat_map(|list| list.iter().cloned()).collect())
    }),
    (&["zip"], |cx, value, args| {
        let lists =
            with_others(value, args).iter().map(|part| cx.items(part)).collect::<Outcome<Vec<_>>>()?;
        let length = lists.iter().map(|list| list.len()).min().unwrap_or_default();
        let row = |at: usize| {
            cx.meter.spend(2).and_then(|()| Value::tuple(lists.iter().map(|list| list[at].clone()).collect()))
        };
        Value::list((0..length).map(row).collect::<Outcome<_>>()?)
    }),
    (&["product"], |cx, value, args| {
        let (left, right) = (cx.items(value)?, cx.items(&args.required("other")?)?);
        let pairs =
            left.iter().flat_map(|left| right.iter().map(|right| cx.pair((left.clone(), right.clone()))));
        Value::list(pairs.collect::<Outcome<_>>()?)
    }),
];

pub fn with_others(value: &Value, arguments: &mut Arguments) -> Vec<Value> {
    [value.clone()].into_iter().chain(arguments.plain.drain(..)).collect()
}

fn end(context: &Context, value: &Value, place: i128) -> Outcome {
    match value {
        Value::List(_) | Value::Text(_) => super::item(context, value, &Value::Int(place)),
        _ => super::item(context, &Value::List(context.items(value)?), &Value::Int(place)),
    }
}

fn range(context: &Context, _: &Value, arguments: &mut Arguments) -> Outcome {
    let numbers = arguments.plain.drain(..).map(|number| number.whole()).collect::<Outcome<Vec<_>>>()?;
    let (start, stop, step) = match numbers[..] {
        [stop] => (0, stop, 1),
        [start, stop] => (start, stop, 1),
        [start, stop, step] if step != 0 => (start, stop, step),
        _ => return Err(Fault::new("it takes a stop, or a start, a stop and a step that is not 0")),
    };
    let length =
        if (start < stop) == (step > 0) { start.abs_diff(stop).div_ceil(step.unsigned_abs()) } else { 0 };
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    context.meter.spend(length)?;
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step)).take(length);
    let shape = if context.is_file() { Shape::Range } else { Shape::List };
    Value::shaped(shape, numbers.map(Value::Int).collect())
}

pub fn join(context: &Context, value: &Value, separator: &Value, path: Option<Value>) -> Outcome {
    let (separator, mut draft) = (separator.to_text(&context.meter)?, Draft::new(&context.meter));
    for (at, item) in context.items(value)?.iter().enumerate() {
        if at > 0 && !separator.is_empty() {
            draft.push_text(&separator)?;
        }
        draft.push_text(&picked(context, item, &path)?.to_text(&context.meter)?)?;
    }
    Ok(draft.finish().into())
}

fn positive(arguments: &mut Arguments, name: &'static str) -> Outcome<usize> {
    let count = arguments.required(name)?.count()?;
    if count > 0 { Ok(count) } else { Err(Fault::new("the count must be more than 0")) }
}

fn batch(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (size, filler) = (positive(arguments, "linecount")?, arguments.given("fill_with"));
    let row = |items: &[Value]| {
        let missing = if filler.is_some() { size - items.len() } else { 0 };
        context.meter.spend(missing.saturating_add(2))?;
        Value::list(items.iter().chain(filler.iter().cycle().take(missing)).cloned().collect())
    };
    Value::list(context.items(value)?.chunks(size).map(row).collect::<Outcome<_>>()?)
}

fn columns(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (count, filler) = (positive(arguments, "slices")?, arguments.given("fill_with"));
    context.meter.spend(count.saturating_mul(3))?;
    let items = context.items(value)?;
    let (height, taller) = (items.len() / count, items.len() % count);
    let start = |column: usize| column * height + column.min(taller);
    let column = |at: usize| {
        let filler = filler.iter().filter(|_| at >= taller);
        Value::list(items[start(at)..start(at + 1)].iter().chain(filler).cloned().collect())
    };
    Value::list((0..count).map(column).collect::<Outcome<_>>()?)
}

fn flatten(
    context: &Context,
    value: &Value,
    levels: usize,
    skips_nulls: bool,
    flat: &mut Vec<Value>,
) -> Outcome<()> {
    for item in context.items(value)?.iter() {
        match item {
            Value::Null if skips_nulls => {}
            Value::Text(text) if skips_nulls && matches!(&**text, "None" | "null") => {}
            Value::List(_) if levels > 0 => flatten(context, item, levels - 1, skips_nulls, flat)?,
            _ => flat.push(item.clone()),
        }
    }
    Ok(())
}
