//! From a source to the tree that runs. minijinja does the parsing.

mod expressions;
mod file;
mod lookups;
mod measure;
mod statements;
mod tree;

use std::sync::Arc;

use minijinja::machinery::{parse, parse_expr};
use minijinja::syntax::SyntaxConfig;

use self::file::Layout;
pub use self::file::is_file_template;
pub use self::lookups::Lookups;
use self::lookups::Noted;
pub use self::tree::*;
use super::Dialect;
use super::fault::{Fault, Outcome};
use super::limits::{READ, SOURCE, giving_way, note_work};
use super::memo::Memo;
use crate::plan::head;

pub struct Compiled<T> {
    pub tree: T,
    pub lookups: Lookups,
}

pub struct Template {
    pub body: Vec<Statement>,
    /// A file that is text ends in at least this many line feeds, whatever its other line breaks are.
    pub final_breaks: usize,
}

type Remembered<T> = Outcome<Arc<Compiled<T>>>;

pub fn expression(source: &str) -> Remembered<Expr> {
    static EXPRESSIONS: Memo<Remembered<Expr>> = Memo::new();
    remembered(&EXPRESSIONS, source, |tokens| {
        if source.trim_start().starts_with("{{") {
            let start = head(source, 80);
            return Err(Fault::of_source(format!("write the expression without braces: {start}")));
        }
        *tokens = measure::tokens(source, true, SyntaxConfig::default(), Dialect::Field)?;
        let layout = Layout::of_field(source);
        let mut lowering = Lowering::new(&layout, Dialect::Field);
        let tree = lowering.value(&parse_expr(source).map_err(syntax_fault)?)?;
        Ok(Compiled { tree, lookups: lowering.noted.finish() })
    })
}

pub fn template(source: &str, dialect: Dialect) -> Remembered<Template> {
    static FIELDS: Memo<Remembered<Template>> = Memo::new();
    static FILES: Memo<Remembered<Template>> = Memo::new();
    let is_file = dialect == Dialect::File;
    remembered(if is_file { &FILES } else { &FIELDS }, source, |tokens| {
        let layout = if is_file { Layout::of_file(source)? } else { Layout::of_field(source) };
        *tokens = measure::tokens(&layout.body, false, layout.syntax.clone(), dialect)?;
        let parsed = parse(&layout.body, "template", layout.syntax.clone()).map_err(syntax_fault)?;
        let mut lowering = Lowering::new(&layout, dialect);
        let body = lowering.statements(&[parsed])?;
        let final_breaks = layout.final_breaks;
        Ok(Compiled { tree: Template { body, final_breaks }, lookups: lowering.noted.finish() })
    })
}

fn remembered<T>(
    memo: &Memo<Remembered<T>>,
    source: &str,
    compile: impl FnOnce(&mut usize) -> Outcome<Compiled<T>>,
) -> Remembered<T> {
    const BYTES_PER_TOKEN: usize = 100;
    const STEPS_PER_TOKEN: usize = 10;
    SOURCE.check(source.len())?;
    memo.get(source, || {
        let mut tokens = 0;
        let compiled = giving_way(|| compile(&mut tokens)).map(Arc::new);
        note_work(tokens * STEPS_PER_TOKEN + source.len() / READ);
        (compiled, source.len() + tokens * BYTES_PER_TOKEN)
    })
}

fn syntax_fault(error: minijinja::Error) -> Fault {
    let detail = error.detail().map(|detail| format!(": {}", head(detail, 200))).unwrap_or_default();
    let line = error.line().and_then(|line| line.try_into().ok()).unwrap_or(1);
    Fault::of_source(format!("{}{detail}", error.kind())).on_line(line)
}

/// Turns minijinja's tree into ours, refusing what we do not run.
struct Lowering<'a> {
    layout: &'a Layout,
    dialect: Dialect,
    noted: Noted,
    /// Inside a tag that has names of its own.
    is_enclosed: bool,
}

impl<'a> Lowering<'a> {
    fn new(layout: &'a Layout, dialect: Dialect) -> Self {
        Self { layout, dialect, noted: Noted::default(), is_enclosed: false }
    }
}
