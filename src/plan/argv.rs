//! Commands, rendered so that no value becomes code.

mod code;
mod language;
mod programs;
#[cfg(test)]
mod tests;

use self::code::{Code, code, scripts};
use self::language::PLAIN_MARKS;
use super::template::{Scope, is_template};
use super::{MAX_WORD, Within, head};

/// Promise 9, data stays data: each value stays one argument, and none becomes part of a program's code.
/// Renders each element alone. A shell's script takes no value, and other code only plain words.
pub fn render_argv(argv: &[String], scope: &Scope) -> Result<Vec<String>, String> {
    let render =
        |(index, word): (usize, &String)| render_word(word, scope).within(format_args!("argv[{index}]"));
    let rendered = argv.iter().enumerate().map(render).collect::<Result<Vec<_>, _>>()?;
    // Judged after rendering, since the program's name or its `-c` may itself come from a template.
    if let Some(index) = scripts(&rendered).find(|index| is_template(&argv[*index])) {
        return Err(format!(
            "argv[{index}] puts a template inside a shell's script ({}), where a value could be read as code; \
             pass it as an argument or in env",
            head(&argv[index], 60)
        ));
    }
    if argv.iter().any(|word| is_template(word)) {
        code(&rendered).iter().try_for_each(|code| check_values(code, &argv[code.index], scope))?;
    }
    if rendered.first().is_none_or(String::is_empty) { Err("argv[0] is empty".into()) } else { Ok(rendered) }
}

pub fn render_word(word: &str, scope: &Scope) -> Result<String, String> {
    let word = scope.render(word)?;
    if word.len() > MAX_WORD {
        return Err(format!("it is longer than {MAX_WORD} bytes"));
    }
    if word.contains('\0') { Err("it holds a NUL character".into()) } else { Ok(word) }
}

/// The value is not quoted in the message, since it may come from a private reply.
fn check_values(code: &Code, source: &str, scope: &Scope) -> Result<(), String> {
    let Code { runner, program, index, start } = code;
    let fault = |before: &str, value: &str| program.language.fault(before.get(*start..).unwrap_or(""), value);
    let check = |before: &str, value: &str| match fault(before, value) {
        None => Ok(value.into()),
        Some(part) => Err(format!(
            "argv[{index}] puts a value with {part:?} where {} reads it as code ({}); {}. Only a plain word, of \
             letters, digits and {PLAIN_MARKS}, can stand in code",
            head(runner, 40),
            head(source, 60),
            program.advice
        )),
    };
    scope.render_with(source, check).map(drop)
}
