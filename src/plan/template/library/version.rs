//! Ansible's `version` test.

use std::cmp::Ordering;

use super::{Arguments, Context, Table};
use crate::plan::template::Value;
use crate::plan::template::fault::{Fault, Outcome};

pub const TESTS: Table = &[(&["version", "version_compare"], version)];

fn version(context: &Context, value: &Value, arguments: &mut Arguments) -> Outcome {
    let other = arguments.required("version")?;
    let is_wanted = match &*arguments.text_or("operator", "eq")? {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        _ => return Err(Fault::new("the operator must be one of == != < <= > >=, or of eq ne lt le gt ge")),
    };
    let default = if arguments.flag("strict") { "strict" } else { "loose" };
    let key = match &*arguments.text_or("version_type", default)? {
        "loose" => loose,
        "strict" => strict,
        "semver" | "semantic" => semantic,
        _ => return Err(Fault::new("version_type must be loose, strict or semver")),
    };
    let key_of = |value: &Value| {
        let text = context.read(value)?;
        context.meter.spend(2 * text.len())?;
        let parts = key(&text).filter(|_| value.is_truthy());
        Value::list(parts.ok_or_else(|| Fault::about("{} is not a version of that type", &[value]))?)
    };
    let order = key_of(value)?.order(&key_of(&other)?);
    order.map(|order| is_wanted(order).into()).ok_or_else(|| super::relation::incomparable(value, &other))
}

fn number(digits: &str) -> Option<Value> {
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit())).map(Value::Int)
}

/// Runs of digits, of small letters, and of anything else but dots.
fn loose(version: &str) -> Option<Vec<Value>> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase());
    let runs = version
        .split('.')
        .flat_map(|part| part.as_bytes().chunk_by(move |left, right| class(left) == class(right)));
    runs.map(|run| str::from_utf8(run).ok().map(|run| number(run).unwrap_or_else(|| run.into()))).collect()
}

/// `1.2`, `1.2.3` or `1.2.3b1`. A release comes after its `a` and `b`.
fn strict(version: &str) -> Option<Vec<Value>> {
    let (release, stage) = version.split_at(version.find(['a', 'b']).unwrap_or(version.len()));
    let mut parts = release
        .split('.')
        .map(number)
        .collect::<Option<Vec<_>>>()
        .filter(|parts| (2..=3).contains(&parts.len()))?;
    parts.resize(3, Value::Int(0));
    parts.extend(if stage.is_empty() {
        ["c".into(), Value::Int(0)]
    } else {
        [stage[..1].into(), number(&stage[1..])?]
    });
    Some(parts)
}

/// Each part of a pre-release has its rank before it: numbers come before words, and both before the release.
fn semantic(version: &str) -> Option<Vec<Value>> {
    let version = version.split('+').next()?;
    let (release, stage) =
        version.split_once('-').map_or((version, None), |(release, stage)| (release, Some(stage)));
    let mut parts =
        release.split('.').map(number).collect::<Option<Vec<_>>>().filter(|parts| parts.len() == 3)?;
    let ranked = |part: &str| {
        number(part).map_or_else(|| [Value::Int(1), part.into()], |number| [Value::Int(0), number])
    };
    parts.extend(stage.map_or(vec![Value::Int(2)], |stage| stage.split('.').flat_map(ranked).collect()));
    Some(parts)
}
