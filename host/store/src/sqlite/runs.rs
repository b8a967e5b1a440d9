//! The record of runs, and each system's state.

use anyhow::Result;
use esa_model::record::Micros;
use esa_model::report::{RunId, RunReport, RunStatus};
use esa_model::state::SystemState;
use rusqlite::{Connection, OptionalExtension};

pub fn system_state(conn: &Connection, system: &str) -> Result<SystemState> {
    let sql = "SELECT state FROM esa_systems WHERE name = ? AND state IS NOT NULL";
    let state: Option<String> = conn.query_row(sql, [system], |row| row.get(0)).optional()?;
    Ok(state.as_deref().map(serde_json::from_str).transpose()?.unwrap_or_default())
}

pub fn save_system_state(conn: &Connection, system: &str, state: &SystemState) -> Result<()> {
    let state = serde_json::to_string(state)?;
    conn.execute("UPDATE esa_systems SET state = ? WHERE name = ?", [&state, system])?;
    Ok(())
}

fn select(
    conn: &Connection,
    column: &str,
    rest: &str,
    params: impl rusqlite::Params,
) -> Result<Vec<RunReport>> {
    let mut select = conn.prepare(&format!("SELECT id, {column} FROM esa_runs {rest}"))?;
    let reports = select.query_and_then(params, |row| {
        let report: RunReport = serde_json::from_str(row.get_ref(1)?.as_str()?)?;
        Ok(RunReport { id: Some(row.get::<_, i64>(0)? as RunId), ..report })
    })?;
    reports.collect()
}

pub fn begin(conn: &Connection, report: &RunReport) -> Result<RunId> {
    // We hold the lease, so a run that still looks alive is not. Only the latest can look so.
    let latest = latest(conn, Some(&report.system), 1)?.pop();
    if let Some(dead) = latest.filter(|run| run.status == RunStatus::Running) {
        save(conn, &crate::stored::interrupted(dead))?;
    }
    // Nor will a first load that it left be finished.
    super::mappings::remove_where(conn, "system = ? AND state IS NULL", &[&report.system])?;
    conn.execute(
        "INSERT INTO esa_runs (system, started, report) VALUES (?, ?, ?)",
        (&report.system, report.started.as_microsecond(), serde_json::to_string(report)?),
    )?;
    Ok(conn.last_insert_rowid() as RunId)
}

pub fn save(conn: &Connection, report: &RunReport) -> Result<()> {
    let (brief, whole) = crate::stored::reports(report)?;
    conn.execute(
        "UPDATE esa_runs SET report = ?, whole = ?, written = ? WHERE id = ?",
        (brief, whole, report.written() as i64, report.id.map(|id| id as i64)),
    )?;
    Ok(())
}

pub fn get(conn: &Connection, id: RunId) -> Result<Option<RunReport>> {
    Ok(select(conn, "coalesce(whole, report)", "WHERE id = ?", [id as i64])?.pop())
}

pub fn latest(conn: &Connection, system: Option<&str>, limit: usize) -> Result<Vec<RunReport>> {
    let limit = i64::try_from(limit).unwrap_or(i64::MAX);
    match system {
        Some(system) => {
            select(conn, "report", "WHERE system = ? ORDER BY id DESC LIMIT ?", (system, limit))
        }
        None => select(conn, "report", "ORDER BY id DESC LIMIT ?", [limit]),
    }
}

pub fn prune(conn: &Connection, system: &str, runs: Micros, undo: Micros) -> Result<()> {
    conn.execute(
        "DELETE FROM esa_history WHERE run IN (SELECT id FROM esa_runs WHERE system = ? AND started < ?)",
        (system, undo.max(runs)),
    )?;
    conn.execute("DELETE FROM esa_runs WHERE system = ? AND started < ?", (system, runs))?;
    Ok(())
}
