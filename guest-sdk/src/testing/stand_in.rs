//! The functions of `helper-api`, served from the thread's [`Host`](super::Host).

use super::with_host;
use crate::ParameterValue;
use crate::bindings::helper_api::{HelperError, IdOrder, Level};

type Help<T> = Result<T, HelperError>;

pub fn get_parameter(name: &str) -> Vec<ParameterValue> {
    with_host(|host| host.parameters.get(name).cloned().unwrap_or_default())
}

pub fn start_sync() {
    with_host(|host| host.runs_requested += 1);
}

pub fn detect_deleted(structure: &str, order: IdOrder) -> Help<()> {
    with_host(|host| host.detect_deleted.insert(structure.to_owned(), order));
    Ok(())
}

pub fn track_deleted(structure: &str, ids: &[String]) -> Help<()> {
    with_host(|host| {
        host.tracked_deleted.entry(structure.into()).or_default().extend_from_slice(ids)
    });
    Ok(())
}

pub fn notice_changed(structure: &str, ids: &[String]) -> Help<()> {
    with_host(|host| {
        host.noticed_changed.entry(structure.into()).or_default().extend_from_slice(ids)
    });
    Ok(())
}

pub fn known_ids(structure: &str, after: Option<&str>, limit: u32) -> Help<Vec<String>> {
    with_host(|host| {
        let ids = host.known_ids.get(structure).into_iter().flatten();
        Ok(ids.filter(|id| Some(id.as_str()) > after).take(limit as usize).cloned().collect())
    })
}

pub fn reserve_numbers(_: &str, _: &str, first: i64) -> Help<i64> {
    Ok(first)
}

pub fn get_state(key: &str) -> Option<Vec<u8>> {
    with_host(|host| host.state.get(key).cloned())
}

pub fn set_state(key: &str, value: Option<&[u8]>) -> Help<()> {
    with_host(|host| match value {
        Some(value) => host.state.insert(key.to_owned(), value.to_vec()),
        None => host.state.remove(key),
    });
    Ok(())
}

pub fn log(level: Level, message: &str) {
    with_host(|host| host.log.push((level, message.to_owned())));
}

pub fn progress(done: u64, total: Option<u64>) {
    with_host(|host| host.progress = Some((done, total)));
}
