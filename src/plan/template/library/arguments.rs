use std::collections::VecDeque;

use indexmap::IndexMap;

use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::syntax::Name;
use crate::plan::template::value::{Origin, Text, Value};

/// A function takes its parameters from here in order, and may leave none behind.
#[derive(Clone, Default)]
pub struct Arguments {
    pub plain: VecDeque<Value>,
    pub named: IndexMap<Name, Value>,
}

impl Arguments {
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.plain.pop_front().or_else(|| self.named(name))
    }

    pub fn named(&mut self, name: &str) -> Option<Value> {
        self.named.swap_remove(name)
    }

    /// Null stands for the default.
    pub fn given(&mut self, name: &str) -> Option<Value> {
        self.take(name).filter(|value| !matches!(value, Value::Null))
    }

    pub fn required(&mut self, name: &'static str) -> Outcome {
        self.take(name).ok_or_else(|| Fault::of_source(format!("the argument {name} is missing")))
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.take(name).is_some_and(|value| value.is_truthy())
    }

    pub fn text(&mut self, name: &'static str) -> Outcome<Text> {
        self.required(name)?.text().cloned()
    }

    pub fn text_or(&mut self, name: &str, default: &str) -> Outcome<Text> {
        self.given(name).map_or_else(|| Ok(Text::new(default, Origin::Source)), |value| value.text().cloned())
    }

    pub fn count_or(&mut self, name: &str, default: usize) -> Outcome<usize> {
        self.given(name).map_or(Ok(default), |value| value.count())
    }

    /// A negative number is no limit.
    pub fn limit(&mut self, name: &str) -> Outcome<usize> {
        let limit = self.given(name).map_or(Ok(-1), |value| value.whole())?;
        Ok(usize::try_from(limit).unwrap_or(usize::MAX))
    }

    pub fn len(&self) -> usize {
        self.plain.len() + self.named.len()
    }

    pub fn finish(self) -> Outcome<()> {
        match self.named.keys().next() {
            Some(name) => Err(Fault::new("an argument is not supported").citing(name)),
            None if self.plain.is_empty() => Ok(()),
            None => Err(Fault::new("there are too many arguments")),
        }
    }
}
