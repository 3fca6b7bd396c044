//! `a.b`, `a[b]` and `a[b:c]`.

use super::Context;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::READ;
use crate::plan::template::value::{List, Shape, Value};

pub fn item(context: &Context, subject: &Value, key: &Value) -> Outcome {
    context.meter.spend(key.weight())?;
    let place = |length: usize| {
        let place = key.as_int()?;
        usize::try_from(if place < 0 { place + length as i128 } else { place }).ok()
    };
    let found = match (subject, key) {
        (Value::Dict(dict), _) => return dict.read(key, &context.meter),
        (Value::List(list), _) if list.shape == Shape::Set => {
            return context.items(subject).map(|_| at(list, place(list.len())));
        }
        // What `groupby` makes.
        (Value::List(pair), Value::Text(name)) if pair.shape == Shape::Tuple => {
            Some(at(pair, ["grouper", "list"].iter().position(|field| *field == &**name)))
        }
        (Value::List(list), _) => Some(at(list, place(list.len()))),
        (Value::Text(text), Value::Int(_)) => {
            context.meter.spend(text.len() / READ)?;
            place(text.chars().count())
                .and_then(|place| text.chars().nth(place))
                .map(|c| c.to_string().into())
        }
        (Value::Loop(items, turn), Value::Text(name)) => of_loop(items, *turn, name),
        (Value::Unusable(fault), _) => return Err(fault.clone()),
        (Value::Namespace(_), _) => {
            return Err(Fault::new("a namespace's field can be read only by its name"));
        }
        _ => None,
    };
    Ok(found.unwrap_or(Value::Undefined))
}

/// The `attribute` of a filter: a number, or names and numbers with dots between them.
pub fn attribute(context: &Context, subject: &Value, path: &Value) -> Outcome {
    let Value::Text(text) = path else { return item(context, subject, path) };
    context.meter.spend(text.len() / READ)?;
    text.split('.').try_fold(subject.clone(), |value, name| match (name.parse::<usize>(), &value) {
        (Ok(place), Value::List(_) | Value::Text(_)) => item(context, &value, &place.into()),
        _ => item(context, &value, &name.into()),
    })
}

/// The item itself where a filter is given no `attribute`.
pub fn picked(context: &Context, item: &Value, path: &Option<Value>) -> Outcome {
    path.as_ref().map_or_else(|| Ok(item.clone()), |path| attribute(context, item, path))
}

pub fn attribute_or(context: &Context, item: &Value, path: &Value, default: &Option<Value>) -> Outcome {
    Ok(match (attribute(context, item, path)?, default) {
        (Value::Undefined, Some(default)) => default.clone(),
        (found, _) => found,
    })
}

fn at(list: &List, place: Option<usize>) -> Value {
    place.and_then(|place| list.get(place)).cloned().unwrap_or(Value::Undefined)
}

fn of_loop(items: &List, turn: usize, name: &str) -> Option<Value> {
    Some(match name {
        "index" => (turn + 1).into(),
        "index0" => turn.into(),
        "revindex" => (items.len() - turn).into(),
        "revindex0" => (items.len() - turn - 1).into(),
        "first" => (turn == 0).into(),
        "last" => (turn + 1 == items.len()).into(),
        "length" => items.len().into(),
        "depth" => 1.into(),
        "depth0" => 0.into(),
        "previtem" => at(items, turn.checked_sub(1)),
        "nextitem" => at(items, Some(turn + 1)),
        _ => return None,
    })
}

pub fn slice(context: &Context, subject: &Value, bounds: [&Value; 3]) -> Outcome {
    let [start, stop, step] =
        bounds.map(|bound| (!matches!(bound, Value::Null)).then(|| bound.whole()).transpose());
    let (start, stop, step) = (start?, stop?, step?.unwrap_or(1));
    if step == 0 {
        return Err(Fault::new("a slice's step cannot be 0"));
    }
    // The places from the lowest to the highest, whichever way they are walked.
    let span = |length: usize| {
        let (length, shift) = (length as i128, i128::from(step < 0));
        let place = |bound: i128| {
            (if bound < 0 { bound + length } else { bound }).saturating_add(shift).clamp(0, length)
        };
        let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
        let low = low.map_or(0, place);
        low as usize..high.map_or(length, place).max(low) as usize
    };
    let stride = usize::try_from(step.unsigned_abs()).unwrap_or(usize::MAX);
    match subject {
        Value::Text(text) => {
            context.meter.spend(text.len() / READ)?;
            let span = span(text.chars().count());
            let offset = |place| text.char_indices().nth(place).map_or(text.len(), |(offset, _)| offset);
            let part = &text[offset(span.start)..offset(span.end)];
            Ok(match step {
                1 => text.slice(part, &context.meter)?.into(),
                2.. => String::from_iter(part.chars().step_by(stride)).into(),
                _ => String::from_iter(part.chars().rev().step_by(stride)).into(),
            })
        }
        Value::List(_) => {
            let list = context.items(subject)?;
            let part = list[span(list.len())].iter().cloned();
            let items =
                if step > 0 { part.step_by(stride).collect() } else { part.rev().step_by(stride).collect() };
            Value::shaped(list.shape, items)
        }
        _ => Err(Fault::about("{} cannot be sliced", &[subject])),
    }
}
