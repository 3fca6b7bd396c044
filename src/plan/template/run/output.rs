use crate::plan::template::fault::Outcome;
use crate::plan::template::value::{Draft, Text, Value};

/// In Ansible, a file, a macro or a `set` block that writes just one value yields that value, not its text.
pub struct Output<'a> {
    pub draft: Draft<'a>,
    writes: usize,
    pub first: Value,
}

impl<'a> Output<'a> {
    pub fn new(draft: Draft<'a>) -> Self {
        Self { draft, writes: 0, first: Value::Null }
    }

    pub fn write(&mut self, value: Value, text: &Text) -> Outcome<()> {
        self.writes += 1;
        if self.writes == 1 {
            self.first = value;
        }
        self.draft.push_text(text)
    }

    pub fn is_text(&self) -> bool {
        self.writes > 1 || matches!(self.first, Value::Text(_))
    }
}
