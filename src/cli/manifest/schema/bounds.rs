//! The keywords of a schema that judge one value alone.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::Value;

use crate::api::Time;

/// What `value` should have been, if it is of another type.
pub fn other_type(schema: &Value, value: &Value) -> Option<&'static str> {
    let (fits, wanted) = match schema["type"].as_str() {
        Some("object") => (value.is_object(), "a map"),
        Some("array") => (value.is_array(), "a list"),
        Some("string") => (value.is_string(), "text"),
        Some("integer") => (value.is_i64(), "a whole number"),
        Some("number") => (value.is_number(), "a number"),
        Some("boolean") => (value.is_boolean(), "true or false"),
        _ => (
            schema["x-kubernetes-int-or-string"] != true || value.is_i64() || value.is_string(),
            "a whole number or text",
        ),
    };
    (!fits).then_some(wanted)
}

pub fn breach(schema: &Value, value: &Value) -> Option<String> {
    if let Some(choices) = schema["enum"].as_array().filter(|choices| !choices.contains(value)) {
        let choices = choices.iter().filter_map(Value::as_str).join(", ");
        return Some(format!("{value} is not one of {choices}"));
    }
    let (size, least, most, unit) = match value {
        Value::String(text) if schema["format"] == "date-time" && Time::try_from(text.clone()).is_err() => {
            return Some(format!("{value} is not a time such as 2030-01-31T22:00:00Z"));
        }
        Value::String(text) => (text.chars().count() as f64, "minLength", "maxLength", " characters"),
        Value::Array(items) => (items.len() as f64, "minItems", "maxItems", " entries"),
        Value::Object(fields) => (fields.len() as f64, "minProperties", "maxProperties", " entries"),
        Value::Number(number) => (number.as_f64()?, "minimum", "maximum", ""),
        Value::Null | Value::Bool(_) => return None,
    };
    let verb = if unit.is_empty() { "be" } else { "have" };
    match (schema[least].as_f64(), schema[most].as_f64()) {
        (Some(least), _) if size < least && size == 0.0 && !unit.is_empty() => {
            Some("must not be empty".into())
        }
        (Some(least), _) if size < least => Some(format!("must {verb} at least {least}{unit}, not {size}")),
        (_, Some(most)) if size > most => Some(format!("must {verb} at most {most}{unit}, not {size}")),
        _ => None,
    }
}

/// What must be unique to an item, in a list that has keys.
pub fn key_of(list: &Value, item: &Value) -> Option<String> {
    if list["x-kubernetes-list-type"] == "set" {
        return Some(format!("value, {item}"));
    }
    let keys = list["x-kubernetes-list-map-keys"].as_array()?.iter().filter_map(Value::as_str);
    Some(keys.map(|key| format!("{key}, {}", item[key])).join(", and "))
}

/// The first item whose key has been seen before, and that key.
pub fn repeat(list: &Value, items: &[Value]) -> Option<(usize, String)> {
    let mut seen = HashSet::new();
    items.iter().filter_map(|item| key_of(list, item)).enumerate().find(|(_, key)| !seen.insert(key.clone()))
}
