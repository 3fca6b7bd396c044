use std::sync::Arc;

use crate::plan::head;
use crate::plan::template::library::{Function, Relation};
use crate::plan::template::value::{Shape, Text, Value};

pub type Name = Arc<str>;

/// Holds what a `filter` tag, or a `set` tag with a filter, has captured. No source can spell it.
pub const CAPTURED: &str = "the block";

#[derive(Debug)]
pub struct Statement {
    pub line: u16,
    pub tag: Tag,
}

#[derive(Debug)]
pub enum Tag {
    Text(Text),
    Write(Expr),
    If(Vec<(Expr, Vec<Statement>)>, Vec<Statement>),
    For(Box<Loop>),
    Set(Target, Expr),
    With(Vec<(Target, Expr)>, Vec<Statement>),
    Block(Vec<Statement>),
    Do(Expr),
}

#[derive(Debug)]
pub struct Loop {
    pub target: Target,
    pub items: Expr,
    pub condition: Option<Expr>,
    pub body: Vec<Statement>,
    pub otherwise: Vec<Statement>,
}

#[derive(Debug)]
pub struct Macro {
    pub parameters: Vec<(Name, Option<Expr>)>,
    pub body: Vec<Statement>,
}

#[derive(Debug)]
pub enum Target {
    Name(Name),
    /// A namespace, and a field of it.
    Field(Name, Name),
    Several(Vec<Target>),
}

#[derive(Debug)]
pub enum Expr {
    Constant(Value),
    Name(Name),
    Item(Box<[Expr; 2]>),
    /// The subject, then start, stop and step.
    Slice(Box<[Expr; 4]>),
    List(Shape, Vec<Expr>),
    Dict(Vec<(Expr, Expr)>),
    Not(Box<Expr>),
    And(Box<[Expr; 2]>),
    Or(Box<[Expr; 2]>),
    /// The condition, and the value if it holds and if not.
    Choice(Box<(Expr, Expr, Option<Expr>)>),
    Negative(Box<Expr>),
    Arithmetic(Operator, Box<[Expr; 2]>),
    Concat(Box<[Expr; 2]>),
    Compare(Box<Expr>, Vec<(Relation, Expr)>),
    /// A filter, a test, a method or a function.
    Apply(Function, Box<Expr>, Vec<Argument>),
    NewNamespace(Box<Expr>),
    Macro(Arc<Macro>),
    Call(Name, Vec<Argument>),
    Change(Change, Box<(Target, Expr)>),
    Capture(Vec<Statement>, Option<Box<Expr>>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
}

/// The methods that change their subject.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Append,
    Extend,
    Update,
}

#[derive(Debug)]
pub enum Argument {
    Plain(Expr),
    Named(Name, Expr),
    Items(Expr),
    Entries(Expr),
}

impl Expr {
    /// How a message names it.
    pub fn label(&self) -> String {
        let is_name = |text: &str| {
            text.starts_with(char::is_alphabetic) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        match self {
            Self::Name(name) => name.to_string(),
            Self::Constant(Value::Text(text)) => format!("{:?}", head(text, 80)),
            Self::Constant(Value::Int(number)) => number.to_string(),
            Self::Item(parts) => match &parts[1] {
                Self::Constant(Value::Text(key)) if is_name(key) => {
                    format!("{}.{}", parts[0].label(), head(key, 80))
                }
                key => format!("{}[{}]", parts[0].label(), key.label()),
            },
            Self::Apply(function, subject, _) => format!("({} | {})", subject.label(), function.name),
            _ => "...".into(),
        }
    }
}
