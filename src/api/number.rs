//! Whole numbers in quotes, as Helm and other templating leave them.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

/// Reads a number, an optional one or a list of them. The field's schema needs [`quotable`].
pub(super) fn unquoted<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    fn unquote(value: Value) -> Value {
        match value {
            Value::String(text) => text.parse::<u64>().map_or_else(|_| text.into(), Value::from),
            Value::Array(items) => items.into_iter().map(unquote).collect(),
            other => other,
        }
    }
    T::deserialize(unquote(Value::deserialize(input)?)).map_err(D::Error::custom)
}

/// Lets a number from 0 or 1 be written as text. Bounds do not apply to text, so a pattern repeats them.
pub(super) fn quotable(schema: &mut schemars::Schema) {
    if let Some(Ok(items)) = schema.get_mut("items").map(<&mut schemars::Schema>::try_from) {
        return quotable(items);
    }
    let bound = |keyword| schema.get(keyword).and_then(Value::as_u64).unwrap_or_default();
    let zero = if bound("minimum") == 0 { "0|" } else { "" };
    let pattern = format!("^({zero}{})$", one_to(bound("maximum")));
    schema.remove("type");
    schema.remove("format");
    schema.insert("x-kubernetes-int-or-string".into(), true.into());
    schema.insert("pattern".into(), pattern.into());
}

/// Alternatives that match the numbers from 1 to `most`, which has two digits or more.
pub(super) fn one_to(most: u64) -> String {
    let digits = most.to_string();
    let mut choices = vec![format!("[1-9][0-9]{{0,{}}}", digits.len().saturating_sub(2))];
    for (at, digit) in digits.bytes().map(|byte| byte - b'0').enumerate() {
        let (least, rest) = (u8::from(at == 0), digits.len() - at - 1);
        if digit > least {
            choices.push(format!("{}[{least}-{}][0-9]{{{rest}}}", &digits[..at], digit - 1));
        }
    }
    choices.push(digits);
    choices.join("|")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_pattern_draws_the_bound_where_the_number_does() {
        for most in [10, 100, 10_000, 65_535] {
            let pattern = regex::Regex::new(&format!("^({})$", super::one_to(most))).unwrap();
            for number in 0..=2 * most {
                assert_eq!(pattern.is_match(&number.to_string()), (1..=most).contains(&number), "{number}");
            }
            assert!(!pattern.is_match("01"));
        }
    }
}
