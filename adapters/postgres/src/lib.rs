//! The `postgres` adapter: each table of a PostgreSQL database is a structure.

mod catalog;
mod column;
mod database;
mod deletions;
mod exact;
mod failure;
mod history;
mod id;
mod listing;
mod login;
mod lookup;
mod numbering;
mod queue;
mod relations;
mod selection;
mod settings;
mod statement;
mod table;
mod transaction;
mod types;
mod wire;
mod writes;

use std::collections::BTreeMap;
use std::rc::Rc;

use esa_sdk::{
    Adapter, Deletions, Error, Field, Listing, NewRecord, Parameter, Query, Record, Relation,
    Result, Revision, Session, Structure, Value, Values, Write,
};

use crate::catalog::Catalog;
use crate::database::Database;
use crate::deletions::Counter;
use crate::numbering::Numbering;
use crate::queue::Queue;
use crate::selection::Selection;
use crate::settings::Settings;
use crate::table::Table;

#[derive(Default)]
pub struct Postgres {
    /// It serves all cycles of a run.
    database: Option<Rc<Database>>,
    catalog: Option<Catalog>,
    in_use: BTreeMap<String, InUse>,
    dry_run: bool,
}

/// What a cycle keeps for one structure.
struct InUse {
    database: Rc<Database>,
    table: Rc<Table>,
    /// The fields and relations that the host maps: all, until a listing has told.
    mapped: Selection,
    queue: Queue,
    counter: Counter,
    numbering: Numbering,
}

esa_sdk::export!(Postgres);

impl Postgres {
    fn started(&self) -> Result<(&Rc<Database>, &Catalog)> {
        let started = self.database.as_ref().zip(self.catalog.as_ref());
        started.ok_or_else(|| Error::fatal("no cycle has been started"))
    }

    fn using(&mut self, structure: &str) -> Result<&mut InUse> {
        if !self.in_use.contains_key(structure) {
            let (database, catalog) = self.started()?;
            let table = catalog.describe(database, structure)?;
            let in_use = InUse {
                database: database.clone(),
                mapped: Selection::new(&table, |_| true),
                table,
                queue: Queue::default(),
                counter: Counter::default(),
                numbering: Numbering::default(),
            };
            self.in_use.insert(structure.to_owned(), in_use);
        }
        self.in_use.get_mut(structure).ok_or(Error::Unsupported)
    }

    fn delay(&mut self, structure: &str, write: Write) -> Result<Record> {
        let InUse { database, mapped, queue, counter, .. } = self.using(structure)?;
        *counter = Counter::default();
        Err(queue.delay(database, mapped, write))
    }
}

impl Adapter for Postgres {
    fn parameters(&mut self, _locale: &str) -> Result<Vec<Parameter>> {
        Ok(settings::parameters())
    }

    fn start_sync(&mut self, session: &Session) -> Result<()> {
        let database = match &mut self.database {
            Some(database) => database,
            unopened => unopened.insert(Rc::new(Database::open(Settings::read()?)?)),
        };
        self.catalog = Some(Catalog::read(database)?);
        self.in_use.clear();
        self.dry_run = session.dry_run;
        Ok(())
    }

    fn structures(&mut self, _locale: &str) -> Result<Vec<Structure>> {
        let (database, catalog) = self.started()?;
        Ok(catalog.structures(&database.settings))
    }

    fn fields(&mut self, structure: &str, _locale: &str) -> Result<Vec<Field>> {
        Ok(self.using(structure)?.table.fields())
    }

    fn relations(&mut self, structure: &str, _locale: &str) -> Result<Vec<Relation>> {
        Ok(self.using(structure)?.table.relations())
    }

    fn list(&mut self, query: &Query) -> Result<Listing> {
        let in_use = self.using(&query.structure)?;
        in_use.mapped = Selection::new(&in_use.table, |name| query.wants(name));
        listing::list(&in_use.database, &in_use.mapped, query.checkpoint.as_deref())
    }

    fn deleted(&mut self, query: &Query) -> Result<Deletions> {
        let in_use = self.using(&query.structure)?;
        in_use.counter = Counter::default();
        deletions::find(&in_use.database, &in_use.table, &query.structure)
    }

    fn count_range(&mut self, structure: &str, min: &str, max: &str) -> Result<u64> {
        let InUse { database, table, counter, .. } = self.using(structure)?;
        counter.count(database, table, min, max)
    }

    fn read(&mut self, structure: &str, id: &str) -> Result<Record> {
        self.read_many(structure, &[id.to_owned()])?.remove(0)
    }

    fn read_many(&mut self, structure: &str, ids: &[String]) -> Result<Vec<Result<Record>>> {
        let InUse { database, table, mapped, .. } = self.using(structure)?;
        // The host keeps unmapped fields too, to undo a deletion. NaN cannot cross, and must not fail a
        // record for a column that nobody maps.
        let less_unmapped_nan = |record: Record| {
            let crosses = |(name, value): &(String, Value)| {
                !matches!(value, Value::Float(number) if number.is_nan()) || mapped.has_field(name)
            };
            Record { values: Values::distinct(record.values.into_iter().filter(crosses)), ..record }
        };
        let records = lookup::some(database, &Selection::new(table, |_| true), ids)?;
        Ok(records.into_iter().map(|record| record.map(less_unmapped_nan)).collect())
    }

    fn choose_id(&mut self, structure: &str, values: &Values) -> Result<Option<String>> {
        // Drawing from a sequence moves it.
        if self.dry_run {
            return Ok(None);
        }
        let InUse { database, table, numbering, .. } = self.using(structure)?;
        numbering.choose(database, table, values)
    }

    fn create(&mut self, structure: &str, new: NewRecord) -> Result<Record> {
        self.delay(structure, Write::Create(new))
    }

    fn update(
        &mut self,
        structure: &str,
        id: &str,
        seen: &Revision,
        changes: Values,
    ) -> Result<Record> {
        self.delay(structure, Write::Update { id: id.to_owned(), last_seen: seen.clone(), changes })
    }

    fn delete(&mut self, structure: &str, id: &str, seen: &Revision) -> Result<()> {
        self.delay(structure, Write::Delete { id: id.to_owned(), last_seen: seen.clone() })
            .map(drop)
    }

    fn check_delayed(&mut self, structure: &str, token: &str) -> Result<Record> {
        let InUse { database, mapped, queue, .. } = self.using(structure)?;
        queue.check(database, mapped, token)
    }
}
