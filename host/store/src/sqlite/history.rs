//! What undo needs of each run: one packed page of reversals for each batch.

use anyhow::Result;
use esa_model::link::LinkNo;
use esa_model::notes::Reversal;
use esa_model::report::RunId;
use esa_model::store::HistoryPage;
use rusqlite::{Connection, OptionalExtension};

use super::mappings::Tables;

pub fn append(
    conn: &Connection,
    tables: &Tables,
    run: RunId,
    reversals: &[(LinkNo, Reversal)],
) -> Result<()> {
    if !reversals.is_empty() {
        let [low, high, marks] = crate::stored::span(reversals.iter().map(|(no, _)| *no));
        let sql = "INSERT INTO esa_history (run, mapping, low, high, marks, reversals)
                   VALUES (?, ?, ?, ?, ?, ?)";
        let packed = postcard::to_stdvec(reversals)?;
        conn.prepare_cached(sql)?.execute((run as i64, tables.id, low, high, marks, packed))?;
    }
    Ok(())
}

pub fn page(
    conn: &Connection,
    tables: &Tables,
    run: RunId,
    before: Option<u64>,
) -> Result<Option<HistoryPage>> {
    let sql = "SELECT seq, reversals FROM esa_history
               WHERE run = ? AND mapping = ? AND seq < ? ORDER BY seq DESC LIMIT 1";
    let before = before.map_or(i64::MAX, |seq| seq as i64);
    let found: Option<(i64, Vec<u8>)> =
        conn.query_row(sql, [run as i64, tables.id, before], |row| row.try_into()).optional()?;
    let Some((seq, packed)) = found else { return Ok(None) };
    Ok(Some(HistoryPage { seq: seq as u64, reversals: postcard::from_bytes(&packed)? }))
}

pub fn remove(conn: &Connection, seq: u64) -> Result<()> {
    conn.execute("DELETE FROM esa_history WHERE seq = ?", [seq as i64])?;
    Ok(())
}

pub fn exists(conn: &Connection, run: RunId) -> Result<bool> {
    Ok(conn.prepare("SELECT 1 FROM esa_history WHERE run = ?")?.exists([run as i64])?)
}
