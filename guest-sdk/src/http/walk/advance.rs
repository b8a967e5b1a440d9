//! Goes from one page to the next, and makes sure that no record falls between them.
//!
//! Pages that are counted shift when a record before them goes. An offset page therefore starts with
//! the last record of the one before. A numbered page cannot overlap, so the one before it is read
//! again, and must still end as it did. If either fails, the walk goes back.

use super::paging::{Place, START, Style};
use super::source::{Mark, Sheet, hash};
use super::{Batch, Walk};
use crate::{Result, Scope};

/// Offset pages that are under way while one is read.
const AHEAD: usize = 4;
/// In a row, without a new record: pages that have records, and any pages.
const MOST_STALE: usize = 3;
const MOST_IDLE: usize = 1000;

const REPEATS: &str = "the server repeats a page, and may not know the paging parameters";

/// The page that was last accepted.
pub(super) struct Previous {
    place: Place,
    ends: Option<(Mark, Mark)>,
    len: usize,
    /// It said that another follows.
    promises_more: bool,
    etag: Option<String>,
}

impl Sheet {
    fn ends(&self) -> Option<(Mark, Mark)> {
        self.marks.first().copied().zip(self.marks.last().copied())
    }
}

impl Walk {
    /// Reads one page, or finds that it has to go back. After an error it can be called again.
    pub(super) fn advance(&mut self) -> Result<()> {
        let Some(place) = self.next.clone() else { return Ok(()) };
        let paging = &self.source.paging;
        let previous_len = self.previous.as_ref().map_or(0, |previous| previous.len);
        let was_short = previous_len > 0 && previous_len < paging.size.unwrap_or(self.widest);
        let (style, shifts) = (paging.style, paging.shifts(&place));
        let etag = self.unless.clone().filter(|_| style == Style::None);
        let is_later_page = style == Style::Page && place != START;
        let is_counted = self.total.is_some_and(|total| self.count >= total);
        let is_promised = self.previous.as_ref().is_some_and(|previous| previous.promises_more);
        // Past the last page Django answers 404, and WordPress 400, which can mean much else.
        let past_end: &[u16] = match is_later_page {
            true if was_short || is_counted => &[400, 404],
            true if !is_promised => &[404],
            false if was_short && shifts => &[404],
            _ => &[],
        };
        let Some(sheet) = self.source.fetch(&place, etag.as_deref(), past_end)? else {
            (self.next, self.etag, self.scope) = (None, etag, Scope::Unchanged);
            return Ok(());
        };
        self.source.check_first(&sheet)?;
        if sheet.response.status == 204 && !was_short {
            self.doubt("the server answered without content");
        }

        let overlaps = style == Style::Offset && self.widest > 1 && place != START;
        let previous = self.previous.as_ref().filter(|previous| previous.place != place);
        let previous_ends = previous.and_then(|previous| previous.ends);
        let starts_with_last =
            previous_ends.is_some_and(|(_, last)| sheet.marks.first() == Some(&last));
        let is_end_marker = starts_with_last && (overlaps || style == Style::Keyset);
        if previous_ends.is_some() && previous_ends == sheet.ends() && !is_end_marker {
            // Some servers answer with the last page for any later one.
            let was_last = previous_len < self.widest || self.total == Some(self.count);
            if !was_last {
                self.doubt(REPEATS);
            }
            self.end();
            return Ok(());
        }
        if overlaps && !starts_with_last {
            let is_joined = self.joins(&sheet);
            // After going back there is no previous page, and any overlap will do.
            let may_go_back = (previous.is_some() || !is_joined) && self.disturb();
            if let (Place::Number(offset), true) = (&place, may_go_back && !is_joined) {
                self.go_back(Place::Number(offset.saturating_sub(self.widest - 1)));
                return Ok(());
            }
        } else if shifts && !overlaps && !self.previous_stands(&sheet)? {
            return Ok(());
        }
        self.accept(place, sheet, usize::from(is_end_marker));
        Ok(())
    }

    /// Whether a page starts within what has been read.
    fn joins(&self, sheet: &Sheet) -> bool {
        sheet.marks.first().is_some_and(|(id, stamp)| self.seen.get(id) == Some(stamp))
    }

    /// Whether the page before this one still ends as it did. If not, the walk has gone back.
    fn previous_stands(&mut self, sheet: &Sheet) -> Result<bool> {
        let Some(Previous { place, ends, etag, .. }) = &self.previous else { return Ok(true) };
        let (place, last) = (place.clone(), ends.map(|(_, last)| last));
        let following = self.next.as_ref().and_then(|place| self.after(place, sheet));
        self.source.expect(following.as_slice());
        let Some(again) = self.source.fetch(&place, etag.as_deref(), &[400, 404])? else {
            return Ok(true);
        };
        if again.marks.last().copied() == last || !self.disturb() {
            return Ok(true);
        }
        let is_joined = self.joins(&again);
        self.go_back(START);
        if is_joined {
            self.accept(place, again, 0);
        }
        Ok(false)
    }

    /// Notes that the list has moved, and answers whether going back is still worth it.
    fn disturb(&mut self) -> bool {
        self.disturbances += 1;
        let is_restless = self.disturbances > 5 + self.count / self.widest.max(1) / 2;
        if is_restless {
            self.doubt("the list kept changing while it was read, or has no fixed order");
        }
        !is_restless
    }

    fn go_back(&mut self, place: Place) {
        self.source.expect(&[]);
        self.visited.clear();
        (self.next, self.previous) = (Some(place), None);
    }

    /// The place of the page that follows.
    fn after(&self, place: &Place, sheet: &Sheet) -> Option<Place> {
        let len = sheet.marks.len();
        match (self.source.paging.style, place) {
            _ if sheet.more == Some(false) => None,
            (Style::Cursor | Style::Link, _) => sheet.next.clone(),
            (Style::None, _) => None,
            _ if len == 0 || (*place == START && sheet.total == Some(len)) => None,
            (Style::Offset, Place::Number(offset)) if self.widest.max(len) == 1 => {
                Some(Place::Number(offset + 1))
            }
            (Style::Offset, Place::Number(offset)) => {
                (len > 1).then(|| Place::Number(offset + len - 1))
            }
            (Style::Page, Place::Number(page)) => Some(Place::Number(page + 1)),
            _ => {
                let keys = sheet.objects.iter().flatten().filter_map(|o| o.at(&self.source.key));
                let key = keys.rev().find(|key| key.id().is_some())?;
                Some(Place::Token(key.raw().to_owned())).filter(|next| next != place)
            }
        }
    }

    /// Takes a page's records, but for the first `skip`.
    fn accept(&mut self, place: Place, sheet: Sheet, skip: usize) {
        let (len, known) = (sheet.marks.len(), self.seen.len());
        // In a list that has stood still, an ID that comes twice is for the host to judge.
        let is_news =
            |item: &usize| self.disturbances == 0 || !self.seen.contains_key(&sheet.marks[*item].0);
        let items: Vec<usize> = (skip..len).filter(is_news).collect();
        self.seen.extend(sheet.marks.iter().copied());
        self.count += items.len();
        self.total = self.total.into_iter().chain(sheet.total).min();
        self.next = self.after(&place, &sheet);

        let paging = &self.source.paging;
        let is_full = paging.size.is_some_and(|size| len >= size);
        let follows_tokens = matches!(paging.style, Style::Cursor | Style::Link);
        let mut early: Vec<Place> = self.next.iter().cloned().collect();
        if let (Style::Offset, Some(Place::Number(next))) = (paging.style, &self.next)
            && (len == self.widest || is_full)
            && len > 1
        {
            let more = (1..AHEAD.min(self.count / len)).map(|page| next + page * (len - 1));
            let more = more.take_while(|offset| sheet.total.is_none_or(|total| *offset < total));
            early.extend(more.map(Place::Number));
        }
        self.widest = self.widest.max(len);
        self.idle = if self.seen.len() > known { 0 } else { self.idle + 1 };

        let is_stale = len > 0 && self.idle > MOST_STALE && self.disturbances == 0;
        let is_circle = self.next.as_ref().is_some_and(|next| !self.visited.insert(hash(next)));
        if is_circle && len == 0 {
            self.next = None;
        } else if is_stale || is_circle || self.idle > MOST_IDLE + self.count / self.widest.max(1) {
            self.doubt(REPEATS);
            self.next = None;
        } else if self.next.is_none()
            && sheet.more == Some(true)
            && (follows_tokens || paging.style == Style::None || len > skip)
        {
            self.doubt("the server has more pages than the paging settings reach");
        } else if follows_tokens
            && is_full
            && place == START
            && (sheet.more, sheet.total) == (None, None)
        {
            self.doubt("the first page is full, and names no next one");
        }

        let etag = sheet.response.header("etag").map(str::to_owned);
        self.etag = etag.clone().filter(|_| self.source.paging.style == Style::None);
        let promises_more = sheet.more == Some(true);
        self.previous = Some(Previous { place, ends: sheet.ends(), len, promises_more, etag });
        self.batches.push_back(Batch { objects: sheet.objects, items: items.into_iter() });
        match self.next {
            Some(_) if self.prefetches => self.source.expect(&early),
            Some(_) => {}
            None => self.end(),
        }
    }

    fn end(&mut self) {
        self.next = None;
        self.source.expect(&[]);
        if let Some(total) = self.total.filter(|total| self.count < *total) {
            self.doubt(format!("{} records came, and the server counts {total}", self.count));
        }
    }
}
