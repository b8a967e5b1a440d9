//! The database under test: its store, and a second connection for the application. Another kind of
//! database joins the simulation by implementing [`Database`].

use std::path::Path;
use std::sync::Arc;

use esa_model::adapter::Access;
use esa_model::store::Store;
use esa_model::table::OWN_KEY;
use esa_store::SqliteStore;
use rusqlite::Connection;

use crate::scenario::TableKind;
use crate::thing::{FIELDS, SYSTEMS, TABLE, TAG, Tag, Values, flag_column, parse_tag, tag_text};

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub key: i64,
    pub tag: Tag,
    pub values: Values,
    /// For each system.
    pub flagged: [bool; SYSTEMS.len()],
}

/// Each write is one transaction of the application, and panics if the database refuses it.
pub trait Database: Send {
    fn store(&self) -> Arc<dyn Store>;
    /// In the order of their keys; none while there is no table.
    fn rows(&self) -> Option<Vec<Row>>;
    fn insert(&self, tag: Tag, values: &Values);
    fn update(&self, key: i64, values: &Values);
    fn delete(&self, key: i64);
    fn change_key(&self, key: i64, new: i64);
    /// Writes the whole row anew under its key.
    fn replace(&self, row: &Row);
    /// Deletes the row and inserts it again under another key.
    fn reload(&self, key: i64, row: &Row);
    /// Inserts a row in such a way that the row `key` has to go.
    fn displace(&self, key: i64, tag: Tag, values: &Values);
}

pub struct Sqlite {
    application: Connection,
    store: Arc<SqliteStore>,
    kind: TableKind,
    _folder: tempfile::TempDir,
}

impl Sqlite {
    pub fn create(kind: TableKind) -> Box<dyn Database> {
        // On a disk, a history would spend most of its time waiting for commits.
        let folder = match Path::new("/dev/shm") {
            memory if memory.is_dir() => tempfile::tempdir_in(memory),
            _ => tempfile::tempdir(),
        };
        let folder = folder.expect("a temporary folder");
        let path = folder.path().join("esa.db");
        let store = Arc::new(SqliteStore::open(&path, Access::AsGranted).expect("the store"));
        let application = Connection::open(&path).expect("a new database");
        if kind == TableKind::Existing {
            let flags = [0, 1, 2].map(|system| flag_column(system) + " BOOLEAN").join(", ");
            let sql = format!(
                "CREATE TABLE {TABLE} (id INTEGER PRIMARY KEY, tag TEXT, x TEXT, y TEXT,
                                       seat INTEGER UNIQUE, {flags})"
            );
            application.execute_batch(&sql).expect("the application's table");
        }
        Box::new(Sqlite { application, store, kind, _folder: folder })
    }

    fn key(&self) -> &'static str {
        if self.kind == TableKind::Own { OWN_KEY } else { "id" }
    }

    fn execute(&self, sql: &str) {
        if let Err(error) = self.application.execute_batch(&format!("BEGIN; {sql}; COMMIT")) {
            panic!("the application's statement failed: {error}: {sql}");
        }
    }

    fn insert_row(&self, verb: &str, row: &Row) -> String {
        let flags = || (0..SYSTEMS.len()).filter(|system| row.flagged[*system]);
        let names: String = flags().map(|system| format!(", {}", flag_column(system))).collect();
        format!(
            "{verb} INTO {TABLE} ({}, tag, x, y{names}) VALUES ({}, {}{})",
            self.key(),
            row.key,
            literals(row.tag, &row.values),
            ", 1".repeat(flags().count())
        )
    }
}

pub fn literal(value: &Option<String>) -> String {
    value.as_ref().map_or("NULL".to_owned(), |text| format!("'{text}'"))
}

pub fn literals(tag: Tag, [x, y]: &Values) -> String {
    format!("'{}', {}, {}", tag_text(tag), literal(x), literal(y))
}

impl Database for Sqlite {
    fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    fn rows(&self) -> Option<Vec<Row>> {
        let sql = format!("SELECT * FROM {TABLE} ORDER BY 1");
        let mut select = self.application.prepare_cached(&sql).ok()?;
        let flags = [0, 1, 2].map(flag_column);
        let rows = select.query_map([], |row| {
            Ok(Row {
                key: row.get(0)?,
                tag: parse_tag(row.get_ref(TAG)?.as_str()?),
                values: [row.get(FIELDS[0])?, row.get(FIELDS[1])?],
                flagged: flags.each_ref().map(|flag| row.get(flag.as_str()) == Ok(true)),
            })
        });
        Some(rows.and_then(Iterator::collect).expect("the table's rows"))
    }

    fn insert(&self, tag: Tag, values: &Values) {
        self.execute(&format!(
            "INSERT INTO {TABLE} (tag, x, y) VALUES ({})",
            literals(tag, values)
        ));
    }

    fn update(&self, key: i64, [x, y]: &Values) {
        let (x, y) = (literal(x), literal(y));
        self.execute(&format!("UPDATE {TABLE} SET x = {x}, y = {y} WHERE {} = {key}", self.key()));
    }

    fn delete(&self, key: i64) {
        self.execute(&format!("DELETE FROM {TABLE} WHERE {} = {key}", self.key()));
    }

    fn change_key(&self, key: i64, new: i64) {
        self.execute(&format!("UPDATE {TABLE} SET {0} = {new} WHERE {0} = {key}", self.key()));
    }

    fn replace(&self, row: &Row) {
        self.execute(&self.insert_row("REPLACE", row));
    }

    fn reload(&self, key: i64, row: &Row) {
        let insert = self.insert_row("INSERT", row);
        self.execute(&format!("DELETE FROM {TABLE} WHERE {} = {key}; {insert}", self.key()));
    }

    fn displace(&self, key: i64, tag: Tag, values: &Values) {
        let values = literals(tag, values);
        self.execute(&match self.kind {
            TableKind::Own => format!(
                "DELETE FROM {TABLE} WHERE {OWN_KEY} = {key};
                 INSERT INTO {TABLE} ({OWN_KEY}, tag, x, y) VALUES ({key}, {values})"
            ),
            TableKind::Existing => format!(
                "UPDATE {TABLE} SET seat = {tag} WHERE id = {key};
                 REPLACE INTO {TABLE} (seat, tag, x, y) VALUES ({tag}, {values})"
            ),
        });
    }
}
