//! Order and sets. Jinja ignores case here unless it is told not to.

use std::cmp::Ordering;

use indexmap::IndexSet;

use super::access::{attribute, attribute_or};
use super::relation::incomparable;
use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{Meter, READ};
use crate::plan::template::value::{Shape, Value};

pub const FILTERS: Table = &[
    (&["sort"], |cx, value, args| {
        let is_reversed = args.flag("reverse");
        let mut keyed = match value {
            Value::List(set) => Key::new(args).of_all(cx, set)?,
            _ => Key::new(args).of_all(cx, &cx.items(value)?)?,
        };
        sort_by_key(&mut keyed, is_reversed, &cx.meter)?;
        Value::list(keyed.into_iter().map(|(_, item)| item).collect())
    }),
    (&["dictsort"], dictsort),
    (&["min"], |cx, value, args| extreme(cx, value, args, Ordering::Less)),
    (&["max"], |cx, value, args| extreme(cx, value, args, Ordering::Greater)),
    (&["unique"], |cx, value, args| {
        let (keyed, mut seen) = (Key::new(args).of_all(cx, &cx.items(value)?)?, IndexSet::new());
        cx.meter.spend(2 * keyed.len())?;
        Value::list(keyed.into_iter().filter_map(|(key, item)| seen.insert(key).then_some(item)).collect())
    }),
    (&["groupby"], groupby),
    (&["union"], |cx, value, args| of_sets(cx, value, args, |left, right| left | right)),
    (&["intersect"], |cx, value, args| of_sets(cx, value, args, |left, right| left & right)),
    (&["difference"], |cx, value, args| of_sets(cx, value, args, |left, right| left - right)),
];

struct Key {
    heeds_case: bool,
    path: Option<Value>,
}

impl Key {
    fn new(arguments: &mut Arguments) -> Self {
        Self { heeds_case: arguments.flag("case_sensitive"), path: arguments.given("attribute") }
    }

    fn of_all(&self, context: &Context, items: &[Value]) -> Outcome<Vec<(Value, Value)>> {
        items.iter().map(|item| Ok((self.of(context, item)?, item.clone()))).collect()
    }

    fn of(&self, context: &Context, item: &Value) -> Outcome {
        match &self.path {
            Some(Value::Text(paths)) if paths.contains(',') => {
                let key = |path: &str| self.folded(context, attribute(context, item, &path.into())?);
                Value::list(paths.split(',').map(key).collect::<Outcome<_>>()?)
            }
            Some(path) => self.folded(context, attribute(context, item, path)?),
            None => self.folded(context, item.clone()),
        }
    }

    fn folded(&self, context: &Context, key: Value) -> Outcome {
        context.meter.spend(key.weight())?;
        match key {
            Value::Text(text) if !self.heeds_case => {
                context.meter.spend(1 + text.len() / READ).map(|()| text.to_lowercase().into())
            }
            Value::Undefined => Err(Fault::new("an item's key is undefined")),
            Value::Unusable(fault) => Err(fault),
            key => Ok(key),
        }
    }
}

/// A stable merge sort, since the standard one cannot stop at two keys that have no order.
pub fn sort_by_key<T>(keyed: &mut Vec<(Value, T)>, is_reversed: bool, meter: &Meter) -> Outcome<()> {
    if keyed.len() < 2 {
        return Ok(());
    }
    let mut right = keyed.split_off(keyed.len() / 2);
    let mut left = std::mem::replace(keyed, Vec::with_capacity(2 * right.len()));
    sort_by_key(&mut left, is_reversed, meter)?;
    sort_by_key(&mut right, is_reversed, meter)?;
    let (mut left, mut right) = (left.into_iter(), right.into_iter());
    while let ([(first, _), ..], [(second, _), ..]) = (left.as_slice(), right.as_slice()) {
        let order = order(first, second, meter)?;
        let is_swapped = if is_reversed { order.is_lt() } else { order.is_gt() };
        keyed.extend(if is_swapped { right.next() } else { left.next() });
    }
    keyed.extend(left.chain(right));
    Ok(())
}

fn order(left: &Value, right: &Value, meter: &Meter) -> Outcome<Ordering> {
    meter.spend(left.weight().min(right.weight()))?;
    left.order(right).ok_or_else(|| incomparable(left, right))
}

fn dictsort(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let heeds_case = arguments.flag("case_sensitive");
    let place = match &*arguments.text_or("by", "key")? {
        "key" => 0,
        "value" => 1,
        _ => return Err(Fault::new("by must be key or value")),
    };
    let pairs =
        context.entries(value)?.into_iter().map(|pair| context.pair(pair)).collect::<Outcome<Vec<_>>>()?;
    let mut keyed = Key { heeds_case, path: Some(Value::Int(place)) }.of_all(context, &pairs)?;
    sort_by_key(&mut keyed, arguments.flag("reverse"), &context.meter)?;
    Value::list(keyed.into_iter().map(|(_, pair)| pair).collect())
}

fn extreme(context: &Context, value: &Value, arguments: &mut Arguments, wanted: Ordering) -> Outcome {
    let mut keyed = Key::new(arguments).of_all(context, &context.items(value)?)?.into_iter();
    let Some(first) = keyed.next() else { return Ok(Value::Undefined) };
    let better = |best: (Value, Value), next: (Value, Value)| {
        Ok(if order(&next.0, &best.0, &context.meter)? == wanted { next } else { best })
    };
    keyed.try_fold(first, better).map(|(_, item)| item)
}

fn groupby(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (path, default) = (arguments.required("attribute")?, arguments.given("default"));
    let key = Key { heeds_case: arguments.flag("case_sensitive"), path: None };
    let mut keyed = Vec::new();
    for item in context.items(value)?.iter() {
        let grouper = attribute_or(context, item, &path, &default)?;
        keyed.push((key.of(context, &grouper)?, (grouper, item.clone())));
    }
    sort_by_key(&mut keyed, false, &context.meter)?;
    let group = |members: &[(Value, (Value, Value))]| {
        let items = members.iter().map(|(_, (_, item))| item.clone());
        context.pair((members[0].1.0.clone(), Value::list(items.collect())?))
    };
    Value::list(keyed.chunk_by(|left, right| left.0 == right.0).map(group).collect::<Outcome<_>>()?)
}

pub fn set_of(context: &Context, value: &Value) -> Outcome<IndexSet<Value>> {
    let items = if let Value::List(list) = value { list.clone() } else { context.items(value)? };
    context.meter.spend(items.weight().saturating_mul(4))?;
    Ok(items.iter().cloned().collect())
}

fn of_sets(
    context: &Context,
    value: &Value,
    arguments: &mut Arguments,
    combine: fn(&IndexSet<Value>, &IndexSet<Value>) -> IndexSet<Value>,
) -> Outcome {
    let set = combine(&set_of(context, value)?, &set_of(context, &arguments.required("b")?)?);
    Value::shaped(if set.len() > 1 { Shape::Set } else { Shape::List }, set.into_iter().collect())
}
