//! Past runs.

use anyhow::Result;
use esa_model::report::{RunId, RunReport};
use esa_model::store::Store;

use crate::Missing;

/// Without the adapter's own reports, which may be long.
pub fn brief(report: RunReport) -> RunReport {
    RunReport { progress_report: None, detailed_report: None, ..report }
}

pub fn get(store: &dyn Store, id: RunId) -> Result<RunReport> {
    let missing = || Missing(format!("there is no run {id}; `esa runs` lists them"));
    Ok(store.run(id)?.ok_or_else(missing)?)
}

/// In brief, newest first.
pub fn latest(store: &dyn Store, system: Option<&str>, limit: usize) -> Result<Vec<RunReport>> {
    store.runs(system, limit)
}
