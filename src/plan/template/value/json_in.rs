//! JSON read as Python reads it: keys in their order, and numbers exactly.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::Value;
use crate::plan::template::fault::Fault;
use crate::plan::template::limits::DEPTH;

/// JSON that is nested too deeply is `Unusable`.
pub fn parse_json(text: &str) -> Result<Value, serde_json::Error> {
    let mut json = serde_json::Deserializer::from_str(text);
    match Reader(&Cell::new(text)).deserialize(&mut json) {
        Err(error) if error.to_string().starts_with("recursion limit") => Ok(Value::Unusable(DEPTH.fault())),
        read => read.and_then(|value| json.end().map(|()| value)),
    }
}

/// Holds the text after the last number. serde_json rounds some numbers, so each is read again from there.
#[derive(Clone, Copy)]
struct Reader<'a>(&'a Cell<&'a str>);

impl Reader<'_> {
    fn number<E: Error>(self) -> Result<Value, E> {
        let (rest, mut start, mut is_quoted) = (self.0.get(), 0, false);
        while let Some(byte) = rest.as_bytes().get(start) {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'\\' => start += 1,
                b'-' | b'0'..=b'9' if !is_quoted => break,
                _ => {}
            }
            start += 1;
        }
        let rest = rest.get(start..).unwrap_or_default();
        let length =
            rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E'));
        let (number, rest) = rest.split_at(length.count());
        self.0.set(rest);
        if number.contains(['.', 'e', 'E']) {
            return number.parse().map(Value::Float).map_err(E::custom);
        }
        let too_long = |_| Value::Unusable(Fault::new("an integer is past the limit of 128 bits"));
        Ok(number.parse().map_or_else(too_long, Value::Int))
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<Value, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<Value, E> {
        Ok(truth.into())
    }

    fn visit_i64<E: Error>(self, _: i64) -> Result<Value, E> {
        self.number()
    }

    fn visit_u64<E: Error>(self, _: u64) -> Result<Value, E> {
        self.number()
    }

    fn visit_f64<E: Error>(self, _: f64) -> Result<Value, E> {
        self.number()
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        let items = std::iter::from_fn(|| items.next_element_seed(self).transpose());
        Ok(Value::from_items(items.collect::<Result<Vec<_>, _>>()?))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| entries.next_entry_seed(self, self).transpose());
        Ok(Value::from_pairs(entries.collect::<Result<Vec<_>, _>>()?))
    }
}
