//! `esa sync` and `esa undo`

use anyhow::Result;
use esa_model::report::RunId;
use esa_ops::running as operation;
use esa_sync::Options;

use super::running;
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
    let Args { systems, pool, dry_run, full, force, confirm } = args;
    let options = Options { dry_run, full, force, confirm, ..Options::default() };
    running::show(global, |project, audience| {
        let systems = match pool {
            Some(pool) => project.members(&pool, &systems)?,
            None => project.systems(&systems)?,
        };
        operation::sync(project, systems, options, audience)
    })
}

pub fn undo(global: &Global, UndoArgs { run, dry_run }: UndoArgs) -> Result<Exit> {
    running::show(global, |project, audience| operation::undo(project, run, dry_run, audience))
}
