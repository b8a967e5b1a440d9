//! A model system's listings. Each page shows the records as they are when it is read.

use std::collections::BTreeSet;

use esa_model::page::{
    Checkpoint, Column, ColumnData, ListingEnd, NULL, PRESENT, Page, Query, Reject, Scope, Texts,
};
use esa_model::record::Problem;
use esa_model::value::Kind;

use super::{Model, Stored};
use crate::chance::Fault;
use crate::scenario::{Listing, Paging};
use crate::thing::{FIELDS, TAG, Tag, Values, tag_text};

/// The last one takes all that is left.
const MOST_PAGES: usize = 3;
const PAGE_SIZE: usize = 2;

pub struct OpenListing {
    query: Query,
    position: u64,
    content: String,
    pub pages: usize,
    last: String,
    /// The things that it has not shown, of those that it should.
    pub unshown: BTreeSet<Tag>,
}

impl Model {
    fn is_wanted(&self, query: &Query, stored: &Stored) -> bool {
        match (self.traits.listing, query.since, &query.checkpoint) {
            (Listing::Time, Some(since), _) => stored.stamp >= since,
            (Listing::Position, _, Some(position)) => {
                stored.version > position.parse().expect("our own checkpoint")
            }
            _ => true,
        }
    }

    fn content(&self) -> String {
        format!("{:?}", self.living().map(|(id, _, values)| (id, values)).collect::<Vec<_>>())
    }

    pub(super) fn deleted(&self, query: &Query) -> Vec<String> {
        let gone = |stored: &Stored| stored.values.is_none() && self.is_wanted(query, stored);
        self.records.iter().filter(|(_, stored)| gone(stored)).map(|(id, _)| id.clone()).collect()
    }

    pub(super) fn open(&mut self, query: &Query) -> OpenListing {
        self.asked.push(query.checkpoint.clone());
        let wanted = self.living().filter(|(_, stored, _)| self.is_wanted(query, stored));
        OpenListing {
            query: query.clone(),
            position: self.position,
            content: self.content(),
            pages: 0,
            last: String::new(),
            unshown: wanted.map(|(_, stored, _)| stored.tag).collect(),
        }
    }

    pub(super) fn page(&self, open: &mut OpenListing, fault: Option<Fault>) -> Page {
        let ending = |scope| {
            let mut page = Page::default();
            page.end = Some(ListingEnd { scope, checkpoint: None });
            page
        };
        let kind = self.traits.listing;
        if kind == Listing::Content && open.query.checkpoint.as_ref() == Some(&open.content) {
            open.unshown.clear();
            return ending(Scope::Unchanged);
        }
        if fault == Some(Fault::CutShort) {
            // It says so, and the core has to act on that.
            open.unshown.clear();
            return ending(Scope::Partial);
        }

        let wanted = self.living().filter(|(_, stored, _)| self.is_wanted(&open.query, stored));
        let mut records: Vec<_> = match self.traits.paging {
            Paging::None => wanted.collect(),
            Paging::Keyset => wanted.filter(|(id, ..)| **id > open.last).collect(),
            Paging::Offset => wanted.skip(open.pages * PAGE_SIZE).collect(),
        };
        open.pages += 1;
        let is_last = self.traits.paging == Paging::None
            || open.pages == MOST_PAGES
            || records.len() <= PAGE_SIZE;
        if !is_last {
            records.truncate(PAGE_SIZE);
            open.last.clone_from(records[PAGE_SIZE - 1].0);
        }
        let reject = match fault {
            Some(Fault::Unreadable { named }) if !records.is_empty() => {
                let (id, ..) = records.remove(0);
                Some(Reject { id: named.then(|| id.clone()), problem: Problem::new("unreadable") })
            }
            _ => None,
        };
        open.unshown.retain(|tag| records.iter().all(|(_, stored, _)| stored.tag != *tag));

        let mut page = self.columns(&records);
        page.rejects.extend(reject);
        page.end = is_last.then(|| ListingEnd {
            scope: match (kind, open.query.since, &open.query.checkpoint) {
                (Listing::Time, Some(_), _) | (Listing::Position, _, Some(_)) => Scope::Changes,
                _ => Scope::Complete,
            },
            checkpoint: match kind {
                Listing::Position => Some(Checkpoint::Position(open.position.to_string())),
                Listing::Content if self.position == open.position => {
                    Some(Checkpoint::Content(open.content.clone()))
                }
                _ => None,
            },
        });
        page
    }

    fn columns(&self, records: &[(&String, &Stored, &Values)]) -> Page {
        let column = |name: &str, texts: Vec<Option<String>>| {
            let marks = texts.iter().map(|text| if text.is_some() { PRESENT } else { NULL });
            let data: Texts = texts.iter().map(|text| text.as_deref().unwrap_or("")).collect();
            Column::new(name.to_owned(), marks.collect(), ColumnData::Text(Kind::Text, data))
                .expect("a sound column")
        };
        let tags = records.iter().map(|(_, stored, _)| Some(tag_text(stored.tag))).collect();
        let fields = (0..FIELDS.len()).filter(|field| self.withheld != Some(*field)).map(|field| {
            column(
                FIELDS[field],
                records.iter().map(|(.., values)| values[field].clone()).collect(),
            )
        });
        let revisions = || records.iter().map(|(_, stored, _)| self.revision(stored));
        let versions = revisions().filter_map(|r| r.version.filter(|_| self.traits.lists_versions));
        Page::new(
            records.iter().map(|(id, ..)| id).collect(),
            versions.collect(),
            revisions().map(|revision| revision.modified).collect(),
            [column(TAG, tags)].into_iter().chain(fields).collect(),
        )
        .expect("a sound page")
    }
}
