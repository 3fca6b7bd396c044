use std::ops::Range;

use itertools::Itertools;
use rangemap::RangeSet;
use serde::{Deserialize, Serialize};

/// A set of indices, stored as `0-11,14`, so that it stays small however many hosts a roll has passed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct IndexSet(RangeSet<usize>);

impl IndexSet {
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.0.iter().flat_map(Range::clone)
    }

    pub fn contains(&self, index: usize) -> bool {
        self.0.contains(&index)
    }

    pub fn insert(&mut self, index: usize) {
        self.0.insert(index..index + 1);
    }

    pub fn remove(&mut self, index: usize) {
        self.0.remove(index..index + 1);
    }
}

impl FromIterator<usize> for IndexSet {
    fn from_iter<I: IntoIterator<Item = usize>>(indices: I) -> Self {
        Self(indices.into_iter().map(|index| index..index + 1).collect())
    }
}

impl From<IndexSet> for String {
    fn from(set: IndexSet) -> Self {
        let part = |range: &Range<usize>| match range.len() {
            1 => range.start.to_string(),
            _ => format!("{}-{}", range.start, range.end - 1),
        };
        set.0.iter().map(part).join(",")
    }
}

impl TryFrom<String> for IndexSet {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let range = |part: &str| {
            let (first, last) = part.split_once('-').unwrap_or((part, part));
            let (first, last): (u16, u16) = (first.parse()?, last.parse()?);
            Ok(first.min(last).into()..usize::from(last) + 1)
        };
        text.split_terminator(',').map(range).collect::<Result<_, _>>().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neighbours_merge_and_split() {
        let mut set = IndexSet::default();
        [4, 0, 2, 1, 7, 3, 3].into_iter().for_each(|index| set.insert(index));
        assert_eq!(String::from(set.clone()), "0-4,7");
        [2, 7, 9].into_iter().for_each(|index| set.remove(index));
        assert_eq!(String::from(set.clone()), "0-1,3-4");
        assert_eq!((set.len(), set.contains(2), set.contains(3)), (4, false, true));
        assert_eq!(IndexSet::try_from("0-1,3-4".to_owned()), Ok(set));
    }
}
