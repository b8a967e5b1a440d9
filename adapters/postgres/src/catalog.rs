//! The tables that the database offers, and what the role may do with each.

use std::collections::BTreeMap;
use std::rc::Rc;

use esa_sdk::{Error, Operations, Result, Structure};
use postgres_protocol::escape::escape_identifier;
use serde::Deserialize;

use crate::column::Column;
use crate::database::Database;
use crate::relations::{self, ForeignKey};
use crate::settings::Settings;
use crate::table::Table;
use crate::wire::Statement;

/// A row of `tables.sql`.
#[derive(Deserialize)]
pub struct Entry {
    pub oid: u32,
    schema: String,
    pub table: String,
    partitioned: bool,
    /// The primary key, or else the shortest unique one without nulls. Empty if there is neither.
    pub key: Vec<String>,
    filtered: bool,
    reachable: bool,
    readable: bool,
    may_insert: bool,
    may_update: bool,
    may_delete: bool,
}

impl Entry {
    /// The structure's name. It does not depend on the search path, or on which other tables exist.
    pub fn name(&self) -> String {
        let part = |name: &str| match name.contains(['.', '"']) || name.contains(char::is_control) {
            true => format!("{name:?}"),
            false => name.to_owned(),
        };
        match self.schema.as_str() {
            "public" => part(&self.table),
            schema => format!("{}.{}", part(schema), part(&self.table)),
        }
    }

    fn sql(&self) -> String {
        format!("{}.{}", escape_identifier(&self.schema), escape_identifier(&self.table))
    }

    fn structure(&self, Settings { address, database, .. }: &Settings) -> Structure {
        let mut operations = Operations::empty();
        operations.set(Operations::CREATE, self.may_insert);
        operations.set(Operations::UPDATE, self.may_update);
        operations.set(Operations::DELETE, self.may_delete);
        let origin = format!("{address}/{database}/{} by {}", self.name(), self.key.join(", "));
        Structure::new(self.name()).origin(origin).operations(operations).locks()
    }

    /// Why it cannot be synced.
    fn obstacle(&self, user: &str) -> Option<String> {
        let (table, role) = (self.sql(), escape_identifier(user));
        Some(if !self.reachable {
            let schema = escape_identifier(&self.schema);
            format!(
                "the role may not use its schema; run `GRANT USAGE ON SCHEMA {schema} TO {role}`"
            )
        } else if !self.readable {
            format!(
                "the role may not read it; run `GRANT SELECT ON {table} TO {role}`, or add `xmin` to \
                 the columns that it is granted"
            )
        } else if self.filtered {
            "its row-level security applies to the role, so a hidden row would look deleted; log in \
             as a role with BYPASSRLS"
                .to_owned()
        } else if self.key.is_empty() {
            "it needs a primary key, or a unique index on columns that are NOT NULL".to_owned()
        } else {
            return None;
        })
    }
}

pub struct Catalog {
    /// By the structure's name.
    entries: BTreeMap<String, Entry>,
}

impl Catalog {
    pub fn read(database: &Database) -> Result<Self> {
        let schemas = &database.settings.schemas;
        let query =
            Statement::new(include_str!("tables.sql")).with(serde_json::to_string(schemas)?);
        let entries: Vec<Entry> = database.documents(&query)?;
        let is_empty = |schema: &&String| entries.iter().all(|entry| entry.schema != **schema);
        if let Some(schema) = schemas.iter().find(is_empty) {
            return Err(Error::configuration(format_args!(
                "`params.schemas`: the database has no table in a schema `{schema}`"
            )));
        }
        Ok(Catalog { entries: entries.into_iter().map(|entry| (entry.name(), entry)).collect() })
    }

    pub fn structures(&self, settings: &Settings) -> Vec<Structure> {
        self.entries.values().map(|entry| entry.structure(settings)).collect()
    }

    pub fn describe(&self, database: &Database, structure: &str) -> Result<Rc<Table>> {
        let unfit =
            |why: &str| Error::configuration(format_args!("cannot sync `{structure}`: {why}"));
        let entry = self.entries.get(structure).ok_or_else(|| unfit("there is no such table"))?;
        if let Some(why) = entry.obstacle(&database.settings.user) {
            return Err(unfit(&why));
        }
        let about = |sql| Statement::new(sql).with(entry.oid);
        let columns: Vec<Column> = database.documents(&about(include_str!("columns.sql")))?;
        let place = |name: &String| match columns.iter().position(|column| column.name == *name) {
            None => Err(unfit(&format!("the role may not read its key column `{name}`"))),
            // Its values would be compared as another type, and not in the order of its index.
            Some(place) if !columns[place].comparable => Err(unfit(&format!(
                "the type of its key column `{name}` is not on the role's `search_path`"
            ))),
            Some(place) => Ok(place),
        };
        let key = entry.key.iter().map(place).collect::<Result<Vec<_>>>()?;
        let foreign: Vec<ForeignKey> =
            database.documents(&about(include_str!("foreign_keys.sql")))?;
        let target = |oid| self.entries.values().find(|entry| entry.oid == oid);
        Ok(Rc::new(Table {
            oid: entry.oid,
            sql: entry.sql(),
            // A table that inherits from it has a key of its own, and is a structure of its own.
            from: format!("{}{} AS t", if entry.partitioned { "" } else { "ONLY " }, entry.sql()),
            references: relations::references(&foreign, &columns, target),
            send_serials: database.settings.send_serials,
            columns,
            key,
        }))
    }
}
