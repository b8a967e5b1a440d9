//! The record of runs, and each system's state.

use anyhow::Result;
use esa_model::record::Micros;
use esa_model::report::{RunId, RunReport, RunStatus};
use esa_model::state::SystemState;

use super::wire::{Conn, Param};

pub fn system_state(conn: &Conn, system: &str) -> Result<SystemState> {
    let sql = "SELECT state FROM esa_systems WHERE name = $1";
    let state: Option<String> = conn.column(sql, &[&system])?.pop();
    Ok(state.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
}

pub fn save_system_state(conn: &Conn, system: &str, state: &SystemState) -> Result<()> {
    let sql = "INSERT INTO esa_systems VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET state = $2";
    conn.execute(sql, &[&system, &serde_json::to_string(state)?]).map(drop)
}

fn select(conn: &Conn, column: &str, rest: &str, params: &[&dyn Param]) -> Result<Vec<RunReport>> {
    let rows = conn.query(&format!("SELECT id, {column} FROM esa_runs {rest}"), params)?;
    let reports = rows.iter().map(|row| {
        let report: RunReport = serde_json::from_str(row.try_get(1)?)?;
        Ok(RunReport { id: Some(row.try_get::<_, i64>(0)? as RunId), ..report })
    });
    reports.collect()
}

pub fn begin(conn: &Conn, report: &RunReport) -> Result<RunId> {
    // We hold the lease, so a run that still looks alive is not. Only the latest can look so.
    let latest = latest(conn, Some(&report.system), 1)?.pop();
    if let Some(dead) = latest.filter(|run| run.status == RunStatus::Running) {
        save(conn, &crate::stored::interrupted(dead))?;
    }
    // Nor will a first load that it left be finished.
    super::mappings::remove_where(conn, "system = $1 AND state IS NULL", &[&report.system])?;
    let id: i64 = conn.value(
        "INSERT INTO esa_runs (system, started, report) VALUES ($1, $2, $3) RETURNING id",
        &[&report.system, &report.started.as_microsecond(), &serde_json::to_string(report)?],
    )?;
    Ok(id as RunId)
}

pub fn save(conn: &Conn, report: &RunReport) -> Result<()> {
    let (id, (brief, whole)) =
        (report.id.unwrap_or_default() as i64, crate::stored::reports(report)?);
    let sql = "UPDATE esa_runs SET report = $1, whole = $2, written = $3 WHERE id = $4";
    conn.execute(sql, &[&brief, &whole.as_deref(), &(report.written() as i64), &id]).map(drop)
}

pub fn get(conn: &Conn, id: RunId) -> Result<Option<RunReport>> {
    Ok(select(conn, "coalesce(whole, report)", "WHERE id = $1", &[&(id as i64)])?.pop())
}

pub fn latest(conn: &Conn, system: Option<&str>, limit: usize) -> Result<Vec<RunReport>> {
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    select(
        conn,
        "report",
        "WHERE $1 IS NULL OR system = $1 ORDER BY id DESC LIMIT $2",
        &[&system, &limit],
    )
}

pub fn prune(conn: &Conn, system: &str, runs: Micros, undo: Micros) -> Result<()> {
    let sql = "WITH history AS (
                   DELETE FROM esa_history
                   WHERE run IN (SELECT id FROM esa_runs WHERE system = $1 AND started < $3)
               )
               DELETE FROM esa_runs WHERE system = $1 AND started < $2";
    conn.execute(sql, &[&system, &runs, &undo.max(runs)]).map(drop)
}
