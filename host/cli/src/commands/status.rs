//! `esa status`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::names::fold;
use esa_model::report::RunReport;
use esa_model::store::Backlog;
use serde::Serialize;
use serde_json::json;

use super::summary;
use crate::project::Project;
use crate::{Exit, Global, output};

#[derive(Serialize)]
struct SystemStatus {
    system: String,
    last_run: Option<RunReport>,
    tables: Vec<TableStatus>,
}

#[derive(Serialize)]
struct TableStatus {
    table: String,
    synced: bool,
    /// Otherwise it has been removed from the configuration, and its triggers are still there.
    configured: bool,
    #[serde(flatten)]
    backlog: Backlog,
}

pub fn run(global: &Global) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let store = project.store(Access::ReadOnly)?;
    let mut mappings: Vec<(&str, &str, bool)> = Vec::new();
    for system in project.config.systems.values() {
        mappings.extend(system.tables.keys().map(|table| (&*system.name, &**table, true)));
    }
    let stored = store.mappings()?;
    for one in &stored {
        if !mappings
            .iter()
            .any(|(system, table, _)| *system == one.system && fold(table) == fold(&one.table))
        {
            mappings.push((&one.system, &one.table, false));
        }
    }

    let mut systems: Vec<SystemStatus> = Vec::new();
    for (system, table, configured) in mappings {
        let backlog = store.links(None, system, table)?.map(|links| links.backlog()).transpose()?;
        let table = TableStatus {
            table: table.to_owned(),
            synced: backlog.is_some(),
            configured,
            backlog: backlog.unwrap_or_default(),
        };
        match systems.iter_mut().find(|status| status.system == system) {
            Some(status) => status.tables.push(table),
            None => {
                let brief = |run| RunReport { progress_report: None, detailed_report: None, ..run };
                let last_run = store.runs(Some(system), 1)?.pop().map(brief);
                systems.push(SystemStatus {
                    system: system.to_owned(),
                    last_run,
                    tables: vec![table],
                });
            }
        }
    }
    match global.json {
        true => output::json(&json!({"systems": systems})),
        false if systems.is_empty() => output::say("No table is mapped."),
        false => systems.iter().for_each(show),
    }
    Ok(Exit::Ok)
}

fn show(SystemStatus { system, last_run, tables }: &SystemStatus) {
    output::say(&match last_run {
        None => format!("{system}: never run"),
        Some(RunReport { id, status, started, error, .. }) => {
            let (id, when) = (id.unwrap_or_default(), output::moment(*started));
            let error = error
                .as_ref()
                .map(|error| format!(": {}", output::inline(error)))
                .unwrap_or_default();
            format!("{system}: run {id} at {when}, {}{error}", summary::status(*status))
        }
    });
    for TableStatus { table, synced, configured, backlog } in tables {
        let mut parts = summary::waiting(backlog.conflicts, backlog.failed, backlog.held_deletes);
        if backlog.pending > 0 {
            parts.insert(
                0,
                format!("{} for the next sync", output::count(backlog.pending, "change")),
            );
        }
        if !configured {
            parts.push(format!("no longer configured, and its triggers still fire (esa detach {system} --table {table})"));
        }
        if parts.is_empty() {
            parts.push(if *synced { "nothing pending" } else { "not synced yet" }.to_owned());
        }
        output::say(&output::inline(&format!("  {table}: {}", parts.join("; "))));
    }
}
