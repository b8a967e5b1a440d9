//! Finds the fields that objects have, and for each a kind that all its values survive.

use serde::{Deserialize, Serialize};

use super::names::Names;
use super::{Json, Object, Part};
use crate::Kind;

/// The sorts of value that a field has had, as bits.
type Sorts = u8;
const BOOLEAN: Sorts = 1;
const INTEGER: Sorts = 2;
const DECIMAL: Sorts = 4;
const STRING: Sorts = 8;
const NESTED: Sorts = 16;
/// It has been offered as text.
const SETTLED: Sorts = 32;

/// What the host takes as a name, and as a list of them.
const LONGEST_NAME: usize = 1024;
const MOST_FIELDS: usize = 10_000;

/// The members seen so far, in the order of their first appearance. It can be kept between runs.
///
/// | Values besides null | Kind |
/// | --- | --- |
/// | `true` and `false` | Boolean |
/// | Whole numbers of 64 bits | Integer |
/// | Any numbers | Decimal |
/// | Some arrays or objects | Json |
/// | Strings, another mixture, or none | Text |
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<(String, Sorts)>", into = "Vec<(String, Sorts)>")]
pub struct Discovery {
    fields: Vec<(String, Sorts)>,
    names: Names,
}

#[inline]
fn sort(value: Json) -> Sorts {
    let digits = |text: &str| text.bytes().skip(1).all(|byte| byte.is_ascii_digit());
    match value.first() {
        b'"' => STRING,
        b'n' => 0,
        b't' | b'f' => BOOLEAN,
        b'{' | b'[' => NESTED,
        _ if value.0.len() <= 18 && digits(value.0) => INTEGER,
        _ if value.0.parse::<i64>().is_ok() => INTEGER,
        _ => DECIMAL,
    }
}

fn kind(sorts: Sorts) -> Kind {
    match sorts {
        BOOLEAN => Kind::Boolean,
        INTEGER => Kind::Integer,
        _ if sorts & !INTEGER == DECIMAL => Kind::Decimal,
        _ if sorts & (NESTED | SETTLED) == NESTED => Kind::Json,
        _ => Kind::Text,
    }
}

impl Discovery {
    /// Takes an object into account. A member whose name no field can have, such as an empty one,
    /// is passed over.
    #[inline]
    pub fn see(&mut self, object: Object) {
        for (position, (name, value)) in object.members().enumerate() {
            if let Some(number) = self.names.find(position, name).or_else(|| self.meet(name)) {
                self.fields[number].1 |= sort(value);
            }
        }
    }

    #[cold]
    fn meet(&mut self, name: Json) -> Option<usize> {
        let name = name.text().filter(|name| (1..=LONGEST_NAME).contains(&name.len()))?;
        let fit = self.fields.len() < MOST_FIELDS && !name.contains(char::is_control);
        fit.then(|| self.number(&name))
    }

    fn number(&mut self, name: &str) -> usize {
        let number = self.names.add(name);
        if number == self.fields.len() {
            self.fields.push((name.to_owned(), 0));
        }
        number
    }

    /// Adds what was seen elsewhere.
    pub fn merge(&mut self, other: &Discovery) {
        for (name, sorts) in &other.fields {
            let number = self.number(name);
            self.fields[number].1 |= sorts;
        }
    }

    /// Forgets the fields that `keep` refuses.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.fields.retain(|(name, _)| keep(name));
        *self = std::mem::take(&mut self.fields).into();
    }

    /// Makes the fields that hold strings stay text. As JSON, each string would gain quotes.
    pub fn settle(&mut self) {
        let texts = self.fields.iter_mut().filter(|(_, sorts)| sorts & (STRING | NESTED) == STRING);
        texts.for_each(|(_, sorts)| *sorts |= SETTLED);
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.get(name).is_some()
    }

    /// Whether a field has only ever been null, so that its kind is a guess.
    pub fn is_untyped(&self, name: &str) -> bool {
        self.names.get(name).is_some_and(|number| self.fields[number].1 == 0)
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, Kind)> {
        self.fields.iter().map(|(name, sorts)| (name.as_str(), kind(*sorts)))
    }

    /// The fields, for a [`Layout`](super::Layout).
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        self.fields().map(|(name, kind)| Part::field(name, kind))
    }
}

impl From<Vec<(String, Sorts)>> for Discovery {
    fn from(fields: Vec<(String, Sorts)>) -> Self {
        let mut discovery = Discovery::default();
        discovery.merge(&Discovery { fields, names: Names::default() });
        discovery
    }
}

impl From<Discovery> for Vec<(String, Sorts)> {
    fn from(discovery: Discovery) -> Self {
        discovery.fields
    }
}
