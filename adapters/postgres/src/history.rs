//! Decides what a listing has to cover, by transaction IDs.
//!
//! A checkpoint holds the oldest transaction that was still open when its listing began. Whatever that
//! listing may have missed was written by this one or a later one, however late it commits, and a row
//! carries its writer's ID in `xmin`. No clock and no column of the table's plays a part.

use esa_sdk::{Checkpoint, Error, Result};
use serde::Deserialize;

use crate::database::Database;
use crate::table::Table;
use crate::wire::Statement;

/// Rows hold 32 bits of an ID, which can be compared across half of their range.
const LONGEST_GAP: u64 = 1 << 30;

pub enum Extent {
    Everything,
    /// Rows that this transaction or a later one wrote.
    Since(u64),
    Nothing,
}

#[derive(Deserialize)]
pub struct Moment {
    oldest_open: u64,
    /// No transaction from this one on has ended.
    first_unended: u64,
    /// Changes when rows can differ without a newer `xmin`.
    epoch: String,
    is_empty: bool,
    pub estimate: f64,
}

impl Moment {
    pub fn now(database: &Database, table: &Table) -> Result<Self> {
        let sql = include_str!("moment.sql").replace("{rows}", &table.from);
        let moment = database.documents(&Statement::new(sql).with(table.oid))?.pop();
        moment.ok_or_else(|| Error::fatal("the server gave no snapshot"))
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint::Position(format!("{} {}", self.oldest_open, self.epoch))
    }

    pub fn extent(&self, checkpoint: Option<&str>) -> Extent {
        let parts = checkpoint.and_then(|text| text.split_once(' '));
        let since =
            parts.filter(|(_, epoch)| *epoch == self.epoch).and_then(|(id, _)| id.parse().ok());
        match since.and_then(|since| Some((since, self.first_unended.checked_sub(since)?))) {
            // The host holds the deletions of a side that is empty only if a complete listing shows it.
            _ if self.is_empty => Extent::Everything,
            Some((_, 0)) => Extent::Nothing,
            Some((since, ..LONGEST_GAP)) => Extent::Since(since),
            _ => Extent::Everything,
        }
    }
}

/// The condition for [`Extent::Since`]. A frozen row from before a wraparound may meet it too.
pub fn written_since(transaction: u64, statement: &mut Statement) -> String {
    let low_bits = statement.bind((transaction as u32).to_string());
    format!("age(t.xmin) BETWEEN 0 AND age({low_bits}::xid)")
}
