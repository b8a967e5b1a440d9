//! Carries out a batch of writes: one read of the cards, conditional requests side by side, and one
//! more read to see what the server made of them.

use std::time::Duration;

use esa_sdk::helper;
use esa_sdk::http::{self, Request, Response, Step};
use esa_sdk::{Error, NewRecord, Record, Result, Revision, Value, Values, Write};

use crate::book::{Book, Stored, WIDTH, strong_etag};
use crate::contact::UID;
use crate::settings::Settings;
use crate::vcard::Card;

/// A key of the saved state: the server has put a card elsewhere than it was asked to, so repeating a
/// create may not meet the first one.
pub const CHOOSES_ADDRESSES: &str = "chooses-addresses";

/// Writes that share their two reads.
pub const BATCH: usize = 200;
/// A version that no card has, so that the host reads the card before it writes again.
const UNSEEN: &str = "unseen";

/// A write that is ready to be sent.
struct Planned {
    id: String,
    /// None for a delete.
    card: Option<Card>,
    /// The header that makes it conditional.
    condition: (&'static str, String),
}

pub struct Writer<'a> {
    pub book: &'a Book,
    pub settings: &'a Settings,
}

impl Writer<'_> {
    /// It sends as many as fit in a call, and answers the rest with "try again".
    pub fn write_all(&self, queued: &[Write]) -> Result<Vec<Result<Record>>> {
        let writes = &queued[..queued.len().min(BATCH)];
        let existing = writes.iter().filter_map(|write| match write {
            Write::Create(_) => None,
            Write::Update { id, .. } | Write::Delete { id, .. } => Some(id.clone()),
        });
        let mut current = self.cards(existing.collect())?.into_iter();
        let mut next = || current.next().unwrap_or(Err(Error::NotFound));
        let steps: Vec<_> =
            writes.iter().map(|write| Ok(self.step(self.plan(write, &mut next)?))).collect();
        let answers = http::all(WIDTH, steps).into_iter().zip(writes);
        let mut results: Vec<_> =
            answers.map(|(answer, write)| self.conclude(write, answer?)).collect();
        self.read_back(writes.iter().zip(&mut results));
        let later = Error::try_again("other writes came first", Some(Duration::ZERO));
        results.resize(queued.len(), Err(later));
        Ok(results)
    }

    fn cards(&self, ids: Vec<String>) -> Result<Vec<Result<Stored>>> {
        self.book.cards(&ids, self.settings.page_size)
    }

    fn plan(&self, write: &Write, mut current: impl FnMut() -> Result<Stored>) -> Result<Planned> {
        let (id, last_seen, changes) = match write {
            Write::Create(new) => return self.plan_create(new),
            Write::Update { id, last_seen, changes } => (id, last_seen, Some(changes)),
            Write::Delete { id, last_seen } => (id, last_seen, None),
        };
        let Stored { mut card, etag } = current()?;
        Revision { version: etag.clone(), modified: None }.ensure_is(last_seen)?;
        let card = changes.map(|it| self.settings.layout.write(&mut card, it).map(|()| card));
        // A weak tag never satisfies `If-Match`, so the comparison above has to do.
        let strong = etag.filter(|etag| !etag.starts_with("W/"));
        let condition = ("if-match", strong.unwrap_or_else(|| "*".to_owned()));
        Ok(Planned { id: id.clone(), card: card.transpose()?, condition })
    }

    /// The address comes from the idempotency key, so that a repeat finds it taken.
    fn plan_create(
        &self,
        NewRecord { idempotency_key: key, values, .. }: &NewRecord,
    ) -> Result<Planned> {
        let (mut card, mut values) = (Card::new(&self.settings.version), values.clone());
        if values.text(UID).is_none_or(str::is_empty) {
            values.set(UID, Value::Text(key.clone()));
        }
        self.settings.layout.write(&mut card, &values)?;
        let condition = ("if-none-match", "*".to_owned());
        Ok(Planned { id: format!("{key}.vcf"), card: Some(card), condition })
    }

    fn step(&self, Planned { id, card, condition }: Planned) -> Step<(String, Response)> {
        let url = self.book.url_of(&id);
        let request = match card {
            Some(card) => {
                Request::new("PUT", url).body("text/vcard; charset=utf-8", card.to_string())
            }
            None => Request::new("DELETE", url),
        };
        request.header(condition.0, condition.1).then(move |response| {
            let response = response?;
            match response.clone().success() {
                // As an error, this keeps the later writes from being sent.
                Err(wait @ Error::TryAgain(_)) => Err(wait),
                _ => Ok(Step::Done((id.clone(), response))),
            }
        })
    }

    /// The address and ETag that the server gave the card.
    fn conclude(&self, write: &Write, (id, response): (String, Response)) -> Result<Record> {
        let (version, location) = (strong_etag(&response), response.header("location"));
        let moved = location.and_then(|it| self.book.id_at(it)).filter(|moved| *moved != id);
        let is_twin = String::from_utf8_lossy(&response.body).contains("no-uid-conflict");
        match (response.success(), write) {
            (Ok(_), _) => {
                if moved.is_some() {
                    // The card is written, whatever becomes of this note.
                    let _ = helper::set_state(CHOOSES_ADDRESSES, []);
                }
                let revision = Revision { version, modified: None };
                Ok(Record { revision, ..Record::new(moved.unwrap_or(id)) })
            }
            (Err(refusal), Write::Create(new))
                if is_twin || refusal == Error::OptimisticLockFailure =>
            {
                self.earlier_attempt(id, new, is_twin)
            }
            (Err(Error::NotFound), Write::Create(_)) => {
                Err(Error::configuration(format!("{} does not exist", self.book.url)))
            }
            (Err(error), _) => Err(error),
        }
    }

    /// What this same create has made before. It may have been edited since, so it is answered without
    /// its present version and values, and the host reads those as edits.
    fn earlier_attempt(&self, id: String, new: &NewRecord, is_twin: bool) -> Result<Record> {
        let id = match self.cards(vec![id.clone()])?.remove(0) {
            Err(Error::NotFound) => self.book.find(&new.idempotency_key)?,
            _ => Some(id),
        };
        id.map(|id| Record::new(id).version(UNSEEN)).ok_or_else(|| match is_twin {
            true => Error::field(UID, "another card of the address book has it"),
            false => Error::record("the server answered 412 to a new card; it may be too large"),
        })
    }

    /// Adds the values that were stored otherwise than sent. Not every server withholds the ETag when it
    /// rewrites a card, as RFC 6352 asks. If this fails, the next listing shows the difference.
    fn read_back<'w>(&self, results: impl Iterator<Item = (&'w Write, &'w mut Result<Record>)>) {
        let written = results.filter_map(|(write, result)| match (write, result) {
            (Write::Create(new), Ok(record)) => Some((&new.values, true, record)),
            (Write::Update { changes, .. }, Ok(record)) => Some((changes, false, record)),
            _ => None,
        });
        let written: Vec<_> = written.collect();
        let cards = self.cards(written.iter().map(|(.., record)| record.id.clone()).collect());
        let cards =
            cards.unwrap_or_else(|error| written.iter().map(|_| Err(error.clone())).collect());
        for ((sent, is_new, record), stored) in written.into_iter().zip(cards) {
            let is_wanted = |field: &str| is_new || sent.get(field).is_some();
            let stored =
                stored.and_then(|it| self.settings.record(record.id.clone(), &it, is_wanted));
            // Under another ETag it holds someone's later edit, which is no spelling of ours.
            let Some(stored) =
                stored.ok().filter(|it| it.revision.ensure_is(&record.revision).is_ok())
            else {
                record.revision.version.get_or_insert_with(|| UNSEEN.to_owned());
                continue;
            };
            let differs =
                |(field, value): &(String, Value)| sent.get(field).unwrap_or(&Value::Null) != value;
            record.values = Values::distinct(stored.values.into_iter().filter(differs));
            record.revision = stored.revision;
        }
    }
}
