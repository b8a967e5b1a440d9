//! A database with a table `people`, a store on it, and the application beside it.

use std::path::Path;
use std::sync::Arc;

use esa_model::adapter::Access;
use esa_model::change::{Change, Expect, Fate, Outcome, RowWrite};
use esa_model::link::{Key, Link, LinkNo, Standing};
use esa_model::state::MappingState;
use esa_model::store::{Lease, Mapped, Store};
use esa_model::table::{Column, Layout};
use esa_model::tokens::TokenStore;
use esa_model::value::{Kind, Value};
use esa_servers::Database;
use esa_store::{Address, PostgresStore, PostgresTokens, SqliteStore, SqliteTokens};

pub enum Rig {
    Sqlite(tempfile::TempDir),
    Postgres(Database, Box<Address>),
}

impl Rig {
    pub fn sqlite() -> Rig {
        Rig::Sqlite(tempfile::tempdir().unwrap())
    }

    pub fn postgres(url: fn(&Database) -> &String) -> Option<Rig> {
        let database = esa_servers::database()?;
        let address = Address::parse(url(&database), Path::new("")).unwrap();
        Some(Rig::Postgres(database, Box::new(address)))
    }

    pub fn store(&self, access: Access) -> Box<dyn Store> {
        match self {
            Rig::Sqlite(folder) => {
                Box::new(SqliteStore::open(&folder.path().join("db"), access).unwrap())
            }
            Rig::Postgres(_, address) => Box::new(PostgresStore::open(address, access).unwrap()),
        }
    }

    pub fn tokens(&self) -> Box<dyn TokenStore> {
        match self {
            Rig::Sqlite(folder) => Box::new(SqliteTokens::new(folder.path().join("db"))),
            Rig::Postgres(_, address) => Box::new(PostgresTokens::new((**address).clone())),
        }
    }

    #[track_caller]
    pub fn execute(&self, sql: &str) {
        match self {
            Rig::Sqlite(folder) => rusqlite::Connection::open(folder.path().join("db"))
                .unwrap()
                .execute_batch(sql)
                .unwrap(),
            Rig::Postgres(database, _) => drop(database.connect().unwrap().run(sql).unwrap()),
        }
    }

    /// Rows 1 to `count` are named `name N`, and have the links and the IDs of those numbers.
    pub fn synced(&self, count: i64) -> (Lease, Arc<dyn Mapped>) {
        self.execute(
            "CREATE TABLE people (pk integer PRIMARY KEY, name text UNIQUE CHECK (name != 'bad'))",
        );
        let store = self.store(Access::AsGranted);
        let lease = store.lease("crm", &|| {}).unwrap();
        let mapped = store.open(Some(&lease), &layout(), &MappingState::default()).unwrap();
        let changes: Vec<_> = (1..=count).map(|pk| insert(pk, &format!("name {pk}"))).collect();
        let numbers: Vec<_> = (1..=count as LinkNo).map(Outcome::Applied).collect();
        assert_eq!(apply(&*mapped, &changes), numbers);
        (lease, mapped)
    }
}

pub fn layout() -> Layout {
    let column = |name: &str, kind, slot| Column { slot, ..Column::new(name, kind) };
    let columns = vec![column("pk", Kind::Int, 0), column("name", Kind::Text, 1)];
    Layout { system: "crm".into(), ..Layout::bare("people", columns) }
}

pub fn key(pk: i64) -> Key {
    Key(vec![Value::Int(pk)])
}

pub fn apply(mapped: &dyn Mapped, changes: &[Change]) -> Vec<Outcome> {
    mapped.apply(1, &changes.iter().collect::<Vec<_>>()).unwrap()
}

pub fn insert(pk: i64, name: &str) -> Change {
    let link = Link { id: Some(pk.to_string()), standing: Standing::Paired, ..Link::default() };
    let row = RowWrite::Insert(vec![(0, Value::Int(pk)), (1, name.to_owned().into())]);
    Change { fate: Fate::Save, row, ..Change::notes(link) }
}

/// Planned on the link and its row as they are now.
pub fn rename(mapped: &dyn Mapped, no: LinkNo, name: &str) -> Change {
    let link = mapped.by_no(&[no]).unwrap().remove(0).unwrap();
    let row = mapped.rows(&[link.key.as_ref().unwrap()], usize::MAX).unwrap().remove(0);
    let expect = Expect { key: link.key.clone(), row };
    let row = RowWrite::Update { set: vec![(1, name.to_owned().into())], quiet: Vec::new() };
    Change { fate: Fate::Save, expect, row, ..Change::notes(link) }
}

/// The keys of links 1 to `last`, with `-` for none.
pub fn keys(mapped: &dyn Mapped, last: LinkNo) -> String {
    let links = mapped.by_no(&(1..=last).collect::<Vec<_>>()).unwrap().into_iter();
    let keys = links.map(|link| link.unwrap().key.map_or("-".to_owned(), |key| key.to_string()));
    keys.collect::<Vec<_>>().join(" ")
}

/// What the queue points at, each thing once.
pub fn queued(mapped: &dyn Mapped) -> Vec<String> {
    let entries = mapped.queued(0, 1000).unwrap().into_iter();
    let named = entries.map(|entry| match entry.link {
        Some(no) => format!("link {no}"),
        None => format!("row {}", entry.key.unwrap()),
    });
    named.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
