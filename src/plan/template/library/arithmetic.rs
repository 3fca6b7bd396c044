//! Python's arithmetic, on integers of 128 bits.

use super::encodings::escaped;
use super::{Context, formats};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::syntax::Operator;
use crate::plan::template::value::{Draft, Origin, Shape, Text, Value};

pub fn arithmetic(context: &Context, operator: Operator, left: &Value, right: &Value) -> Outcome {
    match (operator, left, right) {
        // Jinja escapes what is added to the result of `escape`, `safe` or `tojson`.
        (Operator::Add, Value::Text(first), Value::Text(second))
            if context.is_file() && [first.origin(), second.origin()].contains(&Origin::Markup) =>
        {
            let sum = context.joined([&escaped(context, left)?, &escaped(context, right)?])?;
            Ok(Text::new(sum.text()?, Origin::Markup).into())
        }
        (Operator::Add, Value::Text(left), Value::Text(right)) => context.joined([left, right]),
        (Operator::Add, Value::List(_), Value::List(_)) => {
            let (left, right) = (context.items(left)?, context.items(right)?);
            Value::shaped(sequence(left.shape), [&left[..], &right[..]].concat())
        }
        (Operator::Multiply, Value::Text(text), times @ Value::Int(_))
        | (Operator::Multiply, times @ Value::Int(_), Value::Text(text)) => {
            let mut draft = Draft::new(&context.meter);
            draft.write_times(text, times.count()?)?;
            Ok(draft.finish_as(text.origin()).into())
        }
        (Operator::Multiply, list @ Value::List(_), times @ Value::Int(_))
        | (Operator::Multiply, times @ Value::Int(_), list @ Value::List(_)) => {
            let list = context.items(list)?;
            let length = list.len().saturating_mul(times.count()?);
            context.meter.spend(length)?;
            Value::shaped(sequence(list.shape), list.iter().cycle().take(length).cloned().collect())
        }
        (Operator::Remainder, Value::Text(format), _) => formats::percent(context, format, right),
        _ => match (left.as_int().zip(right.as_int()), left.as_float().zip(right.as_float())) {
            (Some((left, right)), _) => of_integers(context, operator, left, right),
            (None, Some((left, right))) => of_floats(operator, left, right),
            (None, None) => Err(Fault::about("the operator does not work on {} and {}", &[left, right])),
        },
    }
}

pub fn negative(value: &Value) -> Outcome {
    match value {
        Value::Float(number) => Ok(Value::Float(-number)),
        _ => exactly(value.whole()?.checked_neg()),
    }
}

pub fn exactly(number: Option<i128>) -> Outcome {
    number.map(Value::Int).ok_or_else(|| Fault::new("an integer is past the limit of 128 bits"))
}

fn sequence(shape: Shape) -> Shape {
    if shape == Shape::Tuple { shape } else { Shape::List }
}

fn of_integers(context: &Context, operator: Operator, left: i128, right: i128) -> Outcome {
    let is_a_float = |number: i128| number as f64 as i128 == number;
    // Rust rounds a quotient towards 0, and Python down.
    let remainder = left.checked_rem(right);
    let is_off = remainder.is_some_and(|remainder| remainder != 0 && (remainder < 0) != (right < 0));
    exactly(match operator {
        Operator::Add => left.checked_add(right),
        Operator::Subtract => left.checked_sub(right),
        Operator::Multiply => left.checked_mul(right),
        Operator::Power if right >= 0 => u32::try_from(right).ok().and_then(|power| left.checked_pow(power)),
        Operator::FloorDivide if right != 0 => {
            left.checked_div(right).map(|quotient| quotient - i128::from(is_off))
        }
        Operator::Remainder if right != 0 => {
            remainder.map(|remainder| remainder + if is_off { right } else { 0 })
        }
        Operator::Divide if remainder == Some(0) && left != 0 => return Value::float((left / right) as f64),
        Operator::Divide if context.is_file() && !(is_a_float(left) && is_a_float(right)) => {
            return Err(Fault::new("dividing an integer above 2^53 would round it; use // or | float"));
        }
        _ => return of_floats(operator, left as f64, right as f64),
    })
}

fn of_floats(operator: Operator, left: f64, right: f64) -> Outcome {
    let remainder = match left % right {
        0.0 => 0.0_f64.copysign(right),
        remainder if (remainder < 0.0) != (right < 0.0) => remainder + right,
        remainder => remainder,
    };
    Value::float(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::Power if left != 0.0 || right >= 0.0 => left.powf(right),
        Operator::Divide if right != 0.0 => left / right,
        Operator::FloorDivide if right != 0.0 => ((left - remainder) / right).round().copysign(left / right),
        Operator::Remainder if right != 0.0 => remainder,
        _ => return Err(Fault::new("it divides by 0")),
    })
}
