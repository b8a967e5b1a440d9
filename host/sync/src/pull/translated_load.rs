//! The first load of a table that has references or nested values. Those are looked up beside the store,
//! a page at a time. A record that refers to what is not there yet waits in the inbox.

use anyhow::Result;
use esa_model::change::LoadBatch;
use esa_model::fingerprint::Baseline;
use esa_model::page::Page;
use esa_model::store::Store;

use super::first_load::{Prepared, keep};
use super::inbox::Heard;
use super::raw::View;
use crate::plan::{Present, Remote};
use crate::rules::Rules;
use crate::translate::Translator;

pub fn prepare(
    mut page: Page,
    fields: &[String],
    rules: &mut Rules,
    store: &dyn Store,
) -> Result<Prepared> {
    let rejects = std::mem::take(&mut page.rejects);
    let view = View::new(&page, fields);
    super::first_load::learn(&view, rules);
    let (digests, ids) = (view.digests(), page.ids());
    let heard = |row: usize| Heard::listed(&view, row, digests[row]);
    let mut records: Vec<Present> = (0..page.len())
        .filter_map(|row| match heard(row).into_remote(ids.get(row), rules, 0) {
            Remote::Present(present) => Some(present),
            _ => None,
        })
        .collect();
    Translator { store, rules, hooks: None, pretends: false }
        .inward(&mut records.iter_mut().collect::<Vec<_>>())?;

    let (mut batch, mut left_over, mut baseline) =
        (LoadBatch::default(), Vec::new(), Baseline::default());
    for (row, Present { mut record, problem, waiting, .. }) in records.into_iter().enumerate() {
        if problem.is_some() || !waiting.is_empty() {
            left_over.push((record.id, heard(row)));
            continue;
        }
        for pair in &rules.pairs {
            let value = record.values[pair.column.slot].take().unwrap_or_default();
            keep(pair, &value, &mut batch.cells, &mut baseline);
        }
        batch.link(&record.id, digests[row], &baseline);
    }
    Ok(Prepared { batch, left_over, rejects })
}
