use std::sync::Arc;

use super::Run;
use super::expressions::undefined;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::library::{Arguments, Function};
use crate::plan::template::limits::{DEPTH, NAME};
use crate::plan::template::syntax::{Argument, Change, Expr, Macro, Name, Target};
use crate::plan::template::value::{Shape, Value};

impl Run<'_> {
    pub(super) fn apply(&mut self, function: Function, subject: &Expr, arguments: &[Argument]) -> Outcome {
        let value = if function.takes_undefined() { self.optional(subject) } else { self.value(subject) }?;
        if function.name == "mandatory" && arguments.is_empty() && matches!(value, Value::Undefined) {
            return Err(undefined(subject));
        }
        let arguments = self.arguments(arguments, self.context.is_file() && function.picks_an_argument())?;
        function.call(self.context, &value, arguments)
    }

    fn arguments(&mut self, arguments: &[Argument], are_optional: bool) -> Outcome<Arguments> {
        let evaluate = if are_optional { Self::optional } else { Self::value };
        let mut given = Arguments::default();
        for argument in arguments {
            match argument {
                Argument::Plain(expr) => given.plain.push_back(evaluate(self, expr)?),
                Argument::Named(name, expr) => _ = given.named.insert(name.clone(), evaluate(self, expr)?),
                Argument::Items(expr) => {
                    given.plain.extend(self.context.items(&self.value(expr)?)?.iter().cloned())
                }
                Argument::Entries(expr) => given.named.extend(self.fields(expr)?),
            }
        }
        Ok(given)
    }

    fn fields(&mut self, expr: &Expr) -> Outcome<Vec<(Name, Value)>> {
        let field = |(key, value): (Value, _)| {
            let name = key.text()?;
            NAME.check(name.len()).map(|()| (Name::from(&**name), value))
        };
        self.context.entries(&self.value(expr)?)?.into_iter().map(field).collect()
    }

    pub(super) fn new_namespace(&mut self, fields: &Expr) -> Outcome {
        const COST: usize = 12;
        self.context.meter.spend(COST)?;
        let fields = self.fields(fields)?;
        self.namespaces.push(fields.into_iter().collect());
        Ok(Value::Namespace(self.namespaces.len() - 1))
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[Argument]) -> Outcome {
        let Value::Macro(definition, frame) = self.look_up(name)? else {
            return Err(Fault::of_source(format!("the function or macro {name} is unknown")));
        };
        let arguments = self.arguments(arguments, true)?;
        self.framed(frame, |run| {
            run.bind_parameters(&definition, arguments)?;
            run.capture(&definition.body)
        })
    }

    fn bind_parameters(&mut self, definition: &Macro, mut arguments: Arguments) -> Outcome<()> {
        self.bind(&"caller".into(), arguments.named("caller").unwrap_or(Value::Undefined))?;
        for (name, default) in &definition.parameters {
            let value = match (arguments.take(name), default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.optional(default)?,
                (None, None) => Value::Undefined,
            };
            self.bind(name, value)?;
        }
        arguments.finish()
    }

    /// Values are copied where Python shares them, so one that is held twice cannot be changed as Python would.
    pub(super) fn change(&mut self, change: Change, place: &Target, argument: &Expr) -> Outcome {
        let (context, argument) = (self.context, self.value(argument)?);
        DEPTH.check(argument.depth() + 1)?;
        self.changes += 1;
        let subject = match place {
            Target::Name(name) => self.frame_of(name)?.and_then(|at| self.frames[at].names.get_mut(name)),
            Target::Field(name, field) => {
                let place = self.namespace(name)?;
                self.namespaces[place].get_mut(field)
            }
            Target::Several(_) => None,
        };
        let shared =
            || Fault::new("a list or map that is also held elsewhere cannot be changed; set it anew");
        match (change, subject) {
            (Change::Append, Some(Value::List(list))) if list.shape == Shape::List => {
                Arc::get_mut(list).ok_or_else(shared)?.push(argument);
            }
            (Change::Extend, Some(Value::List(list))) if list.shape == Shape::List => {
                let list = Arc::get_mut(list).ok_or_else(shared)?;
                context.items(&argument)?.iter().for_each(|item| list.push(item.clone()));
            }
            (Change::Update, Some(Value::Dict(dict))) => {
                let dict = Arc::get_mut(dict).ok_or_else(shared)?;
                context.entries(&argument)?.into_iter().for_each(|(key, value)| dict.insert(key, value));
            }
            _ => {
                return Err(Fault::new(
                    "append, extend and update need a list or map that the template has set",
                ));
            }
        }
        Ok(Value::Null)
    }
}
