//! Chooses a new row's key before it is inserted, so that one read tells what became of an insert
//! whose answer was lost.

use std::borrow::Cow;
use std::collections::BTreeMap;

use esa_sdk::{Error, Result, Values};

use crate::column::Column;
use crate::database::Database;
use crate::failure::Failure;
use crate::id;
use crate::statement::assignments;
use crate::table::Table;
use crate::types::Type;
use crate::wire::Statement;

const MOST_DRAWN: usize = 256;

/// Defaults that have been evaluated ahead, by column.
#[derive(Default)]
pub struct Numbering(BTreeMap<usize, Drawn>);

#[derive(Default)]
struct Drawn {
    unused: std::vec::IntoIter<String>,
    count: usize,
}

impl Numbering {
    /// None if only the insert itself can tell.
    pub fn choose(
        &mut self,
        database: &Database,
        table: &Table,
        values: &Values,
    ) -> Result<Option<String>> {
        let concerns_key = |(name, _): &(&str, _)| {
            table.key_columns().any(|column| column.name == *name)
                || table.references.iter().any(|reference| reference.name == *name)
        };
        let mut given = assignments(table, values.iter().filter(concerns_key))?;
        given.retain(|_, text| text.is_some());
        let can_draw = |column: &Column| {
            column.default.is_some() && column.may_draw && column.may_insert && !column.generated
        };
        if !table
            .key
            .iter()
            .all(|place| given.contains_key(place) || can_draw(&table.columns[*place]))
        {
            return Ok(None);
        }
        let mut parts = Vec::new();
        for (place, column) in table.key.iter().zip(table.key_columns()) {
            parts.push(Cow::Owned(match given.remove(place).flatten() {
                Some(text) => as_stored(database, column, text)?,
                None => self.0.entry(*place).or_default().next(database, column)?,
            }));
        }
        match id::join(parts.into_iter()).into_owned() {
            id if id.is_empty() => Err(Error::record("its key is empty text")),
            id => Ok(Some(id)),
        }
    }
}

impl Drawn {
    fn next(&mut self, database: &Database, column: &Column) -> Result<String> {
        if self.unused.len() == 0 {
            // Drawing more as more are needed keeps the gap that is left in a sequence small.
            let count = (self.count / 4).clamp(1, MOST_DRAWN);
            let default = column.default.as_deref().unwrap_or("NULL");
            let drawn = evaluate(database, column, default, count, Statement::new(""))?;
            (self.unused, self.count) = (drawn.into_iter(), self.count + count);
        }
        self.unused.next().ok_or_else(|| Error::field(&column.name, "its default is null"))
    }
}

/// The server may spell a value otherwise than it was given, as `1.50` for `1.5`.
fn as_stored(database: &Database, column: &Column, text: String) -> Result<String> {
    if !matches!(
        column.ty,
        Type::Real
            | Type::Double
            | Type::Numeric(_)
            | Type::Money { .. }
            | Type::Json
            | Type::Array(_)
            | Type::Other
    ) {
        return Ok(text);
    }
    let mut query = Statement::new("");
    let value = column.parsed(&query.bind(text));
    Ok(evaluate(database, column, &value, 1, query)?.pop().unwrap_or_default())
}

/// What the column would hold for an expression, `count` times over.
fn evaluate(
    database: &Database,
    column: &Column,
    expression: &str,
    count: usize,
    mut query: Statement,
) -> Result<Vec<String>> {
    let value = column.ty.select(&format!("({expression})::{}", column.declared));
    query.sql = format!("SELECT {value} FROM generate_series(1, {count})");
    let mut texts = Vec::new();
    match database
        .query(&query, |row| texts.extend(row[0].map(|text| column.ty.spell(text).into())))
    {
        Err(Failure::Refused(_, why)) if why.is_about_one_row() => {
            Err(Error::field(&column.name, why))
        }
        other => Ok(other.map(|()| texts)?),
    }
}
