//! Finds deletions where a listing shows only changes: by asking, or by counting ranges of IDs.

use anyhow::{Context, Result, bail};
use esa_model::adapter::CallError;
use esa_model::helper::IdOrder;
use esa_model::page::{DataPage, Query};
use esa_model::store::Links;

use super::listing::{Meter, read_cursor};
use super::scan::{Findings, Scan};
use crate::session::Session;
use crate::ticket::Ticket;

/// IDs to a range, before it is halved.
const RANGE: usize = 8192;

pub fn ask(
    session: &mut Session,
    query: &Query,
    links: &dyn Links,
    findings: &mut Findings,
) -> Result<()> {
    let doing = &format!("list the deletions of `{}`", query.structure);
    match session.call(|a| a.get_deleted(query)) {
        Ok(Some(ids)) => {
            findings.doubt(links, &ids.iter().map(String::as_str).collect::<Vec<_>>(), false)
        }
        Ok(None) => {
            let cursor = session.must(doing, |a| a.get_deleted_paged(query))?;
            let mut meter = Meter::default();
            read_cursor(session, doing, &cursor, |session, page| {
                let DataPage::Deleted { ids, last } = page else {
                    bail!("cannot {doing}: a page has records")
                };
                let ids: Vec<&str> = ids.iter().collect();
                meter.count(
                    ids.len(),
                    ids.iter().map(|id| id.len()).sum(),
                    session.limits,
                    session.name,
                )?;
                findings.doubt(links, &ids, false)?;
                Ok(last.then_some(()))
            })
        }
        Err(CallError::Unsupported) => Ok(()),
        Err(error) => Err(session.failure(doing, error)),
    }
}

/// Bisects wherever the system counts another number of records than we know of. New records count
/// too, or one of them would hide a deletion.
pub fn detect(
    session: &mut Session,
    structure: &str,
    order: IdOrder,
    scan: &Scan,
    findings: &mut Findings,
) -> Result<()> {
    let mut sorted = scan.store.shelf()?;
    let mut shelve = |id: &str| match order {
        IdOrder::Text => sorted.put(id.as_bytes(), id.as_bytes()),
        IdOrder::Integer => {
            let number: i64 = id.parse().with_context(|| {
                format!("the adapter orders `{structure}` by integer IDs, and `{id}` is not one")
            })?;
            sorted.put(&(number ^ i64::MIN).to_be_bytes(), id.as_bytes())
        }
    };
    let mut after = None;
    loop {
        let mut ids = scan.links.ids(after.as_deref(), RANGE)?;
        ids.iter().try_for_each(|id| shelve(id).map(drop))?;
        let Some(last) = ids.pop() else { break };
        after = Some(last);
    }
    for ticket in findings.fresh.iter() {
        if let Ticket::Record(position) = ticket {
            shelve(&findings.inbox.id_at(position)?)?;
        }
    }

    let mut after = Vec::new();
    loop {
        let entries = sorted.sorted(&after, RANGE)?;
        let Some((last, _)) = entries.last() else { return Ok(()) };
        let ids: Vec<&str> =
            entries.iter().map(|(_, id)| str::from_utf8(id)).collect::<Result<_, _>>()?;
        let mut missing = Vec::new();
        bisect(session, structure, &ids, &mut missing)?;
        findings.doubt(scan.links, &missing, false)?;
        after = last.clone();
    }
}

fn bisect<'a>(
    session: &mut Session,
    structure: &str,
    ids: &[&'a str],
    missing: &mut Vec<&'a str>,
) -> Result<()> {
    let (Some(min), Some(max)) = (ids.first(), ids.last()) else { return Ok(()) };
    let doing = format!("count the records of `{structure}`");
    match session.must(&doing, |a| a.count_range(structure, min, max))? {
        0 => missing.extend(ids),
        count if count == ids.len() as u64 || ids.len() == 1 => {}
        _ => {
            let (low, high) = ids.split_at(ids.len() / 2);
            bisect(session, structure, low, missing)?;
            bisect(session, structure, high, missing)?;
        }
    }
    Ok(())
}
