//! Readies a mapping for a run: its table, columns, bookkeeping and triggers.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use esa_model::state::MappingState;
use esa_model::table::{Layout, OWN_KEY};

use super::catalog::{self, Table};
use super::connection::Session;
use super::keys::KeyShape;
use super::links::LinkTable;
use super::mapped::MappedTable;
use super::mappings::{self, Tables};
use super::queue::{self, Sketch};
use super::rows::RowTable;
use super::wire::Conn;
use super::{capture, moves, references, types};
use crate::sql::quote;

/// PostgreSQL cuts a longer name short.
const LONGEST_NAME: usize = 63;
const SYSTEM_COLUMNS: [&str; 6] = ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"];

pub fn open(session: Session, layout: &Layout, state: &MappingState) -> Result<MappedTable> {
    let (tables, rows, sketch) = if session.can_write() {
        let catch_up = |conn: &Conn, tables: &Tables, rows: &RowTable| {
            moves::settle(conn, tables)?;
            if queue::has_missed(conn, tables)? {
                queue::catch_up(conn, tables, &rows.table)?;
            }
            references::adopt(conn, tables, &layout.system, &layout.table)
        };
        let (tables, rows, has_locked) = session.write(|conn| {
            let (tables, rows, has_locked) = ready(conn, layout, state)?;
            if !has_locked {
                catch_up(conn, &tables, &rows)?;
            }
            Ok((tables, rows, has_locked))
        })?;
        // Catching up can be slow, and the application would wait for it.
        if has_locked {
            session.write(|conn| {
                mappings::take_turn(conn, &layout.table)?;
                catch_up(conn, &tables, &rows)
            })?;
        }
        (Some(tables), Some(rows), None)
    } else {
        session.db.read(|conn| stand_in(conn, session.db.is_ready(conn)?, layout))?
    };
    Ok(MappedTable {
        links: LinkTable { session, tables, table: layout.table.clone() },
        rows,
        sketch: sketch.map(Mutex::new),
    })
}

/// Each column that the mapping needs, with its type.
pub fn definitions(layout: &Layout) -> impl Iterator<Item = (&str, &'static str)> {
    let mapped = layout
        .columns
        .iter()
        .filter(|column| column.is_real())
        .map(|column| (&*column.name, types::declare(column.kind)));
    mapped.chain(layout.flag.as_deref().map(|flag| (flag, "boolean NOT NULL DEFAULT false")))
}

fn define(name: &str, declared: &str) -> Result<String> {
    ensure!(
        (1..=LONGEST_NAME).contains(&name.len()) && !SYSTEM_COLUMNS.contains(&name),
        "PostgreSQL cannot call a column `{name}`, as a name takes up to {LONGEST_NAME} bytes and \
         some are reserved; give the field another column in `fields`"
    );
    Ok(format!("{} {declared}", quote(name)))
}

/// The schema and the name that a new table gets, as SQL.
pub fn new_name(conn: &Conn, layout: &Layout) -> Result<(String, String)> {
    let (table, (schema, name)) = (&layout.table, catalog::split(&layout.table));
    ensure!(name.len() <= LONGEST_NAME, "`{table}` is longer than {LONGEST_NAME} bytes");
    let sql = "SELECT quote_ident(nspname) FROM pg_namespace
               WHERE nspname::text IN (coalesce($1, current_schema()), lower($1))
                 AND has_schema_privilege(oid, 'CREATE')
               ORDER BY nspname::text = $1";
    let schema = conn.column(sql, &[&schema])?.pop().with_context(|| {
        format!(
            "cannot create the table `{table}`: its schema is missing, or esa lacks CREATE on it"
        )
    })?;
    Ok((schema, quote(name)))
}

/// `key` is what follows the type of its first column. The room that is left in each page lets a row be
/// updated in place, without a new index entry.
pub fn create_table(conn: &Conn, name: &str, key: &str, layout: &Layout) -> Result<()> {
    let columns = definitions(layout).map(|(name, declared)| define(name, declared));
    let columns = columns.collect::<Result<Vec<_>>>()?.join(", ");
    conn.script(&format!(
        "CREATE TABLE {name} ({OWN_KEY} bigint {key}, {columns}) WITH (fillfactor = 95)"
    ))
    .with_context(|| format!("cannot create the table `{}`", layout.table))
}

/// A mapping's stored tables, if they still fit its table.
fn stored(conn: &Conn, layout: &Layout, table: &Table) -> Result<Option<Tables>> {
    let Some(tables) = mappings::find(conn, &layout.system, &layout.table)? else {
        return Ok(None);
    };
    let numbers = |key: &KeyShape| key.0.iter().map(|part| part.number).collect::<Vec<_>>();
    // A renamed column keeps its number, unless the table was rebuilt, which drops the triggers.
    ensure!(
        tables.key.names() == table.info.key
            || (numbers(&tables.key) == numbers(&table.key)
                && capture::watches(conn, &tables, table)?),
        "the primary key of `{}` is no longer ({}), so its links are void; \
         `esa detach {}` drops them, and the next sync matches the records anew",
        layout.table,
        tables.key.names().join(", "),
        layout.system
    );
    Ok(Some(Tables { key: table.key.clone(), ..tables }))
}

/// Also answers whether that has locked the table against the application.
fn ready(conn: &Conn, layout: &Layout, state: &MappingState) -> Result<(Tables, RowTable, bool)> {
    mappings::take_turn(conn, &layout.table)?;
    let mut table = match catalog::describe(conn, &layout.table)? {
        Some(table) => table,
        None => {
            mappings::forget_table(conn, &layout.table)?;
            let (schema, name) = new_name(conn, layout)?;
            let key = "GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY";
            create_table(conn, &format!("{schema}.{name}"), key, layout)?;
            catalog::described(conn, &layout.table)?
        }
    };
    ensure!(!table.info.key.is_empty(), "the table `{}` needs a primary key", layout.table);
    let missing: Vec<_> =
        definitions(layout).filter(|(name, _)| table.position(name).is_none()).collect();
    for (name, declared) in &missing {
        ensure!(table.info.is_own(), "the table `{}` has no column `{name}`", layout.table);
        let (briefly, column) = (capture::BRIEFLY, define(name, declared)?);
        conn.script(&format!("{briefly}; ALTER TABLE {} ADD {column}", table.name))?;
    }
    if !missing.is_empty() {
        table = catalog::described(conn, &layout.table)?;
    }

    let tables = match stored(conn, layout, &table)? {
        Some(tables) => tables,
        None => {
            let tables = mappings::register(conn, &layout.system, &layout.table, &table.key)?;
            tables.index_ids(conn).map(|()| tables)?
        }
    };
    let rows = RowTable::with_children(conn, table, layout)?;
    let is_watched = capture::is_current(conn, &tables, &rows.table, &rows.children)?;
    if !is_watched {
        queue::note_missed(conn, &tables)?;
        capture::install(conn, &tables, &rows.table, &rows.children)?;
    }
    mappings::save_state(conn, &tables, state)?;
    Ok((tables, rows, !is_watched || !missing.is_empty()))
}

type StandIn = (Option<Tables>, Option<RowTable>, Option<Sketch>);

/// For a dry run: what there is, and the queue that a real run would start with.
fn stand_in(conn: &Conn, has_bookkeeping: bool, layout: &Layout) -> Result<StandIn> {
    let Some(table) = catalog::describe(conn, &layout.table)? else {
        return Ok((None, None, Some(Sketch::of(conn, None)?)));
    };
    let tables = if has_bookkeeping { stored(conn, layout, &table)? } else { None };
    let mut sketch = Sketch::of(conn, tables.as_ref())?;
    let rows = RowTable::with_children(conn, table, layout)?;
    let is_watched = match &tables {
        Some(tables) => {
            capture::is_current(conn, tables, &rows.table, &rows.children)?
                && !queue::has_missed(conn, tables)?
        }
        None => false,
    };
    if !is_watched {
        sketch.add_all(conn, tables.as_ref(), &rows.table)?;
    }
    Ok((tables, Some(rows), Some(sketch)))
}
