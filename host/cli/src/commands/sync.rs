//! `esa sync` and `esa undo`

use anyhow::Result;
use esa_model::adapter::Access;
use esa_model::names::suggest;
use esa_model::report::RunId;
use esa_sync::Options;

use super::running;
use crate::project::{Project, usage};
use crate::{Exit, Global};

#[derive(clap::Args)]
pub struct Args {
    /// The systems to run [default: all]
    systems: Vec<String>,
    /// Run the members of this pool, or with SYSTEMS, those of them
    #[arg(long, value_name = "NAME")]
    pool: Option<String>,
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Compare everything; a one-way mapping restores all its fields
    #[arg(long)]
    full: bool,
    /// Insist, if an adapter declines its configuration
    #[arg(long)]
    force: bool,
    /// Accept a changed endpoint or schema that stopped the last run
    #[arg(long)]
    confirm: bool,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The run's number, from `esa runs`
    run: RunId,
    /// Show what would be taken back, and change nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let Args { mut systems, pool, dry_run, full, force, confirm } = args;
    if let Some(name) = pool {
        let pools = &project.config.pools;
        let known = || suggest(&name, pools.keys().map(String::as_str));
        let members = &pools
            .get(&name)
            .ok_or_else(|| usage(format!("there is no pool `{name}`; {}", known())))?
            .systems;
        if let Some(outsider) = systems.iter().find(|system| !members.contains(system)) {
            return Err(usage(format!("`{outsider}` is not in the pool `{name}`")));
        }
        if systems.is_empty() {
            systems.clone_from(members);
        }
    }
    let options = Options { dry_run, full, force, confirm, ..Options::default() };
    running::run(global, &project, project.systems(&systems)?, options)
}

pub fn undo(global: &Global, UndoArgs { run, dry_run }: UndoArgs) -> Result<Exit> {
    let project = Project::load(&global.config)?;
    let store = project.store(Access::ReadOnly)?;
    let past = store
        .run(run)?
        .ok_or_else(|| usage(format!("there is no run {run}; `esa runs` lists them")))?;
    let wrote = past.tables.iter().any(|table| table.pulled.total() + table.pushed.total() > 0);
    if wrote && !store.has_history(run)? {
        return Err(usage(format!(
            "run {run} has been undone already, or is older than `retention.undo`"
        )));
    }
    drop(store);
    // The others run only if the undo leaves them something to push.
    let mut systems = vec![project.system(&past.system)?];
    systems.extend(project.config.systems.values().filter(|system| system.name != past.system));
    running::run(
        global,
        &project,
        systems,
        Options { dry_run, undo: Some(run), ..Options::default() },
    )
}
