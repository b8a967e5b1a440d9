//! Reads records by going through their listing, for a source that has no `read` of its own.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::page::rows;
use crate::{Error, Listing, Record, Result, Scope};

/// It holds until the source is next listed or written to.
#[derive(Default)]
pub(super) struct Search {
    /// The sorted hashes of a complete listing's IDs. With them, confirming many deletions takes one
    /// listing, not one for each batch.
    listed: Option<Vec<u64>>,
    hasher: RandomState,
}

impl Search {
    /// What `read` answers for each ID.
    pub fn find(
        &mut self,
        ids: &[String],
        list: impl FnOnce() -> Result<Listing>,
    ) -> Result<Vec<Result<Record>>> {
        let hash = |id: &str| self.hasher.hash_one(id);
        if let Some(listed) = &self.listed
            && ids.iter().all(|id| listed.binary_search(&hash(id)).is_err())
        {
            return Ok(vec![Err(Error::NotFound); ids.len()]);
        }
        let mut found: HashMap<&str, Option<Result<Record>>> =
            ids.iter().map(|id| (id.as_str(), None)).collect();
        let (mut listing, mut listed, mut is_certain) = (list()?, Vec::new(), true);
        let scope = loop {
            let page = listing.next_page()?;
            listed.extend(page.ids.iter().map(hash));
            let has_some = page.ids.iter().any(|id| found.contains_key(id));
            let records = if has_some { rows::records(&page) } else { Vec::new() };
            for record in records {
                if let Some(answer) = found.get_mut(record.id.as_str()) {
                    *answer = Some(Ok(record));
                }
            }
            for reject in page.rejects {
                is_certain &= reject.id.is_some();
                listed.extend(reject.id.as_deref().map(hash));
                if let Some(answer) = reject.id.and_then(|id| found.get_mut(id.as_str())) {
                    *answer = Some(Err(reject.problem.into()));
                }
            }
            if let Some(end) = page.end {
                break end.scope;
            }
        };
        // Asked for everything since the beginning, a listing of changes has every record too.
        let missing = match is_certain && matches!(scope, Scope::Complete | Scope::Changes) {
            true => Error::NotFound,
            false => Error::record("it is not in the listing, which is incomplete"),
        };
        listed.sort_unstable();
        self.listed = (missing == Error::NotFound).then_some(listed);
        let answer = |id: &String| found[id.as_str()].clone().unwrap_or(Err(missing.clone()));
        Ok(ids.iter().map(answer).collect())
    }
}
