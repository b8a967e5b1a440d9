//! Turns the items of one commit into pages of records.
//!
//! One listing cannot have an ID twice. So an item whose ID has come before is put aside for a later
//! *round*, each of which is a run, and items for one row take effect in their order.

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use esa_model::page::{ABSENT, Column, ColumnData, ListingEnd, NULL, PRESENT, Page, Scope, Texts};
use esa_model::process::Format;
use esa_model::request::{ItemFailure, RequestId};
use esa_model::store::Shelf;
use esa_model::value::Kind;
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::offer::Offer;
use crate::items::{Items, Place};
use crate::payload::Item;
use crate::turn::failure;

const PAGE_BYTES: usize = 1 << 20;
const PAGE_CELLS: usize = 100_000;

pub struct Feed {
    request: RequestId,
    items: Items,
    start: Place,
    builder: Builder,
    round: u32,
    /// By the hash of an ID: its item in this round, and how many wait behind that. Two IDs with one
    /// hash only take a round each.
    seen: HashMap<u64, (u32, u32)>,
    /// Items by their round and number.
    aside: Box<dyn Shelf>,
    /// The key of the last item that was taken from there.
    taken: Vec<u8>,
    pub failures: Vec<ItemFailure>,
}

/// A page in the making.
struct Builder {
    offer: Arc<Offer>,
    /// Among the offer's fields: by name, and for each column of a CSV header.
    by_name: HashMap<String, usize>,
    by_column: Option<Vec<Option<usize>>>,
    ids: Texts,
    /// The fields that are asked for, with their marks and values.
    columns: Vec<(usize, Vec<u8>, Texts)>,
    weight: usize,
}

/// For each of the offer's fields, its mark and its text.
type Values<'a> = (Vec<u8>, Vec<Option<Cow<'a, str>>>);

impl Builder {
    fn read<'a>(&self, item: &Item<'a>) -> Result<Values<'a>, String> {
        let fields = &self.offer.fields;
        let (mut marks, mut texts) = (vec![ABSENT; fields.len()], vec![None; fields.len()]);
        if let Some(by_column) = &self.by_column {
            for (cell, index) in item.cells()?.zip(by_column) {
                let Some(index) = *index else { continue };
                marks[index] = if cell.is_empty() { NULL } else { PRESENT };
                texts[index] = (!cell.is_empty()).then_some(Cow::Borrowed(cell));
            }
            return Ok((marks, texts));
        }
        for (name, given) in item.fields()? {
            let Some(&index) = self.by_name.get(&*name) else { continue };
            if marks[index] != ABSENT {
                return Err(format!("it has `{name}` twice"));
            }
            texts[index] = given.text(fields[index].kind == Kind::Json)?;
            marks[index] = if texts[index].is_some() { PRESENT } else { NULL };
        }
        if self.columns.iter().all(|(index, ..)| marks[*index] == ABSENT) {
            return Err("it has none of the mapped fields".into());
        }
        Ok((marks, texts))
    }

    fn push(&mut self, id: &str, (marks, texts): &Values) {
        self.ids.push(id);
        for (index, all_marks, all_texts) in &mut self.columns {
            all_marks.push(marks[*index]);
            all_texts.push(texts[*index].as_deref().unwrap_or_default());
        }
    }

    fn is_full(&self) -> bool {
        self.weight > PAGE_BYTES || self.ids.len() * self.columns.len() > PAGE_CELLS
    }

    fn page(&mut self) -> Result<Page> {
        let columns = self.columns.iter_mut().map(|(index, marks, texts)| {
            let field = &self.offer.fields[*index];
            let kind = if field.kind == Kind::Json { Kind::Json } else { Kind::Text };
            let data = ColumnData::Text(kind, std::mem::take(texts));
            Column::new(field.name.clone(), std::mem::take(marks), data)
        });
        let columns = columns.collect::<Result<_, _>>()?;
        self.weight = 0;
        Ok(Page::new(std::mem::take(&mut self.ids), Texts::default(), Vec::new(), columns)?)
    }
}

impl Feed {
    pub fn new(request: RequestId, offer: Arc<Offer>, items: Items, aside: Box<dyn Shelf>) -> Feed {
        let by_name: HashMap<_, _> =
            offer.fields.iter().map(|it| it.name.clone()).zip(0..).collect();
        let by_column = (items.shape.format == Format::Csv)
            .then(|| items.shape.columns.iter().map(|name| by_name.get(name).copied()).collect());
        let (ids, columns, seen, taken, failures) = Default::default();
        let builder = Builder { offer, by_name, by_column, ids, columns, weight: 0 };
        let start = items.place.clone();
        Feed { request, items, start, builder, round: 0, seen, aside, taken, failures }
    }

    pub fn is_empty(&mut self) -> Result<bool> {
        Ok(self.items.next()?.is_none())
    }

    /// Starts this round's listing, perhaps not for the first time.
    pub fn list(&mut self, fields: &[String]) {
        let wanted = fields.iter().filter_map(|field| self.builder.by_name.get(field));
        self.builder.columns = wanted.map(|index| (*index, Vec::new(), Texts::default())).collect();
        if self.round == 0 {
            self.items.place = self.start.clone();
        }
        (self.seen, self.failures) = Default::default();
        self.taken = self.round.to_be_bytes().into();
    }

    /// The next item that was put aside for this round.
    fn next_aside(&self) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let next = self.aside.sorted(&self.taken, 1)?.pop();
        Ok(next.filter(|(key, _)| key.starts_with(&self.round.to_be_bytes())))
    }

    pub fn page(&mut self) -> Result<Page> {
        let (mut id, mut is_last) = (String::new(), true);
        loop {
            if self.builder.is_full() {
                is_last = false;
                break;
            }
            let kept;
            let item = match self.round {
                0 => self.items.advance(true)?,
                _ => {
                    let Some(next) = self.next_aside()? else { break };
                    (self.taken, kept) = next;
                    let number = self.taken.last_chunk().copied().map_or(0, u64::from_be_bytes);
                    Some((self.items.again(number, &kept), true))
                }
            };
            let Some((item, is_due)) = item else { break };
            id.clear();
            let values = self.builder.read(&item);
            let values =
                values.and_then(|it| self.builder.offer.identify(&it.1, &mut id).map(|()| it));
            let values = match values {
                Ok(values) => values,
                Err(_) if !is_due => continue,
                Err(why) => {
                    self.failures.push(failure(item.number, why));
                    continue;
                }
            };
            if id.is_empty() {
                write!(id, "request {} item {:08}", self.request, item.number)?;
            }
            match self.seen.entry(xxh3_64(id.as_bytes())) {
                // What is done is done again only behind an earlier item for its row, so that it still wins.
                Entry::Vacant(_) if !is_due => {}
                Entry::Vacant(first) => {
                    first.insert((item.number as u32, 0));
                    self.builder.weight += item.bytes.len();
                    self.builder.push(&id, &values);
                }
                Entry::Occupied(mut earlier) => {
                    earlier.get_mut().1 += 1;
                    let round = self.round + earlier.get().1;
                    let key = [&round.to_be_bytes()[..], &item.number.to_be_bytes()].concat();
                    self.aside.put(&key, item.bytes)?;
                }
            }
        }
        let mut page = self.builder.page()?;
        page.end = is_last.then_some(ListingEnd { scope: Scope::Changes, checkpoint: None });
        Ok(page)
    }

    /// The item of this round that a record was, the first time that it is asked for.
    pub fn take_number(&mut self, id: &str) -> Option<u64> {
        self.seen.remove(&xxh3_64(id.as_bytes())).map(|(number, _)| number.into())
    }

    /// Hands over this round's failures, and answers whether there is another.
    pub fn next_round(&mut self, failures: &mut Vec<ItemFailure>) -> Result<bool> {
        failures.append(&mut self.failures);
        self.round += 1;
        self.taken = self.round.to_be_bytes().into();
        Ok(self.next_aside()?.is_some())
    }

    /// Gives the items back, at the place behind this commit's last.
    pub fn end(feed: Arc<Mutex<Feed>>) -> Result<Items> {
        let feed = Arc::into_inner(feed).context("an import's adapter has outlived its run")?;
        Ok(feed.into_inner().unwrap_or_else(PoisonError::into_inner).items)
    }
}
