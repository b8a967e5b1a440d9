//! One file during a cycle: checks each write, queues it, and answers for it later.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;
use std::time::Duration;

use esa_sdk::{Error, NewRecord, Record, Result, Revision, Value, Values};

use crate::batch::Change;
use crate::folder::CsvFile;
use crate::key::{self, Keys};
use crate::layout::Layout;
use crate::queue::Queue;
use crate::source::Source;
use crate::survey::Surveyor;
use crate::trouble::{Outcome, Trouble};
use crate::verdict::{self, parse_version};
use crate::{keying, rewrite, search};

pub struct Sheet {
    pub file: CsvFile,
    surveyor: Surveyor,
    queue: Queue,
    /// The layout that the open batch's writes were checked against.
    layout: Option<Rc<Layout>>,
    /// Covers the keys of this cycle's writes, and those of the file once it has been surveyed.
    keys: Keys,
    knows_file_keys: bool,
}

/// What a write's answer needs besides its verdict. The host keeps it, as the token.
struct Ticket<'a> {
    number: u64,
    /// The adapter chose the key, so the answer must tell it.
    has_new_key: bool,
    id: &'a str,
}

impl<'a> Ticket<'a> {
    fn delay(&self) -> Error {
        let Ticket { number, has_new_key, id } = self;
        Error::delayed(
            format!("{number}{}{id}", if *has_new_key { '+' } else { ':' }),
            Duration::ZERO,
        )
    }

    fn parse(token: &'a str) -> Option<Self> {
        let (number, rest) = token.split_at(token.find(['+', ':'])?);
        Some(Ticket {
            number: number.parse().ok()?,
            has_new_key: rest.starts_with('+'),
            id: &rest[1..],
        })
    }
}

impl Sheet {
    pub fn new(file: CsvFile) -> Sheet {
        let (surveyor, queue, keys) = Default::default();
        Sheet { file, surveyor, queue, layout: None, keys, knows_file_keys: false }
    }

    /// Frees the index, which the next use builds again.
    pub fn rest(&mut self) {
        self.surveyor = Surveyor::Idle;
        self.knows_file_keys = false;
    }

    pub fn read(&mut self, ids: &[String]) -> Outcome<Vec<Result<Record>>> {
        self.surveyor.with(&self.file, |survey| search::read(survey, ids))
    }

    /// The ID that the values spell, or else a new one.
    pub fn choose_id(&mut self, values: &Values) -> Outcome<String> {
        let layout = self.layout()?;
        let mut parts = vec![""; layout.key.len()];
        set_key(&layout, &self.cells(&layout, values)?, &mut parts);
        let last = parts.len() - 1;
        self.keys.reserve(parts[last]);
        if let Some(id) = join(&parts)? {
            return Ok(id);
        }
        if !self.knows_file_keys {
            let known = self.surveyor.with(&self.file, |survey| Ok(keying::known_keys(survey)?))?;
            self.keys = known.above(self.keys.highest);
            self.knows_file_keys = true;
        }
        let random = || u128::from(RandomState::new().hash_one(()));
        let key = self.keys.next(random() << 64 | random());
        parts[last] = &key;
        Ok(join(&parts)?.unwrap_or(key))
    }

    pub fn create(&mut self, new: &NewRecord) -> Outcome<Error> {
        let layout = self.layout()?;
        let id = new.id.clone().map_or_else(|| self.choose_id(&new.values), Ok)?;
        let mut cells = self.cells(&layout, &new.values)?;
        let misfit =
            || Error::record(format_args!("the record's key does not spell its ID {id:?}"));
        let chosen = key::split(&id, layout.key.len()).ok_or_else(misfit)?;
        let mut sent = vec![""; layout.key.len()];
        set_key(&layout, &cells, &mut sent);
        let has_new_key = match join(&sent)? {
            Some(spelled) if spelled != id => return Err(misfit().into()),
            spelled => spelled.is_none(),
        };
        if has_new_key {
            cells.extend(layout.key.iter().copied().zip(chosen.iter().map(String::as_str)));
        }
        let change = Change { from: None, to: Some(&id), last_seen: None, growth: 0, cells };
        self.keys.reserve(&chosen[chosen.len() - 1]);
        let number = self.enqueue(&layout, change)?;
        Ok(Ticket { number, has_new_key, id: &id }.delay())
    }

    pub fn update(&mut self, id: &str, last_seen: &Revision, values: &Values) -> Outcome<Error> {
        let layout = self.layout()?;
        let cells = self.cells(&layout, values)?;
        let old = key::split(id, layout.key.len()).ok_or(Error::NotFound)?;
        let mut parts: Vec<&str> = old.iter().map(String::as_str).collect();
        set_key(&layout, &cells, &mut parts);
        let new_id = join(&parts)?.ok_or_else(|| {
            Error::field(&layout.names[layout.last_key()], "a row's key cannot be emptied")
        })?;
        self.keys.reserve(parts[parts.len() - 1]);
        let last_seen = last_seen.version.as_deref().map(parse_version);
        let change = Change { from: Some(id), to: Some(&new_id), last_seen, growth: 0, cells };
        let number = self.enqueue(&layout, change)?;
        Ok(Ticket { number, has_new_key: false, id: &new_id }.delay())
    }

    pub fn delete(&mut self, id: &str, last_seen: &Revision) -> Outcome<Error> {
        let layout = self.layout()?;
        let last_seen = last_seen.version.as_deref().map(parse_version);
        let change = Change { from: Some(id), to: None, last_seen, growth: 0, cells: Vec::new() };
        let number = self.enqueue(&layout, change)?;
        Ok(Ticket { number, has_new_key: false, id }.delay())
    }

    pub fn check(&mut self, token: &str) -> Result<Record> {
        let ticket = Ticket::parse(token).ok_or_else(|| {
            Error::fatal(format_args!("no delayed write has the token {token:?}"))
        })?;
        let verdict = self.queue.check(ticket.number, &self.file, &mut self.surveyor)?;
        let verdict = verdict.ok_or_else(|| ticket.delay())?;
        let version = verdict.map_err(|refusal| refusal.word(&self.file, ticket.id))?;
        let mut record = verdict::record(ticket.id, version);
        if let Some(layout) = self.layout.as_ref().filter(|_| ticket.has_new_key) {
            let parts = key::split(ticket.id, layout.key.len()).unwrap_or_default();
            for (&column, part) in layout.key.iter().zip(parts) {
                let value = if part.is_empty() { Value::Null } else { Value::Text(part) };
                record.values.set(&layout.names[column], value);
            }
        }
        Ok(record)
    }

    /// Remembers the keys that were handed out or written.
    pub fn finish(&self) -> Result<()> {
        keying::remember(&self.file, &self.keys)
    }

    /// It is read once in a cycle. A rewrite finds the columns again by their names.
    fn layout(&mut self) -> Outcome<Rc<Layout>> {
        if let Some(layout) = &self.layout {
            return Ok(layout.clone());
        }
        let layout = Layout::read(&Source::open(&self.file)?)?;
        Ok(self.layout.insert(Rc::new(layout)).clone())
    }

    fn cells<'a>(&self, layout: &Layout, values: &'a Values) -> Outcome<Vec<(usize, &'a str)>> {
        let cell = |(name, value): (&str, &'a Value)| {
            let text = if value.is_null() { Some("") } else { value.as_text() };
            let text = text.ok_or_else(|| Error::field(name, "a cell can only hold text"))?;
            Ok((layout.column(&self.file, name)?, text))
        };
        values.iter().map(cell).collect()
    }

    fn enqueue(&mut self, layout: &Layout, mut change: Change) -> Outcome<u64> {
        if self.queue.is_between_batches()
            && let Some(message) = rewrite::forbidden(&self.file)
        {
            return Err(Trouble::invalid(message));
        }
        let charset = layout.format.charset;
        for &(column, text) in &change.cells {
            let bytes = charset.encode(text).ok_or_else(|| {
                let is_lacking = |c: &char| charset.encode(c.encode_utf8(&mut [0; 4])).is_none();
                Error::field(
                    &layout.names[column],
                    format_args!(
                        "{} is {} text, which has no {:?}. Save the file as UTF-8 and remove {}",
                        self.file.name,
                        charset.name(),
                        text.chars().filter(is_lacking).take(1).collect::<String>(),
                        self.file.setting("encoding"),
                    ),
                )
            })?;
            // Its quotes are doubled, and it may get two more and an apostrophe, all in UTF-16.
            change.growth += bytes.len() + 2 * (memchr::memchr_iter(b'"', &bytes).count() + 3);
        }
        let number = self.queue.push(&layout.names, &change)?;
        self.queue.relieve(&self.file, &mut self.surveyor);
        Ok(number)
    }
}

/// Lays the cells that belong to the key over its parts.
fn set_key<'a>(layout: &Layout, cells: &[(usize, &'a str)], parts: &mut [&'a str]) {
    for (part, key) in parts.iter_mut().zip(&layout.key) {
        *part = cells.iter().rfind(|(column, _)| column == key).map_or(*part, |cell| cell.1);
    }
}

fn join(parts: &[&str]) -> Result<Option<String>> {
    match key::join(parts.iter().map(|&part| Cow::Borrowed(part))) {
        Some(id) if id.len() > key::MAX_ID => {
            Err(Error::record(format_args!("the record has {}", key::too_long())))
        }
        id => Ok(id.map(Cow::into_owned)),
    }
}
