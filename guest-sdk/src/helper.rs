//! HelperApi: what the host offers an adapter. Off WebAssembly a stand-in answers; see `testing`.

use std::fmt::Display;

#[cfg(target_arch = "wasm32")]
pub(crate) use crate::bindings::helper_api as host;
use crate::bindings::helper_api::HelperError;
pub use crate::bindings::helper_api::{IdOrder, Level};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use crate::testing::stand_in as host;
use crate::{Error, Result};

pub(crate) fn refused(call: &str, subject: &str, error: HelperError) -> Error {
    let reason = match &error {
        HelperError::NotMapped => "it is not mapped, or no run is under way",
        HelperError::QuotaExceeded(reason) | HelperError::Failed(reason) => reason,
    };
    Error::Fatal(format!("the host refused {call} for `{subject}`: {reason}"))
}

/// Takes `not-mapped` as false: a notice about a structure that nobody syncs is no fault.
fn delivered(call: &str, structure: &str, answer: Result<(), HelperError>) -> Result<bool> {
    match answer {
        Ok(()) => Ok(true),
        Err(HelperError::NotMapped) => Ok(false),
        Err(error) => Err(refused(call, structure, error)),
    }
}

/// Asks for another run after this one.
pub fn start_sync() {
    host::start_sync();
}

/// Asks the host to find deletions by bisection; [`Deletions::detect`](crate::Deletions::detect) calls it.
pub fn detect_deleted(structure: &str, order: IdOrder) -> Result<()> {
    host::detect_deleted(structure, order).map_err(|e| refused("detect-deleted", structure, e))
}

/// Tells the host that records are gone. It answers false if the structure is not mapped.
pub fn track_deleted(structure: &str, ids: &[String]) -> Result<bool> {
    delivered("track-deleted", structure, host::track_deleted(structure, ids))
}

/// Tells the host that records changed although no listing will show it. It answers false if the
/// structure is not mapped.
pub fn notice_changed(structure: &str, ids: &[String]) -> Result<bool> {
    delivered("notice-changed", structure, host::notice_changed(structure, ids))
}

/// The IDs that the host believes to exist, in text order, fetched as they are needed.
pub fn known_ids(structure: &str) -> impl Iterator<Item = Result<String>> + use<> {
    let structure = structure.to_owned();
    let (mut after, mut ended) = (None::<String>, false);
    let chunks = std::iter::from_fn(move || {
        if ended {
            return None;
        }
        let chunk = host::known_ids(&structure, after.as_deref(), 10_000);
        after = chunk.as_ref().ok().and_then(|ids| ids.last().cloned());
        ended = after.is_none();
        Some(match chunk {
            Ok(ids) => ids.into_iter().map(Ok).collect(),
            Err(error) => vec![Err(refused("known-ids", &structure, error))],
        })
    });
    chunks.flatten()
}

/// The number to start at when numbering records in an identifying field: `first`, unless the table
/// uses that already. The host then matches no row by these numbers.
pub fn reserve_numbers(structure: &str, field: &str, first: i64) -> Result<i64> {
    match host::reserve_numbers(structure, field, first) {
        Err(HelperError::NotMapped) => Ok(first),
        answer => answer.map_err(|error| refused("reserve-numbers", structure, error)),
    }
}

/// A value that [`set_state`] saved, in this run or an earlier one.
pub fn state(key: &str) -> Option<Vec<u8>> {
    host::get_state(key)
}

/// Saves a value. It becomes durable when the cycle ends well, and never in a dry run.
pub fn set_state(key: &str, value: impl AsRef<[u8]>) -> Result<()> {
    host::set_state(key, Some(value.as_ref())).map_err(|error| refused("set-state", key, error))
}

/// Removes a saved value.
pub fn remove_state(key: &str) -> Result<()> {
    host::set_state(key, None).map_err(|error| refused("set-state", key, error))
}

/// Writes a line to the host's log.
pub fn log(level: Level, message: impl Display) {
    host::log(level, &message.to_string());
}

/// Says how far the current listing is, in any unit.
pub fn progress(done: u64, total: Option<u64>) {
    host::progress(done, total);
}
