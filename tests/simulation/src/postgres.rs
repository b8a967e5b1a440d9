//! PostgreSQL as the database under test.

use std::path::Path;
use std::sync::Arc;

use esa_model::adapter::Access;
use esa_model::store::Store;
use esa_model::table::OWN_KEY;
use esa_servers::Client;
use esa_store::{Address, PostgresStore};

use crate::database::{Database, Row, literal, literals};
use crate::scenario::TableKind;
use crate::thing::{FIELDS, SYSTEMS, TABLE, TAG, Tag, Values, flag_column, parse_tag};

pub struct Postgres {
    application: Client,
    store: Arc<PostgresStore>,
    key: &'static str,
}

impl Postgres {
    /// Empties the database first.
    pub fn create(database: &esa_servers::Database, kind: TableKind) -> Box<dyn Database> {
        let application = database.connect().expect("a connection");
        let mut sql = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;".to_owned();
        if kind == TableKind::Existing {
            let flags = [0, 1, 2].map(|system| flag_column(system) + " boolean").join(", ");
            sql += &format!(
                "CREATE TABLE {TABLE} (id serial PRIMARY KEY, tag text, x text, y text, {flags})"
            );
        }
        application.run(&sql).expect("the application's table");
        let address = Address::parse(&database.url, Path::new("")).expect("a URL");
        let store = Arc::new(PostgresStore::open(&address, Access::AsGranted).expect("the store"));
        Box::new(Postgres {
            application,
            store,
            key: if kind == TableKind::Own { OWN_KEY } else { "id" },
        })
    }

    /// An application that chooses keys itself also moves the sequence past them.
    fn execute(&self, sql: &str) {
        let key = self.key;
        let sequence = format!("pg_get_serial_sequence('{TABLE}', '{key}')");
        let pass = format!(
            "SELECT setval({sequence}, greatest(max({key}), nextval({sequence}))) FROM {TABLE}"
        );
        self.application.run(&format!("{sql}; {pass}")).expect("the application's statement");
    }

    fn insert_row(&self, row: &Row) -> String {
        let flags = || (0..SYSTEMS.len()).filter(|system| row.flagged[*system]);
        let names: String = flags().map(|system| format!(", {}", flag_column(system))).collect();
        let (values, set) = (literals(row.tag, &row.values), ", true".repeat(flags().count()));
        format!(
            "INSERT INTO {TABLE} ({}, tag, x, y{names}) VALUES ({}, {values}{set})",
            self.key, row.key
        )
    }
}

impl Database for Postgres {
    fn store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    fn rows(&self) -> Option<Vec<Row>> {
        let flags =
            [0, 1, 2].map(|system| format!("to_json(r) ->> '{}'", flag_column(system))).join(", ");
        let (key, [x, y]) = (self.key, FIELDS);
        let sql = format!(
            "SELECT {key}, {TAG}, '=' || {x}, '=' || {y}, {flags} FROM {TABLE} AS r ORDER BY 1"
        );
        let row = |line: &String| {
            let cells: Vec<&str> = line.split('|').collect();
            Row {
                key: cells[0].parse().expect("a whole number"),
                tag: parse_tag(cells[1]),
                values: [2, 3].map(|at| cells[at].strip_prefix('=').map(str::to_owned)),
                flagged: [4, 5, 6].map(|at| cells[at] == "true"),
            }
        };
        Some(self.application.run(&sql).ok()?.iter().map(row).collect())
    }

    fn insert(&self, tag: Tag, values: &Values) {
        self.execute(&format!(
            "INSERT INTO {TABLE} (tag, x, y) VALUES ({})",
            literals(tag, values)
        ));
    }

    fn update(&self, key: i64, [x, y]: &Values) {
        let (x, y) = (literal(x), literal(y));
        self.execute(&format!("UPDATE {TABLE} SET x = {x}, y = {y} WHERE {} = {key}", self.key));
    }

    fn delete(&self, key: i64) {
        self.execute(&format!("DELETE FROM {TABLE} WHERE {} = {key}", self.key));
    }

    fn change_key(&self, key: i64, new: i64) {
        self.execute(&format!("UPDATE {TABLE} SET {0} = {new} WHERE {0} = {key}", self.key));
    }

    fn replace(&self, row: &Row) {
        let set = "tag = excluded.tag, x = excluded.x, y = excluded.y";
        self.execute(&format!(
            "{} ON CONFLICT ({}) DO UPDATE SET {set}",
            self.insert_row(row),
            self.key
        ));
    }

    fn reload(&self, key: i64, row: &Row) {
        self.execute(&format!(
            "DELETE FROM {TABLE} WHERE {} = {key}; {}",
            self.key,
            self.insert_row(row)
        ));
    }

    fn displace(&self, key: i64, tag: Tag, values: &Values) {
        self.reload(key, &Row { key, tag, values: values.clone(), flagged: Default::default() });
    }
}
