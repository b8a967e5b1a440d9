//! Finds deleted rows: by counting ranges where the key's index is in the host's order, and otherwise
//! by looking up each known ID. Counting against the index's order would read the table for each range.

use std::ops::RangeInclusive;
use std::rc::Rc;

use esa_sdk::helper::{self, IdOrder};
use esa_sdk::{Deletions, Error, Result};

use crate::column::Column;
use crate::database::Database;
use crate::lookup;
use crate::selection::Selection;
use crate::table::Table;
use crate::types::Type;
use crate::wire::Statement;

/// Known IDs that are looked up together.
const LOOKED_UP: usize = 10_000;
/// IDs in a page of deletions, and so the most lookups in one call.
const PAGE: usize = 25;
/// A range of up to this many keys is fetched once the host starts to halve it.
const MOST_KEPT: u64 = 20_000;

/// The key's column, if the server sorts it as the host can.
fn ordered(table: &Table) -> Option<(&Column, IdOrder)> {
    let column = table.key_columns().next().filter(|_| table.key.len() == 1)?;
    match column.ty {
        Type::Integer => Some((column, IdOrder::Integer)),
        Type::Uuid => Some((column, IdOrder::Text)),
        Type::Text { .. } if column.bytewise => Some((column, IdOrder::Text)),
        _ => None,
    }
}

pub fn find(database: &Rc<Database>, table: &Rc<Table>, structure: &str) -> Result<Deletions> {
    if let Some((_, order)) = ordered(table) {
        return Deletions::detect(structure, order);
    }
    let (database, keys) = (database.clone(), Selection::new(table, |_| false));
    let (mut known, mut ids) = (helper::known_ids(structure), Vec::new());
    let mut next = move || -> Result<Option<Vec<String>>> {
        // After an error the same IDs are still to be looked up.
        if ids.is_empty() {
            ids = known.by_ref().take(LOOKED_UP).collect::<Result<_>>()?;
        }
        if ids.is_empty() {
            return Ok(None);
        }
        let answers = lookup::all(&database, &keys, &ids)?;
        // The host reads an ID before it believes it. So a living one does no harm, and makes a page end
        // in time even if nothing has been deleted.
        let filler = ids.get(LOOKED_UP - 1).cloned();
        let gone = ids.drain(..).zip(answers).filter(|(_, answer)| answer.is_err());
        Ok(Some(gone.map(|(id, _)| id).chain(filler).collect()))
    };
    let batches = std::iter::from_fn(move || next().transpose());
    let ids = batches.flat_map(|batch| match batch {
        Ok(ids) => ids.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    });
    Ok(Deletions::fallible(ids).page_size(PAGE))
}

/// An ID in the host's order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Integer(i64),
    Text(String),
}

impl Rank {
    fn of(id: &str, order: IdOrder) -> Rank {
        let number = id.parse().ok().filter(|_| order == IdOrder::Integer);
        number.map_or_else(|| Rank::Text(id.to_owned()), Rank::Integer)
    }
}

/// The range that the server counted last.
struct Counted {
    range: RangeInclusive<Rank>,
    /// What follows the select list in a query for its rows.
    rows: Statement,
    count: u64,
    keys: Option<Vec<Rank>>,
}

/// Answers a bisection with two queries for each range that differs, however many rows have gone from it.
#[derive(Default)]
pub struct Counter(Option<Counted>);

impl Counter {
    pub fn count(
        &mut self,
        database: &Database,
        table: &Table,
        min: &str,
        max: &str,
    ) -> Result<u64> {
        let (column, order) = ordered(table).ok_or(Error::Unsupported)?;
        let (low, high) = (Rank::of(min, order), Rank::of(max, order));
        let select = |what: &str, rows: &Statement| Statement {
            sql: format!("SELECT {what} {}", rows.sql),
            ..rows.clone()
        };
        let holds_it = |last: &&mut Counted| {
            last.count <= MOST_KEPT && last.range.contains(&low) && last.range.contains(&high)
        };
        if let Some(last) = self.0.as_mut().filter(holds_it) {
            let keys = match &mut last.keys {
                Some(keys) => keys,
                unfetched => {
                    let mut keys = Vec::new();
                    let keep =
                        |row: &[Option<&str>]| keys.extend(row[0].map(|id| Rank::of(id, order)));
                    database.query(&select(&column.value(), &last.rows), keep)?;
                    keys.sort_unstable();
                    unfetched.insert(keys)
                }
            };
            let (below, within) =
                (keys.partition_point(|key| *key < low), keys.partition_point(|key| *key <= high));
            return Ok(within.saturating_sub(below) as u64);
        }
        let mut rows = Statement::new("");
        let from_min = table.key_is(">=", &[min.to_owned()], &mut rows);
        let to_max = table.key_is("<=", &[max.to_owned()], &mut rows);
        rows.sql = format!("FROM {} WHERE {from_min} AND {to_max}", table.from);
        let count = database.documents(&select("count(*)", &rows))?.pop();
        let count = count.ok_or_else(|| Error::fatal("the server gave no count"))?;
        self.0 = Some(Counted { range: low..=high, rows, count, keys: None });
        Ok(count)
    }
}
