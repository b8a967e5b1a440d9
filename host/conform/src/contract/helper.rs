//! The suite's HelperApi, in memory. Every structure counts as mapped.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use esa_model::adapter::Access;
use esa_model::helper::{Help, HelperApi, HelperError, IdOrder};
use esa_model::metadata::ParameterValue;
use esa_model::reference::{Answer, Service};
use esa_model::store::Store;
use esa_store::SqliteStore;
use tempfile::TempDir;

const STATE_QUOTA: usize = 1 << 20;
const MOST_NOTICES: usize = 1_000_000;

/// The values of `set-state`.
pub type State = BTreeMap<String, Vec<u8>>;

/// What one instance can ask, and what it has said. The maps of IDs are by structure.
#[derive(Default)]
pub struct Notes {
    pub parameters: BTreeMap<String, Vec<ParameterValue>>,
    pub state: State,
    pub known: BTreeMap<String, BTreeSet<String>>,
    /// By structure and ID, as is `noticed`.
    pub tracked: BTreeSet<(String, String)>,
    pub noticed: BTreeSet<(String, String)>,
    /// The latest request for a bisection.
    pub detect: Option<(String, IdOrder)>,
}

pub struct Helper(Mutex<Notes>, LazyLock<anyhow::Result<(SqliteStore, TempDir)>>);

/// For cross-references, which few adapters use.
fn temporary_store() -> anyhow::Result<(SqliteStore, TempDir)> {
    let folder = tempfile::tempdir()?;
    Ok((SqliteStore::open(&folder.path().join("esa.db"), Access::AsGranted)?, folder))
}

impl Helper {
    pub fn new(notes: Notes) -> Self {
        Helper(Mutex::new(notes), LazyLock::new(temporary_store))
    }

    pub fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn note(notices: &mut BTreeSet<(String, String)>, structure: &str, ids: Vec<String>) -> Help<()> {
    let is_long = |text: &str| text.len() > 1024;
    if notices.len() + ids.len() > MOST_NOTICES
        || is_long(structure)
        || ids.iter().any(|id| is_long(id))
    {
        return Err(HelperError::QuotaExceeded("too many IDs, or too long ones".to_owned()));
    }
    notices.extend(ids.into_iter().map(|id| (structure.to_owned(), id)));
    Ok(())
}

impl HelperApi for Helper {
    fn get_parameter(&self, name: &str) -> Vec<ParameterValue> {
        self.notes().parameters.get(name).cloned().unwrap_or_default()
    }

    fn start_sync(&self) {}

    fn reserve_numbers(&self, _: &str, _: &str, from: i64) -> Help<i64> {
        Ok(from)
    }

    fn cross_reference(&self, object: &str, service: Service) -> Help<Answer> {
        let failed = |error: &anyhow::Error| HelperError::Failed(error.to_string());
        let (store, _) = self.1.as_ref().map_err(failed)?;
        store.references().serve("conform", object, &service).map_err(|error| failed(&error))
    }

    fn detect_deleted(&self, structure: &str, order: IdOrder) -> Help<()> {
        self.notes().detect = Some((structure.to_owned(), order));
        Ok(())
    }

    fn track_deleted(&self, structure: &str, ids: Vec<String>) -> Help<()> {
        note(&mut self.notes().tracked, structure, ids)
    }

    fn notice_changed(&self, structure: &str, ids: Vec<String>) -> Help<()> {
        note(&mut self.notes().noticed, structure, ids)
    }

    fn known_ids(&self, structure: &str, after: Option<&str>, limit: u32) -> Help<Vec<String>> {
        let notes = self.notes();
        let behind = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let ids =
            notes.known.get(structure).into_iter().flat_map(|ids| ids.range::<str, _>(behind));
        Ok(ids.take(limit.min(10_000) as usize).cloned().collect())
    }

    fn get_state(&self, key: &str) -> Option<Vec<u8>> {
        self.notes().state.get(key).cloned()
    }

    fn set_state(&self, key: String, value: Option<Vec<u8>>) -> Help<()> {
        let state = &mut self.notes().state;
        let Some(value) = value else {
            state.remove(&key);
            return Ok(());
        };
        let others = state.iter().filter(|(other, _)| **other != key);
        let used: usize = others.map(|(key, value)| key.len() + value.len()).sum();
        if used + key.len() + value.len() > STATE_QUOTA {
            return Err(HelperError::QuotaExceeded("the state may take 1 MiB".to_owned()));
        }
        state.insert(key, value);
        Ok(())
    }

    fn progress(&self, _done: u64, _total: Option<u64>) {}
}
