//! A run in a few readable lines.

use esa_model::report::{Counts, PlannedStep, RunReport, RunStatus, TableReport};
use indicatif::HumanCount;

use crate::output::{self, count};

pub fn status(status: RunStatus) -> &'static str {
    match status {
        RunStatus::Running => "running",
        RunStatus::Ok => "ok",
        RunStatus::Attention => "needs attention",
        RunStatus::Failed => "failed",
    }
}

fn changes(verb: &str, counts: Counts) -> Option<String> {
    let parts = [(counts.created, "new"), (counts.updated, "updated"), (counts.deleted, "deleted")];
    let parts: Vec<String> = parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!("{} {what}", HumanCount(*number)))
        .collect();
    (!parts.is_empty()).then(|| format!("{verb} {}", parts.join(", ")))
}

/// What waits for a person, each with the command that shows it.
pub fn waiting(conflicts: u64, failed: u64, held: u64) -> Vec<String> {
    let all = [
        (conflicts, "conflict", "conflicts"),
        (failed, "failed record", "failures"),
        (held, "held deletion", "deletes"),
    ];
    let some = all.into_iter().filter(|(number, ..)| *number > 0);
    some.map(|(number, thing, command)| format!("{} (esa {command})", count(number, thing)))
        .collect()
}

fn line(report: &RunReport, table: &TableReport) -> String {
    let (pulled, pushed) =
        if report.dry_run { ("would pull", "would push") } else { ("pulled", "pushed") };
    let mut parts: Vec<String> = [changes(pulled, table.pulled), changes(pushed, table.pushed)]
        .into_iter()
        .flatten()
        .collect();
    if parts.is_empty() {
        parts.push("no changes".to_owned());
    }
    parts.extend(waiting(table.conflicts, table.failed, table.held_deletes));
    if table.overruled > 0 {
        parts.push(format!(
            "{} overruled by an earlier member of the pool",
            count(table.overruled, "record")
        ));
    }
    parts.join("; ")
}

fn planned(PlannedStep { action, key, id, detail }: &PlannedStep) -> Vec<String> {
    let names = [
        key.as_ref().map(|key| format!("row {}", output::cell(key))),
        id.as_ref().map(|id| format!("record {id}")),
    ];
    let detail = match detail {
        serde_json::Value::Object(values) => {
            let values: Vec<String> = values
                .iter()
                .map(|(name, value)| format!("{name} = {}", output::cell(value)))
                .collect();
            values.join(", ")
        }
        serde_json::Value::String(reason) => reason.clone(),
        other => other.to_string(),
    };
    vec![action.clone(), names.into_iter().flatten().collect::<Vec<_>>().join(", "), detail]
}

pub fn show(report: &RunReport) {
    let name = match (report.id, report.undoes) {
        (Some(id), Some(past)) => format!("run {id}, undoing run {past}"),
        (Some(id), None) => format!("run {id}"),
        (None, _) if report.dry_run => "dry run".to_owned(),
        (None, _) => "not started".to_owned(),
    };
    output::say(&format!(
        "{}: {} ({name}, {:.2} s)",
        report.system,
        status(report.status),
        report.seconds
    ));
    for table in &report.tables {
        output::say(&format!("  {}: {}", output::inline(&table.table), line(report, table)));
        output::table(4, table.plan.iter().map(planned));
        let more =
            (table.pulled.total() + table.pushed.total()).saturating_sub(table.plan.len() as u64);
        if report.dry_run && more > 0 {
            output::say(&format!("    and {} more", HumanCount(more)));
        }
    }
    for warning in &report.warnings {
        output::say(&format!("  warning: {}", output::inline(warning)));
    }
    if let Some(error) = &report.error {
        output::say(&format!("  error: {}", output::inline(error)));
    }
}
