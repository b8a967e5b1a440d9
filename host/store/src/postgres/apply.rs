//! Applies a batch of changes in one transaction, each only if what it was planned on still holds.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use esa_model::change::{Change, Fate, Outcome, RowWrite};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, LinkNo, Row};
use esa_model::notes::Reversal;
use esa_model::report::RunId;

use super::failure::Failure;
use super::link_writes::{self, Saved};
use super::links::LinkTable;
use super::mappings::Tables;
use super::row_writes::{self, Written};
use super::rows::RowTable;
use super::stale::{self, Locked};
use super::wire::Conn;
use super::{capture, catalog, echoes, history, moves};
use crate::baselines;

/// How long a batch waits for rows that the application has locked, before it goes on without them.
const PATIENCE: Duration = Duration::from_millis(500);
/// A run that holds rows backs off long before PostgreSQL, after a second, looks for a deadlock and
/// might end the application's transaction for it.
const NEVER_WAIT: &str = "SET LOCAL lock_timeout = '10ms'";

/// When the table's deferrable constraints are checked.
#[derive(Clone, Copy, PartialEq)]
enum Checks {
    AsDeclared,
    EachStatement,
}

pub fn apply(
    links: &LinkTable,
    rows: &RowTable,
    run: RunId,
    changes: &[&Change],
) -> Result<Vec<Outcome>> {
    let attempt = |checks| {
        let started = Instant::now();
        let result = links.write(|conn, tables| {
            let locked = if started.elapsed() < PATIENCE { Locked::Retry } else { Locked::IsStale };
            if checks == Checks::EachStatement {
                catalog::check_at_once(conn, &rows.table)?;
            }
            Batch { conn, tables, rows }.apply(run, changes, locked)
        });
        result.map(Ok).or_else(|error| Failure::into_refusal(error).map(Err))
    };
    // A deferred constraint takes the whole transaction with it, and does not say whose fault it was.
    // Checked early, most do. A trigger is left to its time, and found by halving.
    let result = match attempt(Checks::AsDeclared)? {
        Err(_) if changes.len() > 1 => attempt(Checks::EachStatement)?,
        result => result,
    };
    match result {
        Ok(outcomes) => Ok(outcomes),
        Err(why) if changes.len() <= 1 => Ok(vec![Outcome::Refused(why); changes.len()]),
        Err(_) => {
            let (first, second) = changes.split_at(changes.len() / 2);
            Ok([apply(links, rows, run, first)?, apply(links, rows, run, second)?].concat())
        }
    }
}

/// A change that is being applied.
pub struct Step<'a> {
    index: usize,
    pub change: &'a Change,
    /// The key that the link has afterwards.
    pub key: Option<Key>,
    /// The row as it was stored, if it was written. After a plain write, only what that set.
    pub stored: Option<Row>,
    pub baseline: Baseline,
    pub reversals: Vec<Reversal>,
    pub no: LinkNo,
}

impl<'a> Step<'a> {
    fn new(index: usize, change: &'a Change) -> Self {
        let Change { link, reversals, .. } = change;
        let (key, baseline, reversals) =
            (link.key.clone(), link.baseline.clone(), reversals.clone());
        Step { index, change, key, stored: None, baseline, reversals, no: link.no.unwrap_or(0) }
    }

    fn inserts(&self) -> bool {
        matches!(self.change.row, RowWrite::Insert(_) | RowWrite::Reinsert(_))
    }

    /// None if the link is forgotten, or only its notes are written.
    fn saved(&self) -> Option<Saved<'_>> {
        let Change { link, fate, expect, .. } = self.change;
        let has_lost_key = self.key.is_none() && expect.key.is_some();
        let sets_key = link.no.is_none() || self.inserts() || has_lost_key;
        (!matches!((fate, link.no), (Fate::Forget, _) | (Fate::NotesOnly, Some(_)))).then(|| {
            Saved { link, baseline: &self.baseline, key: sets_key.then_some(self.key.as_ref()) }
        })
    }
}

struct Batch<'a> {
    conn: &'a Conn,
    tables: &'a Tables,
    rows: &'a RowTable,
}

impl Batch<'_> {
    fn apply(&self, run: RunId, changes: &[&Change], locked: Locked) -> Result<Vec<Outcome>> {
        let Batch { conn, tables, rows } = *self;
        conn.script(NEVER_WAIT)?;
        let (mut steps, mut writing, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for (index, place) in
            stale::check(conn, tables, rows, changes, locked)?.into_iter().enumerate()
        {
            match (place, &changes[index].row) {
                (None, _) => {}
                (Some(_), RowWrite::None) => steps.push(Step::new(index, changes[index])),
                (Some(place), _) => {
                    writing.push(Step::new(index, changes[index]));
                    places.push(place);
                }
            }
        }
        // These links come first, so that they follow their rows if a cascade moves them.
        self.write_links(&mut steps)?;
        let mut outcomes = vec![Outcome::Stale; changes.len()];
        if !writing.is_empty() {
            // Such writes need not be captured only to be dropped, nor be read again.
            let is_plain =
                !rows.may_alter() && writing.iter().all(|step| rows.is_plain(&step.change.row));
            let write = || self.write_rows(writing, &places, &mut outcomes);
            let queue_end = (!is_plain).then(|| echoes::queue_end(conn, tables)).transpose()?;
            let mut written =
                if is_plain { capture::unseen(conn, tables, write) } else { write() }?;
            moves::settle(conn, tables)?;
            if !is_plain {
                self.read_back(&mut written)?;
            }
            for Step { baseline, change, stored, .. } in &mut written {
                if let Some(stored) = stored {
                    baselines::adopt(baseline, &rows.layout.columns, &change.row, stored);
                }
            }
            self.write_links(&mut written)?;
            echoes::keep_quiet(conn, rows, &written)?;
            if let Some(queue_end) = queue_end {
                echoes::drop_own(conn, tables, rows, queue_end, &written)?;
            }
            steps.append(&mut written);
        }

        steps.sort_by_key(|step| step.index);
        let mut reversals = Vec::new();
        for Step { index, no, baseline, reversals: own, .. } in steps {
            outcomes[index] = Outcome::Applied(no);
            reversals
                .extend(own.into_iter().map(|one| (no, baselines::with_digest(one, &baseline))));
        }
        history::append(conn, tables, run, &reversals).map(|()| outcomes)
    }

    /// Answers with the steps whose rows were written.
    fn write_rows<'c>(
        &self,
        mut steps: Vec<Step<'c>>,
        places: &[String],
        outcomes: &mut [Outcome],
    ) -> Result<Vec<Step<'c>>> {
        let (mut keys, mut kept) = (Vec::new(), Vec::new());
        for Step { change, reversals, .. } in &mut steps {
            if let (RowWrite::Delete, Some(key), [Reversal::Reinsert { columns, .. }]) =
                (&change.row, &change.expect.key, reversals.as_mut_slice())
            {
                keys.push(key);
                kept.push(columns);
            }
        }
        let mut wholes = self.rows.whole(self.conn, &keys)?;
        for children in &self.rows.children {
            wholes
                .iter_mut()
                .zip(children.remove(self.conn, &keys)?)
                .for_each(|(whole, kept)| whole.push(kept));
        }
        kept.into_iter().zip(wholes).for_each(|(columns, whole)| *columns = whole);

        let writes: Vec<_> =
            steps.iter().zip(places).map(|(step, at)| (step.change, &**at)).collect();
        let results = row_writes::write(self.conn, self.rows, &writes)?;
        let mut written = Vec::with_capacity(steps.len());
        for (step, result) in steps.into_iter().zip(results) {
            // Only the whole transaction can give a parent that stays its children back.
            let is_bereft = step.change.row == RowWrite::Delete && !self.rows.children.is_empty();
            match result {
                Written::Refused(why) if is_bereft => bail!(Failure::Refused(why)),
                Written::Moved if is_bereft => bail!(Failure::Refused(
                    "a trigger or a cascade changed it while it was being deleted".into()
                )),
                Written::Done(key, row) => {
                    written.push(Step { stored: key.is_some().then_some(row), key, ..step })
                }
                Written::Refused(why) => outcomes[step.index] = Outcome::Refused(why),
                Written::Moved => {}
            }
        }
        self.rows
            .children
            .iter()
            .try_for_each(|children| children.follow(self.conn, &mut written))?;
        Ok(written)
    }

    /// Reads what triggers and cascades made of the rows that were written.
    fn read_back(&self, steps: &mut [Step]) -> Result<()> {
        let keys: Vec<&Key> = steps.iter().flat_map(|step| &step.key).collect();
        let found = self.rows.get(self.conn, &keys)?;
        for (step, found) in steps.iter_mut().filter(|step| step.key.is_some()).zip(found) {
            step.stored = found.map(|found| found.row);
        }
        Ok(())
    }

    fn write_links(&self, steps: &mut [Step]) -> Result<()> {
        let Batch { conn, tables, .. } = *self;
        let (mut forgotten, mut notes) = (Vec::new(), Vec::new());
        for Change { link, fate, replaces, .. } in steps.iter().map(|step| step.change) {
            forgotten.extend(replaces);
            match (fate, link.no) {
                (Fate::Forget, Some(no)) => forgotten.push(no),
                (Fate::NotesOnly, Some(no)) => notes.push((no, &link.notes)),
                _ => {}
            }
        }
        link_writes::forget(conn, tables, &forgotten)?;
        link_writes::write_notes(conn, tables, &notes)?;
        // A link that has the key of a new row lost its own unannounced.
        let inserted = steps.iter().filter(|step| step.inserts()).flat_map(|step| &step.key);
        link_writes::release(conn, tables, &inserted.collect::<Vec<_>>())?;

        let saved: Vec<Saved> = steps.iter().filter_map(Step::saved).collect();
        let numbers = link_writes::save(conn, tables, &saved)?;
        for (step, no) in steps.iter_mut().filter(|step| step.saved().is_some()).zip(numbers) {
            step.no = no;
        }
        Ok(())
    }
}
