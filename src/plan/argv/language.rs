//! Whether a value that is put into code stays a mere word there.

/// What a name, a version, an address or a path is made of, besides letters and digits.
pub const PLAIN_MARKS: &str = "_-.,:/@+=%~";

/// Some give a meaning even to plain marks.
#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    /// It has `/patterns/`.
    Slashes,
    Perl,
    Sed,
    Sql,
    /// A command line for ssh and the shell behind it.
    Remote,
    Other,
}

impl Language {
    /// The part of `value` that would be read as code after the code `before`.
    pub fn fault(self, before: &str, value: &str) -> Option<String> {
        let is_plain = |c: char| c.is_alphanumeric() || PLAIN_MARKS.contains(c);
        let first = |is_code: &dyn Fn(char) -> bool| value.chars().find(|c| is_code(*c)).map(String::from);
        first(&|c| !is_plain(c)).or_else(|| match (self, self.delimiter(before)) {
            (_, Some(end)) if value.contains(end) => Some(end.into()),
            (Self::Perl, end) if end != Some('\'') => first(&|c| c == '@'),
            // Each letter is a command, and `e` runs a program.
            (Self::Sed, None) => first(&|c| !c.is_ascii_digit() && c != ','),
            (Self::Sql, None) => {
                let is_comment = value.contains("--") || (before.ends_with('-') && value.starts_with('-'));
                is_comment.then(|| "--".into())
            }
            (Self::Remote, _) if before.is_empty() => {
                let is_setting = value.starts_with('-') && !value.starts_with("--") && value.contains('=');
                (is_setting || value.to_ascii_lowercase().contains("command=")).then(|| "=".into())
            }
            _ => None,
        })
    }

    /// The character that will end the string or the pattern in which `code` breaks off.
    fn delimiter(self, code: &str) -> Option<char> {
        let mut rest = code;
        while let Some(first) = rest.chars().next() {
            let Some((length, end, parts)) = self.opening(rest) else {
                let word =
                    rest.find(|c: char| !c.is_alphanumeric() && !"$_".contains(c)).unwrap_or(rest.len());
                rest = &rest[if self == Self::Sed { 0 } else { word }.max(first.len_utf8())..];
                continue;
            };
            let mut chars = rest[length..].chars();
            for part in 0..parts {
                loop {
                    match chars.next() {
                        None => return Some(end),
                        Some('\\') if self != Self::Sql => drop(chars.next()),
                        // In a pattern's brackets, sed's delimiter is a character like any other.
                        Some('[') if self == Self::Sed && part == 0 && chars.as_str().contains(']') => {
                            chars.find(|c| *c == ']');
                        }
                        Some(c) if c == end => break,
                        Some(_) => {}
                    }
                }
            }
            rest = chars.as_str();
        }
        None
    }

    /// If `code` starts a string or a pattern: the opening's length, the delimiter, and how often that comes.
    fn opening(self, code: &str) -> Option<(usize, char, usize)> {
        let operators: &[(&str, usize)] = match self {
            Self::Sed => &[("s", 2), ("y", 2), ("\\", 1)],
            Self::Perl => &[("s", 2), ("y", 2), ("tr", 2), ("m", 1), ("qr", 1), ("qq", 1), ("q", 1)],
            Self::Slashes | Self::Sql | Self::Remote | Self::Other => &[],
        };
        let chosen = operators.iter().find_map(|(operator, parts)| {
            let mark = code.strip_prefix(operator)?.chars().next().filter(char::is_ascii_punctuation)?;
            let opening = match "({[<".find(mark).filter(|_| self == Self::Perl) {
                Some(pair) => (char::from(b")}]>"[pair]), 1),
                None => (mark, *parts),
            };
            (mark != '_').then_some((operator.len() + 1, opening.0, opening.1))
        });
        chosen.or_else(|| match (self, code.chars().next()?) {
            (Self::Sed, 'a' | 'i' | 'c' | 'r' | 'w' | 'e' | '#') => Some((1, '\n', 1)),
            (Self::Sed, ':' | 'b' | 't' | 'T') => Some((1, ';', 1)),
            (Self::Sed | Self::Perl | Self::Slashes, '/') => Some((1, '/', 1)),
            (Self::Perl | Self::Slashes | Self::Sql, quote @ ('"' | '\'' | '`')) => Some((1, quote, 1)),
            _ => None,
        })
    }
}
