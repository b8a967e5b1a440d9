//! `esa schema`, `esa completions` and `esa man`: esa described to editors, shells and readers.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::{Cli, Exit, output};

#[derive(clap::Args)]
pub struct Completions {
    /// The shell that is to read them
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub struct Man {
    /// Such as ~/.local/share/man/man1; it is created if it is missing
    folder: PathBuf,
}

pub fn schema() -> Result<Exit> {
    output::json(&esa_config::schema());
    Ok(Exit::Ok)
}

pub fn completions(Completions { shell }: Completions) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "esa", &mut script);
    output::say(String::from_utf8(script)?.trim_end());
    Ok(Exit::Ok)
}

pub fn man(Man { folder }: Man) -> Result<Exit> {
    std::fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
        .with_context(|| format!("cannot write the man pages into {}", folder.display()))?;
    Ok(Exit::Ok)
}
