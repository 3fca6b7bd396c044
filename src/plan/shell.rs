//! What a host's shell can be given.

/// Linux takes 128 KiB for one argument or variable; a little is left for the name.
pub const MAX_WORD: usize = 127 * 1024;

/// A shell refuses or changes values for these, and bash evaluates some as arithmetic, which can run code.
const SHELL_VARIABLES: &str = "_ BASHOPTS BASHPID DIRSTACK EPOCHREALTIME EPOCHSECONDS EUID FUNCNAME GROUPS \
    HISTCMD LINENO MAILCHECK OPTIND PIPESTATUS PPID RANDOM SECONDS SHELLOPTS SRANDOM UID";

pub fn check_variable_name(name: &str) -> Result<(), String> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if !starts_well || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(format!(
            "{name:?} is not a variable name: use letters, digits and _, and no digit first"
        ));
    }
    let reserved = SHELL_VARIABLES.split(' ').any(|variable| variable == name);
    if reserved || name.starts_with("BASH_") || name.starts_with("rollgate_") {
        return Err(format!("the variable {name} belongs to the host's shell: choose another name"));
    }
    Ok(())
}

/// A `script`, without what an editor or YAML has added to it.
#[derive(Debug, PartialEq)]
pub struct Script {
    /// The words of its `#!` line. Without any, it is text for `sh`.
    pub interpreter: Vec<String>,
    pub text: String,
}

impl Script {
    pub fn read(source: &str) -> Self {
        let source = source.trim_start_matches('\u{feff}');
        // A carriage return in only some lines is there on purpose.
        let is_crlf = source.matches('\n').count() == source.matches("\r\n").count();
        let text = if is_crlf { source.replace("\r\n", "\n") } else { source.into() };
        let start = text.trim_start();
        match start.strip_prefix("#!").and_then(|rest| rest.lines().next()) {
            Some(line) => Self { interpreter: interpreter(line.trim()), text: start.into() },
            None => Self { interpreter: Vec::new(), text },
        }
    }
}

/// Linux would pass all that follows the program as one argument, which only `env -S` wants.
fn interpreter(line: &str) -> Vec<String> {
    match line.split_once([' ', '\t']).map(|(program, rest)| (program, rest.trim_start())) {
        Some((program, rest)) if program.ends_with("env") && rest.starts_with("-S") => {
            vec![program.into(), rest.into()]
        }
        _ => line.split_whitespace().map(String::from).collect(),
    }
}
