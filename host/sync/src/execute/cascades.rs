//! Keeps `ON DELETE CASCADE` from taking rows about which something is still to be decided or done.

use std::collections::HashSet;

use anyhow::Result;
use esa_model::change::RowWrite;
use esa_model::link::{Key, Link};
use esa_model::names::fold;
use esa_model::record::Problem;
use esa_model::value::Owned;

use super::{Executor, Planned};
use crate::plan;
use crate::ticket::Ticket;

/// A row that would take more than this from one table is left to a person.
const MOST_ROWS: usize = 100_000;

/// Rows of one table that would go, each with the step that would cause it.
type Going = (String, Vec<(usize, Owned)>);

impl Executor<'_, '_> {
    /// Turns each such deletion into a failure, which is tried again.
    pub(super) fn spare_cascades(&self, steps: &mut [Planned]) -> Result<()> {
        let key = |(index, Planned { item, step, .. }): (usize, &Planned)| {
            let key = item.link.key.as_ref().filter(|_| step.change.row == RowWrite::Delete)?;
            Some((index, key.0.first()?.clone()))
        };
        let own = fold(&self.rules.layout.table);
        let first: Vec<_> = steps.iter().enumerate().filter_map(key).collect();
        let mut seen: HashSet<_> =
            first.iter().map(|(step, key)| (*step, own.clone(), key.to_string())).collect();
        let (mut open, mut spared): (Vec<Going>, _) = (vec![(own.clone(), first)], HashSet::new());
        while let Some((parent, mut going)) = open.pop() {
            going.retain(|(step, _)| !spared.contains(step));
            if going.is_empty() {
                continue;
            }
            for table in self.cycle.job.system.tables.keys() {
                let mut taken = Vec::new();
                for (step, key, link) in self.cascade(&parent, &going, table)? {
                    let Some(key) = key.0.into_iter().next() else { continue };
                    let is_open = link.is_none_or(|link| {
                        let is_next =
                            link.no.is_some_and(|no| self.guard.deletes_row(Ticket::Link(no)));
                        link.notes.need_record() || (is_next && fold(table) == own)
                    });
                    if !seen.insert((step, fold(table), key.to_string())) {
                        continue;
                    } else if is_open && spared.insert(step) {
                        let why = format!(
                            "its record was deleted, and deleting the row would take rows of `{table}` with it \
                             that are not in sync"
                        );
                        let Planned { item, step, .. } = &mut steps[step];
                        **step = plan::Step {
                            waits: true,
                            ..plan::fail(&self.rules, item, Problem::new(why))
                        };
                    }
                    taken.push((step, key));
                }
                open.push((fold(table), taken));
            }
        }
        Ok(())
    }

    /// The rows of `table` that go with these of `parent`, each with its step, its key and its link.
    fn cascade(
        &self,
        parent: &str,
        going: &[(usize, Owned)],
        table: &str,
    ) -> Result<Vec<(usize, Key, Option<Link>)>> {
        let store = self.cycle.job.store;
        let (Some(info), Some(links)) =
            (store.table(table)?, store.links(None, self.session.name, table)?)
        else {
            return Ok(Vec::new());
        };
        let columns: Vec<&str> = info.key.iter().map(String::as_str).collect();
        let values: Vec<Owned> = going.iter().map(|(_, key)| key.clone()).collect();
        let mut found = Vec::new();
        for tie in store
            .ties(table)?
            .foreign_keys
            .iter()
            .filter(|tie| tie.cascades && fold(&tie.table) == parent)
        {
            for ((step, _), rows) in going.iter().zip(store.look_up(
                table,
                &tie.column,
                &values,
                &columns,
                MOST_ROWS + 1,
            )?) {
                let is_vast = rows.len() > MOST_ROWS;
                found.extend(rows.into_iter().map(|row| (*step, Key(row.0), is_vast)));
            }
        }
        let known = links.by_key(&found.iter().map(|(_, key, _)| key).collect::<Vec<_>>())?;
        Ok(found
            .into_iter()
            .zip(known)
            .map(|((step, key, is_vast), link)| (step, key, link.filter(|_| !is_vast)))
            .collect())
    }
}
