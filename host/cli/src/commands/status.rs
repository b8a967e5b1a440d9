//! `esa status`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::report::RunReport;
use esa_ops::project::Project;
use esa_ops::status::{self, SystemStatus, TableStatus};
use serde_json::json;

use super::summary;
use crate::{Exit, Global, output};

pub fn run(global: &Global) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let systems = status::all(&project.config, &*project.store(Access::ReadOnly)?)?;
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
