//! How one text field spells typed values: what was configured, and what its own values prove.
//!
//! `01/02/2027` is read day first only if another value of the field, such as `13/02/2027`, shows
//! it. The same knowledge spells what is pushed, so that a file keeps its conventions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::{self, Readings};
use super::{Formats, number};
use crate::value::{Kind, Value};

/// What stands before the decimals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Mark {
    #[serde(rename = ".")]
    Point,
    #[serde(rename = ",")]
    Comma,
}

impl Mark {
    pub(super) fn symbol(self) -> char {
        if self == Mark::Point { '.' } else { ',' }
    }

    pub(super) fn other(self) -> Mark {
        if self == Mark::Point { Mark::Comma } else { Mark::Point }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verdict<T> {
    #[default]
    Unknown,
    Is(T),
    Mixed,
}

impl<T: PartialEq + Copy> Verdict<T> {
    fn join(self, other: Self) -> Self {
        match (self, other) {
            (Verdict::Unknown, known) | (known, Verdict::Unknown) => known,
            _ if self == other => self,
            _ => Verdict::Mixed,
        }
    }
}

/// Words for true and false, in lower case.
const TRUTHS: &[(&str, &str)] = &[
    ("true", "false"),
    ("1", "0"),
    ("yes", "no"),
    ("y", "n"),
    ("t", "f"),
    ("on", "off"),
    ("wahr", "falsch"),
    ("ja", "nein"),
    ("vrai", "faux"),
    ("oui", "non"),
    ("verdadero", "falso"),
    ("waar", "onwaar"),
];

/// What a word means, and the pair that it belongs to.
fn truth(word: &str) -> Option<(bool, (&'static str, &'static str))> {
    TRUTHS.iter().find_map(|&(yes, no)| {
        let truth = word.eq_ignore_ascii_case(yes);
        (truth || word.eq_ignore_ascii_case(no)).then_some((truth, (yes, no)))
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spelling {
    #[serde(skip)]
    pub formats: Formats,
    /// More values are to come, so what has not been proved yet is not assumed.
    #[serde(skip)]
    pub provisional: bool,
    mark: Verdict<Mark>,
    /// What the structure's other fields prove.
    #[serde(skip)]
    shared_mark: Verdict<Mark>,
    order: Verdict<Order>,
    date_pattern: Option<String>,
    clock_pattern: Option<String>,
    /// The first boolean seen, as it was written.
    truth: Option<String>,
}

impl Spelling {
    /// Notes what a value bound for a column of type `kind` shows.
    #[inline]
    pub fn learn(&mut self, text: &str, kind: Kind) {
        match kind {
            Kind::Int | Kind::Float | Kind::Decimal => {
                if let Some(mark) = number::proves(text.trim()) {
                    self.mark = self.mark.join(Verdict::Is(mark));
                }
            }
            Kind::Bool if self.truth.is_none() && truth(text.trim()).is_some() => {
                self.truth = Some(text.trim().to_owned());
            }
            Kind::Date | Kind::Timestamp => self.learn_date(text.trim()),
            _ => {}
        }
    }

    /// Drops what values have shown, to learn it anew from all of them.
    pub fn forget(&mut self) {
        *self = Spelling { formats: self.formats.clone(), ..Spelling::default() };
    }

    fn learn_date(&mut self, text: &str) {
        if self.date_pattern.is_some() && text.as_bytes().get(4) == Some(&b'-') {
            return;
        }
        if let Readings::One(reading, order) = time::readings(text, self.formats.date.as_deref()) {
            self.order = self.order.join(order.map_or(Verdict::Unknown, Verdict::Is));
            if self.date_pattern.is_none() {
                self.date_pattern = Some(reading.date_pattern.to_owned());
                self.clock_pattern = reading.clock_pattern.map(str::to_owned);
            }
        }
    }

    pub(super) fn mark(&self) -> Verdict<Mark> {
        match (self.formats.decimal, self.mark) {
            (Some(mark), _) => Verdict::Is(mark),
            (None, Verdict::Unknown) => self.shared_mark,
            (None, own) => own,
        }
    }

    /// What a word means: one of those that are configured, or else of the usual ones.
    pub(super) fn truth_of(&self, word: &str) -> Option<bool> {
        match &self.formats.boolean {
            Some(words) => {
                words.iter().position(|one| one.eq_ignore_ascii_case(word)).map(|at| at == 0)
            }
            None => truth(word).map(|(truth, _)| truth),
        }
    }

    pub(super) fn order(&self) -> Verdict<Order> {
        self.order
    }

    pub(super) fn configured_date(&self) -> Option<&str> {
        self.formats.date.as_deref()
    }

    /// A canonical value as this field would write it, if that is known.
    pub(super) fn spell(&self, value: &Value, kind: Kind) -> Option<String> {
        match (value, kind) {
            (Value::Bool(value), _) if let Some([yes, no]) = &self.formats.boolean => {
                Some(if *value { yes } else { no }.clone())
            }
            (Value::Text(uuid), Kind::Uuid) => self.formats.uuid?.spell(uuid),
            (Value::Text(time), Kind::Time) => {
                let time: jiff::civil::Time = time.parse().ok()?;
                jiff::fmt::strtime::format(self.formats.time.as_ref()?, time).ok()
            }
            (Value::Bool(value), _) => {
                let seen = self.truth.as_deref()?;
                let (_, (yes, no)) = truth(seen)?;
                let mut word = if *value { yes } else { no }.to_owned();
                let capitals = seen.bytes().take_while(u8::is_ascii_uppercase).count();
                let end = if capitals == seen.len() { word.len() } else { capitals.min(1) };
                word[..end].make_ascii_uppercase();
                Some(word)
            }
            (Value::Null, _) => None,
            (_, Kind::Float | Kind::Decimal) if self.mark() == Verdict::Is(Mark::Comma) => {
                Some(value.to_string().replace('.', ","))
            }
            (Value::Text(text), Kind::Date | Kind::Timestamp) => {
                let date = self.configured_date().or(self.date_pattern.as_deref())?;
                time::spell(text, date, self.clock_pattern.as_deref().unwrap_or(time::ISO_CLOCK))
            }
            _ => None,
        }
    }
}

/// Lets fields whose own values prove no decimal mark follow the others of their structure.
pub fn share_marks(spellings: &mut [Spelling]) {
    let shared = spellings.iter().fold(Verdict::Unknown, |all, one| all.join(one.mark));
    spellings.iter_mut().for_each(|spelling| spelling.shared_mark = shared);
}
