//! Readies a mapping for a run: its table, columns, bookkeeping and triggers.

use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Context, Result, ensure};
use esa_model::state::MappingState;
use esa_model::table::{Layout, OWN_KEY};
use rusqlite::Connection;

use super::catalog::{self, Table};
use super::children::ChildTable;
use super::connection::Session;
use super::links::LinkTable;
use super::mapped::MappedTable;
use super::mappings::{self, Tables};
use super::rows::RowTable;
use super::sql::quote;
use super::{capture, references, values};

pub fn open(session: Session, layout: &Layout, state: &MappingState) -> Result<MappedTable> {
    let (tables, table) = match session.can_write() {
        true => session.write(|conn| {
            let (tables, table) = ready(conn, layout, state)?;
            references::adopt(conn, &session.db, &tables, &layout.system, &layout.table)?;
            Ok((tables, table))
        })?,
        false => session.db.read(|conn| stand_in(conn, layout))?,
    };
    let mut rows = RowTable::new(table, layout);
    rows.children = session.db.read(|conn| ChildTable::all(conn, layout))?;
    Ok(MappedTable { links: LinkTable::new(session, tables), rows })
}

/// Each column that the mapping needs, with its definition.
fn definitions(layout: &Layout) -> impl Iterator<Item = (&str, String)> {
    let mapped = layout
        .columns
        .iter()
        .filter(|column| column.is_real())
        .map(|column| (&*column.name, values::declare(column.kind)));
    let flag = layout.flag.as_deref().map(|flag| (flag, "BOOLEAN NOT NULL DEFAULT 0"));
    mapped.chain(flag).map(|(name, declared)| (name, format!("{} {declared}", quote(name))))
}

pub fn create_table(conn: &Connection, name: &str, layout: &Layout) -> Result<()> {
    let columns: String = definitions(layout).map(|(_, sql)| format!(",\n    {sql}")).collect();
    let key = format!("{OWN_KEY} INTEGER PRIMARY KEY AUTOINCREMENT");
    conn.execute_batch(&format!("CREATE TABLE {} (\n    {key}{columns}\n)", quote(name)))
        .with_context(|| format!("cannot create the table `{}`", layout.table))
}

pub fn described(conn: &Connection, name: &str) -> Result<Table> {
    catalog::describe(conn, name)?.with_context(|| format!("the table `{name}` has gone"))
}

/// A mapping's stored tables, if they still fit its table.
fn stored(conn: &Connection, layout: &Layout, table: &Table) -> Result<Option<Tables>> {
    let Some(tables) = mappings::find(conn, &layout.system, &layout.table)? else {
        return Ok(None);
    };
    // Triggers follow a renamed column, and do not outlive a rebuilt table.
    ensure!(
        tables.key_columns == table.info.key || capture::watches(conn, &tables, &table.info.name)?,
        "the primary key of `{}` is no longer ({}), so its links are void; \
         `esa detach {}` drops them, and the next sync matches the records anew",
        layout.table,
        tables.key_columns.join(", "),
        layout.system
    );
    Ok(Some(Tables::new(tables.id, table.info.key.clone())))
}

fn create_bookkeeping(
    conn: &Connection,
    schema: &str,
    tables: &Tables,
    table: &Table,
) -> Result<()> {
    tables.create_links(conn, schema, &table.key)?;
    tables.index_ids(conn, schema)?;
    tables.index_keys(conn, schema)?;
    tables.create_queue(conn, schema, &table.key)
}

fn ready(conn: &Connection, layout: &Layout, state: &MappingState) -> Result<(Tables, Table)> {
    let mut table = match catalog::describe(conn, &layout.table)? {
        Some(table) => table,
        None => {
            mappings::forget_table(conn, &layout.table)?;
            create_table(conn, &layout.table, layout)?;
            described(conn, &layout.table)?
        }
    };
    let missing: Vec<_> =
        definitions(layout).filter(|(name, _)| table.position(name).is_none()).collect();
    for (name, definition) in &missing {
        ensure!(table.info.is_own(), "the table `{}` has no column `{name}`", layout.table);
        conn.execute_batch(&format!("ALTER TABLE {} ADD {definition}", quote(&layout.table)))?;
    }
    if !missing.is_empty() {
        table = described(conn, &layout.table)?;
    }

    let tables = match stored(conn, layout, &table)? {
        Some(tables) => tables,
        None => {
            let tables = mappings::register(conn, &layout.system, &layout.table, &table.info.key)?;
            create_bookkeeping(conn, "main", &tables, &table)?;
            tables
        }
    };
    let children = ChildTable::all(conn, layout)?;
    let watched = capture::is_current(conn, &tables, &table, &children)?;
    queue_missed(conn, &tables, &table, watched)?;
    if !watched {
        capture::install(conn, &tables, &table, &children)?;
    }
    mappings::save_state(conn, &tables, state)?;
    Ok((tables, table))
}

/// Queues what the triggers cannot have seen.
fn queue_missed(conn: &Connection, tables: &Tables, table: &Table, watched: bool) -> Result<()> {
    match (watched, table.opaque_uniques) {
        (false, _) => capture::queue_all(conn, tables, table),
        (true, true) => capture::queue_orphans(conn, tables, table),
        (true, false) => Ok(()),
    }
}

/// For a dry run: temporary tables stand for what `ready` would write.
fn stand_in(conn: &Connection, layout: &Layout) -> Result<(Tables, Table)> {
    static NEXT_ID: AtomicI64 = AtomicI64::new(1 << 40);
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    let (table, stored) = match catalog::describe(conn, &layout.table)? {
        Some(table) => stored(conn, layout, &table).map(|tables| (table, tables))?,
        None => {
            let name = format!("esa_absent_{id}");
            conn.execute_batch(&format!(
                "CREATE TEMP TABLE {name} ({OWN_KEY} INTEGER PRIMARY KEY)"
            ))?;
            (catalog::describe_in(conn, "temp", &name)?.context("no temporary table")?, None)
        }
    };
    let Some(tables) = stored else {
        let tables = Tables::new(id, table.info.key.clone());
        create_bookkeeping(conn, "temp", &tables, &table)?;
        capture::queue_all(conn, &tables, &table)?;
        return Ok((tables, table));
    };
    let copy = Tables { queue: format!("esa_queue_{id}"), ..tables.clone() };
    copy.create_queue(conn, "temp", &table.key)?;
    conn.execute_batch(&format!("INSERT INTO {} SELECT * FROM {}", copy.queue, tables.queue))?;
    let watched = capture::is_current(conn, &tables, &table, &ChildTable::all(conn, layout)?)?;
    queue_missed(conn, &copy, &table, watched)?;
    Ok((copy, table))
}
