//! Jinja templates and expressions that fail closed.
//!
//! Even in its strict mode minijinja finds `"10" > 50` true and `"false"` truthy. So each source is parsed and
//! written out again with a guard around every lookup, comparison and condition, and that is what runs.

mod guard;
mod rewrite;
mod steps;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use minijinja::Value;
use minijinja::value::Serde;
use minijinja::{Environment, Expression};

use self::guard::{ENVIRONMENT, explain};
use self::rewrite::Lookups;
pub use self::steps::{steps_in_expression, steps_in_template};
use super::{Host, head, overlay};
use crate::api::Strings;

const MAX_RENDERED: usize = 256 * 1024;

/// The names that a template or an expression can see.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    names: Arc<BTreeMap<String, Value>>,
    /// `steps` shows only which results there will be.
    is_rehearsal: bool,
}

impl Scope {
    pub fn of_fleet(vars: &Arc<Strings>) -> Self {
        Self::default().with("vars", Value::from_dyn_object(vars.clone()))
    }

    pub fn of_host(host: &Host, fleet_vars: &Arc<Strings>) -> Self {
        let fields = [
            ("name", Value::from(host.name.as_str())),
            ("address", Value::from(host.endpoint.address.as_str())),
            ("labels", Value::from_dyn_object(host.labels.clone())),
        ];
        Self::of_fleet(&overlay(fleet_vars, &host.vars)).with("host", Value::from_pairs(fields))
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.names).insert(name.into(), value.into());
        self
    }

    pub fn and(mut self, other: &Self) -> Self {
        Arc::make_mut(&mut self.names)
            .extend(other.names.iter().map(|(name, value)| (name.clone(), value.clone())));
        self
    }

    pub fn with_data(self, name: &str, data: &impl serde::Serialize) -> Self {
        self.with(name, Serde(data))
    }

    /// Adds `text` under `name`, and as `json` too if it is JSON.
    pub fn with_reply(self, name: &str, text: &str) -> Self {
        match serde_json::from_str::<serde_json::Value>(text) {
            Ok(json) => self.with_data("json", &json).with(name, text),
            Err(_) => self.with(name, text),
        }
    }

    /// In a rehearsal, a source that reads results is vetted and left as it is.
    pub fn render(&self, source: &str) -> Result<String, String> {
        self.render_with(source, |_, value| Ok(value.into()))
    }

    /// As `render`. `write` gets the text so far and each value, and says what to write for that value.
    pub fn render_with(
        &self,
        source: &str,
        mut write: impl FnMut(&str, &str) -> Result<String, String>,
    ) -> Result<String, String> {
        if !is_template(source) {
            return Ok(source.into());
        }
        let template = compile_template(source)?;
        if self.defers(&template.lookups) {
            return self.vet_lookups(&template.lookups, &[]).map(|()| source.into());
        }
        let pieces = (template.environment.get_template("text"))
            .and_then(|template| template.render(self.root()))
            .map_err(explain)?;
        let mut text = String::new();
        for piece in serde_json::Deserializer::from_str(&pieces).into_iter::<(bool, String)>() {
            let (is_value, piece) = piece.map_err(|error| error.to_string())?;
            let piece = if is_value { write(&text, &piece)? } else { piece };
            text.push_str(&piece);
        }
        if text.len() > MAX_RENDERED {
            Err(format!("it renders to more than {MAX_RENDERED} bytes"))
        } else {
            Ok(text)
        }
    }

    pub fn evaluate(&self, source: &str) -> Result<Value, String> {
        compile(source)?.expression.eval(self.root()).map_err(explain)
    }

    pub fn holds(&self, condition: &str) -> Result<bool, String> {
        guard::condition(&self.evaluate(condition)?).map_err(explain)
    }

    /// Finds what would be wrong with an expression once the names in `later` have joined this scope.
    pub fn vet(&self, source: &str, later: &[&str]) -> Result<(), String> {
        self.vet_lookups(&compile(source)?.lookups, later)
    }

    fn vet_lookups(&self, lookups: &Lookups, later: &[&str]) -> Result<(), String> {
        // Even behind `is defined`, a misspelt step would only ever be absent.
        let steps = lookups.under(steps::STEPS).map(|path| &path[..path.len().min(2)]);
        let required = lookups.required().map(|path| steps::known_part(path));
        for path in required.chain(steps).filter(|path| !later.contains(&path[0].as_str())) {
            let found = path.iter().try_fold(self.root(), |value, name| {
                value.get_attr(name).ok().filter(|value| !value.is_undefined())
            });
            if found.is_none() {
                return Err(format!("{} is undefined", path.join(".")));
            }
        }
        Ok(())
    }

    fn root(&self) -> Value {
        Value::from_dyn_object(self.names.clone())
    }
}

/// Text without these is literal, so the `{#` of a shell's `${#list}` opens no comment.
pub fn is_template(text: &str) -> bool {
    text.contains("{{") || text.contains("{%")
}

struct Template {
    environment: Environment<'static>,
    lookups: Lookups,
}

fn compile_template(source: &str) -> Result<Arc<Template>, String> {
    static TEMPLATES: Memo<Template> = Memo::new(Mutex::default);
    remembered(&TEMPLATES, source, || {
        let (guarded, lookups) = rewrite::template(source)?;
        let mut environment = ENVIRONMENT.clone();
        environment.add_template_owned("text", guarded).map_err(explain)?;
        Ok(Template { environment, lookups })
    })
}

struct Compiled {
    expression: Expression<'static, 'static>,
    lookups: Lookups,
}

fn compile(source: &str) -> Result<Arc<Compiled>, String> {
    static EXPRESSIONS: Memo<Compiled> = Memo::new(Mutex::default);
    remembered(&EXPRESSIONS, source, || {
        if source.trim_start().starts_with("{{") {
            return Err(format!("write the expression without braces: {}", head(source, 80)));
        }
        let (guarded, lookups) = rewrite::expression(source)?;
        Ok(Compiled { expression: ENVIRONMENT.compile_expression_owned(guarded).map_err(explain)?, lookups })
    })
}

type Memo<T> = LazyLock<Mutex<HashMap<String, Arc<T>>>>;

/// A sweep runs the same few sources for thousands of hosts.
fn remembered<T>(
    memo: &Memo<T>,
    source: &str,
    make: impl FnOnce() -> Result<T, String>,
) -> Result<Arc<T>, String> {
    const MAX_REMEMBERED: usize = 4096;
    let lock = || memo.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(made) = lock().get(source) {
        return Ok(made.clone());
    }
    let made = Arc::new(make()?);
    let mut memo = lock();
    if memo.len() >= MAX_REMEMBERED {
        memo.clear();
    }
    memo.insert(source.into(), made.clone());
    Ok(made)
}
