//! An adapter as the sync core sees it. `wit/esa.wit` documents each method.
//!
//! Calls block: each run has a thread of its own, and the sandbox drives the guest on tokio
//! underneath.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::helper::HelperApi;
use crate::metadata::{Collection, Field, Parameter, Relation, RunMode, Structure};
use crate::page::{Cursor, DataPage, Page, Query};
use crate::record::{Micros, NamedValue, NewRecord, Problem, Record, Revision};

/// Why a call gave no result: the cases of WIT's `error`, and one of the host's own.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum CallError {
    #[error("{0}")]
    RecordFailed(Problem),
    #[error("the record does not exist")]
    NotFound,
    #[error("the record changed meanwhile")]
    OptimisticLockFailure,
    #[error("the write is still delayed")]
    Delayed { token: String, after: Duration },
    #[error("the system is busy: {message}")]
    TryAgain { message: String, after: Option<Duration> },
    #[error("the answer to a write was lost: {0}")]
    OutcomeUnknown(String),
    #[error("the checkpoint has expired")]
    CheckpointExpired,
    #[error("authentication failed: {0}")]
    AuthenticationFailed(String),
    #[error("{0}")]
    ConfigurationInvalid(String),
    #[error("the adapter does not support this")]
    Unsupported,
    #[error("{0}")]
    Fatal(String),
    /// The instance trapped, passed a limit or gave a malformed answer. It takes no more calls.
    #[error("{0}")]
    Stopped(String),
}

pub type Call<T> = Result<T, CallError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProtocolVersion {
    pub major: u16,
    pub minor: u16,
}

/// Whether an instance may use the write half of its grants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    AsGranted,
    ReadOnly,
}

/// What an instance has spent and been refused; it is kept with the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Usage {
    pub calls: u64,
    pub fuel: u64,
    /// In bytes.
    pub peak_memory: u64,
    /// Requests or connections made under each grant, by its URL or address.
    pub requests: std::collections::BTreeMap<String, u64>,
    pub denials: Vec<Denial>,
}

/// Something that an adapter tried and the sandbox refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Denial {
    /// What was tried, such as "write people.csv".
    pub attempt: String,
    /// The configuration line that would allow it, if one would.
    pub remedy: Option<String>,
    pub count: u64,
}

/// Makes instances of one system's adapter, with that system's grants and limits.
pub trait Launcher: Sync {
    fn launch(
        &self,
        helper: Arc<dyn HelperApi>,
        access: Access,
    ) -> anyhow::Result<Box<dyn Adapter>>;
}

/// One running instance.
pub trait Adapter: Send {
    fn get_parameters_meta(&mut self, locale: &str) -> Call<Vec<Parameter>>;
    fn get_allowed_run_modes(&mut self) -> Call<Vec<RunMode>>;
    fn configure(&mut self, system: &str, force: bool) -> Call<Option<String>>;
    fn start_sync(&mut self, system: &str, access: Access) -> Call<ProtocolVersion>;
    fn end_sync(&mut self) -> Call<()>;
    fn need_sync_again(&mut self) -> Call<bool>;
    fn lease_session(&mut self) -> Call<()>;
    fn sync_error_notify(&mut self, message: &str) -> Call<()>;
    fn release(&mut self) -> Call<()>;
    fn get_current_utc_time(&mut self) -> Call<Option<Micros>>;

    fn get_structure_list(&mut self, locale: &str) -> Call<Vec<Structure>>;
    fn get_field_list(&mut self, structure: &str, locale: &str) -> Call<Vec<Field>>;
    fn get_relations(&mut self, structure: &str, locale: &str) -> Call<Vec<Relation>>;
    fn get_collections(&mut self, structure: &str, locale: &str) -> Call<Vec<Collection>>;

    fn get_modified(&mut self, query: &Query) -> Call<Option<Page>>;
    fn get_modified_paged(&mut self, query: &Query) -> Call<Cursor>;
    fn get_deleted(&mut self, query: &Query) -> Call<Option<Vec<String>>>;
    fn get_deleted_paged(&mut self, query: &Query) -> Call<Cursor>;
    fn read_data_page(&mut self, cursor: &str, index: u32) -> Call<DataPage>;
    fn lease_cursor(&mut self, cursor: &str) -> Call<()>;
    fn close_cursor(&mut self, cursor: &str) -> Call<()>;
    fn count_range(&mut self, structure: &str, min: &str, max: &str) -> Call<u64>;
    fn read(&mut self, structure: &str, id: &str) -> Call<Record>;
    fn read_many(&mut self, structure: &str, ids: &[String]) -> Call<Vec<Call<Record>>>;

    fn choose_id(&mut self, structure: &str, values: &[NamedValue]) -> Call<Option<String>>;
    fn create(&mut self, structure: &str, new: &NewRecord) -> Call<Record>;
    fn update(
        &mut self,
        structure: &str,
        id: &str,
        last_seen: &Revision,
        values: &[NamedValue],
    ) -> Call<Record>;
    fn delete(&mut self, structure: &str, id: &str, last_seen: &Revision) -> Call<()>;
    fn check_delayed_create(&mut self, structure: &str, token: &str) -> Call<Record>;
    fn check_delayed_update(&mut self, structure: &str, token: &str) -> Call<Record>;
    fn check_delayed_delete(&mut self, structure: &str, token: &str) -> Call<()>;

    fn get_progress_report(&mut self) -> Call<Option<String>>;
    fn get_detailed_report(&mut self) -> Call<Option<String>>;

    /// What the instance has spent so far. It answers after [`CallError::Stopped`] too.
    fn usage(&self) -> Usage;
}
