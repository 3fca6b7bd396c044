//! Comparisons that fail closed: `"0" != 0` would be true, and pass a check that should fail.

use std::cmp::Ordering;

use super::{Arguments, Context, Table};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::SEARCHED;
use crate::plan::template::value::{Shape, Value};

pub const TESTS: Table = &[
    (&["eq", "equalto", "=="], |cx, value, args| Relation::Equal.test(cx, value, args)),
    (&["ne", "!="], |cx, value, args| Relation::Unequal.test(cx, value, args)),
    (&["lt", "lessthan", "<"], |cx, value, args| Relation::Less.test(cx, value, args)),
    (&["le", "<="], |cx, value, args| Relation::AtMost.test(cx, value, args)),
    (&["gt", "greaterthan", ">"], |cx, value, args| Relation::Greater.test(cx, value, args)),
    (&["ge", ">="], |cx, value, args| Relation::AtLeast.test(cx, value, args)),
    (&["in"], |cx, value, args| Relation::In.test(cx, value, args)),
    (&["contains"], |cx, value, args| contains(cx, value, &args.required("value")?).map(Value::Bool)),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Relation {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
}

impl Relation {
    pub fn holds(self, context: &Context, left: &Value, right: &Value) -> Outcome<bool> {
        match self {
            Self::Equal => equal(context, left, right),
            Self::Unequal => equal(context, left, right).map(|is_equal| !is_equal),
            Self::Less => order(context, left, right).map(Ordering::is_lt),
            Self::AtMost => order(context, left, right).map(Ordering::is_le),
            Self::Greater => order(context, left, right).map(Ordering::is_gt),
            Self::AtLeast => order(context, left, right).map(Ordering::is_ge),
            Self::In => contains(context, right, left),
            Self::NotIn => contains(context, right, left).map(|is_in| !is_in),
        }
    }

    fn test(self, context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
        self.holds(context, value, &arguments.required("other")?).map(Value::Bool)
    }
}

fn equal(context: &Context, left: &Value, right: &Value) -> Outcome<bool> {
    use Value::{Bool, Float, Int, List, Null, Text, Undefined};
    let is_doubtful = |left: &Value, right: &Value| match (left, right) {
        (Undefined, _) | (Text(_), Int(_) | Float(_) | Bool(_)) | (Bool(_) | Null, Int(_) | Float(_)) => true,
        (List(left), List(right)) => {
            context.is_file() && (left.shape != right.shape || left.shape == Shape::Set)
        }
        _ => false,
    };
    if is_doubtful(left, right) || is_doubtful(right, left) {
        return Err(incomparable(left, right));
    }
    same(context, left, right)
}

pub fn same(context: &Context, left: &Value, right: &Value) -> Outcome<bool> {
    // Comparing a map hashes its keys, so the lighter side does not bound the work.
    let is_flat = left.depth() == 0 || right.depth() == 0;
    let (left_weight, right_weight) = (left.weight(), right.weight());
    context.meter.spend(if is_flat { left_weight.min(right_weight) } else { left_weight })?;
    Ok(left == right)
}

fn order(context: &Context, left: &Value, right: &Value) -> Outcome<Ordering> {
    context.meter.spend(left.weight().min(right.weight()))?;
    let has_boolean = matches!(left, Value::Bool(_)) || matches!(right, Value::Bool(_));
    left.order(right).filter(|_| !has_boolean).ok_or_else(|| incomparable(left, right))
}

fn contains(context: &Context, container: &Value, wanted: &Value) -> Outcome<bool> {
    match (container, wanted) {
        (Value::Text(text), Value::Text(_) | Value::Int(_)) => {
            let wanted = wanted.to_text(&context.meter)?;
            context.meter.spend((text.len() + wanted.len()) / SEARCHED)?;
            Ok(text.contains(&*wanted))
        }
        (Value::List(list), _) => {
            for item in list.iter() {
                if same(context, wanted, item)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        (Value::Dict(_), _) => Ok(!matches!(super::item(context, container, wanted)?, Value::Undefined)),
        _ => Err(Fault::about("{} cannot be looked for in {}", &[wanted, container])),
    }
}

pub fn incomparable(left: &Value, right: &Value) -> Fault {
    Fault::about("{} cannot be compared with {}", &[left, right])
}
