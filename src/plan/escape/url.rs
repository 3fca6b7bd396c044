use std::net::Ipv6Addr;
use std::ops::Range;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::{is_value, refusal};
use crate::plan::template::{Origin, RESERVED, Text};

const IN_SEGMENT: &AsciiSet = &RESERVED.remove(b':').remove(b'@').remove(b',');
const IN_PATH: &AsciiSet = &IN_SEGMENT.remove(b'/');
/// For a value that is already a part of a URL.
const IN_TARGET: &AsciiSet = &CONTROLS.add(b' ').add(b'#').add(b'\\');

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Scheme,
    Authority,
    Path,
    /// Or the fragment.
    Query,
}

#[derive(Default)]
struct Writer {
    url: String,
    place: Place,
    /// Where the current place starts, or where a value that began the URL ended.
    start: usize,
    path: Range<usize>,
    values: Vec<Range<usize>>,
}

pub fn url(text: &Text) -> Result<String, String> {
    let (mut writer, mut left) = (Writer::default(), text.len());
    for (part, origin) in text.parts() {
        left -= part.len();
        if is_value(origin) {
            writer.value(part, origin, &text[text.len() - left..])?;
        } else {
            writer.push(part);
        }
    }
    writer.finish()
}

impl Writer {
    fn push(&mut self, text: &str) {
        for c in text.chars() {
            let at = self.url.len();
            self.url.push(c);
            match (self.place, c) {
                (Place::Scheme, '/') if self.url.ends_with("://") => {
                    (self.place, self.start) = (Place::Authority, at + 1)
                }
                (Place::Authority, '/' | '\\') => {
                    (self.place, self.start, self.path) = (Place::Path, at, at..at + 1)
                }
                (Place::Authority | Place::Path, '?' | '#') => self.place = Place::Query,
                (Place::Path, _) => self.path.end = self.url.len(),
                _ => {}
            }
        }
    }

    fn value(&mut self, value: &str, origin: Origin, rest: &str) -> Result<(), String> {
        let from = self.url.len();
        if self.url.trim_start().is_empty() {
            if value.contains('#') && !rest.trim().is_empty() {
                return Err(refusal(value, "has a #, which would cut off the rest of the URL"));
            }
            self.push(value);
            if self.place == Place::Path {
                self.start = self.url.len() - usize::from(value.ends_with('/'));
            }
            return Ok(());
        }
        let so_far = &self.url[self.start..];
        let encoded = |set| encode(value, origin, set);
        let written = match self.place {
            Place::Scheme if value.chars().all(|c| c.is_ascii_alphabetic()) => value.into(),
            Place::Scheme => return Err(refusal(value, "is not a scheme")),
            Place::Authority | Place::Path
                if value.starts_with('/') && (self.place == Place::Authority || so_far.is_empty()) =>
            {
                let has_room_for_query = rest.is_empty() || rest.starts_with('&');
                let target = utf8_percent_encode(value, IN_TARGET).to_string();
                if has_room_for_query { target } else { target.replace('?', "%3F") }
            }
            Place::Authority => authority(value, so_far)?,
            Place::Path => {
                let ends_path = rest.is_empty() || rest.starts_with(['?', '#']);
                let is_whole = so_far == "/" || (value.starts_with('/') && !so_far.ends_with('/'));
                let may_have_slashes = is_whole && ends_path && !value.split('/').any(is_dots);
                encoded(if may_have_slashes { IN_PATH } else { IN_SEGMENT })
            }
            Place::Query => encoded(RESERVED),
        };
        self.push(&written);
        self.values.push(from..self.url.len());
        Ok(())
    }

    fn finish(self) -> Result<String, String> {
        let authority =
            self.url.split_once("://").and_then(|(_, rest)| rest.split(['/', '\\', '?', '#']).next());
        if !self.values.is_empty() && authority.is_some_and(|it| it.is_empty() || it.ends_with(':')) {
            return Err(format!("{:?} lacks its host or its port", crate::plan::head(&self.url, 100)));
        }
        let mut start = self.path.start;
        for segment in self.url[self.path.clone()].split(['/', '\\']) {
            let end = start + segment.len();
            let value = self.values.get(self.values.partition_point(|value| value.end <= start));
            if is_dots(segment) && value.is_some_and(|value| value.start < end) {
                return Err(refusal(segment, "cannot be a part of a path, since it would lead elsewhere"));
            }
            start = end + 1;
        }
        Ok(self.url)
    }
}

/// `urlencode` has done this already, but for `/`.
pub(super) fn encode(value: &str, origin: Origin, reserved: &'static AsciiSet) -> String {
    let encoded = utf8_percent_encode(value, reserved).to_string();
    if origin == Origin::Url { encoded.replace("%25", "%") } else { encoded }
}

/// URL libraries and servers resolve these, encoded or not.
fn is_dots(segment: &str) -> bool {
    segment.len() <= 6 && matches!(&*segment.to_ascii_lowercase().replace("%2e", "."), "." | "..")
}

/// A host, a port, both, or a piece of one.
fn authority(value: &str, so_far: &str) -> Result<String, String> {
    let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    let is_port = |port: &str| port.bytes().all(|byte| byte.is_ascii_digit());
    let is_ipv6 = |address: &str| address.parse::<Ipv6Addr>().is_ok();
    if is_ipv6(value) {
        return Ok(if so_far.ends_with('[') { value.into() } else { format!("[{value}]") });
    }
    let host = value.rsplit_once(':').filter(|(_, port)| is_port(port)).map_or(value, |(host, _)| host);
    let is_bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).is_some_and(is_ipv6);
    let starts_port = if so_far.starts_with('[') { so_far.ends_with("]:") } else { so_far.ends_with(':') };
    if starts_port && !is_port(value) {
        Err(refusal(value, "is not a port"))
    } else if is_name(host) || is_bracketed {
        Ok(value.into())
    } else {
        Err(refusal(value, "is not a host's name or address"))
    }
}
