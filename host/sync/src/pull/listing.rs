//! Reads a listing: in one call if the adapter can, otherwise through a cursor on a thread of its own,
//! so that the adapter reads while the store writes.

use std::sync::mpsc;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use esa_model::limits::{Limit, Limits};
use esa_model::page::{Cursor, DataPage, ListingEnd, Page, Query};
use esa_model::record::Micros;

use esa_model::helper::HelperApi;

use crate::session::{LEASE_INTERVAL, Session};

/// Pages that the adapter may be ahead.
const LOOKAHEAD: usize = 4;
/// In a row. An adapter may give a few to spread long work over calls.
const MOST_EMPTY_PAGES: u32 = 10_000;

pub struct Listed {
    pub end: ListingEnd,
    pub records: u64,
    /// The latest modification time.
    pub newest: Option<Micros>,
}

/// Keeps a listing within its limits.
#[derive(Default)]
pub struct Meter {
    records: u64,
    bytes: u64,
    empty_pages: u32,
    newest: Option<Micros>,
}

impl Meter {
    pub fn count(
        &mut self,
        records: usize,
        bytes: usize,
        limits: &Limits,
        system: &str,
    ) -> Result<()> {
        self.records += records as u64;
        self.bytes += bytes as u64;
        self.empty_pages = if records == 0 { self.empty_pages + 1 } else { 0 };
        ensure!(self.records <= limits.records, limits.exceeded(Limit::Records, system));
        ensure!(self.bytes <= limits.listing, limits.exceeded(Limit::Listing, system));
        ensure!(
            self.empty_pages <= MOST_EMPTY_PAGES,
            "the adapter gave {MOST_EMPTY_PAGES} empty pages in a row, and no end"
        );
        Ok(())
    }

    /// Counts a page, and answers with the listing's result if it is the last.
    fn page(&mut self, page: &mut Page, session: &Session) -> Result<Option<Listed>> {
        let rejects = page.rejects.iter().map(|reject| reject.problem.message.len()).sum::<usize>();
        let records = page.len() + page.rejects.len();
        self.count(records, page.weight() + rejects, session.limits, session.name)?;
        self.newest = self.newest.max(page.newest());
        Ok(page.end.take().map(|end| Listed { end, records: self.records, newest: self.newest }))
    }
}

/// Passes each page through `prepare`, beside the adapter, and then to `consume`, on this thread.
pub fn list<T: Send>(
    session: &mut Session,
    query: &Query,
    mut prepare: impl FnMut(Page) -> T + Send,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<Listed> {
    let doing = &format!("list `{}`", query.structure);
    let mut meter = Meter::default();
    if let Some(mut page) = session.may(doing, |a| a.get_modified(query))? {
        let Some(listed) = meter.page(&mut page, session)? else {
            bail!("cannot {doing}: the answer to get-modified has no end");
        };
        consume(prepare(page))?;
        return Ok(listed);
    }
    let cursor = session.must(doing, |a| a.get_modified_paged(query))?;
    let (sender, receiver) = mpsc::sync_channel(LOOKAHEAD);
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            read_cursor(session, doing, &cursor, |session, page| {
                let DataPage::Records(mut page) = page else {
                    bail!("cannot {doing}: a page has deleted IDs")
                };
                let listed = meter.page(&mut page, session)?;
                if cursor.estimate.is_some() {
                    session.helper.progress(meter.records, cursor.estimate);
                }
                ensure!(sender.send(prepare(page)).is_ok(), "the listing is no longer wanted");
                Ok(listed)
            })
        });
        let consumed = receiver.into_iter().try_for_each(&mut consume);
        let listed = reader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        consumed.and(listed)
    })
}

/// Reads pages until `take` has a result, and closes the cursor whatever happens.
pub fn read_cursor<T>(
    session: &mut Session,
    doing: &str,
    cursor: &Cursor,
    mut take: impl FnMut(&Session, DataPage) -> Result<Option<T>>,
) -> Result<T> {
    let mut read = || {
        let mut leased = Instant::now();
        for index in 0..=u32::MAX {
            session.check_cancelled()?;
            if index == 1 || leased.elapsed() >= LEASE_INTERVAL {
                session.may(doing, |a| a.lease_cursor(&cursor.id))?;
                session.lease_if_due()?;
                leased = Instant::now();
            }
            let page = session.must(doing, |a| a.read_data_page(&cursor.id, index))?;
            if let Some(result) = take(session, page)? {
                return Ok(result);
            }
        }
        bail!("cannot {doing}: its pages do not end")
    };
    let result = read();
    let closed = match session.is_alive() {
        true => session.may(doing, |a| a.close_cursor(&cursor.id)),
        false => Ok(()),
    };
    result.and_then(|result| closed.map(|()| result))
}
