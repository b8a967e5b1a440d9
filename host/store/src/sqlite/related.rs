//! Reads tables for what they are to a mapping: the targets of its references, and the subject of its filter.

use anyhow::Result;
use esa_model::filter::Filter;
use esa_model::link::Row;
use esa_model::table::{ForeignKey, Ties};
use esa_model::value::Owned;
use rusqlite::Connection;

use super::sql::{join, quote};
use super::{catalog, values};

/// Values to a statement.
const CHUNK: usize = 500;

pub fn condition(filter: &Filter) -> String {
    filter.sql(|text| format!("'{}'", text.replace('\'', "''")))
}

pub fn filter_fault(conn: &Connection, table: &str, filter: &Filter) -> Option<String> {
    let sql = format!("SELECT 1 FROM {} WHERE {}", quote(table), condition(filter));
    conn.prepare(&sql).err().map(|error| match error {
        rusqlite::Error::SqlInputError { msg, .. } => msg,
        other => other.to_string(),
    })
}

pub fn ties(conn: &Connection, table: &str) -> Result<Ties> {
    let mut keys = conn.prepare_cached(
        r#"SELECT own.name, min(tie."table"), tie.on_delete = 'CASCADE'
           FROM pragma_foreign_key_list(?1) AS tie
           JOIN pragma_table_xinfo(?1) AS own ON own.name = tie."from" COLLATE NOCASE
           GROUP BY tie.id
           HAVING count(*) = 1 AND (tie."to" IS NULL OR EXISTS (
               SELECT 1 FROM pragma_table_info(tie."table") WHERE pk AND name = tie."to" COLLATE NOCASE))"#,
    )?;
    let tie = |row: &rusqlite::Row| {
        Ok(ForeignKey { column: row.get(0)?, table: row.get(1)?, cascades: row.get(2)? })
    };
    let foreign_keys = keys.query_map([table], tie)?.collect::<Result<_, _>>()?;
    let has_triggers =
        catalog::describe(conn, table)?.is_some_and(|table| table.has_foreign_triggers);
    Ok(Ties { foreign_keys, unindexed: Vec::new(), has_triggers })
}

pub fn look_up(
    conn: &Connection,
    table: &str,
    by: &str,
    wanted: &[Owned],
    columns: &[&str],
    most: usize,
) -> Result<Vec<Vec<Row>>> {
    let mut found = vec![Vec::new(); wanted.len()];
    let has_all = |table: &catalog::Table| {
        columns.iter().chain([&by]).all(|name| table.position(name).is_some())
    };
    if !catalog::describe(conn, table)?.as_ref().is_some_and(has_all) {
        return Ok(found);
    }
    let shown = join(columns, ", ", |_, column| format!("r.{}", quote(column)));
    for (wanted, found) in wanted.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
        let given = join(wanted, ", ", |index, _| format!("({index}, ?)"));
        let mut select = conn.prepare(&format!(
            "SELECT v.column1, {shown} FROM (VALUES {given}) AS v JOIN {} AS r ON r.{} = v.column2",
            quote(table),
            quote(by)
        ))?;
        values::bind_all(&mut select, wanted)?;
        let mut rows = select.raw_query();
        while let Some(row) = rows.next()? {
            let matches = &mut found[row.get::<_, i64>(0)? as usize];
            if matches.len() < most {
                matches.push(Row(values::read(row, 1..1 + columns.len())?));
            }
        }
    }
    Ok(found)
}
