//! HelperApi for one run of one system, with its quotas.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use esa_model::helper::{Help, HelperApi, HelperError, IdOrder};
use esa_model::metadata::ParameterValue;
use esa_model::store::Links;

use crate::job::Observer;
use crate::parameters::Parameters;

const STATE_QUOTA: usize = 1 << 20;
/// For the IDs that wait to be read.
const NOTICE_QUOTA: usize = 32 << 20;
const MOST_KNOWN_IDS: u32 = 10_000;

/// What an adapter has said about one mapping's structure.
#[derive(Debug, Default)]
pub struct Notices {
    pub detect: Option<IdOrder>,
    /// Changed or deleted: a read tells which.
    pub ids: Vec<String>,
}

struct Mapped {
    structure: String,
    links: Option<Arc<dyn Links>>,
    notices: Notices,
}

#[derive(Default)]
struct Inner {
    parameters: Parameters,
    /// By table.
    mapped: HashMap<String, Mapped>,
    notice_bytes: usize,
    state: BTreeMap<String, Vec<u8>>,
    state_bytes: usize,
    wants_run: bool,
}

pub struct Helper {
    inner: Mutex<Inner>,
    observer: Arc<dyn Observer>,
}

fn entry_size(key: &str, value: &[u8]) -> usize {
    // The overhead bounds the number of entries too.
    key.len() + value.len() + 16
}

fn id_size(id: &str) -> usize {
    id.len() + size_of::<String>()
}

impl Helper {
    pub fn new(state: BTreeMap<String, Vec<u8>>, observer: Arc<dyn Observer>) -> Self {
        let state_bytes = state.iter().map(|(key, value)| entry_size(key, value)).sum();
        Helper { inner: Mutex::new(Inner { state, state_bytes, ..Inner::default() }), observer }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_parameters(&self, parameters: Parameters) {
        self.inner().parameters = parameters;
    }

    /// Lets the adapter speak of a structure. A mapping that was never synced has no links.
    pub fn map(&self, table: &str, structure: &str, links: Option<Arc<dyn Links>>) {
        let mut inner = self.inner();
        let notices = inner.mapped.remove(table).map(|mapped| mapped.notices).unwrap_or_default();
        inner
            .mapped
            .insert(table.to_owned(), Mapped { structure: structure.to_owned(), links, notices });
    }

    pub fn take_notices(&self, table: &str) -> Notices {
        let mut inner = self.inner();
        let notices = inner.mapped.get_mut(table).map(|mapped| std::mem::take(&mut mapped.notices));
        let notices = notices.unwrap_or_default();
        inner.notice_bytes -= notices.ids.iter().map(|id| id_size(id)).sum::<usize>();
        notices
    }

    pub fn has_notices(&self) -> bool {
        self.inner().notice_bytes > 0
    }

    pub fn state(&self) -> BTreeMap<String, Vec<u8>> {
        self.inner().state.clone()
    }

    pub fn wants_run(&self) -> bool {
        self.inner().wants_run
    }

    /// Calls `note` for each mapping of a structure, if there is room for `size` bytes in each.
    fn notice(&self, structure: &str, size: usize, note: impl Fn(&mut Notices)) -> Help<()> {
        let Inner { mapped, notice_bytes, .. } = &mut *self.inner();
        let mut all: Vec<_> =
            mapped.values_mut().filter(|mapped| mapped.structure == structure).collect();
        if all.is_empty() {
            return Err(HelperError::NotMapped);
        }
        if *notice_bytes + size * all.len() > NOTICE_QUOTA {
            return Err(HelperError::QuotaExceeded(
                "IDs that wait to be read may take 32 MiB".into(),
            ));
        }
        *notice_bytes += size * all.len();
        all.iter_mut().for_each(|mapped| note(&mut mapped.notices));
        Ok(())
    }
}

impl HelperApi for Helper {
    fn get_parameter(&self, name: &str) -> Vec<ParameterValue> {
        self.inner().parameters.get(name).cloned().unwrap_or_default()
    }

    fn start_sync(&self) {
        self.inner().wants_run = true;
    }

    fn detect_deleted(&self, structure: &str, order: IdOrder) -> Help<()> {
        self.notice(structure, 0, |notices| notices.detect = Some(order))
    }

    fn track_deleted(&self, structure: &str, ids: Vec<String>) -> Help<()> {
        self.notice_changed(structure, ids)
    }

    fn notice_changed(&self, structure: &str, ids: Vec<String>) -> Help<()> {
        let size = ids.iter().map(|id| id_size(id)).sum();
        self.notice(structure, size, |notices| notices.ids.extend_from_slice(&ids))
    }

    fn known_ids(&self, structure: &str, after: Option<&str>, limit: u32) -> Help<Vec<String>> {
        let limit = limit.min(MOST_KNOWN_IDS) as usize;
        let inner = self.inner();
        let mut mapped =
            inner.mapped.values().filter(|mapped| mapped.structure == structure).peekable();
        mapped.peek().ok_or(HelperError::NotMapped)?;
        let mut ids = Vec::new();
        for links in mapped.filter_map(|mapped| mapped.links.as_ref()) {
            // The cause may name tables and paths, which are none of the adapter's business.
            ids.extend(links.ids(after, limit).map_err(|error| {
                tracing::error!("known-ids failed: {error:#}");
                HelperError::Failed("the database could not be read".into())
            })?);
        }
        ids.sort();
        ids.dedup();
        ids.truncate(limit);
        Ok(ids)
    }

    fn get_state(&self, key: &str) -> Option<Vec<u8>> {
        self.inner().state.get(key).cloned()
    }

    fn set_state(&self, key: String, value: Option<Vec<u8>>) -> Help<()> {
        let mut inner = self.inner();
        let size = |value: Option<&Vec<u8>>| value.map_or(0, |value| entry_size(&key, value));
        let bytes = inner.state_bytes - size(inner.state.get(&key)) + size(value.as_ref());
        if bytes > STATE_QUOTA {
            return Err(HelperError::QuotaExceeded("an adapter's state may take 1 MiB".into()));
        }
        inner.state_bytes = bytes;
        match value {
            Some(value) => inner.state.insert(key, value),
            None => inner.state.remove(&key),
        };
        Ok(())
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.observer.progress(done, total);
    }
}
