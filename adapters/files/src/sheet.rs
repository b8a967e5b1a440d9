//! One structure during a cycle: checks each write, queues it, and answers for it later.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::rc::Rc;

use esa_sdk::{Error, NewRecord, Record, Result, Revision, Value, Values};

use crate::batch::Change;
use crate::key::{self, Keys};
use crate::queue::Queue;
use crate::survey::Surveyor;
use crate::ticket::Ticket;
use crate::verdict::{self, parse_version};
use crate::{Columns, File, Format, Outcome, Source, keying, rewrite, search};

pub struct Sheet<F: Format> {
    pub file: File,
    surveyor: Surveyor<F>,
    queue: Queue<F>,
    /// The layout that the open batch's writes were checked against.
    format: Option<Rc<F>>,
    /// Covers the keys of this cycle's writes, and those of the file once it has been surveyed.
    keys: Keys,
    knows_file_keys: bool,
}

impl<F: Format> Sheet<F> {
    pub fn new(file: File) -> Self {
        let (surveyor, queue, keys) = Default::default();
        Sheet { file, surveyor, queue, format: None, keys, knows_file_keys: false }
    }

    /// Frees the index, which the next use builds again.
    pub fn rest(&mut self) {
        self.surveyor = Surveyor::Idle;
        self.knows_file_keys = false;
    }

    pub fn read(&mut self, ids: &[String], mapped: &[String]) -> Outcome<Vec<Result<Record>>> {
        self.surveyor.with(&self.file, |survey| search::read(survey, ids, mapped))
    }

    /// The ID that the values spell, or else a new one.
    pub fn choose_id(&mut self, values: &Values) -> Outcome<String> {
        let format = self.format()?;
        let columns = format.columns();
        let mut parts = key_parts(columns, values, vec![String::new(); columns.key.len()])?;
        let last = parts.len() - 1;
        self.keys.reserve(&parts[last]);
        if let Some(id) = join(&parts)? {
            return Ok(id);
        }
        if !self.knows_file_keys {
            let known = self.surveyor.with(&self.file, |survey| Ok(keying::known_keys(survey)?))?;
            self.keys = known.above(self.keys.highest);
            self.knows_file_keys = true;
        }
        let random = || u128::from(RandomState::new().hash_one(()));
        parts[last] = self.keys.next(random() << 64 | random());
        Ok(join(&parts)?.unwrap_or_default())
    }

    pub fn create(&mut self, NewRecord { id, mut values, .. }: NewRecord) -> Outcome<Error> {
        let format = self.format()?;
        let columns = format.columns();
        let id = id.map_or_else(|| self.choose_id(&values), Ok)?;
        let misfit =
            || Error::record(format_args!("the record's key does not spell its ID {id:?}"));
        let chosen = key::split(&id, columns.key.len()).ok_or_else(misfit)?;
        let sent = key_parts(columns, &values, vec![String::new(); chosen.len()])?;
        let has_new_key = match join(&sent)? {
            Some(spelled) if spelled != id => return Err(misfit().into()),
            spelled => spelled.is_none(),
        };
        if has_new_key {
            set_key(&*format, &chosen, &mut values);
        }
        self.keys.reserve(&chosen[chosen.len() - 1]);
        let ticket = self.enqueue(None, Some(&id), &Revision::UNKNOWN, &values)?;
        Ok(Ticket { has_new_key, ..ticket }.delay())
    }

    pub fn update(&mut self, id: &str, last_seen: &Revision, values: &Values) -> Outcome<Error> {
        let format = self.format()?;
        let columns = format.columns();
        let old = key::split(id, columns.key.len()).ok_or(Error::NotFound)?;
        let parts = key_parts(columns, values, old)?;
        let new_id = join(&parts)?.ok_or_else(|| {
            Error::field(&columns.names[columns.last_key()], "a row's key cannot be emptied")
        })?;
        self.keys.reserve(&parts[parts.len() - 1]);
        Ok(self.enqueue(Some(id), Some(&new_id), last_seen, values)?.delay())
    }

    pub fn delete(&mut self, id: &str, last_seen: &Revision) -> Outcome<Error> {
        Ok(self.enqueue(Some(id), None, last_seen, &Values::new())?.delay())
    }

    pub fn check(&mut self, token: &str) -> Result<Record> {
        let unknown = || Error::fatal(format_args!("no delayed write has the token {token:?}"));
        let ticket = Ticket::parse(token).ok_or_else(unknown)?;
        let verdict = self.queue.check(ticket.number, &self.file, &mut self.surveyor)?;
        let verdict = verdict.ok_or_else(|| ticket.delay())?;
        let format = self.format()?;
        let columns = format.columns();
        let version = verdict.map_err(|refusal| refusal.word(&self.file, columns, ticket.id))?;
        let mut record = verdict::record(ticket.id, version);
        if ticket.has_new_key {
            let parts = key::split(ticket.id, columns.key.len()).unwrap_or_default();
            set_key(&*format, &parts, &mut record.values);
        }
        for (column, cell) in ticket.respelled {
            let name = columns.names.get(column).ok_or_else(unknown)?;
            record.values.set(name, format.spelled(column, &cell));
        }
        Ok(record)
    }

    /// Remembers the keys that were handed out or written.
    pub fn finish(&self) -> Result<()> {
        keying::remember(&self.file, &self.keys)
    }

    /// It is read once in a cycle. A rewrite finds the columns again by their names.
    fn format(&mut self) -> Outcome<Rc<F>> {
        if let Some(format) = &self.format {
            return Ok(format.clone());
        }
        let format = Source::open(&self.file)?.format()?;
        Ok(self.format.insert(Rc::new(format)).clone())
    }

    fn enqueue<'a>(
        &mut self,
        from: Option<&'a str>,
        to: Option<&'a str>,
        last_seen: &Revision,
        values: &Values,
    ) -> Outcome<Ticket<'a>> {
        let format = self.format()?;
        let columns = format.columns();
        let (mut cells, mut respelled, mut growth) = (Vec::new(), Vec::new(), 0);
        for (name, value) in values.iter() {
            let column = columns.column(&self.file, name)?;
            let mut cell = format.cell(column, value)?;
            if !columns.key.contains(&column)
                && let Some(stored) = format.respell(column, &cell)
            {
                respelled.push((column, stored.clone()));
                cell = stored.into();
            }
            growth += format.growth(&self.file, column, &cell)?;
            cells.push((column, cell));
        }
        if self.queue.is_between_batches() {
            rewrite::check_permitted(&self.file)?;
        }
        let last_seen = last_seen.version.as_deref().map(parse_version);
        let cells = cells.iter().map(|(column, cell)| (*column, &**cell)).collect();
        let change = Change { from, to, last_seen, growth, cells };
        let number = self.queue.push(&columns.names, &change)?;
        self.queue.relieve(&self.file, &mut self.surveyor);
        Ok(Ticket { number, has_new_key: false, respelled, id: to.or(from).unwrap_or_default() })
    }
}

/// Lays the values that belong to the key over its parts.
fn key_parts(columns: &Columns, values: &Values, mut parts: Vec<String>) -> Result<Vec<String>> {
    for (part, &column) in parts.iter_mut().zip(&columns.key) {
        let name = &columns.names[column];
        let unfit = || Error::field(name, "a key is made of text or numbers");
        *part = match values.get(name) {
            None => continue,
            Some(Value::Null) => String::new(),
            Some(Value::Integer(number)) => number.to_string(),
            Some(Value::Decimal(digits)) => key::number(digits).to_owned(),
            Some(other) => other.as_text().ok_or_else(unfit)?.to_owned(),
        };
    }
    Ok(parts)
}

fn set_key(format: &impl Format, parts: &[String], values: &mut Values) {
    let columns = format.columns();
    for (&column, part) in columns.key.iter().zip(parts) {
        values.set(&columns.names[column], format.spelled(column, part));
    }
}

fn join(parts: &[String]) -> Result<Option<String>> {
    match key::join(parts.iter().map(Cow::from)) {
        Some(id) if id.len() > key::MAX_ID => {
            Err(Error::record(format_args!("the record has {}", key::too_long())))
        }
        id => Ok(id.map(Cow::into_owned)),
    }
}
