//! Equality and order as Python has them. The guards against unlike types are the operators'.

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::Value;

impl Value {
    /// `None` for what Python cannot order.
    pub fn order(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => Some(str::cmp(left, right)),
            (Self::List(left), Self::List(right)) => {
                let mut orders = left.iter().zip(right.iter()).map(|(left, right)| left.order(right));
                orders
                    .find(|order| *order != Some(Ordering::Equal))
                    .unwrap_or(Some(left.len().cmp(&right.len())))
            }
            _ => match (self.exact(), other.exact()) {
                (Some(left), Some(right)) => Some(left.cmp(&right)),
                _ => self.as_float()?.partial_cmp(&other.as_float()?),
            },
        }
    }

    /// An integer past 2^53 must not be rounded to meet a float.
    fn exact(&self) -> Option<i128> {
        match *self {
            Self::Float(number) if number.fract() == 0.0 && number.abs() < i128::MAX as f64 => {
                Some(number as i128)
            }
            _ => self.as_int(),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) => **left == **right,
            (Self::List(left), Self::List(right)) => ***left == ***right,
            (Self::Dict(left), Self::Dict(right)) => {
                left.len() == right.len() && left.iter().all(|(key, value)| right.get(&key) == Some(value))
            }
            (Self::Namespace(left), Self::Namespace(right)) => left == right,
            (Self::Null, Self::Null) | (Self::Undefined, Self::Undefined) => true,
            (Self::Unusable(_), Self::Unusable(_)) => true,
            _ => self.order(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Text(text) => str::hash(text, state),
            Self::List(list) => <[Self]>::hash(list, state),
            Self::Dict(dict) => {
                let hash_of = |entry: (Self, Self)| {
                    let mut hasher = DefaultHasher::new();
                    entry.hash(&mut hasher);
                    hasher.finish()
                };
                dict.iter().map(hash_of).fold(0, u64::wrapping_add).hash(state);
            }
            Self::Namespace(place) => place.hash(state),
            _ => match (self.exact(), self) {
                (Some(whole), _) => whole.hash(state),
                (None, Self::Float(number)) => number.to_bits().hash(state),
                (None, _) => std::mem::discriminant(self).hash(state),
            },
        }
    }
}
