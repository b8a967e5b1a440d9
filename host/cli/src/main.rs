//! The `esa` binary: arguments, logging and the exit status.

mod commands;
mod output;
mod progress;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use esa_config::{Config, ConfigError};
use esa_model::setting::SettingError;
use esa_ops::{Missing, project};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Planning a record takes many small allocations, and a quarter of its time with the system's allocator.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Two-way sync between your tables and external systems, through sandboxed adapters.
#[derive(Parser)]
#[command(version, after_help = EXIT_HELP)]
struct Cli {
    #[command(flatten)]
    global: Global,
    #[command(subcommand)]
    command: commands::Command,
}

const EXIT_HELP: &str = "Exit status: 0 all is in sync; 1 a run or check failed; \
    2 wrong usage or configuration; 3 records need attention.";

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Global {
    /// The configuration file
    #[arg(long, global = true, value_name = "FILE", default_value = "esa.toml")]
    pub config: PathBuf,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Log more: -vv shows the adapter's debug lines, -vvv every call. ESA_LOG takes a filter
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
    /// Log every call to an adapter, with its fuel and outcome
    #[arg(long, global = true)]
    trace: bool,
}

/// In the order of what should be heard of first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Ok,
    Attention,
    Failed,
    Misconfigured,
}

fn main() -> ExitCode {
    esa_sandbox::compile_if_asked();
    esa_sandbox::announce_compilations(progress::compiling);
    let Cli { global, command } = Cli::parse();
    start_logging(&global, matches!(command, commands::Command::Serve(_)));
    ExitCode::from(match command.run(&global).unwrap_or_else(|error| explain(error, &global)) {
        Exit::Ok => 0,
        Exit::Failed => 1,
        Exit::Misconfigured => 2,
        Exit::Attention => 3,
    })
}

/// A daemon says more of itself, and in JSON unless a person is watching.
fn start_logging(global: &Global, is_daemon: bool) {
    let levels = [LevelFilter::WARN, LevelFilter::INFO, LevelFilter::DEBUG, LevelFilter::TRACE];
    let level = levels[usize::from(global.verbose).min(3)];
    let by_flag = || {
        let own = level.max(LevelFilter::INFO);
        Targets::new()
            .with_target("esa", level)
            .with_target("esa::compile", own)
            .with_target("esa_daemon", own)
            .with_target("esa::output", own)
    };
    let mut filter = std::env::var("ESA_LOG")
        .ok()
        .and_then(|filter| filter.parse().ok())
        .unwrap_or_else(by_flag);
    if global.trace {
        filter = filter.with_target("esa::call", LevelFilter::TRACE);
        progress::hide_bars();
    }
    let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let log = match is_daemon && (global.json || !std::io::stderr().is_terminal()) {
        true => log.json().flatten_event(true).with_span_list(false).boxed(),
        false => log.boxed(),
    };
    tracing_subscriber::registry().with(log.with_filter(filter)).init();
}

fn explain(error: anyhow::Error, global: &Global) -> Exit {
    let setting = error.downcast_ref::<SettingError>();
    let located =
        setting.and_then(|setting| Some(Config::load(&global.config).ok()?.locate(setting)));
    let wrong = located.as_ref().or(error.downcast_ref::<ConfigError>());
    output::warn(&format!(
        "error: {}",
        located.as_ref().map_or(format!("{error:#}"), ConfigError::to_string)
    ));
    if global.json {
        let message = wrong.map_or(format!("{error:#}"), |wrong| wrong.message.clone());
        output::json(
            &serde_json::json!({"error": message, "line": wrong.and_then(|wrong| wrong.line)}),
        );
    }
    let misused = wrong.is_some() || setting.is_some() || error.is::<Missing>();
    if misused { Exit::Misconfigured } else { Exit::Failed }
}
