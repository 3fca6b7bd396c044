//! The paths, such as `vars.port`, that a source looks up.

use std::collections::BTreeSet;

use minijinja::machinery::ast::Expr;

/// No path is known beforehand past `steps.name.field` or `host.labels.name`.
const KNOWN_LENGTH: usize = 3;

#[derive(Debug)]
pub struct Lookups {
    /// Without those that it asks about with `is defined` or `default`, or assigns itself.
    pub required: Vec<Vec<String>>,
    /// The steps that it names, however it asks about them.
    pub steps: BTreeSet<String>,
    pub reads_steps: bool,
}

#[derive(Default)]
pub struct Noted {
    all: BTreeSet<Vec<String>>,
    optional: BTreeSet<Vec<String>>,
}

impl Noted {
    pub fn require(&mut self, expr: &Expr) {
        self.all.extend(path(expr, KNOWN_LENGTH));
    }

    pub fn allow(&mut self, expr: &Expr) {
        self.optional.extend(path(expr, KNOWN_LENGTH));
    }

    pub fn allow_name(&mut self, name: &str) {
        self.optional.insert(vec![name.into()]);
    }

    /// `'rack' in host.labels` asks about `host.labels.rack`, as `is defined` does.
    pub fn allow_key(&mut self, container: &Expr, key: &Expr) {
        if let (Some(mut path), Some(key)) = (path(container, KNOWN_LENGTH), literal(key)) {
            path.push(key.into());
            self.optional.insert(path);
        }
    }

    pub fn finish(self) -> Lookups {
        let of_steps =
            || self.all.iter().chain(&self.optional).filter(|path| path[0] == crate::plan::template::STEPS);
        let is_optional = |path: &[String]| (1..=path.len()).any(|end| self.optional.contains(&path[..end]));
        Lookups {
            required: self.all.iter().filter(|path| !is_optional(path)).cloned().collect(),
            steps: of_steps().filter_map(|path| path.get(1).cloned()).collect(),
            reads_steps: of_steps().next().is_some(),
        }
    }
}

fn path(expr: &Expr, room: usize) -> Option<Vec<String>> {
    let room = room.checked_sub(1)?;
    let (mut path, last) = match expr {
        Expr::Var(var) => (Vec::new(), var.id),
        Expr::GetAttr(get) => (path(&get.expr, room)?, get.name),
        Expr::GetItem(get) => (path(&get.expr, room)?, literal(&get.subscript_expr)?),
        _ => return None,
    };
    path.push(last.into());
    Some(path)
}

fn literal<'a>(expr: &'a Expr) -> Option<&'a str> {
    if let Expr::Const(constant) = expr { constant.value.as_str() } else { None }
}
