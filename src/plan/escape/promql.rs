use super::{Quotes, is_one_part, is_value, refusal, string_inside, unescaped};
use crate::plan::template::{Origin, Text};

pub fn promql(text: &Text) -> Result<String, String> {
    if is_one_part(text) {
        return Ok(text.to_string());
    }
    let (mut query, mut reader) = (String::new(), Reader::default());
    let mut parts = text.parts().peekable();
    while let Some((part, origin)) = parts.next() {
        let is_whole = reader.quotes.open.is_some_and(|quote| {
            let closes = |(next, origin): &(&str, Origin)| !is_value(*origin) && next.starts_with(quote);
            reader.has_just_opened && parts.peek().is_some_and(closes)
        });
        let written = if is_value(origin) { reader.written(part, origin, is_whole)? } else { part.into() };
        written.chars().for_each(|c| reader.follow(c));
        query += &written;
    }
    Ok(query)
}

#[derive(Default)]
struct Reader {
    quotes: Quotes,
    has_just_opened: bool,
    is_in_comment: bool,
    /// The last character outside strings, comments and space.
    last: char,
    word: String,
    /// For each open parenthesis: whether it is that of `label_replace`, and the commas so far.
    calls: Vec<(bool, usize)>,
}

impl Reader {
    fn follow(&mut self, c: char) {
        if self.is_in_comment || (self.quotes.open.is_none() && c == '#') {
            self.is_in_comment = c != '\n' && c != '\r';
            return;
        }
        let was_quoted = self.quotes.open.is_some();
        self.quotes.follow(c, &['"', '\'', '`']);
        self.has_just_opened = !was_quoted && self.quotes.open.is_some();
        if was_quoted || self.quotes.open.is_some() || c.is_whitespace() {
            return;
        }
        match (c, self.calls.last_mut()) {
            ('(', _) => self.calls.push((self.word.ends_with("label_replace"), 0)),
            ('{', _) => self.calls.push((false, 0)),
            (')' | '}', _) => _ = self.calls.pop(),
            (',', Some((_, commas))) => *commas += 1,
            _ => {}
        }
        if c.is_alphabetic() || c == '_' {
            self.word.push(c)
        } else {
            self.word.clear()
        }
        self.last = c;
    }

    /// A value that is the whole of a regular expression can only be meant as one.
    fn written(&self, value: &str, origin: Origin, is_whole: bool) -> Result<String, String> {
        self.quotes.admit(value)?;
        let text = match (unescaped(value, origin), self.calls.last()) {
            (text, _) if origin == Origin::Pattern => text,
            (text, Some((true, 2))) => text.replace('$', "$$"),
            (text, call) if !is_whole && (self.last == '~' || call == Some(&(true, 4))) => pattern_for(&text),
            (text, _) => text,
        };
        match self.quotes.open {
            _ if self.is_in_comment => Ok(value.replace(['\n', '\r'], " ")),
            Some('"') => Ok(string_inside(&text)),
            Some('\'') => Ok(string_inside(&text).replace("\\\"", "\"").replace('\'', "\\'")),
            Some(_) if text.contains(['`', '\r']) => {
                Err(refusal(value, "cannot stand between backticks; use double quotes"))
            }
            Some(_) => Ok(text),
            None if origin == Origin::Json && value.starts_with('"') => {
                Ok(format!("\"{}\"", string_inside(&text)))
            }
            None if is_word(value) => Ok(value.into()),
            None => Err(refusal(
                value,
                "is not a name, a number or a duration; put it in quotes, or add | safe if it is PromQL",
            )),
        }
    }
}

fn pattern_for(text: &str) -> String {
    let escaped = |c: char| r"\.+*?()|[]{}^$-".contains(c).then_some('\\').into_iter().chain([c]);
    text.chars().flat_map(escaped).collect()
}

fn is_word(value: &str) -> bool {
    value.parse::<f64>().is_ok() || value.chars().all(|c| c.is_ascii_alphanumeric() || "_:.".contains(c))
}
