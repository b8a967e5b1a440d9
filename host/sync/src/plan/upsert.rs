//! An import's links. A record's ID is only its identifying values there, so a link holds no longer
//! than its row has them, and does not keep a deleted row from being imported again.

use esa_model::change::Fate;
use esa_model::fingerprint::Baseline;
use esa_model::link::{Row, Standing};

use super::{Decided, Draft, Present};

impl Draft<'_> {
    /// Answers whether that is all that the item needs.
    pub(super) fn release_for_upsert(&mut self) -> Decided<bool> {
        let item = self.item;
        if !self.rules.upserts || item.link.no.is_none() || item.link.id.is_none() {
            return Ok(false);
        }
        match (&item.row, item.present(), item.link.standing) {
            (
                None,
                Some(Present { problem: None, .. }),
                Standing::Paired | Standing::RowDeleted,
            ) => self.create_row()?,
            (None, Some(Present { problem: Some(problem), .. }), Standing::RowDeleted) => {
                self.stall(problem.clone())
            }
            (None, None, Standing::Paired | Standing::RowDeleted) => self.fate = Fate::Forget,
            (Some(row), None, _) if self.is_another(row) => {
                (self.link.id, self.link.digest) = (None, None);
                (self.link.standing, self.link.baseline) = (Standing::Single, Baseline::default());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn is_another(&self, row: &Row) -> bool {
        self.rules.identify.iter().any(|index| {
            let column = &self.rules.pairs[*index].column;
            column.print(&row.0[*index]) != self.link.baseline.get(column.slot).local
        })
    }
}
