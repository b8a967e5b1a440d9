//! Writes the rows of a user's table: one statement for all that set the same columns, and smaller ones
//! only where that is refused.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result, ensure};
use esa_model::change::{Change, RowWrite};
use esa_model::convert::quoted;
use esa_model::fingerprint::hash;
use esa_model::link::{Key, Row};
use esa_model::value::{Kind, Owned, Value};

use super::catalog::Table;
use super::failure::Failure;
use super::fit::fit;
use super::rows::RowTable;
use super::types::Type;
use super::wire::{Conn, Param, arrays, literal};
use crate::sql::{join, quote};

const SKIPPED: &str = "a trigger on the table skipped the write";

#[derive(Clone)]
pub enum Written {
    /// With the key that the row has now, and its values. Those that an update left alone are null.
    Done(Option<Key>, Row),
    /// A trigger or a cascade of an earlier write got to it first.
    Moved,
    Refused(String),
}

/// In this order, so that what one row gives up, another can take.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Verb {
    Delete,
    Update,
    Reinsert,
    Insert,
}

struct Write<'a> {
    index: usize,
    place: &'a str,
    cells: Vec<Cell<'a>>,
    texts: Vec<Option<String>>,
}

/// Each change comes with the place of its row, which is locked. An insert has none.
pub fn write(conn: &Conn, rows: &RowTable, changes: &[(&Change, &str)]) -> Result<Vec<Written>> {
    let table = &rows.table;
    let mut results = vec![Written::Moved; changes.len()];
    let mut groups: BTreeMap<(Verb, Vec<usize>), Vec<Write>> = BTreeMap::new();
    for (index, (change, place)) in changes.iter().enumerate() {
        let Some((verb, cells)) = cells(rows, &change.row) else { continue };
        if verb == Verb::Update && cells.is_empty() {
            // Only its children change.
            results[index] = Written::Done(change.expect.key.clone(), Row(Vec::new()));
            continue;
        }
        let spell = |(position, kind, value): &(usize, Kind, &Owned)| {
            let column = &table.attributes[*position];
            fit(value, *kind, &column.ty).map_err(|why| format!("column `{}`: {why}", column.name))
        };
        match cells.iter().map(spell).collect() {
            Ok(texts) => {
                let positions = cells.iter().map(|cell| cell.0).collect();
                let write = Write { index, place, cells, texts };
                groups.entry((verb, positions)).or_default().push(write);
            }
            Err(why) => results[index] = Written::Refused(why),
        }
    }
    for ((verb, positions), mut writes) in groups {
        for (cell, position) in positions.iter().enumerate() {
            let mut faults = try_values(conn, table, *position, &writes, cell)?;
            writes.retain(|write| {
                let fault = faults.remove(&write.index);
                fault.map(|why| results[write.index] = Written::Refused(why)).is_none()
            });
        }
        if writes.is_empty() {
            continue;
        }
        let run = |writes: &[Write]| execute(conn, rows, verb, &positions, writes);
        for (write, result) in writes.iter().zip(conn.isolate(&writes, &run)?) {
            results[write.index] = result.unwrap_or_else(Written::Refused);
        }
    }
    Ok(results)
}

type Cell<'a> = (usize, Kind, &'a Owned);

/// The position, type and value of each column that a write sets.
fn cells<'a>(rows: &RowTable, write: &'a RowWrite) -> Option<(Verb, Vec<Cell<'a>>)> {
    let mapped = |values: &'a [(usize, Owned)]| {
        let cell = |(index, value): &'a (usize, Owned)| {
            let (position, kind) = rows.targets[*index];
            Some((position?, kind, value))
        };
        values.iter().filter_map(cell).collect()
    };
    // Less the columns that have been dropped since.
    let named = |(name, value): &'a (String, Owned)| {
        let position = rows.table.position(name)?;
        Some((position, rows.table.attributes[position].ty.kind(), value))
    };
    Some(match write {
        RowWrite::None => return None,
        RowWrite::Delete => (Verb::Delete, Vec::new()),
        RowWrite::Update { set, .. } => (Verb::Update, mapped(set)),
        RowWrite::Insert(values) => (Verb::Insert, mapped(values)),
        RowWrite::Reinsert(row) => (Verb::Reinsert, row.iter().filter_map(named).collect()),
    })
}

/// Asks the server about the values of a type that only it can judge. Answers with the faults, by index.
fn try_values(
    conn: &Conn,
    table: &Table,
    position: usize,
    writes: &[Write],
    cell: usize,
) -> Result<HashMap<usize, String>> {
    let column = &table.attributes[position];
    let given: Vec<(usize, &str)> = writes
        .iter()
        .filter_map(|write| Some((write.index, write.texts[cell].as_deref()?)))
        .collect();
    let Some(declared) = column.trial.as_ref().filter(|_| !given.is_empty()) else {
        return Ok(HashMap::new());
    };
    let sql = format!(
        "SELECT format('%s', given::{declared}) FROM unnest($1) WITH ORDINALITY AS v (given, n) ORDER BY n"
    );
    let stored = conn.isolate(&given, &|given| {
        conn.column::<String>(&sql, &[&given.iter().map(|(_, text)| *text).collect::<Vec<_>>()])
    })?;
    let fault = |((index, text), stored): (&(usize, &str), Result<String, String>)| {
        let why = match stored {
            Ok(stored) if column.ty != Type::Other || stored == *text => return None,
            Ok(stored) => format!("{} would be stored as {}", quoted(text), quoted(&stored)),
            Err(why) => why,
        };
        Some((*index, format!("column `{}`: {why}", column.name)))
    };
    Ok(given.iter().zip(stored).filter_map(fault).collect())
}

/// It answers with each row's key, its index unless it is new, and the columns `shown`.
fn statement(rows: &RowTable, verb: Verb, positions: &[usize], shown: &[Option<usize>]) -> String {
    let (table, shown) = (&rows.table, rows.texts(shown));
    let (name, key) = (&table.name, table.key.of("r"));
    let column = |position: &usize| quote(&table.attributes[*position].name);
    let value = |i, position: &usize| format!("v.c{i}::{}", table.attributes[*position].cast);
    let values = (0..positions.len()).map(|i| format!("c{i}"));
    let given = arrays(["place".to_owned(), "n".to_owned()].into_iter().chain(values)) + " AS v";
    let is_row = "r.ctid = v.place::tid";
    match verb {
        Verb::Delete => format!(
            "DELETE FROM {name} AS r USING {given} WHERE {is_row} RETURNING NULL::text, v.n{shown}"
        ),
        Verb::Update => {
            let set = join(positions, ", ", |i, at| format!("{} = {}", column(at), value(i, at)));
            format!(
                "UPDATE {name} AS r SET {set} FROM {given} WHERE {is_row} RETURNING {key}, v.n{shown}"
            )
        }
        Verb::Insert | Verb::Reinsert => {
            let columns = join(positions, ", ", |_, position| column(position));
            let columns = if positions.is_empty() { columns } else { format!("({columns})") };
            let overriding = if verb == Verb::Reinsert { "OVERRIDING SYSTEM VALUE" } else { "" };
            format!(
                "INSERT INTO {name} AS r {columns} {overriding} SELECT {} FROM {given}
                 RETURNING {key}, NULL::bigint{shown}",
                join(positions, ", ", value)
            )
        }
    }
}

/// PostgreSQL does not promise to return inserted rows in order. They are if the columns that came back
/// as they were given tell apart all writes that differ.
fn is_in_order(rows: &RowTable, writes: &[Write], stored: &[&Row]) -> bool {
    let mut seen = vec![0; writes.len()];
    let distinct = |seen: &[u64]| seen.iter().collect::<HashSet<_>>().len();
    for (index, (column, (position, _))) in
        rows.layout.columns.iter().zip(&rows.targets).enumerate()
    {
        let Some(cell) = writes[0].cells.iter().position(|cell| Some(cell.0) == *position) else {
            continue;
        };
        let given: Vec<_> = writes.iter().map(|write| column.print(write.cells[cell].2)).collect();
        if stored.iter().zip(&given).all(|(row, given)| column.print(&row.0[index]) == *given) {
            for (seen, given) in seen.iter_mut().zip(given) {
                *seen = hash(&Value::Bytes(given.to_bytes().as_slice().into()), *seen);
            }
            if distinct(&seen) == writes.len() {
                return true;
            }
        }
    }
    distinct(&seen) == writes.iter().map(|write| &write.texts).collect::<HashSet<_>>().len()
}

fn execute(
    conn: &Conn,
    rows: &RowTable,
    verb: Verb,
    positions: &[usize],
    writes: &[Write],
) -> Result<Vec<Written>> {
    let (table, inserts) = (&rows.table, verb >= Verb::Reinsert);
    let places: Vec<Option<&str>> = writes.iter().map(|write| Some(write.place)).collect();
    let indexes: Vec<i64> = (0..writes.len() as i64).collect();
    let columns: Vec<Vec<Option<&str>>> = (0..positions.len())
        .map(|cell| writes.iter().map(|write| write.texts[cell].as_deref()).collect())
        .collect();
    let mut params: Vec<&dyn Param> = vec![&places, &indexes];
    params.extend(columns.iter().map(|column| column as &dyn Param));
    let is_shown = |position: &usize| inserts || positions.contains(position);
    let shown: Vec<_> = rows.mapped().into_iter().map(|at| at.filter(is_shown)).collect();
    let returned = conn.query(&statement(rows, verb, positions, &shown), &params)?;

    let mut results = vec![Written::Moved; writes.len()];
    ensure!(!inserts || returned.len() == writes.len(), Failure::Refused(SKIPPED.into()));
    for (order, row) in returned.iter().enumerate() {
        let index = row.try_get::<_, Option<i64>>(1)?.map_or(order, |n| n as usize);
        let key =
            row.try_get::<_, Option<&str>>(0)?.map(|key| table.key.decode(key)).transpose()?;
        *results.get_mut(index).context("a write changed too many rows")? =
            Written::Done(key, rows.decode(row, &shown)?);
    }
    if inserts {
        let stored = results.iter().filter_map(|result| match result {
            Written::Done(_, row) => Some(row),
            _ => None,
        });
        // The refusal has them inserted in smaller parts, and one row is always in order.
        let is_paired = is_in_order(rows, writes, &stored.collect::<Vec<_>>());
        ensure!(is_paired, Failure::Refused("the new rows cannot be told apart".into()));
    }
    if returned.len() < writes.len() {
        let sql = format!("SELECT ctid::text FROM {} WHERE ctid = ANY ($1::tid[])", table.name);
        let unmoved: Vec<String> = conn.column(&sql, &[&places])?;
        for (write, result) in writes.iter().zip(&mut results) {
            if matches!(result, Written::Moved) && unmoved.iter().any(|place| place == write.place)
            {
                *result = Written::Refused(SKIPPED.into());
            }
        }
    }
    for (position, values) in positions.iter().zip(&columns) {
        pass_numbers(conn, table, *position, values)?;
    }
    Ok(results)
}

/// Moves a column's sequence past the numbers that were written, or the application's next insert
/// would be given one of them.
fn pass_numbers(
    conn: &Conn,
    table: &Table,
    position: usize,
    values: &[Option<&str>],
) -> Result<()> {
    let Some(sequence) = &table.attributes[position].sequence else { return Ok(()) };
    let Some(highest) = values.iter().filter_map(|text| (*text)?.parse::<i64>().ok()).max() else {
        return Ok(());
    };
    let sql = format!(
        "SELECT setval(seqrelid, $1) FROM {sequence}, pg_sequence
         WHERE seqrelid = {}::regclass AND last_value <= $1 AND $1 <= seqmax",
        literal(sequence)
    );
    conn.execute(&sql, &[&highest]).map(drop)
}
