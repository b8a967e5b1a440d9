//! The commands. Each module has its arguments, and prints its result as text or as JSON.

mod adapters;
mod attention;
mod check;
mod conform;
mod describe;
mod detach;
mod init;
mod inspect;
mod new;
mod records;
mod references;
mod request;
mod running;
mod runs;
mod serve;
mod status;
mod summary;
mod sync;

use anyhow::Result;

use crate::{Exit, Global};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Ask an adapter what it needs and offers, and write a configuration
    Init(init::Args),
    /// List the built-in adapters
    Adapters,
    /// Validate the configuration, grants and mappings; change nothing
    Check(check::Args),
    /// Run the systems until they are at rest
    Sync(sync::Args),
    /// Keep the systems in sync, and serve the API
    Serve(serve::Args),
    /// Add, list and revoke the API's tokens
    #[command(subcommand)]
    Token(serve::TokenCommand),
    /// Show what is pending or needs attention
    Status,
    /// List past runs, or show one
    Runs(runs::Args),
    /// Show or resolve conflicts
    Conflicts(attention::ConflictArgs),
    /// Show, retry or dismiss failed records
    Failures(attention::FailureArgs),
    /// Show, approve or reject held deletions
    Deletes(attention::DeleteArgs),
    /// Take back what a run changed
    Undo(sync::UndoArgs),
    /// Make, look up and delete cross-references
    #[command(subcommand)]
    Xref(references::Xref),
    /// Close, open and test latches
    #[command(subcommand)]
    Latch(references::Latch),
    /// Import, export or process a payload
    #[command(subcommand)]
    Request(request::Command),
    /// Remove a system's triggers and bookkeeping, and leave the data
    Detach(detach::Args),
    /// Start an adapter of your own, in Rust, Python or JavaScript
    New(new::Args),
    /// Show what an adapter imports, asks for and offers, or list its records
    Inspect(inspect::Args),
    /// Check an adapter against the contract
    Conform(conform::Args),
    /// Print the configuration's JSON Schema, for an editor
    Schema,
    /// Print a shell's completions
    Completions(describe::Completions),
    /// Write the man pages into a folder
    Man(describe::Man),
}

impl Command {
    pub fn run(self, global: &Global) -> Result<Exit> {
        match self {
            Command::Init(args) => init::run(global, args),
            Command::Adapters => adapters::run(global),
            Command::Check(args) => check::run(global, args),
            Command::Sync(args) => sync::run(global, args),
            Command::Serve(args) => serve::run(global, args),
            Command::Token(command) => serve::token(global, command),
            Command::Status => status::run(global),
            Command::Runs(args) => runs::run(global, args),
            Command::Conflicts(args) => attention::conflicts(global, args),
            Command::Failures(args) => attention::failures(global, args),
            Command::Deletes(args) => attention::deletes(global, args),
            Command::Undo(args) => sync::undo(global, args),
            Command::Xref(command) => references::xref(global, command),
            Command::Latch(command) => references::latch(global, command),
            Command::Request(command) => request::run(global, command),
            Command::Detach(args) => detach::run(global, args),
            Command::New(args) => new::run(global, args),
            Command::Inspect(args) => inspect::run(global, args),
            Command::Conform(args) => conform::run(global, args),
            Command::Schema => describe::schema(),
            Command::Completions(args) => describe::completions(args),
            Command::Man(args) => describe::man(args),
        }
    }
}
