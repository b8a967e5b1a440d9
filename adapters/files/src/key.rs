//! Makes one ID of a row's key cells, and new keys for rows that lack one.

use std::borrow::Cow;

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::Format;

/// Longer numbers may not fit a database's integer once they are counted on.
const MAX_DIGITS: usize = 18;

/// In bytes. The host takes IDs and tokens, which hold one, of twice this length.
pub const MAX_ID: usize = 32 << 10;

pub fn too_long() -> String {
    format!("a key of more than {} KiB, which is the limit", MAX_ID >> 10)
}

/// The ID for a key's cells, unless all are blank. Padding is no part of it. Several cells are
/// joined by `|`, with a backslash before each `|` and backslash of their own.
pub fn join<'a>(mut parts: impl ExactSizeIterator<Item = Cow<'a, str>>) -> Option<Cow<'a, str>> {
    if parts.len() == 1 {
        return single(parts.next()?);
    }
    let separators = parts.len() - 1;
    let mut id = String::with_capacity(32);
    for (at, part) in parts.enumerate() {
        id.extend((at > 0).then_some('|'));
        for c in part.trim_ascii().chars() {
            id.extend(matches!(c, '|' | '\\').then_some('\\'));
            id.push(c);
        }
    }
    (id.len() > separators).then_some(id.into())
}

/// The ID for a key of one cell.
#[inline(always)]
pub fn single(part: Cow<str>) -> Option<Cow<str>> {
    let id = match part {
        Cow::Borrowed(part) => Cow::Borrowed(part.trim_ascii()),
        Cow::Owned(part) => Cow::Owned(part.trim_ascii().to_owned()),
    };
    (!id.is_empty()).then_some(id)
}

/// A number as part of a key. Some programs save 7 as `7.0`, which must stay the same record.
pub fn number(digits: &str) -> &str {
    let whole = digits.trim_end_matches('0').strip_suffix('.');
    whole.unwrap_or(digits)
}

/// The ID that a row spells.
#[inline(always)]
pub fn of<'a, F: Format>(
    format: &F,
    block: &'a F::Block<'_>,
    index: usize,
) -> Option<Cow<'a, str>> {
    match &format.columns().key[..] {
        &[column] => single(format.key_part(block, index, column)),
        key => join(key.iter().map(|&column| format.key_part(block, index, column))),
    }
}

/// The `count` cells that `join` made an ID of, if it did.
pub(crate) fn split(id: &str, count: usize) -> Option<Vec<String>> {
    let mut parts = vec![String::new()];
    let mut chars = id.chars();
    while let Some(c) = chars.next() {
        match c {
            '|' if count > 1 => parts.push(String::new()),
            '\\' if count > 1 => parts.last_mut()?.push(chars.next()?),
            _ => parts.last_mut()?.push(c),
        }
    }
    let is_exact = parts.len() == count && join(parts.iter().map(Cow::from))? == id;
    is_exact.then_some(parts)
}

/// What the keys seen so far say about the next one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Keys {
    /// No new key is this number or a lower one.
    pub highest: u64,
    /// The most digits of a number that has leading zeros.
    width: usize,
    /// How many more keys are numbers than are not, so that one "Total" row changes nothing.
    lead: i64,
}

impl Keys {
    #[inline]
    pub fn note(&mut self, key: &str) {
        let digits = key.trim_ascii().as_bytes();
        let add = |number: u64, digit: &u8| {
            digit.is_ascii_digit().then(|| number * 10 + u64::from(digit - b'0'))
        };
        let fits = (1..=MAX_DIGITS).contains(&digits.len());
        match fits.then(|| digits.iter().try_fold(0, add)).flatten() {
            Some(number) => {
                self.lead += 1;
                self.highest = self.highest.max(number);
                if digits[0] == b'0' {
                    self.width = self.width.max(digits.len());
                }
            }
            None => self.lead -= i64::from(!digits.is_empty()),
        }
    }

    /// Notes the cell that a new key would stand in, for a row with this ID.
    #[inline(always)]
    pub fn note_row<F: Format>(
        &mut self,
        format: &F,
        block: &F::Block<'_>,
        index: usize,
        id: &str,
    ) {
        match format.columns().key[..] {
            [_, .., last] => self.note(&format.key_part(block, index, last)),
            _ => self.note(id),
        }
    }

    /// Keeps new keys above one that is about to be written.
    pub fn reserve(&mut self, key: &str) {
        let mut alone = Keys::default();
        alone.note(key);
        *self = self.above(alone.highest);
    }

    /// The same, but no new key is this number or a lower one.
    pub fn above(self, number: u64) -> Keys {
        Keys { highest: self.highest.max(number), ..self }
    }

    /// The next number where keys are numbers, and otherwise a UUID that follows from `seed`.
    pub fn next(&mut self, seed: u128) -> String {
        if self.lead >= 0 && self.highest < 10u64.pow(MAX_DIGITS as u32) - 1 {
            self.highest += 1;
            return format!("{:01$}", self.highest, self.width);
        }
        self.lead -= 1;
        let bits = xxh3_128_with_seed(&seed.to_le_bytes(), self.lead.unsigned_abs());
        uuid::Builder::from_random_bytes(bits.to_le_bytes()).into_uuid().to_string()
    }
}
