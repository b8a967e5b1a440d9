//! `esa detach`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::names::{fold, suggest};
use esa_sync::Observer;
use serde_json::json;

use crate::progress::Progress;
use crate::project::{Project, usage};
use crate::{Exit, Global, output};

#[derive(clap::Args)]
pub struct Args {
    /// The system, which need not be configured any more
    system: String,
    /// Detach only this table of it
    #[arg(long, value_name = "NAME")]
    table: Option<String>,
}

pub fn run(global: &Global, Args { system, table }: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let stored = project.store(Access::ReadOnly)?.mappings()?;
    let tables: Vec<&str> = (stored.iter())
        .filter(|one| {
            one.system == system
                && table.as_ref().is_none_or(|table| fold(table) == fold(&one.table))
        })
        .map(|one| &*one.table)
        .collect();
    if tables.is_empty() {
        let known = match &table {
            Some(table) => suggest(
                table,
                stored.iter().filter(|one| one.system == system).map(|one| &*one.table),
            ),
            None => suggest(&system, stored.iter().map(|one| &*one.system)),
        };
        return Err(usage(format!("nothing of that name is attached; {known}")));
    }
    let store = project.store(Access::AsGranted)?;
    let lease = store.lease(&system, &|| Progress::new().waiting(&system))?;
    store.detach(&lease, table.as_deref())?;
    match global.json {
        true => output::json(&json!({"system": system, "detached": tables})),
        false => output::say(&format!(
            "Detached {system} from {}. The rows are as they were.",
            tables.join(", ")
        )),
    }
    Ok(Exit::Ok)
}
