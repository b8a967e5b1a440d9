//! The records, in one file. Without the file there are five.

use std::collections::BTreeMap;
use std::fs;
use std::time::{SystemTime, UNIX_EPOCH};

use esa_sdk::{Error, Record, Result, Value, Values, folder};
use serde::{Deserialize, Serialize};

use crate::is;

const FILE: &str = "things.json";
const SEEDED_AT: i64 = 1_600_000_000_000_000;

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Thing {
    /// `name`, `note` and `amount`.
    pub texts: BTreeMap<String, String>,
    pub parent: Vec<String>,
    pub parts: Vec<String>,
    pub idempotency_key: String,
    pub version: u64,
    pub modified: i64,
    /// The store's steps when it was made and last changed.
    pub created: u64,
    pub changed: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Store {
    pub things: BTreeMap<u64, Thing>,
    /// Each with the step at which it went.
    pub deleted: BTreeMap<u64, u64>,
    /// Rises with every write.
    pub step: u64,
    pub last_id: u64,
}

impl Store {
    pub fn load() -> Result<Self> {
        let path = folder::root().join(FILE);
        if path.exists() {
            return Ok(serde_json::from_slice(&fs::read(path)?)?);
        }
        let seed = |id: u64| {
            let texts = [("name", format!("Thing {id}")), ("amount", format!("{id}.50"))];
            let texts = texts.map(|(name, text)| (name.to_owned(), text)).into();
            (id, Thing { texts, modified: SEEDED_AT + id as i64, ..Thing::default() })
        };
        Ok(Store { things: (1..=5).map(seed).collect(), last_id: 5, ..Store::default() })
    }

    pub fn save(&self) -> Result<()> {
        Ok(fs::write(folder::root().join(FILE), serde_json::to_vec(self)?)?)
    }

    pub fn record(&self, id: &str) -> Result<Record> {
        let thing = id.parse().ok().and_then(|id| self.things.get(&id)).ok_or(Error::NotFound)?;
        let text = |name| thing.texts.get(name).cloned();
        let amount = match text("amount") {
            None => Value::Null,
            Some(amount) if is("decimal-as-text") => Value::Text(amount),
            Some(amount) if is("currency-in-decimal") && thing.created == 0 => {
                Value::Decimal(format!("{amount} coins"))
            }
            Some(amount) => Value::Decimal(amount),
        };
        let parts = thing.parts.iter().map(|label| Values::new().with("label", label.as_str()));
        let mut record = Record::new(id)
            .version(thing.version.to_string())
            .modified(if is("times-in-millis") { thing.modified / 1000 } else { thing.modified })
            .with("name", text("name"))
            .with("note", text("note"))
            .with("amount", amount)
            .with("parent", Value::Relation(thing.parent.clone()))
            .with("parts", parts.collect::<Vec<_>>());
        if is("no-times") {
            record.revision.modified = None;
        }
        Ok(record)
    }
}
