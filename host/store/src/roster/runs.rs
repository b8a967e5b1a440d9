//! Pages through the record of runs, and keeps it from growing with how often a system runs.

use anyhow::{Context, Result};
use esa_model::report::{RunId, RunReport};

use super::{Cell, Roster};

/// Runs are counted apart by how many records they wrote, so that a stream of idle or small ones does
/// not push out a large one that somebody may want to undo.
const SIZES: [(i64, i64); 3] = [(0, 0), (1, 99), (100, i64::MAX)];

impl Roster {
    /// The runs with a lower ID than `before`, newest first, without their adapters' own reports.
    pub fn runs_before(
        &self,
        system: Option<&str>,
        before: RunId,
        limit: u64,
    ) -> Result<Vec<RunReport>> {
        let mut params = vec![Cell::from(before), Cell::from(limit)];
        params.extend(system.map(Cell::from));
        let sql = format!(
            "SELECT id, report FROM esa_runs WHERE id < $1 {} ORDER BY id DESC LIMIT $2",
            if system.is_some() { "AND system = $3" } else { "" }
        );
        let reports = self.0.rows(&sql, &params)?.into_iter().map(|[id, report]| {
            let report = serde_json::from_str(&report.text().context("a run has no report")?)?;
            Ok(RunReport { id: id.int().map(|id| id as RunId), ..report })
        });
        reports.collect()
    }

    /// Forgets all but a system's latest `keep` runs of each size, with what undo needs of them.
    pub fn trim_runs(&self, system: &str, keep: u64) -> Result<()> {
        let sized = "FROM esa_runs WHERE system = $1 AND written BETWEEN $2 AND $3";
        for (least, most) in SIZES {
            let params = |last: Cell| [system.into(), least.into(), most.into(), last];
            let sql = format!("SELECT id {sized} ORDER BY id DESC LIMIT 1 OFFSET $4");
            let Some([newest]) = self.0.rows(&sql, &params(Cell::from(keep)))?.pop() else {
                continue;
            };
            let (old, params) = (format!("{sized} AND id <= $4"), params(newest));
            self.0
                .jot(&format!("DELETE FROM esa_history WHERE run IN (SELECT id {old})"), &params)?;
            self.0.jot(&format!("DELETE {old}"), &params)?;
        }
        Ok(())
    }
}
