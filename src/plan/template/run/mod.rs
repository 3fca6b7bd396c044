//! Runs a tree. This file has the tags.

mod calls;
mod expressions;
mod frames;
mod output;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::frames::Frame;
use self::output::Output;
use super::fault::{Fault, Outcome};
use super::library::Context;
use super::limits::RENDERED;
use super::syntax::{Expr, Loop, Name, Statement, Tag, Target, Template};
use super::value::{Draft, List, Origin, Shape, Text, Value};

pub struct Run<'a> {
    context: &'a Context,
    globals: &'a BTreeMap<String, Value>,
    /// The last is the current one.
    frames: Vec<Frame>,
    namespaces: Vec<BTreeMap<Name, Value>>,
    /// How often a namespace, a list or a map has been changed.
    changes: usize,
}

impl<'a> Run<'a> {
    pub fn new(context: &'a Context, globals: &'a BTreeMap<String, Value>) -> Self {
        Self { context, globals, frames: vec![Frame::default()], namespaces: Vec::new(), changes: 0 }
    }

    pub fn render(mut self, template: &Template) -> Outcome<Text> {
        let mut output = Output::new(Draft::within(RENDERED, &self.context.meter));
        self.statements(&template.body, &mut output)?;
        let missing = template.final_breaks.saturating_sub(output.draft.final_breaks());
        if missing > 0 && output.is_text() {
            output.draft.push(&"\n".repeat(missing), Origin::Source)?;
        }
        Ok(output.draft.finish())
    }

    fn statements(&mut self, statements: &[Statement], output: &mut Output) -> Outcome<()> {
        let meter = &self.context.meter;
        for Statement { line, tag } in statements {
            meter.nested(|| self.tag(tag, output)).map_err(|fault| fault.on_line(*line))?;
        }
        Ok(())
    }

    fn tag(&mut self, tag: &Tag, output: &mut Output) -> Outcome<()> {
        match tag {
            Tag::Text(text) => output.write(text.clone().into(), text),
            Tag::Write(expr) => self.write(expr, output),
            Tag::If(branches, otherwise) => {
                for (condition, body) in branches {
                    if self.holds(condition)? {
                        return self.statements(body, output);
                    }
                }
                self.statements(otherwise, output)
            }
            Tag::For(each) => self.each(each, output),
            Tag::Set(target, expr) => {
                let value = if self.context.is_file() { self.optional(expr) } else { self.value(expr) }?;
                self.assign(target, value)
            }
            Tag::With(assignments, body) => self.with(assignments, body, output),
            Tag::Block(body) => self.framed(0, |run| run.statements(body, output)),
            Tag::Do(expr) => self.value(expr).map(drop),
        }
    }

    fn write(&mut self, expr: &Expr, output: &mut Output) -> Outcome<()> {
        match self.value(expr)? {
            // That is how these say that they have nothing to write.
            Value::Null if matches!(expr, Expr::Call(..) | Expr::Change(..)) => Ok(()),
            value => self.context.written(&value, true).and_then(|text| output.write(value, &text)),
        }
    }

    fn with(
        &mut self,
        assignments: &[(Target, Expr)],
        body: &[Statement],
        output: &mut Output,
    ) -> Outcome<()> {
        let values = assignments.iter().map(|(_, expr)| self.value(expr)).collect::<Outcome<Vec<_>>>()?;
        self.framed(self.top(), |run| {
            assignments.iter().zip(values).try_for_each(|((target, _), value)| run.assign(target, value))?;
            run.statements(body, output)
        })
    }

    fn each(&mut self, each: &Loop, output: &mut Output) -> Outcome<()> {
        let all = self.value(&each.items)?;
        let all = self.context.items(&all)?;
        let (mut items, mut verdicts) = (all.clone(), Vec::new());
        if each.condition.is_some() {
            verdicts = all.iter().map(|item| self.admits(each, item)).collect::<Outcome<_>>()?;
            let kept =
                all.iter().zip(&verdicts).filter(|(_, is_kept)| **is_kept).map(|(item, _)| item.clone());
            items = Arc::new(List::new(Shape::List, kept.collect()));
        }
        let (name, changes, mut turn) = (Name::from("loop"), self.changes, 0);
        for (at, item) in all.iter().enumerate() {
            let is_kept = verdicts.get(at) != Some(&false);
            // Jinja asks at each turn or all at once, depending on what the body reads of `loop`.
            if self.changes != changes && self.admits(each, item)? != is_kept {
                return Err(Fault::new("a loop changes what its own condition says; move the if inside it"));
            }
            if is_kept {
                self.framed(self.top(), |run| {
                    run.assign(&each.target, item.clone())?;
                    run.bind(&name, Value::Loop(items.clone(), turn))?;
                    run.statements(&each.body, output)
                })?;
                turn += 1;
            }
        }
        if turn == 0 {
            self.framed(self.top(), |run| run.statements(&each.otherwise, output))?;
        }
        Ok(())
    }

    fn admits(&mut self, each: &Loop, item: &Value) -> Outcome<bool> {
        let Some(condition) = &each.condition else { return Ok(true) };
        self.framed(self.top(), |run| {
            run.assign(&each.target, item.clone()).and_then(|()| run.holds(condition))
        })
    }

    /// What `body` writes.
    fn capture(&mut self, body: &[Statement]) -> Outcome {
        let mut output = Output::new(Draft::new(&self.context.meter));
        self.statements(body, &mut output)?;
        let is_text = output.is_text() || !self.context.is_file();
        Ok(if is_text { output.draft.finish().into() } else { output.first })
    }
}
