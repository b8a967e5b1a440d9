//! What the console asks of all mappings at once, and of single rows.

use anyhow::Result;
use esa_model::link::{Key, Row};
use esa_model::request::RequestId;
use esa_model::table::Layout;

use super::{Cell, Roster};

/// An application that knows a canonical key.
#[derive(Clone, Debug)]
pub struct Mention {
    pub application: String,
    pub object: String,
    pub key: String,
    /// Its own ID, in a cross-reference.
    pub id: Option<String>,
}

/// How far one line of a request is.
#[derive(Clone, Copy, Debug)]
pub struct LineState {
    pub first: u64,
    pub items: u64,
    pub done: u64,
    pub failed: u64,
}

fn count(cell: Cell) -> u64 {
    cell.int().unwrap_or_default() as u64
}

impl Roster {
    /// All conflicts, failed records and held deletions.
    pub fn waiting(&self) -> Result<[u64; 3]> {
        let sql = "SELECT count(*) FILTER (WHERE conflict), count(*) FILTER (WHERE failure),
                          count(*) FILTER (WHERE hold)
                   FROM esa_notes WHERE conflict OR failure OR hold";
        Ok(self.0.rows(sql, &[])?.pop().map(|row| row.map(count)).unwrap_or_default())
    }

    /// A row may have more values than the layout has columns.
    pub fn rows_by_key(&self, layout: &Layout, keys: &[&Key]) -> Result<Vec<Option<Row>>> {
        self.0.rows_by_key(layout, keys)
    }

    fn mentions(&self, sql: &str, text: &str) -> Result<Vec<Mention>> {
        let rows = self.0.rows(&format!("{sql} LIMIT 100"), &[text.into()])?.into_iter();
        let mentions = rows.filter_map(|[application, object, key, id]| {
            let (application, object) = (application.text()?, object.text()?);
            Some(Mention { application, object, key: key.text()?, id: id.text() })
        });
        Ok(mentions.collect())
    }

    /// The cross-references, outside any mapping, that have this key or ID.
    pub fn xrefs_with(&self, text: &str) -> Result<Vec<Mention>> {
        let sql = "SELECT application, object, key, id FROM esa_xrefs WHERE key = $1 OR id = $1";
        self.mentions(sql, text)
    }

    pub fn latches_on(&self, key: &str) -> Result<Vec<Mention>> {
        self.mentions("SELECT application, object, key, NULL FROM esa_latches WHERE key = $1", key)
    }

    /// The lines that start after an item. The request must exist.
    pub fn request_lines(&self, id: RequestId, after: u64, limit: u64) -> Result<Vec<LineState>> {
        let sql = "SELECT head, tail - head, upto - head,
                          (SELECT count(*) FROM esa_request_failures
                           WHERE request = $1 AND item >= head AND item < tail)
                   FROM esa_request_lines WHERE request = $1 AND head > $2 ORDER BY head LIMIT $3";
        let rows = self.0.rows(sql, &[id.into(), after.into(), limit.into()])?.into_iter();
        let line =
            |[first, items, done, failed]: [u64; 4]| LineState { first, items, done, failed };
        Ok(rows.map(|row| line(row.map(count))).collect())
    }
}
