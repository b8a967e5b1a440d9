//! What undo needs of each run: one packed page of reversals for each batch.

use anyhow::Result;
use esa_model::link::LinkNo;
use esa_model::notes::Reversal;
use esa_model::report::RunId;
use esa_model::store::HistoryPage;

use super::mappings::Tables;
use super::wire::Conn;

pub fn append(
    conn: &Conn,
    tables: &Tables,
    run: RunId,
    reversals: &[(LinkNo, Reversal)],
) -> Result<()> {
    if !reversals.is_empty() {
        let [low, high, marks] = crate::stored::span(reversals.iter().map(|(no, _)| *no));
        let sql = "INSERT INTO esa_history (run, mapping, low, high, marks, reversals)
                   VALUES ($1, $2, $3, $4, $5, $6)";
        let packed = postcard::to_stdvec(reversals)?;
        conn.execute(sql, &[&(run as i64), &tables.id, &low, &high, &marks, &packed])?;
    }
    Ok(())
}

pub fn page(
    conn: &Conn,
    tables: &Tables,
    run: RunId,
    before: Option<u64>,
) -> Result<Option<HistoryPage>> {
    let sql = "SELECT seq, reversals FROM esa_history
               WHERE run = $1 AND mapping = $2 AND seq < $3 ORDER BY seq DESC LIMIT 1";
    let before = before.map_or(i64::MAX, |seq| seq as i64);
    let Some(row) = conn.query(sql, &[&(run as i64), &tables.id, &before])?.pop() else {
        return Ok(None);
    };
    let reversals = postcard::from_bytes(row.try_get(1)?)?;
    Ok(Some(HistoryPage { seq: row.try_get::<_, i64>(0)? as u64, reversals }))
}

pub fn remove(conn: &Conn, seq: u64) -> Result<()> {
    conn.execute("DELETE FROM esa_history WHERE seq = $1", &[&(seq as i64)]).map(drop)
}

pub fn exists(conn: &Conn, run: RunId) -> Result<bool> {
    conn.value("SELECT EXISTS (SELECT FROM esa_history WHERE run = $1)", &[&(run as i64)])
}
