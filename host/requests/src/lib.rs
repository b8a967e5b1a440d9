//! Requests: payloads that a named process imports, exports or hands to its own component.
//! `docs/requests.md` is their manual.
//!
//! `payload/` cuts a payload into lines and reads items from them. A [`Desk`] takes requests in and
//! works on their lines. Imports and exports are ordinary runs of the sync core.

mod desk;
mod export;
mod import;
mod intake;
mod items;
mod outputs;
mod payload;
mod processing;
mod turn;

use std::path::Path;

use anyhow::Result;
use esa_model::hooks::HookLauncher;
use esa_model::mapping::Retention;
use esa_model::process::Process;
use esa_model::processor::ProcessorLauncher;
use esa_model::store::Store;
use esa_sync::Job;
use indexmap::IndexMap;

pub use desk::{Desk, check};

/// The configuration and the sandbox, as requests need them.
pub trait Host: Sync {
    fn processes(&self) -> &IndexMap<String, Process>;
    /// The folder that relative paths start from.
    fn folder(&self) -> &Path;
    fn retention(&self) -> Retention;
    /// Calls `work` with the job of a configured system.
    fn with_job(
        &self,
        system: &str,
        store: &dyn Store,
        work: &mut dyn FnMut(&Job) -> Result<()>,
    ) -> Result<()>;
    fn hooks(&self, process: &Process) -> Result<Option<Box<dyn HookLauncher>>>;
    fn processor(&self, process: &Process) -> Result<Box<dyn ProcessorLauncher>>;
    /// Posts to an output's URL with its credential. Answers with the status and the body, of which
    /// neither they nor an error hold the credential.
    fn post(
        &self,
        process: &Process,
        output: &str,
        headers: &[(&'static str, &str)],
        body: String,
    ) -> Result<(u16, String)>;
}

/// What the caller asked for cannot be done, and nothing has changed.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unknown(String),
    #[error("{0}")]
    Unreadable(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    NotAllowed(String),
}
