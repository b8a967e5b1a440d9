//! HelperApi for one run of one system, with its quotas.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use esa_model::adapter::Access;
use esa_model::helper::{Help, HelperApi, HelperError, IdOrder};
use esa_model::metadata::ParameterValue;
use esa_model::names::fold;
use esa_model::reference::{Answer, Declined, References, Service};
use esa_model::store::Links;
use esa_model::term::Term;

use crate::job::{Job, Observer};
use crate::parameters::Parameters;
use crate::rules::Rules;

const STATE_QUOTA: usize = 1 << 20;
/// For the IDs that wait to be read.
const NOTICE_QUOTA: usize = 32 << 20;
const REFERENCE_QUOTA: u32 = 100_000;
const MOST_KNOWN_IDS: u32 = 10_000;
const KNOWN_ID_BYTES: usize = 8 << 20;

/// What an adapter has said about one mapping's structure.
#[derive(Debug, Default)]
pub struct Notices {
    pub detect: Option<IdOrder>,
    /// Changed or deleted: a read tells which.
    pub ids: Vec<String>,
    /// From `reserve-numbers`.
    pub numbered: Option<(String, i64)>,
}

struct Mapped {
    structure: String,
    /// Each field that is pushed to, with its column.
    pushed: HashMap<String, String>,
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
    reference_changes: u32,
}

pub struct Helper {
    inner: Mutex<Inner>,
    observer: Arc<dyn Observer>,
    references: Arc<dyn References>,
    system: String,
    /// Each configured table, by its folded name, and whether it is pushed from.
    pushed: HashMap<String, bool>,
    access: Access,
    term: Term,
}

fn entry_size(key: &str, value: &[u8]) -> usize {
    // The overhead bounds the number of entries too.
    key.len() + value.len() + 16
}

fn id_size(id: &str) -> usize {
    id.len() + size_of::<String>()
}

/// The cause may name tables and paths, which are none of the adapter's business.
fn withhold(error: anyhow::Error) -> HelperError {
    tracing::error!("a HelperApi call failed: {error:#}");
    HelperError::Failed("the database failed".into())
}

impl Helper {
    pub fn new(job: &Job, state: BTreeMap<String, Vec<u8>>, access: Access) -> Self {
        let state_bytes = state.iter().map(|(key, value)| entry_size(key, value)).sum();
        let tables = job.system.tables.iter();
        Helper {
            inner: Mutex::new(Inner { state, state_bytes, ..Inner::default() }),
            observer: job.observer.clone(),
            references: job.store.references(),
            system: job.system.name.clone(),
            pushed: tables
                .map(|(table, mapping)| (fold(table), mapping.direction.pushes()))
                .collect(),
            access,
            term: job.lease.map(|lease| lease.term.clone()).unwrap_or_default(),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_parameters(&self, parameters: Parameters) {
        self.inner().parameters = parameters;
    }

    /// Lets the adapter speak of a structure. A mapping that was never synced has no links.
    pub fn map(&self, rules: &Rules, links: Option<Arc<dyn Links>>) {
        let mut inner = self.inner();
        let table = rules.layout.table.clone();
        let notices = inner.mapped.remove(&table).map(|mapped| mapped.notices).unwrap_or_default();
        let pushed = rules.pairs.iter().filter(|pair| pair.pushes() && pair.is_direct());
        let mapped = Mapped {
            structure: rules.structure.name.clone(),
            pushed: pushed
                .map(|pair| (pair.field.name.clone(), pair.column.name.clone()))
                .collect(),
            links,
            // Numbers that were given before this listing are keys like any other.
            notices: Notices { numbered: None, ..notices },
        };
        inner.mapped.insert(table, mapped);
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
        let tables: Vec<_> = mapped.filter_map(|mapped| mapped.links.as_ref()).collect();
        let (mut ids, mut bytes) = (Vec::<String>::new(), 0);
        // A few at a time, since each ID may be long.
        while ids.len() < limit && bytes < KNOWN_ID_BYTES {
            let (after, most) =
                (ids.last().map(String::as_str).or(after), (limit - ids.len()).min(128));
            let mut next = BTreeSet::new();
            for links in &tables {
                next.extend(links.ids(after, most).map_err(withhold)?);
            }
            if next.is_empty() {
                break;
            }
            ids.extend(next.into_iter().take(most).inspect(|id| bytes += id.len()));
        }
        Ok(ids)
    }

    fn reserve_numbers(&self, structure: &str, field: &str, from: i64) -> Help<i64> {
        let mut first = from;
        for (table, mapped) in
            self.inner().mapped.iter().filter(|(_, mapped)| mapped.structure == structure)
        {
            let Some(column) = mapped.pushed.get(field) else { continue };
            let highest = self.references.highest_number(table, column).map_err(withhold)?;
            first = first.max(highest.map_or(from, |highest| highest + 1));
        }
        self.notice(structure, 0, |notices| notices.numbered = Some((field.to_owned(), first)))?;
        Ok(first)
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

    fn cross_reference(&self, object: &str, service: Service) -> Help<Answer> {
        let refuse = |why: &str| Err(HelperError::Failed(why.into()));
        match (self.pushed.get(&fold(object)), &service) {
            // Its keys are not this system's to see.
            (Some(false), _) => return Err(HelperError::NotMapped),
            (Some(true), Service::Create { key: None, .. }) => {
                return refuse("a row's key has to be given");
            }
            (_, service) if service.writes() && self.access == Access::ReadOnly => {
                return refuse("a dry run changes nothing");
            }
            (_, service) if service.writes() => {
                let mut inner = self.inner();
                inner.reference_changes += 1;
                if inner.reference_changes > REFERENCE_QUOTA {
                    let quota = "a run may change 100,000 cross-references and latches";
                    return Err(HelperError::QuotaExceeded(quota.into()));
                }
            }
            _ => {}
        }
        // A mapping that has left the configuration keeps its links until it is detached.
        if !self.pushed.contains_key(&fold(object))
            && self.references.is_mapped(&self.system, object).map_err(withhold)?
        {
            return Err(HelperError::NotMapped);
        }
        self.references.serve(&self.system, object, &service).map_err(|error| {
            match error.downcast() {
                Ok(Declined(why)) => HelperError::Failed(why),
                Err(error) => withhold(error),
            }
        })
    }

    fn progress(&self, done: u64, total: Option<u64>) {
        self.observer.progress(done, total);
    }

    fn term(&self) -> Term {
        self.term.clone()
    }
}
