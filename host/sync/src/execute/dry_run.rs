//! A dry run: counts and describes each step in place of applying it.

use anyhow::Result;
use esa_model::change::{Change, Fate, RowWrite};
use esa_model::children::KEPT_CHILDREN;
use esa_model::link::Link;
use esa_model::notes::{Notes, Operation};
use esa_model::report::PlannedStep;
use serde_json::Value as Json;

use super::apply::pulled;
use super::{Executor, Planned};
use crate::plan::Item;
use crate::ticket::Ticket;

/// Steps that a report describes. It counts all of them.
const SHOWN: usize = 100;

fn verb(operation: Operation) -> &'static str {
    match operation {
        Operation::Create => "create",
        Operation::Update => "update",
        Operation::Delete => "delete",
    }
}

impl Executor<'_, '_> {
    pub(super) fn pretend(&mut self, planned: &Planned) {
        let Planned { item, step, .. } = planned;
        let Change { link, row, fate, .. } = &step.change;
        let pairs = &self.rules.pairs;
        let mut steps: Vec<(String, Json)> = Vec::new();
        if let Some(operation) = pulled(planned) {
            self.report.pulled.add(operation);
            let values = match row {
                RowWrite::Insert(values) | RowWrite::Update { set: values, .. } => {
                    values.as_slice()
                }
                _ => &[],
            };
            let named = values.iter().filter_map(|(index, value)| {
                Some((&pairs.get(*index)?.column.name, value.to_json()))
            });
            let detail = match row {
                RowWrite::Reinsert(all) => all
                    .iter()
                    .filter(|(name, _)| !name.starts_with(KEPT_CHILDREN))
                    .map(|(name, value)| (name, value.to_json()))
                    .collect(),
                _ => named.collect(),
            };
            steps.push((format!("pull {}", verb(operation)), detail));
        }
        if let Some(intent) = link.notes.intent.as_ref().filter(|_| step.send.is_some()) {
            self.report.pushed.add(intent.operation);
            let sent = intent.fields.iter().filter(|_| intent.operation != Operation::Delete);
            let named = sent.filter_map(|sent| {
                Some((&pairs[self.rules.index_of(sent.slot)?].column.name, sent.value.to_json()))
            });
            steps.push((format!("push {}", verb(intent.operation)), named.collect()));
        }

        let none = Notes::default();
        let (before, after) =
            (&item.link.notes, if *fate == Fate::Forget { &none } else { &link.notes });
        let open = |notes: &Notes| {
            let conflict = notes.conflict.as_ref().filter(|conflict| !conflict.is_decided());
            let hold = notes.hold.as_ref().filter(|hold| hold.approved.is_none());
            [
                conflict.map(|conflict| {
                    conflict.fields.iter().map(|clash| clash.column.as_str()).collect::<Json>()
                }),
                notes.failure.as_ref().map(|problem| problem.to_string().into()),
                hold.map(|hold| hold.reason.as_str().into()),
            ]
        };
        let report = &mut *self.report;
        let kinds = [
            ("conflict", &mut report.conflicts),
            ("failure", &mut report.failed),
            ("hold", &mut report.held_deletes),
        ];
        for (((action, count), before), after) in
            kinds.into_iter().zip(open(before)).zip(open(after))
        {
            *count = (*count + u64::from(after.is_some())).saturating_sub(before.is_some().into());
            steps.extend(after.map(|detail| (action.to_owned(), detail)));
        }

        let room = SHOWN.saturating_sub(report.plan.len());
        report.plan.extend(steps.into_iter().take(room).map(|(action, detail)| PlannedStep {
            action,
            key: item.link.key.as_ref().map(|key| key.to_json()),
            id: item.link.id.clone(),
            detail,
        }));
    }

    /// Plans reversals that, in a dry run, cannot be stored with their links.
    pub(super) fn pretend_undo(&mut self, links: Vec<Link>) -> Result<()> {
        self.fetch(
            &links
                .iter()
                .filter_map(|link| link.living_id().map(str::to_owned))
                .collect::<Vec<_>>(),
        )?;
        for link in links {
            let row = self.mapped.rows(&Vec::from_iter(&link.key), usize::MAX)?.pop().flatten();
            let (ticket, mut item) = (Ticket::Link(link.no.unwrap_or_default()), Item::of(link));
            item.row = row;
            self.hear(&mut item)?;
            self.translator().items(&mut [&mut item])?;
            if let crate::plan::Plan::Step(step) = crate::plan::plan(&self.rules, &item) {
                self.pretend(&Planned { ticket, item, step });
            }
        }
        Ok(())
    }
}
