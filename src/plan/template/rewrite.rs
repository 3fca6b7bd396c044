//! Writes a parsed source out again, with guards.

use std::collections::BTreeSet;

use minijinja::ErrorKind;
use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, Stmt, UnaryOpKind};
use minijinja::machinery::{parse, parse_expr};

use super::guard::{ENVIRONMENT, explain, syntax};

type Written = Result<String, String>;

/// The paths, such as `vars.port`, that a source looks up.
#[derive(Debug, Default)]
pub struct Lookups {
    all: BTreeSet<Vec<String>>,
    /// Those that it asks about with `is defined` or `default`, or assigns itself.
    optional: BTreeSet<Vec<String>>,
}

impl Lookups {
    /// Those that start at this name, however they are asked about.
    pub fn under(&self, root: &str) -> impl Iterator<Item = &Vec<String>> {
        self.all.iter().chain(&self.optional).filter(move |path| path[0] == root)
    }

    pub fn required(&self) -> impl Iterator<Item = &Vec<String>> {
        self.all.iter().filter(|path| !self.optional.iter().any(|optional| path.starts_with(optional)))
    }
}

pub fn expression(source: &str) -> Result<(String, Lookups), String> {
    let mut lookups = Lookups::default();
    Ok((lookups.value(&parse_expr(source).map_err(explain)?)?, lookups))
}

pub fn template(source: &str) -> Result<(String, Lookups), String> {
    let mut lookups = Lookups::default();
    Ok((lookups.statement(&parse(source, "text", syntax()).map_err(explain)?)?, lookups))
}

impl Lookups {
    fn statements(&mut self, statements: &[Stmt]) -> Written {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    fn statement(&mut self, statement: &Stmt) -> Written {
        Ok(match statement {
            Stmt::Template(template) => self.statements(&template.children)?,
            Stmt::EmitRaw(text) => format!("{{{{ [false, {}] | tojson }}}}", quoted(text.raw)),
            Stmt::EmitExpr(emit) => {
                format!("{{{{ [true, _text({}) | string] | tojson }}}}", self.value(&emit.expr)?)
            }
            Stmt::Set(set) => {
                format!("{{% set {} = {} %}}", self.target(&set.target)?, self.value(&set.expr)?)
            }
            Stmt::IfCond(branch) => format!(
                "{{% if {} %}}{}{{% else %}}{}{{% endif %}}",
                self.condition(&branch.expr)?,
                self.statements(&branch.true_body)?,
                self.statements(&branch.false_body)?,
            ),
            Stmt::ForLoop(each) if !each.recursive => format!(
                "{{% for {} in {}{} %}}{}{{% else %}}{}{{% endfor %}}",
                self.target(&each.target)?,
                self.value(&each.iter)?,
                each.filter_expr
                    .as_ref()
                    .map(|filter| self.condition(filter))
                    .transpose()?
                    .map_or_else(String::new, |filter| format!(" if {filter}")),
                self.statements(&each.body)?,
                self.statements(&each.else_body)?,
            ),
            _ => return Err("only the tags if, for, set and raw are supported".into()),
        })
    }

    fn condition(&mut self, expr: &Expr) -> Written {
        Ok(format!("_condition({})", self.value(expr)?))
    }

    /// An expression that must be defined.
    fn value(&mut self, expr: &Expr) -> Written {
        let written = self.unguarded(expr)?;
        if !matches!(expr, Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) | Expr::Filter(_)) {
            return Ok(written);
        }
        self.all.extend(path(expr));
        Ok(format!("_defined({written}, {})", quoted(&label(expr))))
    }

    /// The operand of a filter or test. Only those made for it may see an undefined one.
    fn operand(&mut self, expr: &Expr, of: &str) -> Written {
        if !matches!(of, "defined" | "undefined" | "default" | "d") {
            return self.value(expr);
        }
        self.optional.extend(path(expr));
        self.unguarded(expr)
    }

    fn unguarded(&mut self, expr: &Expr) -> Written {
        Ok(match expr {
            Expr::Var(var) => var.id.into(),
            Expr::Const(constant) => match constant.value.as_str() {
                Some(text) => quoted(text),
                None => format!("({})", constant.value),
            },
            Expr::GetAttr(get) => format!("{}.{}", self.value(&get.expr)?, get.name),
            Expr::GetItem(get) => format!("{}[{}]", self.value(&get.expr)?, self.value(&get.subscript_expr)?),
            Expr::Slice(slice) => {
                let bounds = [&slice.start, &slice.stop, &slice.step]
                    .map(|bound| bound.as_ref().map_or(Ok(String::new()), |bound| self.value(bound)));
                format!("{}[{}]", self.value(&slice.expr)?, joined(bounds, ":")?)
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("(not {})", self.condition(&unary.expr)?),
                UnaryOpKind::Neg => format!("(-{})", self.value(&unary.expr)?),
            },
            Expr::BinOp(binary) => self.binary(&binary.left, &binary.op, &binary.right)?,
            Expr::Compare(chain) => {
                let lefts = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|link| &link.expr));
                let links =
                    lefts.zip(&chain.ops).map(|(left, link)| self.comparison(left, &link.op, &link.expr));
                format!("({})", joined(links, " and ")?)
            }
            Expr::IfExpr(choice) => format!(
                "({} if {} else {})",
                self.value(&choice.true_expr)?,
                self.condition(&choice.test_expr)?,
                choice.false_expr.as_ref().map_or(Ok(quoted("")), |otherwise| self.value(otherwise))?,
            ),
            Expr::Filter(filter) => {
                let operand = filter.expr.as_ref().ok_or("a filter needs an operand")?;
                known("|", filter.name)?;
                format!(
                    "({} | {}({}))",
                    self.operand(operand, filter.name)?,
                    filter.name,
                    self.arguments(&filter.args)?
                )
            }
            Expr::Test(test) => {
                known("is", test.name)?;
                format!(
                    "({} is {}({}))",
                    self.operand(&test.expr, test.name)?,
                    test.name,
                    self.arguments(&test.args)?
                )
            }
            Expr::Call(call) => match &call.expr {
                Expr::Var(function) if ["range", "dict", "namespace"].contains(&function.id) => {
                    format!("{}({})", function.id, self.arguments(&call.args)?)
                }
                callee => return Err(format!("{} cannot be called; use a filter or a test", label(callee))),
            },
            Expr::List(list) => {
                format!("[{}]", joined(list.items.iter().map(|item| self.value(item)), ", ")?)
            }
            Expr::Tuple(tuple) => {
                format!("[{}]", joined(tuple.items.iter().map(|item| self.value(item)), ", ")?)
            }
            Expr::Map(map) => {
                let entries = map.keys.iter().zip(&map.values);
                let entries =
                    entries.map(|(key, value)| Ok(format!("{}: {}", self.value(key)?, self.value(value)?)));
                format!("({{ {} }})", joined(entries, ", ")?)
            }
        })
    }

    fn binary(&mut self, left: &Expr, op: &BinOpKind, right: &Expr) -> Written {
        let symbol = match op {
            BinOpKind::Eq => return self.comparison(left, &CompareOpKind::Eq, right),
            BinOpKind::Ne => return self.comparison(left, &CompareOpKind::Ne, right),
            BinOpKind::Lt => return self.comparison(left, &CompareOpKind::Lt, right),
            BinOpKind::Lte => return self.comparison(left, &CompareOpKind::Lte, right),
            BinOpKind::Gt => return self.comparison(left, &CompareOpKind::Gt, right),
            BinOpKind::Gte => return self.comparison(left, &CompareOpKind::Gte, right),
            BinOpKind::In => return self.comparison(left, &CompareOpKind::In, right),
            BinOpKind::ScAnd => {
                return Ok(format!("({} and {})", self.condition(left)?, self.condition(right)?));
            }
            BinOpKind::ScOr => {
                return Ok(format!("({} or {})", self.condition(left)?, self.condition(right)?));
            }
            BinOpKind::Concat => {
                return Ok(format!("(_text({}) ~ _text({}))", self.value(left)?, self.value(right)?));
            }
            BinOpKind::Add => "+",
            BinOpKind::Sub => "-",
            BinOpKind::Mul => "*",
            BinOpKind::Div => "/",
            BinOpKind::FloorDiv => "//",
            BinOpKind::Rem => "%",
            BinOpKind::Pow => "**",
        };
        Ok(format!("({} {symbol} {})", self.value(left)?, self.value(right)?))
    }

    fn comparison(&mut self, left: &Expr, op: &CompareOpKind, right: &Expr) -> Written {
        let operator = match op {
            CompareOpKind::Eq => "is eq",
            CompareOpKind::Ne => "is ne",
            CompareOpKind::Lt => "is lt",
            CompareOpKind::Lte => "is le",
            CompareOpKind::Gt => "is gt",
            CompareOpKind::Gte => "is ge",
            CompareOpKind::In => "in ",
            CompareOpKind::NotIn => "not in ",
        };
        // `'rack' in host.labels` asks about `host.labels.rack`, as `is defined` does.
        if let (CompareOpKind::In | CompareOpKind::NotIn, Some(mut path), Some(key)) =
            (op, path(right), literal(left))
        {
            path.push(key.into());
            self.optional.insert(path);
        }
        Ok(format!("({} {operator}({}))", self.value(left)?, self.value(right)?))
    }

    fn arguments(&mut self, arguments: &[CallArg]) -> Written {
        let arguments = arguments.iter().map(|argument| match argument {
            CallArg::Pos(value) => self.value(value),
            CallArg::Kwarg(name, value) => Ok(format!("{name}={}", self.value(value)?)),
            CallArg::PosSplat(values) => Ok(format!("*{}", self.value(values)?)),
            CallArg::KwargSplat(values) => Ok(format!("**{}", self.value(values)?)),
        });
        joined(arguments, ", ")
    }

    /// What `for` or `set` assigns to.
    fn target(&mut self, expr: &Expr) -> Written {
        let items = match expr {
            Expr::Var(var) if var.id.starts_with('_') && var.id != "_" => {
                return Err(format!("the name {} is reserved", var.id));
            }
            Expr::List(list) => &list.items,
            Expr::Tuple(tuple) => &tuple.items,
            _ => {
                self.optional.extend(path(expr).into_iter().chain([vec!["loop".into()]]));
                return Ok(label(expr));
            }
        };
        Ok(format!("({},)", joined(items.iter().map(|item| self.target(item)), ", ")?))
    }
}

/// minijinja would find a misspelt filter or test only on running it, which may be after a restart.
fn known(operator: &str, name: &str) -> Result<(), String> {
    match ENVIRONMENT
        .compile_expression_owned(format!("none {operator} {name}"))
        .and_then(|call| call.eval(()))
    {
        Err(error) if matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest) => {
            Err(explain(error))
        }
        Ok(_) | Err(_) => Ok(()),
    }
}

fn path(expr: &Expr) -> Option<Vec<String>> {
    let (mut path, last) = match expr {
        Expr::Var(var) => (Vec::new(), var.id),
        Expr::GetAttr(get) => (path(&get.expr)?, get.name),
        Expr::GetItem(get) => (path(&get.expr)?, literal(&get.subscript_expr)?),
        _ => return None,
    };
    path.push(last.into());
    Some(path)
}

fn literal<'a>(expr: &'a Expr) -> Option<&'a str> {
    if let Expr::Const(constant) = expr { constant.value.as_str() } else { None }
}

/// How an error message names an expression.
fn label(expr: &Expr) -> String {
    match expr {
        Expr::Var(var) => var.id.into(),
        Expr::Const(constant) => format!("{:?}", constant.value),
        Expr::GetAttr(get) => format!("{}.{}", label(&get.expr), get.name),
        Expr::GetItem(get) => format!("{}[{}]", label(&get.expr), label(&get.subscript_expr)),
        Expr::Filter(filter) => {
            format!("({} | {})", filter.expr.as_ref().map(label).unwrap_or_default(), filter.name)
        }
        _ => "...".into(),
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn joined(parts: impl IntoIterator<Item = Written>, separator: &str) -> Written {
    Ok(parts.into_iter().collect::<Result<Vec<_>, _>>()?.join(separator))
}
