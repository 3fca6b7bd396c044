use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::value::{Dict, Value};

pub const FUNCTIONS: Table = &[(&["dict"], dict)];

pub const FILTERS: Table = &[
    (&["items"], items),
    (&["dict2items"], |cx, value, args| {
        let [key_name, value_name] = names(args);
        let item = |(key, value)| cx.dict(vec![(key_name.clone(), key), (value_name.clone(), value)]);
        Value::list(cx.entries(value)?.into_iter().map(item).collect::<Outcome<_>>()?)
    }),
    (&["items2dict"], |cx, value, args| {
        let [key_name, value_name] = names(args);
        let field = |item, name| match super::item(cx, item, name)? {
            Value::Undefined => Err(Fault::about("an item has no key that is {}", &[name])),
            found => Ok(found),
        };
        let items = cx.items(value)?;
        let entries = items.iter().map(|item| Ok((field(item, &key_name)?, field(item, &value_name)?)));
        cx.dict(entries.collect::<Outcome<_>>()?)
    }),
    (&["combine"], |cx, value, args| {
        let is_recursive = args.named("recursive").is_some_and(|flag| flag.is_truthy());
        let mut maps = Vec::new();
        for term in super::lists::with_others(value, args) {
            if let Value::List(_) = term {
                maps.extend_from_slice(&cx.items(&term)?)
            } else {
                maps.push(term)
            }
        }
        maps.iter().rev().try_fold(cx.dict(Vec::new())?, |over, under| merge(cx, under, &over, is_recursive))
    }),
];

pub const METHODS: Table = &[
    (&["items"], items),
    (&["keys"], |cx, value, _| Value::list(cx.entries(value)?.into_iter().map(|(key, _)| key).collect())),
    (&["values"], |cx, value, _| {
        Value::list(cx.entries(value)?.into_iter().map(|(_, value)| value).collect())
    }),
    (&["get"], |cx, value, args| {
        let (key, default) = (args.required("key")?, args.take("default"));
        match value.entries().and_then(|_| super::item(cx, value, &key))? {
            Value::Undefined => Ok(default.unwrap_or(Value::Null)),
            found => Ok(found),
        }
    }),
    (&["copy"], |cx, value, _| match value {
        Value::List(_) => Value::list(cx.items(value)?.to_vec()),
        _ => cx.dict(cx.entries(value)?),
    }),
];

fn items(context: &Context, value: &Value, _: &mut Arguments) -> Outcome {
    Value::list(context.entries(value)?.into_iter().map(|entry| context.pair(entry)).collect::<Outcome<_>>()?)
}

fn names(arguments: &mut Arguments) -> [Value; 2] {
    [("key_name", "key"), ("value_name", "value")]
        .map(|(name, default)| arguments.take(name).unwrap_or(default.into()))
}

pub fn pairs(context: &Context, list: &Value) -> Outcome<Vec<(Value, Value)>> {
    let pair = |pair: &Value| match &context.items(pair)?[..] {
        [key, value] => Ok((key.clone(), value.clone())),
        _ => Err(Fault::about("{} is not a key and a value", &[pair])),
    };
    context.items(list)?.iter().map(pair).collect()
}

fn dict(context: &Context, _: &Value, arguments: &mut Arguments) -> Outcome {
    let mut entries = match arguments.plain.pop_front() {
        Some(map @ Value::Dict(_)) => context.entries(&map)?,
        Some(list) => pairs(context, &list)?,
        None => Vec::new(),
    };
    entries.extend(arguments.named.drain(..).map(|(name, value)| (Value::from(&*name), value)));
    context.dict(entries)
}

fn merge(context: &Context, under: &Value, over: &Value, is_recursive: bool) -> Outcome {
    // Ansible then keeps the order of the later map.
    if super::relation::same(context, under, over)? {
        return Ok(over.clone());
    }
    let mut merged: Dict = context.entries(under)?.into_iter().collect();
    for (key, value) in context.entries(over)? {
        let value = match (merged.get(&key), &value) {
            (Some(inner @ Value::Dict(_)), Value::Dict(_)) if is_recursive => {
                merge(context, &inner, &value, true)?
            }
            _ => value,
        };
        merged.insert(key, value);
    }
    Value::dict(merged)
}
