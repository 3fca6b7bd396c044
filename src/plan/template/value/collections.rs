use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;

use super::Value;
use crate::api::Strings;
use crate::plan::template::fault::Outcome;
use crate::plan::template::limits::{COPIED, Meter};

/// Python writes these differently.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    List,
    Tuple,
    Range,
    Set,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    depth: usize,
    weight: usize,
}

impl Size {
    fn add(&mut self, value: &Value) {
        self.depth = self.depth.max(value.depth());
        self.weight = self.weight.saturating_add(value.weight());
    }
}

#[derive(Debug)]
pub struct List {
    pub shape: Shape,
    items: Vec<Value>,
    contents: Size,
}

impl List {
    pub fn new(shape: Shape, mut items: Vec<Value>) -> Self {
        let mut contents = Size::default();
        items.iter().for_each(|item| contents.add(item));
        items.shrink_to_fit();
        Self { shape, items, contents }
    }

    pub fn push(&mut self, item: Value) {
        self.contents.add(&item);
        self.items.push(item);
    }

    pub(super) fn depth(&self) -> usize {
        self.contents.depth + 1
    }

    pub fn weight(&self) -> usize {
        self.contents.weight.saturating_add(1)
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.items
    }
}

#[derive(Debug)]
pub enum Dict {
    /// In the order of insertion.
    Built(IndexMap<Value, Value>, Size),
    /// Variables, labels and parameters, which are not copied for each host.
    Shared(Arc<Strings>, OnceLock<usize>),
}

impl Dict {
    pub fn len(&self) -> usize {
        match self {
            Self::Built(entries, _) => entries.len(),
            Self::Shared(strings, _) => strings.len(),
        }
    }

    pub fn get(&self, key: &Value) -> Option<Value> {
        match (self, key) {
            (Self::Built(entries, _), _) => entries.get(key).cloned(),
            (Self::Shared(strings, _), Value::Text(key)) => {
                strings.get(&**key).map(|text| text.as_str().into())
            }
            (Self::Shared(..), _) => None,
        }
    }

    /// A shared text is copied as it is read.
    pub fn read(&self, key: &Value, meter: &Meter) -> Outcome {
        let value = self.get(key).unwrap_or(Value::Undefined);
        if let Self::Shared(..) = self {
            meter.spend(value.weight())?;
        }
        Ok(value)
    }

    pub fn iter(&self) -> Box<dyn Iterator<Item = (Value, Value)> + '_> {
        match self {
            Self::Built(entries, _) => {
                Box::new(entries.iter().map(|(key, value)| (key.clone(), value.clone())))
            }
            Self::Shared(strings, _) => {
                Box::new(strings.iter().map(|(key, text)| (key.as_str().into(), text.as_str().into())))
            }
        }
    }

    /// What it takes to list the entries, or to put them in another map.
    pub fn listing_cost(&self) -> usize {
        match self {
            Self::Built(entries, _) => {
                entries.keys().map(|key| key.weight().saturating_add(2)).fold(0, usize::saturating_add)
            }
            Self::Shared(..) => 2 * self.weight(),
        }
    }

    pub fn insert(&mut self, key: Value, value: Value) {
        match self {
            Self::Built(entries, contents) => {
                contents.add(&key);
                contents.add(&value);
                entries.insert(key, value);
            }
            Self::Shared(..) => *self = self.iter().chain([(key, value)]).collect(),
        }
    }

    pub(super) fn depth(&self) -> usize {
        if let Self::Built(_, contents) = self { contents.depth + 1 } else { 1 }
    }

    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Built(_, contents) => contents.weight.saturating_add(1),
            Self::Shared(strings, weight) => *weight.get_or_init(|| {
                1 + strings.iter().map(|(key, text)| 2 + (key.len() + text.len()) / COPIED).sum::<usize>()
            }),
        }
    }
}

impl FromIterator<(Value, Value)> for Dict {
    fn from_iter<I: IntoIterator<Item = (Value, Value)>>(pairs: I) -> Self {
        let pairs = pairs.into_iter();
        let mut dict = Self::Built(IndexMap::with_capacity(pairs.size_hint().0), Size::default());
        pairs.for_each(|(key, value)| dict.insert(key, value));
        dict
    }
}
