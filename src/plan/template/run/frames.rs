//! The names that a template sets.

use std::collections::BTreeMap;

use super::Run;
use crate::plan::template::Value;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::DEPTH;
use crate::plan::template::syntax::{Name, Target};

#[derive(Default)]
pub struct Frame {
    pub names: BTreeMap<Name, Value>,
    /// Where a name that is not here is looked for.
    parent: Option<usize>,
}

impl Run<'_> {
    pub(super) fn top(&self) -> usize {
        self.frames.len() - 1
    }

    pub(super) fn framed<T>(
        &mut self,
        parent: usize,
        inner: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.context.meter.spend(1)?;
        self.frames.push(Frame { names: BTreeMap::new(), parent: Some(parent) });
        let outcome = inner(self);
        self.frames.pop();
        outcome
    }

    pub(super) fn frame_of(&self, name: &str) -> Outcome<Option<usize>> {
        let mut frame = Some(self.top());
        while let Some(at) = frame.filter(|at| !self.frames[*at].names.contains_key(name)) {
            self.context.meter.spend(1)?;
            frame = self.frames[at].parent;
        }
        Ok(frame)
    }

    pub(super) fn look_up(&self, name: &str) -> Outcome {
        let local = self.frame_of(name)?.and_then(|at| self.frames[at].names.get(name));
        Ok(local.or_else(|| self.globals.get(name)).cloned().unwrap_or(Value::Undefined))
    }

    pub(super) fn bind(&mut self, name: &Name, value: Value) -> Outcome<()> {
        let top = self.top();
        self.frames[top].names.insert(name.clone(), value);
        self.context.meter.spend(2)
    }

    pub(super) fn assign(&mut self, target: &Target, value: Value) -> Outcome<()> {
        match target {
            Target::Name(name) => self.bind(name, value),
            Target::Field(name, field) => self.set_field(self.namespace(name)?, field.clone(), value),
            Target::Several(targets) => {
                let items = self.context.items(&value)?;
                if items.len() != targets.len() {
                    return Err(Fault::about("{} does not have one item for each name", &[&value]));
                }
                let mut pairs = targets.iter().zip(items.iter());
                pairs.try_for_each(|(target, item)| self.assign(target, item.clone()))
            }
        }
    }

    pub(super) fn namespace(&self, name: &str) -> Outcome<usize> {
        match self.look_up(name)? {
            Value::Namespace(place) => Ok(place),
            _ => Err(Fault::of_source(format!("{name} is not a namespace, so its fields cannot be changed"))),
        }
    }

    pub(super) fn set_field(&mut self, place: usize, field: Name, value: Value) -> Outcome<()> {
        let holds_itself = matches!(value, Value::Namespace(other) if other == place);
        DEPTH.check(if holds_itself { usize::MAX } else { value.depth() + 1 })?;
        self.namespaces[place].insert(field, value);
        self.changes += 1;
        self.context.meter.spend(2)
    }
}
