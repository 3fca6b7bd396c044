//! Host ranges as in Ansible: `dn[01:20]`, `n[1:9:2]`, `r[a:d]`.

const MAX_PATTERN_BYTES: usize = 253;

/// The names that `pattern` stands for. More than `limit` is an error, found before any is made.
pub fn expand(pattern: &str, limit: usize) -> Result<Vec<String>, String> {
    let Pattern { ranges, rest, .. } = parse(pattern, limit)?;
    let mut names = vec![String::new()];
    for (text, range) in &ranges {
        let items: Vec<_> = range.items().map(|item| format!("{text}{item}")).collect();
        names = match &items[..] {
            [item] => names.into_iter().map(|name| name + item).collect(),
            _ => {
                names.iter().flat_map(|name| items.iter().map(move |item| format!("{name}{item}"))).collect()
            }
        };
    }
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok(names)
}

/// How many names `expand` would make. One that it would refuse counts for none.
pub fn count(pattern: &str) -> usize {
    parse(pattern, super::MAX_HOSTS).map_or(0, |pattern| pattern.count)
}

struct Pattern<'a> {
    /// Each with the text before it.
    ranges: Vec<(&'a str, Range)>,
    rest: &'a str,
    count: usize,
}

fn parse(pattern: &str, limit: usize) -> Result<Pattern<'_>, String> {
    let invalid = |why: &str| format!("{pattern:?} {why}");
    if pattern.len() > MAX_PATTERN_BYTES {
        let start = super::head(pattern, 60);
        return Err(format!(
            "{start:?} is longer than the limit of {MAX_PATTERN_BYTES} bytes; write it as several"
        ));
    }
    let mut ranges = Vec::new();
    let mut rest = pattern.trim();
    while let Some((text, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').ok_or_else(|| invalid("has a [ without a ]"))?;
        // These brackets go round an address, as in `[::1]` and `[db]:22`.
        if range.parse::<std::net::Ipv6Addr>().is_ok() || (!range.contains(':') && tail.starts_with(':')) {
            break;
        }
        ranges.push((text, Range::parse(range).map_err(invalid)?));
        rest = tail;
    }
    let count = ranges.iter().try_fold(1, |count: u64, (_, range)| count.checked_mul(range.len()));
    match count.and_then(|count| usize::try_from(count).ok()).filter(|count| *count <= limit) {
        Some(count) => Ok(Pattern { ranges, rest, count }),
        None => Err(invalid(&format!(
            "takes the number of hosts past the limit of {}; narrow it",
            super::MAX_HOSTS
        ))),
    }
}

struct Range {
    first: u64,
    last: u64,
    step: u64,
    style: Style,
}

enum Style {
    Digits { width: usize },
    Letters,
}

impl Range {
    fn parse(text: &str) -> Result<Self, &'static str> {
        const SHAPE: &str = "has a range that is not like [1:9], [01:20], [1:9:2] or [a:f]";
        let number =
            |text: &str| text.parse::<u64>().ok().filter(|_| text.bytes().all(|byte| byte.is_ascii_digit()));
        let (first, last, step) = match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            [first, last] => (first, last, 1),
            [first, last, step] => (first, last, number(step).filter(|step| *step > 0).ok_or(SHAPE)?),
            _ => return Err(SHAPE),
        };
        let range = match (first.as_bytes(), last.as_bytes()) {
            (&[first @ b'a'..=b'z'], &[last @ b'a'..=b'z'])
            | (&[first @ b'A'..=b'Z'], &[last @ b'A'..=b'Z']) => {
                Self { first: first.into(), last: last.into(), step, style: Style::Letters }
            }
            _ => {
                let padded = first.len() > 1 && first.starts_with('0');
                if padded && first.len() != last.len() {
                    return Err("has a padded range whose ends differ in length");
                }
                let style = Style::Digits { width: if padded { first.len() } else { 0 } };
                Self { first: number(first).ok_or(SHAPE)?, last: number(last).ok_or(SHAPE)?, step, style }
            }
        };
        if range.first > range.last { Err("has a range that runs backwards") } else { Ok(range) }
    }

    fn len(&self) -> u64 {
        ((self.last - self.first) / self.step).saturating_add(1)
    }

    fn items(&self) -> impl Iterator<Item = String> {
        (0..self.len()).map(|index| self.first + index * self.step).map(|item| match self.style {
            Style::Digits { width } => format!("{item:0width$}"),
            Style::Letters => char::from(item as u8).to_string(),
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::plan::fixtures::seeded;

    #[test]
    fn ranges_expand_as_in_ansible() {
        for (pattern, names) in [
            ("db", "db"),
            ("dn[08:10].x", "dn08.x dn09.x dn10.x"),
            ("n[1:9:4]", "n1 n5 n9"),
            ("r[a:b]-[9:10]", "ra-9 ra-10 rb-9 rb-10"),
        ] {
            assert_eq!(expand(pattern, 10).unwrap().join(" "), names);
        }
    }

    #[test]
    fn malformed_and_huge_ranges_are_refused() {
        for (pattern, why) in [
            ("h[1:3", "without a ]"),
            ("h[3:1]", "backwards"),
            ("h[01:100]", "differ in length"),
            ("h[1:3:0]", "not like"),
            ("h[a:9]", "not like"),
            ("h[+1:3]", "not like"),
            ("h[1:999999999]", "limit"),
            ("h[0:18446744073709551615][0:18446744073709551615]", "limit"),
        ] {
            assert!(expand(pattern, 10_000).unwrap_err().contains(why), "{pattern}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_range_is_what_counting_gives(first in 0..500_usize, span in 0..300_usize, step in 1..20_usize) {
            let counted: Vec<_> = (first..=first + span).step_by(step).map(|n| format!("h{n:04}.x")).collect();
            let pattern = format!("h[{first:04}:{:04}:{step}].x", first + span);
            prop_assert_eq!(&expand(&pattern, counted.len()).unwrap(), &counted);
            prop_assert!(expand(&pattern, counted.len() - 1).is_err());
        }

        #[test]
        fn no_pattern_passes_the_limit(pattern in r"([a-c]?\[?[0-9a-c]{0,3}:[0-9a-c]{0,12}(:[0-9])?\]?){0,4}") {
            prop_assert!(expand(&pattern, 200).map_or(0, |names| names.len()) <= 200);
        }
    }
}
