//! Text that remembers where each part of it came from, so that values can be escaped where they land.

use std::ops::{Deref, Range};
use std::sync::Arc;

use crate::plan::template::fault::Outcome;
use crate::plan::template::limits::{COPIED, Limit, Meter, TEXT};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// Spelt out in the template.
    Source,
    Data,
    /// Data that has passed through `safe`, `urlencode`, `tojson`, `regex_escape` or `escape`.
    Safe,
    Url,
    Json,
    Pattern,
    Markup,
}

#[derive(Clone, Debug)]
pub struct Text {
    string: Arc<str>,
    /// Where each part ends. `None` is one part of data.
    parts: Option<Arc<Vec<(usize, Origin)>>>,
}

impl Text {
    pub fn new(string: &str, origin: Origin) -> Self {
        let parts = (origin != Origin::Data).then(|| Arc::new(vec![(string.len(), origin)]));
        Self { string: string.into(), parts }
    }

    pub fn parts(&self) -> impl Iterator<Item = (&str, Origin)> {
        self.parts_in(0..self.len())
    }

    /// An empty value is a part too.
    fn parts_in(&self, range: Range<usize>) -> impl Iterator<Item = (&str, Origin)> {
        let parts = self.parts.as_deref().map_or(&[][..], Vec::as_slice);
        let first = parts.partition_point(|(end, _)| *end <= range.start && range.start > 0);
        let lone = self.parts.is_none().then_some((range.end, Origin::Data));
        let mut start = range.start;
        parts[first..].iter().copied().chain(lone).map_while(move |(end, origin)| {
            let is_inside = start < range.end || end <= range.end;
            let part = &self.string[start..end.min(range.end)];
            start += part.len();
            is_inside.then_some((part, origin))
        })
    }

    /// `Data` if it has several.
    pub fn origin(&self) -> Origin {
        match self.parts.as_deref().map(Vec::as_slice) {
            Some([(_, origin)]) => *origin,
            _ => Origin::Data,
        }
    }

    pub fn is_plain_data(&self) -> bool {
        self.parts.is_none()
    }

    /// `part` is a slice of this text.
    pub fn range_of(&self, part: &str) -> Range<usize> {
        let start = part.as_ptr().addr() - self.as_ptr().addr();
        start..start + part.len()
    }

    pub fn slice(&self, part: &str, meter: &Meter) -> Outcome<Self> {
        meter.spend(1 + part.len() / COPIED)?;
        if self.is_plain_data() {
            return Ok(Self::new(part, Origin::Data));
        }
        let mut draft = Draft::new(meter);
        draft.push_range(self, self.range_of(part))?;
        Ok(draft.finish())
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.string
    }
}

/// A text being put together, and paid for as it grows.
pub struct Draft<'m> {
    string: String,
    parts: Vec<(usize, Origin)>,
    limit: Limit,
    pub meter: &'m Meter,
}

impl<'m> Draft<'m> {
    pub fn new(meter: &'m Meter) -> Self {
        Self::within(TEXT, meter)
    }

    pub fn within(limit: Limit, meter: &'m Meter) -> Self {
        Self { string: String::new(), parts: Vec::new(), limit, meter }
    }

    /// For a text that ends in `finish_as`.
    pub fn write(&mut self, text: &str) -> Outcome<()> {
        self.limit.check(self.string.len() + text.len())?;
        self.meter.spend(1 + text.len() / COPIED)?;
        self.string.push_str(text);
        Ok(())
    }

    pub fn write_times(&mut self, text: &str, times: usize) -> Outcome<()> {
        self.limit.check(text.len().saturating_mul(times))?;
        self.write(&text.repeat(times))
    }

    pub fn push(&mut self, text: &str, origin: Origin) -> Outcome<()> {
        self.write(text)?;
        self.parts.pop_if(|(_, last)| *last == Origin::Source && origin == Origin::Source);
        self.parts.push((self.string.len(), origin));
        Ok(())
    }

    pub fn push_text(&mut self, text: &Text) -> Outcome<()> {
        self.push_range(text, 0..text.len())
    }

    pub fn push_range(&mut self, text: &Text, range: Range<usize>) -> Outcome<()> {
        match text.parts.as_deref().map(Vec::as_slice) {
            None | Some([_]) => self.push(&text[range], text.origin()),
            Some(_) => text.parts_in(range).try_for_each(|(part, origin)| self.push(part, origin)),
        }
    }

    pub fn final_breaks(&self) -> usize {
        self.string.len() - self.string.trim_end_matches('\n').len()
    }

    pub fn finish(self) -> Text {
        let is_plain = matches!(self.parts[..], [] | [(_, Origin::Data)]);
        Text { string: self.string.into(), parts: (!is_plain).then(|| Arc::new(self.parts)) }
    }

    pub fn finish_as(self, origin: Origin) -> Text {
        Text::new(&self.string, origin)
    }

    /// What is put into a value by `replace` belongs to that value.
    pub fn finish_like(self, model: &Text) -> Text {
        if model.is_plain_data() { self.finish_as(Origin::Data) } else { self.finish() }
    }
}
