//! What sources compute with. A value knows its depth and its weight, and none can hold itself.

mod collections;
mod compare;
mod json_in;
mod json_out;
mod repr;
mod text;

use std::sync::Arc;

pub use self::collections::{Dict, List, Shape};
pub use self::json_in::parse_json;
pub use self::json_out::JsonStyle;
pub use self::repr::float_text;
pub use self::text::{Draft, Origin, Text};
use super::fault::{Fault, Outcome};
use super::limits::{COPIED, DEPTH};
use super::syntax::Macro;
use crate::api::Strings;
use crate::plan::head;

#[derive(Clone, Debug)]
pub enum Value {
    Undefined,
    /// A part of a reply that is past a limit. Reading it is an error; the rest of the reply can be used.
    Unusable(Fault),
    Null,
    Bool(bool),
    Int(i128),
    /// Never NaN.
    Float(f64),
    Text(Text),
    List(Arc<List>),
    Dict(Arc<Dict>),
    /// Its place among those that the evaluation owns.
    Namespace(usize),
    /// With the frame in which it was defined.
    Macro(Arc<Macro>, usize),
    /// `loop`: the items, and the place of the current one.
    Loop(Arc<List>, usize),
}

impl Value {
    /// For the few fields that the controller itself puts together.
    pub fn from_pairs<K: Into<Self>>(pairs: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Dict(Arc::new(pairs.into_iter().map(|(key, value)| (key.into(), value)).collect()))
    }

    pub fn from_items(items: impl IntoIterator<Item = Self>) -> Self {
        Self::List(Arc::new(List::new(Shape::List, items.into_iter().collect())))
    }

    pub fn list(items: Vec<Self>) -> Outcome {
        Self::shaped(Shape::List, items)
    }

    pub fn tuple(items: Vec<Self>) -> Outcome {
        Self::shaped(Shape::Tuple, items)
    }

    pub fn shaped(shape: Shape, items: Vec<Self>) -> Outcome {
        Self::List(Arc::new(List::new(shape, items))).bounded()
    }

    pub fn dict(dict: Dict) -> Outcome {
        Self::Dict(Arc::new(dict)).bounded()
    }

    pub fn float(number: f64) -> Outcome {
        if number.is_nan() { Err(Fault::new("the result is not a number")) } else { Ok(Self::Float(number)) }
    }

    fn bounded(self) -> Outcome {
        DEPTH.check(self.depth()).map(|()| self)
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::List(list) => list.depth(),
            Self::Dict(dict) => dict.depth(),
            // Kept in another value, these would outlive their frame.
            Self::Macro(..) | Self::Loop(..) => DEPTH.1,
            _ => 0,
        }
    }

    /// The steps of one walk through it, with shared parts counted each time.
    pub fn weight(&self) -> usize {
        match self {
            Self::Text(text) => 1 + text.len() / COPIED,
            Self::List(list) => list.weight(),
            Self::Dict(dict) => dict.weight(),
            _ => 1,
        }
    }

    /// As Python has it.
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::Undefined | Self::Null => false,
            Self::Bool(truth) => *truth,
            Self::Int(number) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.is_empty(),
            Self::Dict(dict) => dict.len() > 0,
            Self::Unusable(_) | Self::Namespace(_) | Self::Macro(..) | Self::Loop(..) => true,
        }
    }

    /// Python takes a boolean for 0 or 1.
    pub fn as_int(&self) -> Option<i128> {
        match *self {
            Self::Int(number) => Some(number),
            Self::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Self::Float(number) = *self { Some(number) } else { self.as_int().map(|whole| whole as f64) }
    }

    pub fn whole(&self) -> Outcome<i128> {
        self.as_int().ok_or_else(|| Fault::about("{} is not an integer", &[self]))
    }

    /// Less than 0 is 0.
    pub fn count(&self) -> Outcome<usize> {
        Ok(usize::try_from(self.whole()?.max(0)).unwrap_or(usize::MAX))
    }

    pub fn text(&self) -> Outcome<&Text> {
        if let Self::Text(text) = self { Ok(text) } else { Err(Fault::about("{} is not text", &[self])) }
    }

    pub fn entries(&self) -> Outcome<&Dict> {
        if let Self::Dict(dict) = self { Ok(dict) } else { Err(Fault::about("{} is not a map", &[self])) }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Undefined => "an undefined value",
            Self::Unusable(_) => "a value past a limit",
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) | Self::Float(_) => "a number",
            Self::Text(_) => "a text",
            Self::List(_) => "a list",
            Self::Dict(_) => "a map",
            Self::Namespace(_) => "a namespace",
            Self::Macro(..) => "a macro",
            Self::Loop(..) => "a loop",
        }
    }

    pub fn described(&self) -> String {
        match self {
            Self::Text(text) => format!("the text {:?}", head(text, 40)),
            Self::Int(number) => format!("the number {number}"),
            Self::Float(number) => format!("the number {}", float_text(*number)),
            Self::Bool(truth) => truth.to_string(),
            _ => self.kind().into(),
        }
    }
}

macro_rules! conversions {
    ($($from:ty => $make:expr,)*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                $make(value)
            }
        }
    )*};
}

conversions! {
    bool => Self::Bool,
    i32 => |number| Self::Int(i128::from(number)),
    u16 => |number| Self::Int(i128::from(number)),
    usize => |number| Self::Int(number as i128),
    Text => Self::Text,
    &str => |text| Self::Text(Text::new(text, Origin::Data)),
    String => |text: String| Self::from(text.as_str()),
    Arc<Strings> => |strings| Self::Dict(Arc::new(Dict::Shared(strings, Default::default()))),
}
