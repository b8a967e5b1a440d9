//! Reads tables for what they are to a mapping: the targets of its references, and the subject of its filter.

use std::collections::HashSet;

use anyhow::{Context, Result};
use esa_model::filter::Filter;
use esa_model::link::Row;
use esa_model::table::{Column, ForeignKey, Layout, Ties};
use esa_model::value::{Kind, Owned, Value};

use super::catalog::{self, Table};
use super::fit::fit;
use super::rows::RowTable;
use super::types::Type;
use super::wire::{Conn, literal};
use crate::sql::quote;

/// The places, among these, of the rows that meet a filter.
pub fn admitted(
    conn: &Conn,
    table: &Table,
    filter: &Filter,
    places: Vec<&str>,
) -> Result<HashSet<String>> {
    let sql = format!(
        "SELECT ctid::text FROM {} WHERE ctid = ANY ($1::tid[]) AND {}",
        table.name,
        filter.sql(literal)
    );
    Ok(conn.column(&sql, &[&places])?.into_iter().collect())
}

pub fn filter_fault(conn: &Conn, table: &str, filter: &Filter) -> Result<Option<String>> {
    let table = catalog::described(conn, table)?;
    conn.script("SAVEPOINT filter")?;
    let fault = admitted(conn, &table, filter, Vec::new()).err().map(|error| format!("{error:#}"));
    conn.script("ROLLBACK TO filter").map(|()| fault)
}

pub fn ties(conn: &Conn, table: &str) -> Result<Ties> {
    const FOREIGN_KEYS: &str = "
        SELECT attname::text,
               CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE nspname || '.' END || c.relname, tie.confdeltype = 'c'
        FROM pg_constraint AS tie
        JOIN pg_constraint AS key ON (key.conrelid, key.contype, key.conkey) = (tie.confrelid, 'p', tie.confkey)
        JOIN pg_attribute ON (attrelid, attnum) = (tie.conrelid, tie.conkey[1])
        JOIN pg_class AS c ON c.oid = tie.confrelid
        JOIN pg_namespace AS n ON n.oid = c.relnamespace
        WHERE tie.conrelid = $1::oid AND tie.contype = 'f' AND cardinality(tie.conkey) = 1
        ORDER BY attnum";
    const UNINDEXED: &str = "
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped AND NOT EXISTS (
            SELECT FROM pg_index WHERE indrelid = attrelid AND indkey[0] = attnum AND indpred IS NULL)";
    let found = catalog::without_columns(conn, table)?;
    let Table { oid, has_foreign_triggers, .. } = found.with_context(|| catalog::gone(table))?;
    let keys = conn.query(FOREIGN_KEYS, &[&oid])?;
    Ok(Ties {
        foreign_keys: keys
            .iter()
            .map(|row| {
                Ok(ForeignKey {
                    column: row.try_get(0)?,
                    table: row.try_get(1)?,
                    cascades: row.try_get(2)?,
                })
            })
            .collect::<Result<_>>()?,
        unindexed: conn.column(UNINDEXED, &[&oid])?,
        has_triggers: has_foreign_triggers,
    })
}

/// A query of the rows whose column at `position` has one of the texts `$1`: the text's index, `second`,
/// and the mapped columns.
pub fn matching(rows: &RowTable, position: usize, second: &str) -> String {
    let column = &rows.table.attributes[position];
    let own = format!("r.{}", quote(&column.name));
    // Only the server knows which texts are values of such a type, and a cast of any other would fail.
    let equal = match column.trial.is_some() || column.ty == Type::Other {
        true => format!("{own}::text = wanted.value"),
        false => format!("{own} = wanted.value::{}", column.cast),
    };
    format!(
        "SELECT wanted.n - 1, {second}{} FROM unnest($1) WITH ORDINALITY AS wanted (value, n) JOIN {} AS r ON {equal}",
        rows.texts(&rows.mapped()),
        rows.table.name
    )
}

pub fn look_up(
    conn: &Conn,
    table: &str,
    by: &str,
    wanted: &[Owned],
    columns: &[&str],
    most: usize,
) -> Result<Vec<Vec<Row>>> {
    let mut found = vec![Vec::new(); wanted.len()];
    let layout =
        Layout::bare(table, columns.iter().map(|name| Column::new(name, Kind::Text)).collect());
    let rows = catalog::describe(conn, table)?.map(|table| RowTable::new(table, &layout));
    let Some((position, rows)) = rows.and_then(|rows| Some((rows.table.position(by)?, rows)))
    else {
        return Ok(found);
    };
    // What the column could not hold, no row has.
    let ty = &rows.table.attributes[position].ty;
    let spell = |value: &Owned| {
        let typed =
            esa_model::convert::read(Value::borrowed(value), ty.kind(), &Default::default());
        fit(&typed.ok()?, ty.kind(), ty).ok()?
    };
    let texts: Vec<Option<String>> = wanted.iter().map(spell).collect();
    let mapped = rows.mapped();
    conn.each(&matching(&rows, position, "NULL"), &[&texts], |row| {
        let matches = &mut found[row.try_get::<_, i64>(0)? as usize];
        if matches.len() < most {
            matches.push(rows.decode(&row, &mapped)?);
        }
        Ok(())
    })?;
    Ok(found)
}
