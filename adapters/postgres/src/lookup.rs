//! Reads rows by their IDs, many in one query.

use esa_sdk::{Error, Record, Result};

use crate::database::Database;
use crate::failure::Failure;
use crate::id;
use crate::selection::{Selection, VERSION, weight};
use crate::table::{Table, list};
use crate::wire::Statement;

const MOST_IDS: usize = 5000;
const MOST_BYTES: usize = 4 << 20;

/// The answers for some of the IDs, from the first on: one at least, and no more than fit.
pub fn some(
    database: &Database,
    wanted: &Selection,
    ids: &[String],
) -> Result<Vec<Result<Record>>> {
    let mut ids = &ids[..ids.len().min(MOST_IDS)];
    loop {
        match (attempt(database, wanted, ids), ids) {
            (Err(Failure::Refused(_, why)), [id]) if why.is_about_data() => {
                let is_possible = is_possible(database, &wanted.table, id)?;
                return Ok(vec![Err(if is_possible {
                    Error::record(why)
                } else {
                    Error::NotFound
                })]);
            }
            (Err(Failure::Refused(_, why)), [_, ..]) if why.is_about_data() => {
                ids = &ids[..ids.len() / 2];
            }
            (answers, _) => return Ok(answers?),
        }
    }
}

pub fn all(database: &Database, wanted: &Selection, ids: &[String]) -> Result<Vec<Result<Record>>> {
    let mut answers = Vec::with_capacity(ids.len());
    while answers.len() < ids.len() {
        answers.extend(some(database, wanted, &ids[answers.len()..])?);
    }
    Ok(answers)
}

fn attempt(
    database: &Database,
    wanted: &Selection,
    ids: &[String],
) -> Result<Vec<Result<Record>>, Failure> {
    let (table, mut query) = (&wanted.table, Statement::new(""));
    let width = table.key.len();
    let keys: Vec<_> = ids.iter().map(|id| id::split(id, width)).collect();
    let arrays = list((0..width).map(|part| {
        let values = keys.iter().map(|key| key.as_ref().map(|parts| parts[part].as_str()));
        let array = query.bind(serde_json::Value::from_iter(values).to_string());
        format!("json_array_elements_text({array}::json)")
    }));
    let names = list((0..width).map(|part| format!("k{part}")));
    let values = table.key_columns().enumerate();
    let values = list(values.map(|(part, column)| column.parsed(&format!("u.k{part}"))));
    query.sql = format!(
        "SELECT {}, u.place FROM ROWS FROM ({arrays}) WITH ORDINALITY AS u ({names}, place) \
         JOIN {} ON ({}) = ({values}) ORDER BY u.place",
        wanted.sql(VERSION),
        table.from,
        table.key_list(),
    );
    let (mut answers, mut bytes) = (Vec::new(), 0);
    database.query(&query, |row| {
        let place =
            row.last().and_then(|place| place.as_ref()?.parse::<usize>().ok()?.checked_sub(1));
        // The server finds the key 7 for `007` too, which is not that record's ID.
        let place = place.filter(|place| ids.get(*place).is_some_and(|id| *id == wanted.id(row)));
        if let Some(place) = place.filter(|_| bytes < MOST_BYTES) {
            answers.resize(place, Err(Error::NotFound));
            answers
                .push(Selection::check_size(row).map(|()| wanted.record(row)).map_err(Error::from));
            bytes += weight(row);
        }
    })?;
    if bytes < MOST_BYTES {
        answers.resize(ids.len(), Err(Error::NotFound));
    }
    Ok(answers)
}

/// Whether the key's types can hold this ID. If so, it was the row that could not be read.
fn is_possible(database: &Database, table: &Table, id: &str) -> Result<bool> {
    let mut query = Statement::new("");
    let parts = id::split(id, table.key.len()).unwrap_or_default();
    let values =
        table.key_columns().zip(parts).map(|(column, part)| column.parsed(&query.bind(part)));
    query.sql = format!("SELECT {}", list(values));
    match database.query(&query, |_| {}) {
        Err(Failure::Refused(_, why)) if why.is_about_data() => Ok(false),
        other => Ok(other.map(|()| true)?),
    }
}
