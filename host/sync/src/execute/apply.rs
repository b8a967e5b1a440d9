//! Commits a batch of steps to the store, and deals with those that it did not take.

use std::collections::HashSet;

use anyhow::Result;
use esa_model::adapter::CallError;
use esa_model::change::{Change, Fate, Outcome, RowWrite};
use esa_model::link::{Link, Standing};
use esa_model::mapping::Deletes;
use esa_model::notes::{Hold, Operation, Reversal, Risk};
use esa_model::page::Checkpoint;
use esa_model::record::Problem;
use esa_model::report::RunId;

use super::hooks::Event;
use super::{Executor, Note, Planned};
use crate::plan;
use crate::ticket::Ticket;

/// A crash leaves all of a journalled batch in doubt, and a create that has neither an ID nor an
/// idempotency key then needs a person.
const BLIND_CREATE_BATCH: usize = 50;

/// What a row write counts as in a report. Taking in the answer to a push is not a pull.
pub fn pulled(planned: &Planned) -> Option<Operation> {
    let Change { row, reversals, .. } = &planned.step.change;
    match row {
        _ if planned.item.answer().is_some() => None,
        RowWrite::None => None,
        RowWrite::Insert(_) | RowWrite::Reinsert(_) => Some(Operation::Create),
        RowWrite::Update { .. } if !reversals.contains(&Reversal::Unflag) => {
            Some(Operation::Update)
        }
        RowWrite::Update { .. } | RowWrite::Delete => Some(Operation::Delete),
    }
}

impl Executor<'_, '_> {
    pub(super) fn apply(&mut self, mut steps: Vec<Planned>) -> Result<()> {
        if !self.rules.is_direct {
            let mut all: Vec<_> =
                steps.iter_mut().map(|Planned { item, step, .. }| (&**item, &mut **step)).collect();
            self.translator().initialise(&mut all)?;
            all.retain(|(_, step)| step.sends().is_some_and(|sent| sent != Operation::Delete));
            self.translator().outward(&mut all)?;
        }
        let Some(run) = self.run else {
            steps.iter().for_each(|planned| self.pretend(planned));
            return Ok(());
        };
        if steps.is_empty() {
            return Ok(());
        }
        self.spare_cascades(&mut steps)?;
        self.drop_content_checkpoint()?;
        let blind = self.identify_creates(&mut steps)?;
        self.claim_ids(run, &mut steps)?;
        let size = if blind { BLIND_CREATE_BATCH } else { steps.len() };
        let mut steps = steps.into_iter();
        while steps.len() > 0 {
            self.commit_and_send(run, steps.by_ref().take(size).collect())?;
        }
        Ok(())
    }

    /// Once links move on, a file that is put back as it was is no longer "unchanged".
    fn drop_content_checkpoint(&mut self) -> Result<()> {
        self.applied = true;
        if self
            .state
            .checkpoint
            .take_if(|checkpoint| matches!(checkpoint, Checkpoint::Content(_)))
            .is_some()
        {
            self.mapped.commit(&self.state, &[])?;
        }
        Ok(())
    }

    fn commit_and_send(&mut self, run: RunId, steps: Vec<Planned>) -> Result<()> {
        let changes: Vec<&Change> = steps.iter().map(|planned| &planned.step.change).collect();
        let outcomes = self.mapped.apply(run, &changes)?;
        let (mut writes, mut failures, mut answered) = (Vec::new(), Vec::new(), Vec::new());
        let reacts =
            self.rules.mapping.hooks.after_write.is_some() && self.cycle.options.undo.is_none();
        let mut events = Vec::new();
        for (planned, outcome) in steps.into_iter().zip(outcomes) {
            match outcome {
                Outcome::Applied(no) => {
                    pulled(&planned)
                        .into_iter()
                        .for_each(|operation| self.report.pulled.add(operation));
                    events.extend(reacts.then(|| Event::of(no, &planned)).flatten());
                    let Planned { step, .. } = planned;
                    if step.waits {
                        self.refused.insert(Ticket::Link(no));
                    }
                    if step.again {
                        self.retry.insert(Ticket::Link(no));
                    }
                    if let Some(send) = step.send {
                        writes.push((no, step.change.link, send));
                    }
                }
                Outcome::Stale => {
                    self.retry.insert(planned.ticket);
                    answered.extend(planned.item.answer().is_some().then_some(planned.item.link));
                }
                Outcome::Refused(why) => {
                    let problem = Problem::new(format!("the database refused the row: {why}"));
                    failures.push((
                        planned.ticket,
                        plan::fail(&self.rules, &planned.item, problem).change,
                    ));
                }
            }
        }
        // An answer cannot be had twice, so it waits in the journal.
        let kept = self.save_notes(&answered).and_then(|()| self.record_failures(run, &failures));
        self.send(writes).and(kept)?;
        self.react(run, events)
    }

    fn record_failures(&mut self, run: RunId, failures: &[(Ticket, Change)]) -> Result<()> {
        if failures.is_empty() {
            return Ok(());
        }
        let changes: Vec<&Change> = failures.iter().map(|(_, change)| change).collect();
        for ((ticket, _), outcome) in failures.iter().zip(self.mapped.apply(run, &changes)?) {
            match outcome {
                Outcome::Applied(no) => self.refused.insert(Ticket::Link(no)),
                _ => self.retry.insert(*ticket),
            };
        }
        Ok(())
    }

    /// Gives each new create its idempotency key and, if the adapter can choose it, its ID. Answers
    /// whether any is left that could not be found again after a crash.
    fn identify_creates(&mut self, steps: &mut [Planned]) -> Result<bool> {
        let structure = self.rules.structure.name.clone();
        let (mut chosen, mut blind) = (Vec::new(), false);
        for (index, Planned { item, step, .. }) in steps.iter_mut().enumerate() {
            let (Some(send), Some(intent)) = (&step.send, &mut step.change.link.notes.intent)
            else {
                continue;
            };
            if intent.operation != Operation::Create || send.repeat {
                continue;
            }
            intent.idempotency_key = uuid::Uuid::new_v4().to_string();
            match self.session.call(|a| a.choose_id(&structure, &send.values)) {
                Ok(Some(id)) => chosen.push((index, intent.id.insert(id).clone())),
                Ok(None) | Err(CallError::Unsupported) => {
                    blind |= !self.rules.structure.idempotent_create
                }
                Err(CallError::RecordFailed(problem)) => {
                    **step = plan::fail(&self.rules, item, problem)
                }
                Err(error) => {
                    return Err(self
                        .session
                        .failure(&format!("choose an ID in `{structure}`"), error));
                }
            }
        }
        // After a crash, a create would take whatever has its ID for its own.
        let holders =
            self.mapped.by_id(&chosen.iter().map(|(_, id)| id.as_str()).collect::<Vec<_>>())?;
        for ((index, id), holder) in chosen.iter().zip(holders) {
            let Planned { item, step, .. } = &mut steps[*index];
            let rival: Option<Option<esa_model::link::Key>> =
                self.noted(Note::ChosenId, id.as_bytes())?;
            let mut holder =
                holder.filter(|holder| holder.living_id().is_some() && holder.no != item.link.no);
            // No run reads a record whose row has gone, so a system may have deleted it untold.
            let vanished = holder.take_if(|holder| {
                holder.key.is_none()
                    && holder.notes.intent.is_none()
                    && self.session.call(|a| a.read(&structure, id)) == Err(CallError::NotFound)
            });
            step.change.replaces.extend(vanished.and_then(|holder| holder.no));
            if holder.is_some() || rival.is_some_and(|rival| rival != item.link.key) {
                let why = format!(
                    "another record already has the key `{id}`; give this row its own, or pair the two with `esa xref insert`"
                );
                **step = plan::fail(&self.rules, item, Problem::new(why));
            } else {
                self.note(Note::ChosenId, id.as_bytes(), &item.link.key)?;
            }
        }
        Ok(blind)
    }

    /// Frees the IDs that writes were answered with, where other links have them.
    fn claim_ids(&mut self, run: RunId, steps: &mut [Planned]) -> Result<()> {
        let is_new = |planned: &&mut Planned| {
            let id = &planned.step.change.link.id;
            id.is_some() && *id != planned.item.link.id
        };
        let claiming: Vec<&mut Planned> = steps.iter_mut().filter(is_new).collect();
        let ids: Vec<String> =
            claiming.iter().filter_map(|planned| planned.step.change.link.id.clone()).collect();
        let holders = self.mapped.by_id(&ids.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (mut seen, mut losers) = (HashSet::new(), Vec::new());
        for ((planned, id), holder) in claiming.into_iter().zip(&ids).zip(holders) {
            match holder {
                _ if !seen.insert(id) => {
                    let why = format!("the system answered with `{id}`, as it did for another row");
                    *planned.step = plan::fail(&self.rules, &planned.item, Problem::new(why));
                }
                Some(Link { key: None, no, .. }) => planned.step.change.replaces.extend(no),
                Some(holder) => losers.push(self.lose_id(holder, id)),
                None => {}
            }
        }
        if !losers.is_empty() {
            self.mapped.apply(run, &losers.iter().collect::<Vec<_>>())?;
        }
        Ok(())
    }

    /// The system has given a link's ID to a new record. Either its own record was deleted, or the
    /// system merged the two, so its row is not deleted unasked.
    fn lose_id(&mut self, mut link: Link, id: &str) -> Change {
        if link.standing == Standing::Paired
            && link.notes.hold.is_none()
            && link.notes.conflict.is_none()
        {
            let reason = format!("the system gave the ID `{id}` of a linked record to a new one");
            let risk = match self.rules.mapping.deletes {
                Deletes::Flag => Risk::Flag,
                _ => Risk::Delete(esa_model::link::Side::Local),
            };
            self.warnings.push(reason.clone());
            link.notes.hold = Some(Hold { risk, reason, approved: None });
            link.notes.retry = true;
        }
        (link.id, link.digest) = (None, None);
        Change { fate: Fate::SaveUnseen, ..Change::notes(link) }
    }
}
