//! Streams a listing into a table that does not exist yet. With nothing to match or merge, records
//! need no plan; the few that do not convert wait in the inbox for the usual path.

use anyhow::Result;
use esa_model::change::{Cells, LoadBatch};
use esa_model::convert::{self, share_marks};
use esa_model::fingerprint::{Base, Baseline};

use esa_model::page::{Page, Query, Reject};

use esa_model::store::{Links, Load, Store};
use esa_model::value::{Kind, Value};

use super::inbox::Heard;
use super::listing::{Listed, list};
use super::raw::View;
use super::scan::{Findings, scope};
use crate::rules::{Pair, Rules};
use crate::session::Session;
use crate::ticket::Ticket;

pub(super) struct Prepared {
    pub batch: LoadBatch,
    pub left_over: Vec<(String, Heard)>,
    pub rejects: Vec<Reject>,
}

pub fn stream(
    session: &mut Session,
    store: &dyn Store,
    query: &Query,
    rules: &mut Rules,
    load: &mut dyn Load,
    findings: &mut Findings,
) -> Result<Listed> {
    rules.spellings.iter_mut().for_each(|spelling| spelling.provisional = true);
    let fields = &rules.field_names();
    let mut append = |prepared: Prepared| {
        let rejects = findings.sort_rejects(prepared.rejects).into_iter();
        for (id, heard) in
            rejects.map(|(id, problem)| (id, Heard::Bad(problem))).chain(prepared.left_over)
        {
            findings.add_listed(&id, None, heard)?;
        }
        load.append(&prepared.batch)
    };
    let listed = match rules.is_direct {
        true => list(session, query, |page| prepare(page, fields, rules), append),
        false => list(
            session,
            query,
            |page| page,
            |page| append(super::translated_load::prepare(page, fields, rules, store)?),
        ),
    };
    rules.spellings.iter_mut().for_each(|spelling| spelling.provisional = false);
    let mut listed = listed?;
    listed.end.scope = scope(query, listed.end.scope)?;
    Ok(listed)
}

/// Marks the left-over records that share their ID with one that was loaded.
pub fn mark_twins(links: &dyn Links, findings: &mut Findings) -> Result<()> {
    for tickets in findings.fresh.clone().chunks(1000) {
        let positions = tickets.into_iter().filter_map(|ticket| match ticket {
            Ticket::Record(position) => Some(findings.inbox.id_at(position)),
            _ => None,
        });
        let ids: Vec<String> = positions.collect::<Result<_>>()?;
        let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
        for (id, link) in ids.iter().zip(links.by_id(&ids)?) {
            let Some(link) = link else { continue };
            // An equal repeat is left over if it came before its spelling was proved.
            if !matches!(findings.inbox.get(id)?, Some((Heard::Record { digest, .. }, _)) if link.digest == Some(digest))
            {
                findings.inbox.put(id, &Heard::twin())?;
            }
        }
    }
    Ok(())
}

fn prepare(mut page: Page, fields: &[String], rules: &mut Rules) -> Prepared {
    let rejects = std::mem::take(&mut page.rejects);
    let view = View::new(&page, fields);
    learn(&view, rules);
    let width = rules.pairs.len();
    let mut batch = LoadBatch {
        cells: Cells::with_capacity(page.len() * width, page.weight()),
        ..LoadBatch::default()
    };
    let (mut left_over, mut baseline) = (Vec::new(), Baseline::default());
    for (row, digest) in view.digests().into_iter().enumerate() {
        let id = page.ids().get(row);
        if convert(&view, row, rules, &mut batch.cells, &mut baseline).is_none() {
            batch.cells.truncate(batch.ids.len() * width);
            left_over.push((id.to_owned(), Heard::listed(&view, row, digest)));
            continue;
        }
        batch.link(id, digest, &baseline);
    }
    Prepared { batch, left_over, rejects }
}

pub(super) fn learn(view: &View, rules: &mut Rules) {
    for ((pair, spelling), column) in
        rules.pairs.iter().zip(&mut rules.spellings).zip(&view.columns)
    {
        let Some(column) = column.filter(|_| pair.column.kind != Kind::Text && pair.is_direct())
        else {
            continue;
        };
        for text in (0..view.page.len()).filter_map(|row| column.text(row)) {
            spelling.learn(text, pair.column.kind);
        }
    }
    share_marks(&mut rules.spellings);
}

/// None if a value does not convert. Moving a value takes as long as hashing it, so the usual ones are
/// used where they stand.
#[inline]
fn convert(
    view: &View,
    row: usize,
    rules: &Rules,
    cells: &mut Cells,
    baseline: &mut Baseline,
) -> Option<()> {
    for ((pair, spelling), column) in rules.pairs.iter().zip(&rules.spellings).zip(&view.columns) {
        let text = column.and_then(|column| column.text(row));
        match (text.filter(|text| !text.is_empty() && pair.only_converts()), pair.column.kind) {
            (Some(text), Kind::Text) => keep(pair, &text.into(), cells, baseline),
            (Some(text), kind) => keep(
                pair,
                convert::read(text.into(), kind, spelling).as_ref().ok()?,
                cells,
                baseline,
            ),
            (None, _) => {
                let value = column.and_then(|column| column.flat(row)).unwrap_or_default();
                keep(pair, pair.inward(value, spelling).as_ref().ok()?, cells, baseline)
            }
        }
    }
    Some(())
}

#[inline(always)]
pub(super) fn keep(pair: &Pair, value: &Value, cells: &mut Cells, baseline: &mut Baseline) {
    baseline.set(pair.column.slot, Base::both(pair.print(value)));
    cells.push(value);
}
