//! What is pending or needs attention, for each system and table.

use anyhow::Result;
use esa_config::Config;
use esa_model::names::fold;
use esa_model::process::SYSTEM_PREFIX;
use esa_model::report::RunReport;
use esa_model::store::{Backlog, Store, StoredMapping};
use serde::Serialize;

use crate::runs;

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct SystemStatus {
    pub system: String,
    pub last_run: Option<RunReport>,
    pub tables: Vec<TableStatus>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct TableStatus {
    pub table: String,
    pub synced: bool,
    /// Otherwise it has been removed from the configuration, and its triggers are still there.
    pub configured: bool,
    #[serde(flatten)]
    pub backlog: Backlog,
}

/// The configured systems that map a table, then those that have only bookkeeping left.
pub fn all(config: &Config, store: &dyn Store) -> Result<Vec<SystemStatus>> {
    let stored = store.mappings()?;
    let configured = config.systems.values().filter(|system| !system.tables.is_empty());
    let mut names: Vec<&str> = configured.map(|system| &*system.name).collect();
    for mapping in &stored {
        if !names.contains(&&*mapping.system) {
            names.push(&mapping.system);
        }
    }
    names.into_iter().map(|system| one(config, store, &stored, system)).collect()
}

/// `stored` is what [`Store::mappings`] gave.
pub fn one(
    config: &Config,
    store: &dyn Store,
    stored: &[StoredMapping],
    system: &str,
) -> Result<SystemStatus> {
    let process = system.strip_prefix(SYSTEM_PREFIX).and_then(|name| config.processes.get(name));
    let tables = config.systems.get(system).map(|it| &it.tables).or(process.map(|it| &it.tables));
    let configured: Vec<&String> = tables.into_iter().flat_map(|tables| tables.keys()).collect();
    let left = (stored.iter())
        .filter(|mapping| mapping.system == system)
        .map(|mapping| &mapping.table)
        .filter(|table| configured.iter().all(|other| fold(other) != fold(table)));
    let status = |table: &String| {
        let backlog = store.links(None, system, table)?.map(|links| links.backlog()).transpose()?;
        Ok(TableStatus {
            table: table.clone(),
            synced: backlog.is_some(),
            configured: configured.contains(&table),
            backlog: backlog.unwrap_or_default(),
        })
    };
    Ok(SystemStatus {
        system: system.to_owned(),
        last_run: runs::latest(store, Some(system), 1)?.pop(),
        tables: configured.iter().copied().chain(left).map(status).collect::<Result<_>>()?,
    })
}
