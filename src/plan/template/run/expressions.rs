//! Each kind of expression has a function of its own, which keeps the frames of a deep recursion small.

use super::Run;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::library::{self, Relation};
use crate::plan::template::syntax::{CAPTURED, Expr, Operator, Statement};
use crate::plan::template::value::{Origin, Shape, Text, Value};

impl Run<'_> {
    /// An expression that must be defined.
    pub fn value(&mut self, expr: &Expr) -> Outcome {
        let meter = &self.context.meter;
        match meter.nested(|| self.evaluate(expr, false))? {
            Value::Undefined => Err(undefined(expr)),
            Value::Unusable(fault) => Err(fault),
            value => Ok(value),
        }
    }

    /// One that need not be. In a file, nor need what it is looked up in.
    pub(super) fn optional(&mut self, expr: &Expr) -> Outcome {
        let (meter, is_lenient) = (&self.context.meter, self.context.is_file());
        match meter.nested(|| self.evaluate(expr, is_lenient))? {
            Value::Unusable(fault) => Err(fault),
            value => Ok(value),
        }
    }

    pub(super) fn holds(&mut self, expr: &Expr) -> Outcome<bool> {
        self.value(expr).and_then(|value| self.context.condition(&value))
    }

    fn evaluate(&mut self, expr: &Expr, is_lenient: bool) -> Outcome {
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Name(name) => self.look_up(name),
            Expr::Item(parts) => self.item(parts, is_lenient),
            Expr::Slice(parts) => self.slice(parts),
            Expr::List(shape, items) => self.list(*shape, items),
            Expr::Dict(entries) => self.dict(entries),
            Expr::Not(operand) => self.holds(operand).map(|truth| Value::Bool(!truth)),
            Expr::And(operands) => self.either(operands, false),
            Expr::Or(operands) => self.either(operands, true),
            Expr::Choice(choice) => self.choice(choice, is_lenient),
            Expr::Negative(operand) => self.value(operand).and_then(|value| library::negative(&value)),
            Expr::Arithmetic(operator, operands) => self.arithmetic(*operator, operands),
            Expr::Concat(operands) => self.concat(operands),
            Expr::Compare(first, links) => self.compare(first, links),
            Expr::Apply(function, subject, arguments) => self.apply(*function, subject, arguments),
            Expr::NewNamespace(fields) => self.new_namespace(fields),
            Expr::Macro(definition) => Ok(Value::Macro(definition.clone(), self.top())),
            Expr::Call(name, arguments) => self.call(name, arguments),
            Expr::Change(change, parts) => self.change(*change, &parts.0, &parts.1),
            Expr::Capture(body, filter) => self.filtered(body, filter.as_deref()),
        }
    }

    fn item(&mut self, [subject, key]: &[Expr; 2], is_lenient: bool) -> Outcome {
        let subject = if is_lenient { self.optional(subject) } else { self.value(subject) }?;
        match (&subject, &self.value(key)?) {
            (Value::Namespace(place), Value::Text(field)) => {
                Ok(self.namespaces[*place].get(&**field).cloned().unwrap_or(Value::Undefined))
            }
            (_, key) => library::item(self.context, &subject, key),
        }
    }

    fn values(&mut self, items: &[Expr]) -> Outcome<Vec<Value>> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.value(item)?);
        }
        Ok(values)
    }

    fn slice(&mut self, parts: &[Expr; 4]) -> Outcome {
        let parts = self.values(parts)?;
        library::slice(self.context, &parts[0], [&parts[1], &parts[2], &parts[3]])
    }

    fn list(&mut self, shape: Shape, items: &[Expr]) -> Outcome {
        self.context.meter.spend(1)?;
        Value::shaped(shape, self.values(items)?)
    }

    fn dict(&mut self, entries: &[(Expr, Expr)]) -> Outcome {
        let mut pairs = Vec::with_capacity(entries.len());
        for (key, value) in entries {
            pairs.push((self.value(key)?, self.value(value)?));
        }
        self.context.dict(pairs)
    }

    /// `decisive` is the truth of the left operand that makes it the result.
    fn either(&mut self, [left, right]: &[Expr; 2], decisive: bool) -> Outcome {
        let left = self.value(left)?;
        if self.context.condition(&left)? == decisive {
            Ok(left)
        } else if self.context.is_file() {
            self.value(right)
        } else {
            self.holds(right).map(Value::Bool)
        }
    }

    fn choice(
        &mut self,
        (condition, then, otherwise): &(Expr, Expr, Option<Expr>),
        is_lenient: bool,
    ) -> Outcome {
        match (if self.holds(condition)? { Some(then) } else { otherwise.as_ref() }, is_lenient) {
            (Some(chosen), true) => self.optional(chosen),
            (Some(chosen), false) => self.value(chosen),
            (None, _) => Ok(Text::new("", Origin::Source).into()),
        }
    }

    fn arithmetic(&mut self, operator: Operator, [left, right]: &[Expr; 2]) -> Outcome {
        library::arithmetic(self.context, operator, &self.value(left)?, &self.value(right)?)
    }

    fn concat(&mut self, [left, right]: &[Expr; 2]) -> Outcome {
        let (left, right) = (self.value(left)?, self.value(right)?);
        self.context.joined([&self.context.written(&left, false)?, &self.context.written(&right, false)?])
    }

    fn compare(&mut self, first: &Expr, links: &[(Relation, Expr)]) -> Outcome {
        let mut left = self.value(first)?;
        for (relation, right) in links {
            let right = self.value(right)?;
            if !relation.holds(self.context, &left, &right)? {
                return Ok(false.into());
            }
            left = right;
        }
        Ok(true.into())
    }

    fn filtered(&mut self, body: &[Statement], filter: Option<&Expr>) -> Outcome {
        self.framed(self.top(), |run| {
            let captured = run.capture(body)?;
            let Some(filter) = filter else { return Ok(captured) };
            run.bind(&CAPTURED.into(), captured)?;
            run.value(filter)
        })
    }
}

pub(super) fn undefined(expr: &Expr) -> Fault {
    Fault::of_source(format!("{} is undefined", crate::plan::head(&expr.label(), 200)))
}
