//! How links, notes and runs are stored, in both databases alike.

use anyhow::Result;
use esa_model::link::{LinkNo, Standing};
use esa_model::notes::Notes;
use esa_model::report::{RunReport, RunStatus};
use esa_model::store::Attention;

/// As stored in the column `standing`.
const STANDINGS: [Standing; 4] =
    [Standing::Paired, Standing::Single, Standing::RowDeleted, Standing::RecordDeleted];
/// The condition that a link's record is believed to exist.
pub const LIVING: &str = "standing != 3 AND id IS NOT NULL";
/// A baseline of no slots.
pub const NO_BASELINE: &[u8] = &[0, 0];

pub fn standing(code: i64) -> Option<Standing> {
    STANDINGS.get(usize::try_from(code).ok()?).copied()
}

pub fn standing_code(standing: Standing) -> i64 {
    STANDINGS.iter().position(|known| *known == standing).unwrap_or_default() as i64
}

/// The columns `conflict`, `failure`, `hold`, `overruled`, `journalled` and `due` of `esa_notes`.
pub fn flags(notes: &Notes) -> [bool; 6] {
    [
        notes.conflict.as_ref().is_some_and(|conflict| !conflict.is_decided()),
        notes.failure.is_some(),
        notes.hold.as_ref().is_some_and(|hold| hold.approved.is_none()),
        notes.overruled,
        notes.intent.is_some(),
        notes.due(),
    ]
}

/// The column of `esa_notes` that says whether a link needs this.
pub fn flag(attention: Attention) -> &'static str {
    match attention {
        Attention::Conflict => "conflict",
        Attention::Failure => "failure",
        Attention::Hold => "hold",
    }
}

/// A query of the `count` and the `digest` of a mapping's [`Needy`](esa_model::store::Needy).
pub fn needy(mapping: i64, attention: Attention) -> String {
    format!(
        "SELECT count(*), CAST(coalesce(sum(id + matter), 0) AS bigint)
         FROM esa_notes WHERE mapping = {mapping} AND {}",
        flag(attention)
    )
}

/// The lowest and highest of some links, and a bit for each one's remainder. Two sets can share a link
/// only if their ranges overlap and their bits do, so most pages of history need not be unpacked.
pub fn span(links: impl Iterator<Item = LinkNo>) -> [i64; 3] {
    links.fold([i64::MAX, 0, 0], |[low, high, marks], no| {
        [low.min(no as i64), high.max(no as i64), marks | 1 << (no % 61)]
    })
}

/// The report of a run whose process died.
pub fn interrupted(run: RunReport) -> RunReport {
    RunReport {
        status: RunStatus::Failed,
        error: Some("the run was interrupted".to_owned()),
        ..run
    }
}

/// The columns `report` and `whole` of `esa_runs`. An adapter's reports may be long, so lists read
/// only the first.
pub fn reports(run: &RunReport) -> Result<(String, Option<String>)> {
    let brief = RunReport { progress_report: None, detailed_report: None, ..run.clone() };
    let whole = (brief != *run).then(|| serde_json::to_string(run)).transpose()?;
    Ok((serde_json::to_string(&brief)?, whole))
}
