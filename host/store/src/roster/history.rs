//! Reads what undo keeps, to show it: by run, or by link. Each call's work is bounded, however many
//! runs there are.

use anyhow::{Result, bail};
use esa_model::link::LinkNo;
use esa_model::notes::Reversal;
use esa_model::report::RunId;
use esa_model::store::StoredMapping;
use jiff::Timestamp;

use super::{Cell, Roster};
use crate::stored;

const MAPPING: &str = "mapping = (SELECT max(id) FROM esa_mappings
                                  WHERE system = $1 AND table_name = $2 AND state IS NOT NULL)";
/// A search passes over this many pages' numbers, and unpacks about so many pages or bytes of them.
const WINDOW: u64 = 100_000;
const MOST_PAGES: usize = 1024;
const MOST_BYTES: usize = 1 << 20;
const PAGES_AT_ONCE: usize = 32;

/// One thing that a run did to a link.
#[derive(Clone, Debug)]
pub struct Kept {
    /// The number of its page. Later pages have higher ones.
    pub seq: u64,
    pub run: RunId,
    pub started: Option<Timestamp>,
    pub link: LinkNo,
    pub reversal: Reversal,
}

/// Where a search starts, and which way it goes.
#[derive(Clone, Copy, Debug)]
pub enum Stretch {
    Before(u64),
    From(u64),
}

impl Roster {
    /// Each page's number, size and entries.
    fn pages(&self, rest: &str, params: &[Cell]) -> Result<Vec<(u64, usize, Vec<Kept>)>> {
        let sql = format!(
            "SELECT seq, run, (SELECT started FROM esa_runs WHERE id = run), reversals
             FROM esa_history WHERE {MAPPING} AND {rest}"
        );
        let page = |row| {
            let [Cell::Int(seq), Cell::Int(run), started, Cell::Bytes(packed)]: [Cell; 4] = row
            else {
                bail!("a row of esa_history is damaged")
            };
            let (seq, run) = (seq as u64, run as RunId);
            let started = started.int().and_then(|at| Timestamp::from_microsecond(at).ok());
            let reversals: Vec<(LinkNo, Reversal)> = postcard::from_bytes(&packed)?;
            let kept = |(link, reversal)| Kept { seq, run, started, link, reversal };
            Ok((seq, packed.len(), reversals.into_iter().map(kept).collect()))
        };
        self.0.rows(&sql, params)?.into_iter().map(page).collect()
    }

    /// The first page of a run from the number `seq` on.
    pub fn history_of_run(&self, of: &StoredMapping, run: RunId, seq: u64) -> Result<Vec<Kept>> {
        let params = [of.system.as_str().into(), of.table.as_str().into(), run.into(), seq.into()];
        let rest = "seq = (SELECT min(seq) FROM esa_history WHERE run = $3 AND seq >= $4 AND ";
        let page = self.pages(&format!("{rest}{MAPPING})"), &params)?.pop();
        Ok(page.map(|(.., kept)| kept).unwrap_or_default())
    }

    /// What was done to these links, in the stretch's order, until about `enough` is found. Unless
    /// the search came to the end, it also answers with where to go on.
    pub fn history_of_links(
        &self,
        of: &StoredMapping,
        links: &[LinkNo],
        stretch: Stretch,
        enough: usize,
    ) -> Result<(Vec<Kept>, Option<u64>)> {
        let named = || vec![of.system.as_str().into(), of.table.as_str().into()];
        let end = |which| format!("(SELECT {which}(seq) FROM esa_history WHERE {MAPPING})");
        let ends = self.0.rows(&format!("SELECT {}, {}", end("min"), end("max")), &named())?.pop();
        let Some([Cell::Int(first), Cell::Int(last)]) = ends else { return Ok((vec![], None)) };
        let all = first as u64..last as u64 + 1;
        let (mut left, order) = match stretch {
            Stretch::Before(seq) => (seq.min(all.end).saturating_sub(WINDOW)..seq, "DESC"),
            Stretch::From(seq) => (seq..seq.saturating_add(WINDOW), "ASC"),
        };
        let rest = format!(
            "seq >= $3 AND seq < $4 AND high >= $5 AND low <= $6 AND marks & $7 != 0
             ORDER BY seq {order} LIMIT {PAGES_AT_ONCE}"
        );
        let span = stored::span(links.iter().copied());
        let (mut found, mut pages, mut bytes) = (Vec::new(), 0, 0);
        while !left.is_empty() && found.len() < enough && pages < MOST_PAGES && bytes < MOST_BYTES {
            let mut params = named();
            params.extend([left.start, left.end].map(Cell::from));
            params.extend(span.map(Cell::from));
            let some = self.pages(&rest, &params)?;
            let reached = some.get(PAGES_AT_ONCE - 1).map(|(seq, ..)| *seq);
            match stretch {
                Stretch::Before(_) => left.end = reached.unwrap_or(left.start),
                Stretch::From(_) => left.start = reached.map_or(left.end, |seq| seq + 1),
            }
            for (_, size, mut kept) in some {
                (pages, bytes) = (pages + 1, bytes + size);
                kept.retain(|one| links.contains(&one.link));
                if matches!(stretch, Stretch::Before(_)) {
                    kept.reverse();
                }
                found.extend(kept);
            }
        }
        let next = match stretch {
            Stretch::Before(_) => Some(left.end).filter(|seq| *seq > all.start),
            Stretch::From(_) => Some(left.start).filter(|seq| *seq < all.end),
        };
        Ok((found, next))
    }
}
