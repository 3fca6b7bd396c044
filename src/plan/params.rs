use regex::{Error, Regex, RegexBuilder};

use super::{Within, listed};
use crate::api::{Param, Strings};

/// For all of a Procedure's patterns, in equal shares.
const MAX_COMPILED_BYTES: usize = 32 << 20;
const MAX_SHARE_BYTES: usize = 10 << 20;
/// To ignore case in a class, the library visits each of its characters, and there may be a million.
const MAX_CASELESS_CLASSES: usize = 32;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum ParamError {
    #[error("the Procedure has no parameter {name:?}; it has {known}")]
    Undeclared { name: String, known: String },
    #[error("{0}")]
    Invalid(String),
}

/// The value of every parameter, each checked against what the Procedure allows.
pub fn resolve(declared: &[Param], given: &Strings) -> Result<Strings, ParamError> {
    if let Some(name) = given.keys().find(|name| !declared.iter().any(|param| param.name == **name)) {
        let names = declared.iter().map(|param| &param.name);
        let known = if declared.is_empty() { "none".into() } else { listed(names) };
        return Err(ParamError::Undeclared { name: name.clone(), known });
    }
    let patterns = || declared.iter().filter_map(|param| param.pattern.as_deref());
    if patterns().map(caseless_classes).sum::<usize>() > MAX_CASELESS_CLASSES {
        return Err(ParamError::Invalid(format!(
            "params: the patterns ignore case in more than the limit of {MAX_CASELESS_CLASSES} classes; spell out both cases"
        )));
    }
    let share = MAX_SHARE_BYTES.min(MAX_COMPILED_BYTES / patterns().count().max(1));
    let value_of = |param: &Param| {
        let value = given.get(&param.name).or(param.default.as_ref());
        let value = value.ok_or("it has no default, so it must be set")?;
        vet(param, value, share)?;
        Ok::<_, String>((param.name.clone(), value.clone()))
    };
    let values = declared.iter().map(|it| value_of(it).within(format_args!("parameter {:?}", it.name)));
    values.collect::<Result<_, _>>().map_err(ParamError::Invalid)
}

fn vet(param: &Param, value: &str, share: usize) -> Result<(), String> {
    let (allowed, wanted) = match (&param.choices, &param.pattern) {
        (Some(choices), _) => {
            (choices.iter().any(|choice| choice == value), format!("be one of {}", listed(choices)))
        }
        (None, Some(pattern)) => {
            (compile(pattern, share).within("pattern")?.is_match(value), format!("match {pattern}"))
        }
        (None, None) => (
            !value.starts_with('-')
                && value.chars().all(|c| c.is_ascii_alphanumeric() || "._:/@+=-".contains(c)),
            "hold only letters, digits and ._:/@+=-, with no leading dash".into(),
        ),
    };
    if allowed { Ok(()) } else { Err(format!("{value:?} must {wanted}")) }
}

fn compile(pattern: &str, most_bytes: usize) -> Result<Regex, String> {
    // Parsed alone first, so that a stray bracket cannot undo the anchors.
    if let Err(Error::Syntax(why)) = RegexBuilder::new(pattern).size_limit(0).build() {
        return Err(why);
    }
    let anchored = format!(r"\A(?:{pattern})\z");
    RegexBuilder::new(&anchored).size_limit(most_bytes).build().map_err(|it| it.to_string())
}

fn caseless_classes(pattern: &str) -> usize {
    let flags = |group: &str| group.chars().take_while(char::is_ascii_alphabetic).any(|flag| flag == 'i');
    let classes = ["[", r"\p", r"\P"].iter().map(|start| pattern.matches(start).count()).sum();
    if pattern.split("(?").skip(1).any(flags) { classes } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::fixtures::yaml;

    fn params(given: &str) -> Result<Strings, String> {
        let declared = "[{name: version}, {name: mode, default: soft, enum: [soft, hard]}, {name: id, default: '1', pattern: '1|2'}]";
        resolve(&yaml::<Vec<Param>>(declared), &yaml(given)).map_err(|error| error.to_string())
    }

    #[test]
    fn defaults_fill_in() {
        assert_eq!(params("{version: '1.2+b'}"), Ok(yaml("{version: '1.2+b', mode: soft, id: '1'}")));
    }

    #[test]
    fn values_are_held_to_their_declarations() {
        for (given, why) in [
            ("{}", "must be set"),
            ("{version: a, verison: a}", "no parameter \"verison\""),
            ("{version: '-rf'}", "no leading dash"),
            ("{version: 'a b'}", "only letters"),
            ("{version: a, mode: other}", "one of soft, hard"),
            ("{version: a, id: '12'}", "must match"),
            ("{version: a, id: \"1\\n\"}", "must match"),
        ] {
            assert!(params(given).unwrap_err().contains(why), "{given}");
        }
    }
}
