//! Reads and writes the rows of a user's table.

use std::borrow::Cow;

use anyhow::{Context, Result};
use esa_model::change::RowWrite;
use esa_model::link::{Key, Row};
use esa_model::table::{Column, Layout};
use esa_model::value::{Kind, Owned, Value};
use rusqlite::{Connection, ErrorCode};

use super::catalog::Table;
use super::children::ChildTable;
use super::related;
use super::sql::{join, placeholders, quote};
use super::values::{self, Affinity, bind_all};

/// The database will not take this row, though it may take others.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// Tells a row's fault from the database's, such as a full disk.
pub fn blame_row(error: rusqlite::Error) -> anyhow::Error {
    use ErrorCode::{ConstraintViolation, TooBig, TypeMismatch};
    match error.sqlite_error_code() {
        Some(ConstraintViolation | TypeMismatch | TooBig) => Refused(error.to_string()).into(),
        _ => error.into(),
    }
}

struct Target {
    name: String,
    quoted: String,
    kind: Kind,
    affinity: Affinity,
    in_key: bool,
    is_real: bool,
}

pub struct RowTable {
    pub table: Table,
    pub layout: Layout,
    pub name: String,
    pub children: Vec<ChildTable>,
    /// The mapped columns, then the flag.
    targets: Vec<Target>,
    select: String,
    /// Of all the targets, as most are.
    insert_all: String,
    by_key: String,
    key_list: String,
    /// Keeps a constraint's own `ON CONFLICT REPLACE` from removing another row on our behalf.
    or_abort: &'static str,
}

impl RowTable {
    pub fn new(table: Table, layout: &Layout) -> Self {
        let mapped =
            layout.columns.iter().map(|column| (&column.name, column.kind, column.is_real()));
        let targets: Vec<Target> = mapped
            .chain(layout.flag.iter().map(|flag| (flag, Kind::Bool, true)))
            .map(|(name, kind, is_real)| {
                let position = table.position(name).filter(|_| is_real);
                Target {
                    name: name.clone(),
                    // Only a dry run meets a column that is still to be added.
                    quoted: position.map_or("NULL".to_owned(), |_| quote(name)),
                    kind,
                    is_real,
                    affinity: position.map_or(Affinity::None, |at| table.affinities[at]),
                    in_key: table.info.key.iter().any(|part| part.eq_ignore_ascii_case(name)),
                }
            })
            .collect();
        let name = quote(&table.info.name);
        let by_key = join(&table.key, " AND ", |_, part| {
            format!("{} = ? COLLATE {}", quote(&part.name), quote(&part.collation))
        });
        let columns = join(&targets, ", ", |_, target| target.quoted.clone());
        // A table that is still to be created has no rows, nor the filter's columns.
        let filter =
            layout.filter.as_ref().filter(|_| table.info.name.eq_ignore_ascii_case(&layout.table));
        let admitted = filter.map_or("1".to_owned(), |filter| {
            format!("CASE WHEN {} THEN 1 ELSE 0 END", related::condition(filter))
        });
        let or_abort = if table.resolves_conflicts { " OR ABORT" } else { "" };
        RowTable {
            insert_all: insert_statement(or_abort, &name, &columns, targets.len()),
            children: Vec::new(),
            select: format!("SELECT {columns}, {admitted} FROM {name} WHERE {by_key}"),
            key_list: join(&table.key, ", ", |_, part| quote(&part.name)),
            or_abort,
            layout: layout.clone(),
            table,
            name,
            targets,
            by_key,
        }
    }

    pub fn columns(&self) -> &[Column] {
        &self.layout.columns
    }

    /// The flag column as SQL.
    pub fn flag(&self) -> Option<&str> {
        self.targets.get(self.columns().len()).map(|target| target.quoted.as_str())
    }

    pub fn get(&self, conn: &Connection, key: &Key) -> Result<Option<Row>> {
        let mut select = conn.prepare_cached(&self.select)?;
        bind_all(&mut select, &key.0)?;
        let mut rows = select.raw_query();
        let doing = || match self.layout.filter {
            Some(_) => format!("cannot read the row {key}, or evaluate the filter for it"),
            None => format!("cannot read the row {key}"),
        };
        let Some(found) = rows.next().with_context(doing)? else { return Ok(None) };
        let mut row = values::read(found, 0..self.targets.len())?;
        if self.layout.filter.is_some() {
            row.push(Value::Bool(found.get(self.targets.len())?));
        }
        for children in &self.children {
            row[children.index] = children.value(conn, key)?;
        }
        Ok(Some(Row(row)))
    }

    /// Whether a write may be followed by more queue entries than its own.
    pub fn has_echoes(&self) -> bool {
        self.table.has_foreign_triggers || !self.children.is_empty()
    }

    /// Whether a write changes only the values that it gives, and takes no key away.
    pub fn is_plain(&self, write: &RowWrite) -> bool {
        match write {
            _ if self.has_echoes() => false,
            RowWrite::Update { set, .. } => {
                !set.iter().any(|(index, _)| self.targets[*index].in_key)
            }
            write => *write != RowWrite::Delete,
        }
    }

    /// Those of a write's values that have a column.
    fn real<'a>(&self, values: &'a [(usize, Owned)]) -> Cow<'a, [(usize, Owned)]> {
        match self.children.is_empty() {
            true => values.into(),
            false => {
                values.iter().filter(|(index, _)| self.targets[*index].is_real).cloned().collect()
            }
        }
    }

    /// Every column that an insert can set, mapped or not.
    pub fn whole(&self, conn: &Connection, key: &Key) -> Result<Vec<(String, Owned)>> {
        let stored = || self.table.info.columns.iter().filter(|column| !column.generated);
        let columns = join(stored(), ", ", |_, column| quote(&column.name));
        let sql = format!("SELECT {columns} FROM {} WHERE {}", self.name, self.by_key);
        let mut select = conn.prepare_cached(&sql)?;
        bind_all(&mut select, &key.0)?;
        let mut rows = select.raw_query();
        let values = rows.next()?.map(|row| values::read(row, 0..stored().count())).transpose()?;
        Ok(stored().map(|column| column.name.clone()).zip(values.unwrap_or_default()).collect())
    }

    fn fitted<'a>(&self, values: &'a [(usize, Owned)]) -> Result<Vec<Value<'a>>> {
        let fit = |(index, value): &'a (usize, Owned)| {
            let Target { name, kind, affinity, .. } = &self.targets[*index];
            values::fit(value, *kind, *affinity)
                .map_err(|why| Refused(format!("column `{name}`: {why}")).into())
        };
        values.iter().map(fit).collect()
    }

    pub fn insert(&self, conn: &Connection, values: &[(usize, Owned)]) -> Result<Key> {
        let values = &*self.real(values);
        if values.iter().map(|(index, _)| *index).eq(0..self.targets.len()) {
            return self.insert_by(conn, &self.insert_all, &self.fitted(values)?);
        }
        let columns = join(values, ", ", |_, (index, _)| self.targets[*index].quoted.clone());
        self.insert_into(conn, &columns, &self.fitted(values)?)
    }

    /// Puts a row back as it was, less the columns that have been dropped since.
    pub fn reinsert(&self, conn: &Connection, row: &[(String, Owned)]) -> Result<Key> {
        let kept = || row.iter().filter(|(name, _)| self.table.position(name).is_some());
        let values: Vec<Value> = kept().map(|(_, value)| value.borrowed()).collect();
        self.insert_into(conn, &join(kept(), ", ", |_, (name, _)| quote(name)), &values)
    }

    fn insert_into(&self, conn: &Connection, columns: &str, values: &[Value]) -> Result<Key> {
        self.insert_by(
            conn,
            &insert_statement(self.or_abort, &self.name, columns, values.len()),
            values,
        )
    }

    fn insert_by(&self, conn: &Connection, sql: &str, values: &[Value]) -> Result<Key> {
        if self.table.key_is_rowid {
            self.execute(conn, sql, values)?;
            return Ok(Key(vec![Value::Int(conn.last_insert_rowid())]));
        }
        self.returning_key(conn, sql, values)
    }

    /// Answers with the row's key, which may be among what is set.
    pub fn update(&self, conn: &Connection, key: &Key, set: &[(usize, Owned)]) -> Result<Key> {
        let (RowTable { name, or_abort, by_key, .. }, set) = (self, &*self.real(set));
        if set.is_empty() {
            return Ok(key.clone());
        }
        let columns =
            join(set, ", ", |_, (index, _)| format!("{} = ?", self.targets[*index].quoted));
        let sql = format!("UPDATE{or_abort} {name} SET {columns} WHERE {by_key}");
        let mut values = self.fitted(set)?;
        values.extend(key.0.iter().map(Value::borrowed));
        if set.iter().any(|(index, _)| self.targets[*index].in_key) {
            return self.returning_key(conn, &sql, &values);
        }
        self.execute(conn, &sql, &values)?;
        Ok(key.clone())
    }

    pub fn delete(&self, conn: &Connection, key: &Key) -> Result<()> {
        self.execute(conn, &format!("DELETE FROM {} WHERE {}", self.name, self.by_key), &key.0)
    }

    fn execute(&self, conn: &Connection, sql: &str, values: &[Value]) -> Result<()> {
        let mut statement = conn.prepare_cached(sql)?;
        bind_all(&mut statement, values).map_err(blame_row)?;
        match statement.raw_execute().map_err(blame_row)? {
            0 => Err(skipped()),
            _ => Ok(()),
        }
    }

    fn returning_key(&self, conn: &Connection, sql: &str, values: &[Value]) -> Result<Key> {
        let mut statement = conn.prepare_cached(&format!("{sql} RETURNING {}", self.key_list))?;
        bind_all(&mut statement, values).map_err(blame_row)?;
        let mut rows = statement.raw_query();
        let row = rows.next().map_err(blame_row)?.ok_or_else(skipped)?;
        let key = values::read_key(row, 0, self.table.key.len())?;
        // Foreign keys are checked when the statement ends.
        rows.next().map_err(blame_row)?;
        key.ok_or_else(|| Refused(format!("its key ({}) would be null", self.key_list)).into())
    }
}

fn insert_statement(or_abort: &str, table: &str, columns: &str, count: usize) -> String {
    match count {
        0 => format!("INSERT{or_abort} INTO {table} DEFAULT VALUES"),
        n => format!("INSERT{or_abort} INTO {table} ({columns}) VALUES ({})", placeholders(n)),
    }
}

fn skipped() -> anyhow::Error {
    Refused("a trigger on the table skipped the write".into()).into()
}
