//! One structure's JSON file, with the revisions of its records.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::time::{SystemTime, UNIX_EPOCH};

use esa_sdk::folder::{self, Replacement};
use esa_sdk::{Context, ControlTime, Error, Problem, Record, Reject, Result, Revision};
use xxhash_rust::xxh3::xxh3_64;

use crate::history::History;
use crate::json::{self, Object};
use crate::schema::{ID, Subject};
use crate::settings::{ListBy, Settings};

/// The key under which a person can dictate a record's modification time.
pub const MODIFIED: &str = "_modified";

pub fn micros(time: SystemTime) -> ControlTime {
    let since = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    ControlTime::try_from(since.as_micros()).unwrap_or(ControlTime::MAX)
}

pub fn id_of(object: &Object) -> Option<i64> {
    object.get(ID)?.as_i64()
}

/// An ID as the host spells it. `07` is not `7`.
pub fn parse_id(id: &str) -> Option<i64> {
    id.parse().ok().filter(|number: &i64| number.to_string() == id)
}

pub fn version(object: &Object) -> String {
    format!("{:016x}", digest(object))
}

fn digest(object: &Object) -> u64 {
    // Objects have text keys, so this cannot fail.
    xxh3_64(&serde_json::to_vec(object).unwrap_or_default())
}

/// A file of the folder; none if it does not exist.
pub fn read(name: &str) -> Result<Option<Vec<u8>>> {
    let root = folder::root();
    match fs::read(root.join(name)) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(error).context(format_args!("reading {name}"))
        }
        Err(_) if root.is_dir() => Ok(None),
        Err(_) => Err(Error::configuration(
            r#"the adapter needs a folder: add `allow.dir = { path = "data", write = true }`"#,
        )),
    }
}

pub fn replace(name: &str, bytes: &[u8]) -> io::Result<()> {
    let mut file = Replacement::new(folder::root().join(name))?;
    file.write_all(bytes)?;
    file.commit()
}

pub fn is_denial(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
}

pub struct RecordFile {
    pub subject: Subject,
    pub objects: Vec<Object>,
    pub history: History,
    /// Of the bytes that `objects` came from; none before the first look.
    digest: Option<u64>,
    /// Where in `objects` each ID is; none if it is there twice.
    places: BTreeMap<i64, Option<usize>>,
}

impl RecordFile {
    pub fn new(subject: Subject) -> Result<Self> {
        let history = History::load(subject)?;
        Ok(RecordFile {
            subject,
            objects: Vec::new(),
            history,
            digest: None,
            places: BTreeMap::new(),
        })
    }

    /// Catches up with the disk. A missing file holds no records.
    pub fn refresh(&mut self) -> Result<()> {
        let name = self.subject.file_name();
        let bytes = read(&name)?.unwrap_or_else(|| b"[]".to_vec());
        if self.digest == Some(xxh3_64(&bytes)) {
            return Ok(());
        }
        self.objects = serde_json::from_slice(&bytes)
            .context(format_args!("{name} must hold a JSON array of objects"))?;
        self.digest = Some(xxh3_64(&bytes));
        self.places.clear();
        for (place, id) in self.objects.iter().map(id_of).enumerate() {
            let Some(id) = id else { continue };
            self.places.entry(id).and_modify(|twin| *twin = None).or_insert(Some(place));
        }
        let saved = fs::metadata(folder::root().join(&name)).and_then(|file| file.modified());
        let digests = self
            .places
            .iter()
            .map(|(id, place)| (*id, place.map_or(0, |place| digest(&self.objects[place]))));
        self.history.observe(digests, micros(saved.unwrap_or_else(|_| SystemTime::now())));
        self.history.save(self.subject)
    }

    /// Replaces the file, unless someone saved it after the last [`refresh`](Self::refresh).
    pub fn save(&mut self, objects: &[Object]) -> Result<()> {
        let name = self.subject.file_name();
        let mut bytes = serde_json::to_vec_pretty(objects)?;
        bytes.push(b'\n');
        let seen = self.digest;
        self.refresh()?;
        if self.digest != seen {
            return Err(Error::try_again(format_args!("{name} was saved meanwhile"), None));
        }
        match replace(&name, &bytes) {
            Err(error) if is_denial(&error) => Err(Error::configuration(format_args!(
                "{name} cannot be written: add `write = true` to `allow.dir`"
            ))),
            written => written.context(format_args!("writing {name}")),
        }?;
        self.refresh()
    }

    pub fn digest(&self) -> u64 {
        self.digest.unwrap_or_default()
    }

    pub fn ids(&self) -> impl Iterator<Item = i64> {
        self.places.keys().copied()
    }

    pub fn has(&self, id: &str) -> bool {
        parse_id(id).is_some_and(|id| self.places.contains_key(&id))
    }

    pub fn object(&self, id: &str) -> Result<&Object> {
        let place = parse_id(id).and_then(|id| self.places.get(&id)).ok_or(Error::NotFound)?;
        Ok(&self.objects[place.ok_or_else(|| twins(self.subject))?])
    }

    pub fn read(&self, id: &str, settings: &Settings) -> Result<Record> {
        self.record(self.object(id)?, settings).map_err(|reject| reject.problem.into())
    }

    pub fn record(&self, object: &Object, settings: &Settings) -> Result<Record, Reject> {
        let Some(id) = id_of(object) else {
            let name = self.subject.file_name();
            let message = format_args!("a record in {name} has no whole number as its `id`");
            return Err(Reject { id: None, problem: Problem::new(message) });
        };
        let reject = |problem| Reject { id: Some(id.to_string()), problem };
        if self.places.get(&id) == Some(&None) {
            return Err(reject(twins(self.subject)));
        }
        let modified = match settings.listing {
            ListBy::Time => self.modified(id, object, settings.clock_shift).map_err(reject)?,
            ListBy::Position | ListBy::Complete => None,
        };
        Ok(Record {
            id: id.to_string(),
            revision: Revision { version: Some(version(object)), modified },
            values: json::read_record(self.subject, object).map_err(reject)?,
        })
    }

    fn modified(&self, id: i64, object: &Object, shift: i64) -> Result<Option<i64>, Problem> {
        let Some(dictated) = object.get(MODIFIED) else {
            return Ok(self.history.change(id).map(|change| change.2.saturating_add(shift)));
        };
        match dictated.as_str().map(str::parse::<jiff::Timestamp>) {
            Some(Ok(time)) => Ok(Some(time.as_microsecond())),
            _ => Err(Problem::new(format_args!(
                "`{MODIFIED}` is {dictated}, not a time such as \"2027-01-31T10:00:00Z\""
            ))),
        }
    }
}

pub fn twins(subject: Subject) -> Problem {
    Problem::new(format_args!("{} has several records with this ID", subject.file_name()))
}
