//! Reads listings of records and of deletions to their end, within bounds.

use std::collections::BTreeSet;

use esa_model::adapter::{Call, CallError};
use esa_model::helper::IdOrder;
use esa_model::page::{Checkpoint, Column, ColumnData, DataPage, Page, Query, Scope};
use esa_model::record::{Datum, NamedValue, Record, Scalar};
use esa_model::value::Kind;

use super::outcome::{Answer, Outcome, failed, require, skipped};
use super::session::Session;
use super::shape::Shape;

/// A listing is left unfinished after this many records.
const MOST_RECORDS: usize = 250_000;
/// Values are kept of this many records that were there before, and as many new ones.
const MOST_KEPT: usize = 1000;
const MOST_KEPT_BYTES: usize = 64 << 20;
const MOST_IDLE_PAGES: usize = 1000;

#[derive(Default)]
pub struct Listed {
    /// In the order they came. Most of a long listing have no values.
    pub records: Vec<Record>,
    pub rejected: Vec<String>,
    /// None if the suite did not read to the end.
    pub scope: Option<Scope>,
    pub checkpoint: Option<Checkpoint>,
    /// How many came through a cursor.
    pub pages: u32,
    /// Of old records, and of new ones.
    kept: [usize; 2],
    kept_bytes: usize,
}

impl Listed {
    /// Of all that exists, readable or not.
    pub fn ids(&self) -> impl Iterator<Item = &str> {
        self.records.iter().map(|record| &record.id).chain(&self.rejected).map(String::as_str)
    }

    pub fn record(&self, id: &str) -> Option<&Record> {
        self.records.iter().find(|record| record.id == id)
    }

    /// Skips the check unless absence from this listing means something.
    pub fn whole(&self) -> Outcome<&Self> {
        match self.scope {
            None => Err(skipped(format!("there are more than {MOST_RECORDS} records"))),
            Some(Scope::Partial) => Err(skipped("the system cut the listing short")),
            Some(_) => Ok(self),
        }
    }

    /// Those of `ids` that it does not have.
    pub fn lacking<'a>(&self, ids: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
        let held: BTreeSet<_> = self.ids().collect();
        ids.into_iter().filter(|id| !held.contains(id)).collect()
    }

    /// Answers with how many records and rejects the page had.
    fn add(&mut self, page: Page, is_new: impl Fn(&str) -> bool) -> usize {
        for (row, id) in page.ids().iter().enumerate() {
            let kept = &mut self.kept[usize::from(is_new(id))];
            let mut values = Vec::new();
            if *kept < MOST_KEPT && self.kept_bytes < MOST_KEPT_BYTES {
                values.extend(page.columns().iter().filter_map(|column| cell(column, row)));
                self.kept_bytes += values.iter().map(weight).sum::<usize>();
                *kept += 1;
            }
            self.records.push(Record { id: id.to_owned(), revision: page.revision(row), values });
        }
        let count = page.len() + page.rejects.len();
        self.rejected.extend(page.rejects.into_iter().filter_map(|reject| reject.id));
        if let Some(end) = page.end {
            (self.scope, self.checkpoint) = (Some(end.scope), end.checkpoint);
        }
        count
    }
}

fn cell(column: &Column, row: usize) -> Option<NamedValue> {
    let value = match (column.get(row), column.data()) {
        (Some(value), _) => {
            let kind = column.kind().unwrap_or(Kind::Text);
            Datum::Scalar(Scalar { kind, value: value.into_owned() })
        }
        (None, _) if column.is_absent(row) => return None,
        (None, ColumnData::Relation(all)) => Datum::Relation(all[row].clone()),
        (None, ColumnData::Collection(all)) => Datum::Collection(all[row].clone()),
        (None, _) => return None,
    };
    Some(NamedValue { name: column.name().to_owned(), value })
}

fn weight(named: &NamedValue) -> usize {
    named.name.len()
        + match &named.value {
            Datum::Scalar(scalar) => scalar.value.weight(),
            Datum::Relation(ids) => ids.iter().map(|id| size_of::<String>() + id.len()).sum(),
            Datum::Collection(all) => {
                all.iter().flatten().map(|c| c.0.len() + c.1.value.weight()).sum()
            }
        }
}

/// How an adapter answered when asked for deletions.
pub enum Deleted {
    Ids(Vec<String>),
    /// It asked for a bisection, in this order.
    Detect(IdOrder),
    Unsupported,
}

/// None for `checkpoint-expired`, which only a query with a checkpoint may get.
fn unless_expired<T>(answer: Call<T>, query: &Query, method: &str) -> Outcome<Option<T>> {
    match answer {
        Err(CallError::CheckpointExpired) if query.checkpoint.is_some() => Ok(None),
        answer => answer.of(method).map(Some),
    }
}

impl Session<'_> {
    pub fn list_all(&mut self, shape: &Shape) -> Outcome<Listed> {
        self.list(&shape.query())
    }

    /// Skips the check if the query's checkpoint has expired, as it lawfully may.
    pub fn list(&mut self, query: &Query) -> Outcome<Listed> {
        let expired = || skipped("the checkpoint had expired already");
        let original = self.rig.listed_already(&query.structure);
        let is_new =
            |id: &str| original.as_ref().is_some_and(|original| !original.ids.contains(id));
        let mut listed = Listed::default();

        let unpaged = match self.call(|a| a.get_modified(query)) {
            Err(CallError::Unsupported) => Ok(None),
            answer => answer,
        };
        if let Some(page) = unless_expired(unpaged, query, "get-modified")?.ok_or_else(expired)? {
            require!(page.end.is_some(), "the page of `get-modified` has an end", "none");
            listed.add(page, is_new);
            return Ok(listed);
        }
        let cursor = self.call(|a| a.get_modified_paged(query));
        let cursor = unless_expired(cursor, query, "get-modified-paged")?.ok_or_else(expired)?;
        let pages = self.read_pages(&cursor.id, query, |page| match page {
            DataPage::Records(page) => Ok((listed.add(page, is_new), listed.scope.is_some())),
            DataPage::Deleted { .. } => Err(failed("a page of records", "a page of deleted IDs")),
        })?;
        Ok(Listed { pages, ..listed })
    }

    /// Asks for deletions. Those that the adapter tracked through HelperApi count too.
    pub fn deleted(&mut self, query: &Query) -> Outcome<Deleted> {
        self.helper.notes().detect = None;
        let mut ids = match self.call(|a| a.get_deleted(query)) {
            Err(CallError::Unsupported) => None,
            Ok(None) => Some(self.deleted_by_pages(query)?),
            answer => answer.of("get-deleted")?,
        };
        let notes = self.helper.notes();
        for (_, id) in notes.tracked.iter().filter(|(structure, _)| *structure == query.structure) {
            ids.get_or_insert_default().push(id.clone());
        }
        Ok(match (&notes.detect, ids) {
            (Some((structure, order)), _) if *structure == query.structure => {
                Deleted::Detect(*order)
            }
            (_, Some(ids)) => Deleted::Ids(ids),
            (_, None) => Deleted::Unsupported,
        })
    }

    fn deleted_by_pages(&mut self, query: &Query) -> Outcome<Vec<String>> {
        let cursor = self.call(|a| a.get_deleted_paged(query)).of("get-deleted-paged")?;
        let (mut all, mut ended) = (Vec::new(), false);
        self.read_pages(&cursor.id, query, |page| match page {
            DataPage::Deleted { ids, last } => {
                all.extend(ids.iter().map(str::to_owned));
                ended = last;
                Ok((ids.len(), last))
            }
            DataPage::Records(_) => Err(failed("a page of deleted IDs", "a page of records")),
        })?;
        if ended {
            Ok(all)
        } else {
            Err(skipped(format!("over {MOST_RECORDS} deletions are listed")))
        }
    }

    /// `take` answers with a page's size and whether it was the last. The result is their number.
    fn read_pages(
        &mut self,
        cursor: &str,
        query: &Query,
        mut take: impl FnMut(DataPage) -> Outcome<(usize, bool)>,
    ) -> Outcome<u32> {
        let (mut index, mut total, mut idle) = (0, 0, 0);
        loop {
            if index == 1 {
                self.call(|a| a.lease_cursor(cursor)).of_optional("lease-cursor")?;
            }
            let page = self.call(|a| a.read_data_page(cursor, index));
            let page = unless_expired(page, query, "read-data-page")?;
            let (size, last) =
                take(page.ok_or_else(|| skipped("the checkpoint expired on the way"))?)?;
            (index, total) = (index + 1, total + size);
            if last || total > MOST_RECORDS {
                self.call(|a| a.close_cursor(cursor)).of_optional("close-cursor")?;
                return Ok(index);
            }
            idle += usize::from(size == 0);
            require!(idle < MOST_IDLE_PAGES, "a last page", "{idle} empty pages and no end");
        }
    }
}
