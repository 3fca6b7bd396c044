//! Bounds a source by its tokens, before the parser can recurse on them or build a tree too deep to drop.

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;

use super::syntax_fault;
use crate::plan::template::Dialect;
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::limits::{CHAIN, NAME, NESTING, TOKENS};

const OPENING_TAGS: [&str; 9] =
    ["if", "for", "set", "with", "macro", "call", "filter", "block", "autoescape"];

/// How many there are.
pub fn tokens(source: &str, is_expression: bool, syntax: SyntaxConfig, dialect: Dialect) -> Outcome<usize> {
    let (mut depth, mut count) = (Depth::default(), 0);
    for token in tokenize(source, is_expression, syntax) {
        let (token, span) = token.map_err(syntax_fault)?;
        count += 1;
        TOKENS.check(count)?;
        let on_its_line = |fault: Fault| fault.on_line(span.start_line);
        if dialect == Dialect::File && matches!(token, Token::String(_)) {
            check_escapes(&source[span.start_offset as usize..span.end_offset as usize])
                .map_err(on_its_line)?;
        }
        depth.follow(&token).map_err(on_its_line)?;
    }
    Ok(count)
}

/// Python reads these escapes otherwise than minijinja does.
fn check_escapes(literal: &str) -> Outcome<()> {
    let mut bytes = literal.bytes();
    while bytes.any(|byte| byte == b'\\') {
        if bytes.next().is_some_and(|byte| b"/avNU\n".contains(&byte) || !byte.is_ascii()) {
            return Err(Fault::new(
                r"a string has \/, \a, \v, \N, \U or a like escape; double the backslash or drop it",
            ));
        }
    }
    Ok(())
}

#[derive(Default)]
struct Depth {
    /// The `elif`s of each open tag.
    tags: Vec<usize>,
    current: Bracket,
    outer: Vec<Bracket>,
    is_at_tag: bool,
    /// A `set` that has no `=` opens a block.
    is_in_set: bool,
}

#[derive(Default)]
struct Bracket {
    /// Those of the item that is being read.
    operators: usize,
    /// The longest chain in a bracket of that item.
    inner: usize,
    /// The longest chain of an earlier item.
    earlier: usize,
}

impl Bracket {
    fn longest(&self) -> usize {
        self.earlier.max(self.operators + self.inner)
    }
}

impl Depth {
    fn follow(&mut self, token: &Token) -> Outcome<()> {
        let is_at_tag = std::mem::replace(&mut self.is_at_tag, matches!(token, Token::BlockStart));
        match token {
            Token::BlockStart | Token::VariableStart => {
                (self.current, self.is_in_set) = (Bracket::default(), false)
            }
            Token::Ident(tag) if is_at_tag => self.follow_tag(tag),
            Token::Assign if self.is_in_set && self.outer.is_empty() => {
                self.is_in_set = false;
                self.tags.pop();
            }
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                self.current.operators += 1;
                self.outer.push(std::mem::take(&mut self.current));
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                let inner = self.current.longest();
                self.current = self.outer.pop().unwrap_or_default();
                self.current.inner = self.current.inner.max(inner);
            }
            Token::Comma => self.current = Bracket { earlier: self.current.longest(), ..Bracket::default() },
            Token::Ident("not" | "and" | "or" | "if" | "is" | "in") => self.current.operators += 1,
            Token::Ident(name) => return NAME.check(name.len()),
            Token::TemplateData(_) | Token::BlockEnd | Token::VariableEnd | Token::Colon | Token::Assign => {}
            Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Int128(_) | Token::Float(_) => {
                return Ok(());
            }
            _ => self.current.operators += 1,
        }
        NESTING.check(self.tags.len() + self.outer.len())?;
        let around = self.tags.iter().copied().chain(self.outer.iter().map(|bracket| bracket.operators));
        CHAIN.check(around.sum::<usize>() + self.current.longest())
    }

    fn follow_tag(&mut self, tag: &str) {
        self.is_in_set = tag == "set";
        match (tag, self.tags.last_mut()) {
            ("elif", Some(branches)) => *branches += 1,
            _ if tag.starts_with("end") => drop(self.tags.pop()),
            _ if OPENING_TAGS.contains(&tag) => self.tags.push(0),
            _ => {}
        }
    }
}
