//! Tests an adapter natively, with no host: each thread has a HelperApi of its own, in memory.

pub(crate) mod stand_in;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::helper::{IdOrder, Level};
use crate::page::rows;
use crate::{Adapter, Listing, ListingEnd, ParameterValue, Query, Record, Reject, Result, Session};

/// What the stand-in knows and has been told. Every structure counts as mapped.
#[derive(Clone, Debug, Default)]
pub struct Host {
    pub folder: Option<PathBuf>,
    pub parameters: BTreeMap<String, Vec<ParameterValue>>,
    pub state: BTreeMap<String, Vec<u8>>,
    /// By structure, as are the next three.
    pub known_ids: BTreeMap<String, BTreeSet<String>>,
    pub tracked_deleted: BTreeMap<String, Vec<String>>,
    pub noticed_changed: BTreeMap<String, Vec<String>>,
    pub detect_deleted: BTreeMap<String, IdOrder>,
    pub runs_requested: u32,
    pub log: Vec<(Level, String)>,
    pub progress: Option<(u64, Option<u64>)>,
}

thread_local! {
    static HOST: RefCell<Host> = RefCell::default();
}

/// Looks at this thread's stand-in, or changes it.
pub fn with_host<T>(act: impl FnOnce(&mut Host) -> T) -> T {
    HOST.with_borrow_mut(act)
}

/// Makes [`folder::root`](crate::folder::root) answer with this path.
pub fn set_folder(path: impl Into<PathBuf>) {
    with_host(|host| host.folder = Some(path.into()));
}

/// Gives a parameter one value.
pub fn set_parameter(name: &str, value: impl Into<ParameterValue>) {
    with_host(|host| host.parameters.insert(name.to_owned(), vec![value.into()]));
}

/// Makes an adapter, gives unset parameters their defaults, and starts a cycle of the system `test`.
pub fn start<A: Adapter + Default>() -> Result<A> {
    let mut adapter = A::default();
    for parameter in adapter.parameters("en")? {
        with_host(|host| {
            host.parameters.entry(parameter.name).or_insert(parameter.default);
        });
    }
    adapter.start_sync(&Session { system: "test".to_owned(), dry_run: false })?;
    Ok(adapter)
}

/// A whole listing, as it comes out of its pages.
#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    pub records: Vec<Record>,
    pub rejects: Vec<Reject>,
    pub end: ListingEnd,
    pub pages: usize,
}

/// Asks for a listing and reads it to its end.
pub fn list(adapter: &mut impl Adapter, query: &Query) -> Result<Listed> {
    drain(adapter.list(query)?)
}

/// Reads a listing to its end.
pub fn drain(mut listing: Listing) -> Result<Listed> {
    let (mut records, mut rejects, mut pages) = (Vec::new(), Vec::new(), 0);
    loop {
        let page = listing.next_page()?;
        pages += 1;
        records.extend(rows::records(&page));
        rejects.extend(page.rejects);
        if let Some(end) = page.end {
            return Ok(Listed { records, rejects, end, pages });
        }
    }
}

/// Reads a listing to its end, and only counts its records.
pub fn count(mut listing: Listing) -> Result<usize> {
    let mut records = 0;
    loop {
        let page = listing.next_page()?;
        records += page.ids.ends.len();
        if page.end.is_some() {
            return Ok(records);
        }
    }
}

/// Asks for deletions and reads them to their end.
pub fn deleted(adapter: &mut impl Adapter, query: &Query) -> Result<Vec<String>> {
    let (mut deletions, mut all) = (adapter.deleted(query)?, Vec::new());
    loop {
        let (ids, last) = deletions.next_ids()?;
        all.extend(ids);
        if last {
            return Ok(all);
        }
    }
}
