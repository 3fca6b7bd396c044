use std::sync::Arc;

use minijinja::machinery::ast::{self, Stmt};

use super::{Argument, CAPTURED, Expr, Loop, Lowering, Macro, Statement, Tag, Target};
use crate::plan::template::fault::{Fault, Outcome};
use crate::plan::template::value::{Origin, Text};

impl Lowering<'_> {
    pub(super) fn statements(&mut self, parsed: &[Stmt]) -> Outcome<Vec<Statement>> {
        if let [Stmt::Template(template)] = parsed {
            return self.statements(&template.children);
        }
        let mut statements = Vec::with_capacity(parsed.len());
        for statement in parsed {
            let line = line_of(statement);
            statements
                .push(Statement { line, tag: self.tag(statement).map_err(|fault| fault.on_line(line))? });
        }
        Ok(statements)
    }

    fn enclosed(&mut self, parsed: &[Stmt]) -> Outcome<Vec<Statement>> {
        let was_enclosed = std::mem::replace(&mut self.is_enclosed, true);
        let statements = self.statements(parsed);
        self.is_enclosed = was_enclosed;
        statements
    }

    fn tag(&mut self, statement: &Stmt) -> Outcome<Tag> {
        Ok(match statement {
            Stmt::EmitRaw(text) => {
                let text = self.layout.text(text.raw, text.span().start_offset as usize);
                Tag::Text(Text::new(&text, Origin::Source))
            }
            Stmt::EmitExpr(emit) => Tag::Write(self.value(&emit.expr)?),
            Stmt::IfCond(branch) => self.branches(branch)?,
            Stmt::ForLoop(each) => self.each(each)?,
            Stmt::Set(set) => Tag::Set(self.target(&set.target)?, self.value(&set.expr)?),
            Stmt::SetBlock(set) => {
                Tag::Set(self.target(&set.target)?, self.capture(&set.body, set.filter.as_ref())?)
            }
            Stmt::FilterBlock(block) => Tag::Write(self.capture(&block.body, Some(&block.filter))?),
            Stmt::WithBlock(with) => {
                let assign = |(target, value): &(_, _)| Ok((self.target(target)?, self.value(value)?));
                let assignments = with.assignments.iter().map(assign).collect::<Outcome<_>>()?;
                Tag::With(assignments, self.enclosed(&with.body)?)
            }
            Stmt::Block(block) if self.is_enclosed || block.required => {
                return Err(Fault::new(
                    "a block cannot be required, nor inside a for, with, set, filter or macro",
                ));
            }
            Stmt::Block(block) => Tag::Block(self.statements(&block.body)?),
            Stmt::Macro(definition) => {
                self.noted.allow_name(definition.name);
                Tag::Set(Target::Name(definition.name.into()), self.definition(definition)?)
            }
            Stmt::CallBlock(block) => match self.call(&block.call)? {
                Expr::Call(name, mut arguments) => {
                    arguments.push(Argument::Named("caller".into(), self.definition(&block.macro_decl)?));
                    Tag::Write(Expr::Call(name, arguments))
                }
                _ => return Err(Fault::new("the call tag needs a macro")),
            },
            Stmt::Do(call) => Tag::Do(self.call(&call.call)?),
            Stmt::AutoEscape(_) => {
                return Err(Fault::new("autoescape is not supported; use the escape filter"));
            }
            Stmt::Template(_)
            | Stmt::Import(_)
            | Stmt::FromImport(_)
            | Stmt::Extends(_)
            | Stmt::Include(_) => {
                return Err(Fault::new("a template cannot include, import or extend another"));
            }
        })
    }

    fn branches<'p>(&mut self, mut branch: &'p ast::IfCond<'p>) -> Outcome<Tag> {
        let mut branches = Vec::new();
        loop {
            branches.push((self.value(&branch.expr)?, self.statements(&branch.true_body)?));
            match &branch.false_body[..] {
                [Stmt::IfCond(next)] => branch = next,
                otherwise => return Ok(Tag::If(branches, self.statements(otherwise)?)),
            }
        }
    }

    fn each(&mut self, each: &ast::ForLoop) -> Outcome<Tag> {
        if each.recursive {
            return Err(Fault::new("a recursive loop is not supported; use a macro"));
        }
        self.noted.allow_name("loop");
        Ok(Tag::For(Box::new(Loop {
            target: self.target(&each.target)?,
            items: self.value(&each.iter)?,
            condition: each.filter_expr.as_ref().map(|condition| self.value(condition)).transpose()?,
            body: self.enclosed(&each.body)?,
            otherwise: self.enclosed(&each.else_body)?,
        })))
    }

    fn capture(&mut self, body: &[Stmt], filter: Option<&ast::Expr>) -> Outcome<Expr> {
        self.noted.allow_name(CAPTURED);
        let body = self.enclosed(body)?;
        Ok(Expr::Capture(body, filter.map(|filter| self.value(filter).map(Box::new)).transpose()?))
    }

    fn definition(&mut self, definition: &ast::Macro) -> Outcome<Expr> {
        self.noted.allow_name("caller");
        let first_default = definition.args.len() - definition.defaults.len();
        let mut parameters = Vec::new();
        for (at, parameter) in definition.args.iter().enumerate() {
            let default = at.checked_sub(first_default).map(|at| self.value(&definition.defaults[at]));
            if let Target::Name(name) = self.target(parameter)? {
                parameters.push((name, default.transpose()?));
            }
        }
        Ok(Expr::Macro(Arc::new(Macro { parameters, body: self.enclosed(&definition.body)? })))
    }

    fn target(&mut self, target: &ast::Expr) -> Outcome<Target> {
        let items = match target {
            ast::Expr::List(list) => &list.items,
            ast::Expr::Tuple(tuple) => &tuple.items,
            _ => {
                self.noted.allow(target);
                return place(target)
                    .ok_or_else(|| Fault::new("only a name or a namespace's field can be set"));
            }
        };
        items.iter().map(|item| self.target(item)).collect::<Outcome<_>>().map(Target::Several)
    }
}

pub(super) fn place(expr: &ast::Expr) -> Option<Target> {
    match expr {
        ast::Expr::Var(var) => Some(Target::Name(var.id.into())),
        ast::Expr::GetAttr(get) => match &get.expr {
            ast::Expr::Var(var) => Some(Target::Field(var.id.into(), get.name.into())),
            _ => None,
        },
        _ => None,
    }
}

fn line_of(statement: &Stmt) -> u16 {
    macro_rules! span {
        ($($kind:ident)*) => { match statement { $(Stmt::$kind(it) => it.span(),)* } };
    }
    let span = span!(
        Template EmitExpr EmitRaw ForLoop IfCond WithBlock Set SetBlock AutoEscape FilterBlock
        Block Import FromImport Extends Include Macro CallBlock Do
    );
    span.start_line
}
