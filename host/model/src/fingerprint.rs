//! Fingerprints of values, and the baseline that a link keeps of them. Both are stored, so a change
//! here is a change of the store format.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::convert::trim_fraction;
use crate::link::Side;
use crate::value::{Kind, Value};

const WIDTH: usize = 6;

/// 48 bits that stand for a value. An edit goes unseen once in 2^48 times.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Print(u64);

impl Print {
    /// No baseline yet: the field is compared as on a first match.
    pub const UNKNOWN: Print = Print(0);
    /// Equal to no value, so that both sides count as changed.
    pub const DISPUTED: Print = Print(1);
    pub const NULL: Print = Print(2);

    /// The print of a canonical value in a column of type `kind`.
    #[inline(always)]
    pub fn of(value: &Value, kind: Kind) -> Print {
        let hash = match value {
            Value::Null => return Print::NULL,
            Value::Text(text) if kind == Kind::Decimal => hash(&trim_fraction(text).into(), 0),
            // SQLite does not keep the sign of a zero.
            Value::Float(x) if *x == 0.0 => hash(&Value::Float(0.0), 0),
            value => hash(value, 0),
        };
        Print((hash >> 16).max(3))
    }

    /// The print of things with these hashes, in any order. None at all are null.
    pub fn of_set(hashes: impl Iterator<Item = u64>) -> Print {
        hashes.reduce(u64::wrapping_add).map_or(Print::NULL, |sum| Print((sum >> 16).max(3)))
    }

    pub fn to_bytes(self) -> [u8; WIDTH] {
        let [bytes @ .., _, _] = self.0.to_le_bytes();
        bytes
    }

    fn from_bytes(bytes: &[u8; WIDTH]) -> Print {
        let mut wide = [0; 8];
        wide[..WIDTH].copy_from_slice(bytes);
        Print(u64::from_le_bytes(wide))
    }
}

/// Adds a value to a running hash.
#[inline(always)]
pub fn hash(value: &Value, seed: u64) -> u64 {
    let tagged = |tag: u64, bytes: &[u8]| {
        xxh3_64_with_seed(bytes, seed ^ tag.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    };
    match value {
        Value::Text(text) => tagged(0, text.as_bytes()),
        Value::Null => tagged(1, &[]),
        Value::Bool(b) => tagged(2, &[(*b).into()]),
        Value::Int(i) => tagged(3, &i.to_le_bytes()),
        Value::Float(x) => tagged(4, &x.to_le_bytes()),
        Value::Bytes(bytes) => tagged(5, bytes),
    }
}

/// What each side held in one field when the two were last reconciled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Base {
    pub local: Print,
    pub remote: Print,
}

impl Base {
    pub const UNKNOWN: Base = Base::both(Print::UNKNOWN);

    pub const fn both(print: Print) -> Base {
        Base { local: print, remote: print }
    }

    #[inline]
    pub fn of(self, side: Side) -> Print {
        if side == Side::Local { self.local } else { self.remote }
    }

    pub fn with(self, side: Side, print: Print) -> Base {
        match side {
            Side::Local => Base { local: print, ..self },
            Side::Remote => Base { remote: print, ..self },
        }
    }
}

/// A link's bases, by slot. A mapping never reuses a slot, so editing it keeps them valid.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Baseline(Vec<Base>);

impl Baseline {
    pub fn get(&self, slot: usize) -> Base {
        self.0.get(slot).copied().unwrap_or(Base::UNKNOWN)
    }

    #[inline]
    pub fn set(&mut self, slot: usize, base: Base) {
        if self.0.len() <= slot {
            self.0.resize(slot + 1, Base::UNKNOWN);
        }
        self.0[slot] = base;
    }

    /// Stands for one side's values. Slots that are null or unknown do not count, so that adding a
    /// field to the mapping does not change it.
    #[inline]
    pub fn digest(&self, side: Side) -> u32 {
        let prints = self.0.iter().map(|base| base.of(side).0).zip(0u32..);
        prints.filter(|(print, _)| *print > Print::NULL.0).fold(0, |sum, (print, slot)| {
            sum.wrapping_add((print as u32).wrapping_mul(2 * slot + 1))
        })
    }

    /// Appends the stored form: the number of slots, each local print, and then slot and print
    /// for each remote one that differs, which few do.
    #[inline]
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend((self.0.len() as u16).to_le_bytes());
        self.0.iter().for_each(|base| out.extend(base.local.to_bytes()));
        for (slot, base) in self.0.iter().enumerate().filter(|(_, b)| b.local != b.remote) {
            out.extend((slot as u16).to_le_bytes());
            out.extend(base.remote.to_bytes());
        }
    }

    pub fn decode(bytes: &[u8]) -> Option<Baseline> {
        let (count, rest) = bytes.split_first_chunk()?;
        let (locals, remotes) =
            rest.split_at_checked(usize::from(u16::from_le_bytes(*count)) * WIDTH)?;
        let prints = locals.as_chunks().0.iter().map(Print::from_bytes);
        let mut bases: Vec<Base> = prints.map(Base::both).collect();
        let (remotes, []) = remotes.as_chunks::<{ WIDTH + 2 }>() else { return None };
        for [low, high, print @ ..] in remotes {
            let slot = usize::from(u16::from_le_bytes([*low, *high]));
            bases.get_mut(slot)?.remote = Print::from_bytes(print);
        }
        Some(Baseline(bases))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_baseline_survives_its_stored_form() {
        let mut baseline = Baseline::default();
        baseline.set(0, Base::both(Print::of(&"a".into(), Kind::Text)));
        baseline.set(300, Base { local: Print::NULL, remote: Print::DISPUTED });
        let mut bytes = Vec::new();
        baseline.encode(&mut bytes);
        assert_eq!(Baseline::decode(&bytes), Some(baseline));
        assert_eq!(Baseline::decode(&bytes[..bytes.len() - 1]), None);
    }

    #[test]
    fn trailing_zeros_change_text_and_not_a_decimal() {
        let same = |kind| Print::of(&"1.50".into(), kind) == Print::of(&"1.5".into(), kind);
        assert!(same(Kind::Decimal) && !same(Kind::Text));
    }

    #[test]
    fn empty_text_null_and_the_word_null_are_kept_apart() {
        let prints = [Value::Null, "".into(), "NULL".into()].map(|v| Print::of(&v, Kind::Text));
        assert!(prints[0] != prints[1] && prints[1] != prints[2] && prints[0] != prints[2]);
    }
}
