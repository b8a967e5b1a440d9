//! Numbers the names of members.

use std::collections::BTreeMap;

use super::Json;

/// Objects mostly have their members in one order, which is tried first.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    numbers: BTreeMap<String, usize>,
    /// By position, the name that the last object had there and its number.
    last: Vec<(String, Option<usize>)>,
}

impl Names {
    /// The name's number, which is the next one if it is new.
    pub fn add(&mut self, name: &str) -> usize {
        let next = self.len();
        self.last.clear();
        *self.numbers.entry(name.to_owned()).or_insert(next)
    }

    pub fn get(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    #[inline]
    pub fn find(&mut self, position: usize, name: Json) -> Option<usize> {
        match self.last.get(position) {
            Some((last, number)) if last == name.0 => *number,
            _ => self.search(position, name),
        }
    }

    #[cold]
    fn search(&mut self, position: usize, name: Json) -> Option<usize> {
        let number = name.text().and_then(|name| self.get(&name));
        if self.last.len() <= position {
            self.last.resize(position + 1, Default::default());
        }
        name.0.clone_into(&mut self.last[position].0);
        self.last[position].1 = number;
        number
    }
}
