//! Numbers and booleans. Jinja would turn null and stray text into 0.

use super::arithmetic::{arithmetic, exactly};
use super::{Arguments, Context, Table, access, negative};
use crate::plan::template::Value;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::syntax::Operator;

pub const FILTERS: Table = &[
    (&["int"], int),
    (&["float"], |cx, value, args| {
        or_default(float(cx, value)?.map(Value::Float), value, args.take("default"))
    }),
    (&["bool"], |cx, value, _| boolean(cx, value).map(Value::Bool)),
    (
        &["abs"],
        |_, value, _| if real(value)?.is_sign_negative() { negative(value) } else { Ok(value.clone()) },
    ),
    (&["round"], round),
    (&["sum"], sum),
    (&["pow"], |_, value, args| Value::float(real(value)?.powf(real(&args.required("y")?)?))),
];

fn real(value: &Value) -> Outcome<f64> {
    value.as_float().ok_or_else(|| Fault::about("{} is not a number", &[value]))
}

fn or_default(number: Option<Value>, value: &Value, default: Option<Value>) -> Outcome {
    number.or(default).ok_or_else(|| Fault::about("{} is not a number", &[value]))
}

/// Python allows `1_000`.
fn digits(context: &Context, value: &Value) -> Outcome<String> {
    let text = context.read(value)?;
    let is_grouped = text.trim().split('_').all(|group| group.starts_with(|c: char| c.is_ascii_hexdigit()));
    Ok(if is_grouped { text.trim().replace('_', "") } else { text.trim().into() })
}

fn float(context: &Context, value: &Value) -> Outcome<Option<f64>> {
    Ok(match value {
        Value::Text(_) => digits(context, value)?.parse().ok().filter(|number: &f64| !number.is_nan()),
        Value::Bool(_) if !context.is_file() => None,
        _ => value.as_float(),
    })
}

fn int(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let (default, base) = (arguments.take("default"), arguments.count_or("base", 10)?);
    let prefix = match base {
        2 => "0b",
        8 => "0o",
        16 => "0x",
        10 => "",
        _ => return Err(Fault::new("the base must be 2, 8, 10 or 16")),
    };
    let exact = match value {
        Value::Int(number) => Some(*number),
        Value::Text(_) => {
            let digits = digits(context, value)?.to_ascii_lowercase();
            i128::from_str_radix(&digits.replacen(prefix, "", 1), base as u32).ok()
        }
        _ => None,
    };
    match (exact, float(context, value)?) {
        (None, Some(number)) => exactly((number.abs() < i128::MAX as f64).then_some(number as i128)),
        _ => or_default(exact.map(Value::Int), value, default),
    }
}

pub fn boolean(context: &Context, value: &Value) -> Outcome<bool> {
    let word = match value {
        Value::Text(_) | Value::Bool(_) | Value::Int(_) => context.read(value)?.to_ascii_lowercase(),
        _ => String::new(),
    };
    match if context.is_file() { &word } else { word.trim() } {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err(Fault::about("a condition must be true or false, not {}", &[value])),
    }
}

fn round(_: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let places = arguments.given("precision").map_or(Ok(0), |places| places.whole())?;
    let (method, number) = (arguments.text_or("method", "common")?, real(value)?);
    if !(-15..=22).contains(&places) {
        return Err(Fault::new("the precision must be from -15 to 22"));
    }
    let scale = 10_f64.powi(places.unsigned_abs() as i32);
    match (&*method, value.as_int()) {
        ("common", Some(whole)) if places >= 0 => Ok(Value::Int(whole)),
        // Rust writes the nearest decimal, and takes the even one in a tie, as Python rounds.
        ("common", None) if places >= 0 => {
            Value::float(format!("{number:.*}", places as usize).parse().unwrap_or(number))
        }
        ("common", None) => Value::float((number / scale).round_ties_even() * scale),
        ("common", Some(_)) if number.abs() < 1e15 => {
            Ok(Value::Int(((number / scale).round_ties_even() * scale) as i128))
        }
        ("ceil", _) if places >= 0 => Value::float(((number * scale).ceil() + 0.0) / scale),
        ("floor", _) if places >= 0 => Value::float(((number * scale).floor() + 0.0) / scale),
        _ => Err(Fault::new("the method must be common, or ceil or floor with a precision of 0 or more")),
    }
}

/// Python makes up for what each addition of floats rounds away.
fn sum(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let path = arguments.given("attribute");
    let (mut total, mut lost) = (arguments.take("start").unwrap_or(Value::Int(0)), 0.0);
    for item in context.items(value)?.iter() {
        let item = access::picked(context, item, &path)?;
        let next = arithmetic(context, Operator::Add, &total, &item)?;
        if let (Value::Float(before), Some(added), Value::Float(after)) = (&total, item.as_float(), &next) {
            let (large, small) =
                if before.abs() >= added.abs() { (*before, added) } else { (added, *before) };
            lost += (large - after) + small;
        }
        total = next;
    }
    match total {
        Value::Float(total) if lost.is_finite() => Value::float(total + lost),
        total => Ok(total),
    }
}
