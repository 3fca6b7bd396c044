//! What the author of a refused value most likely meant.

use itertools::Itertools;
use regex::Regex;
use serde_json::Value;

use crate::cli::words::did_you_mean;
use crate::plan::head;

pub fn describe(value: &Value) -> String {
    match value {
        Value::Null => "nothing".into(),
        Value::Bool(value) => format!("the boolean {value}"),
        Value::Number(number) => format!("the number {number}"),
        Value::String(text) => format!("the text {:?}", head(text, 40)),
        Value::Array(_) => "a list".into(),
        Value::Object(_) => "a map".into(),
    }
}

pub fn for_field(name: &str, object: &Value, outer: &Value) -> Option<String> {
    let has = |schema: &Value| schema["properties"].get(name).is_some();
    let fields = || object["properties"].as_object().into_iter().flatten();
    let names = || fields().map(|(name, _)| name.as_str());
    let owners = fields().filter(|(_, field)| has(field)).map(|(owner, _)| format!("`{owner}`")).join(" or ");
    did_you_mean(name, names())
        .or_else(|| has(outer).then(|| format!("`{name}` belongs one level further out")))
        .or_else(|| (!owners.is_empty()).then(|| format!("`{name}` belongs under {owners}")))
        .or_else(|| names().next().map(|_| format!("the fields here are {}", names().join(", "))))
}

pub fn for_type(schema: &Value, value: &Value) -> Option<String> {
    Some(match (schema["type"].as_str()?, value) {
        ("string", Value::Number(number)) if is_duration(schema) => {
            format!("give it a unit, as in {number}s")
        }
        ("string", Value::Number(_) | Value::Bool(_)) => "put it in quotes".into(),
        ("integer" | "boolean", Value::String(text)) if serde_json::from_str::<Value>(text).is_ok() => {
            "leave the quotes out".into()
        }
        ("array", Value::Object(_)) => "begin each entry with -".into(),
        ("array", _) => "write it as [a, b]".into(),
        ("object", Value::String(text)) if schema["properties"].get("name").is_some() => {
            format!("did you mean `{{name: {}}}`?", head(text, 60))
        }
        _ => return None,
    })
}

pub fn for_choice(schema: &Value, value: &Value) -> Option<String> {
    did_you_mean(value.as_str()?, schema["enum"].as_array()?.iter().filter_map(Value::as_str))
}

/// The message, and a suggestion.
pub fn for_pattern(schema: &Value, text: &str, pattern: Option<&Regex>) -> (String, Option<String>) {
    let wanted = match schema["pattern"].as_str().unwrap_or_default() {
        _ if is_duration(schema) => {
            format!("is not a duration such as 500ms, 30s, 1h30m or 2d{}", doubt(text))
        }
        amount if amount.contains('%') => {
            "is not a number of hosts up to 10000, or a whole percentage such as \"10%\"".into()
        }
        _ if schema["x-kubernetes-int-or-string"] == true => {
            let bound = |keyword: &str| schema[keyword].as_f64().unwrap_or_default();
            format!("is not a whole number from {} to {}", bound("minimum"), bound("maximum"))
        }
        name if name.starts_with("^[a-z0-9]") => {
            "is not a name of lower-case letters and digits, joined by - or .".into()
        }
        other => format!("does not match {other}"),
    };
    let mut respellings =
        [text.trim().into(), text.to_lowercase().replace(['_', ' '], "-"), text.to_uppercase()].into_iter();
    let respelt = respellings.find(|text| pattern.is_some_and(|pattern| pattern.is_match(text)));
    (format!("{:?} {wanted}", head(text, 60)), respelt.map(|text| format!("did you mean `{text}`?")))
}

/// Why text that is nearly a duration could mean two things.
fn doubt(text: &str) -> &'static str {
    let units = || text.split(|c: char| !c.is_alphabetic());
    if units().any(|unit| unit == "M") {
        ": M could be minutes or months"
    } else if units().any(|unit| unit.starts_with("mo") || unit.starts_with('y')) {
        ": months and years have no one length, so count days"
    } else if text.contains(':') {
        ": with a colon it could be hours or minutes"
    } else if text.trim_end().ends_with(|c: char| c.is_ascii_digit()) {
        ": its last number has no unit"
    } else {
        ""
    }
}

fn is_duration(schema: &Value) -> bool {
    schema["pattern"].as_str().is_some_and(|pattern| pattern.contains("|ms|"))
}
