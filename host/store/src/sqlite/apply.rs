//! Applies a batch of changes in one transaction, each only if what it was planned on still holds.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use anyhow::{Context, Result};
use esa_model::change::{Change, Fate, Outcome, RowWrite};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, LinkNo};
use esa_model::notes::Reversal;
use esa_model::report::RunId;
use esa_model::state::MappingState;
use rusqlite::Connection;

use super::capture::Unseen;
use super::links::LinkTable;
use super::mapped::MappedTable;
use super::rows::{Refused, blame_row};
use super::{history, mappings, values};
use crate::baselines;

/// With fewer changes, it costs more to turn the triggers off than to let them fire.
const MANY: usize = 50;

pub fn apply(mapped: &MappedTable, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>> {
    let session = &mapped.links.session;
    let work = |conn: &Connection| Batch::start(mapped, conn)?.apply(run, changes);
    let journals = changes.iter().any(|change| change.link.notes.intent.is_some());
    let result = if journals {
        session.write_durably(work)
    } else {
        session.write_batch(changes.len(), work)
    };
    // A deferred constraint or a trigger's ROLLBACK takes the whole transaction with it, and does not
    // say whose fault it was.
    let error = match result.map_err(|error| error.downcast().map_or_else(|other| other, blame_row))
    {
        Ok(outcomes) => return Ok(outcomes),
        Err(error) => error.downcast::<Refused>()?,
    };
    if let [_] = changes {
        return Ok(vec![Outcome::Refused(error.0)]);
    }
    let (first, second) = changes.split_at(changes.len() / 2);
    Ok([apply(mapped, run, first)?, apply(mapped, run, second)?].concat())
}

struct Batch<'a> {
    mapped: &'a MappedTable,
    conn: &'a Connection,
    /// The queue's end before this batch.
    queue_end: i64,
    /// The key and link of each row that was inserted or updated.
    written: Vec<(Key, LinkNo)>,
    deleted: std::collections::HashSet<LinkNo>,
    reversals: Vec<(LinkNo, Reversal)>,
    /// Other systems' links to this table, with each one's state.
    siblings: Option<Vec<(LinkTable, MappingState)>>,
}

impl<'a> Batch<'a> {
    fn start(mapped: &'a MappedTable, conn: &'a Connection) -> Result<Self> {
        let sql = format!("SELECT coalesce(max(seq), 0) FROM {}", mapped.links.tables.queue);
        Ok(Batch {
            mapped,
            conn,
            queue_end: conn.prepare_cached(&sql)?.query_row([], |row| row.get(0))?,
            written: Vec::new(),
            deleted: Default::default(),
            reversals: Vec::new(),
            siblings: None,
        })
    }

    fn apply(mut self, run: RunId, changes: &[&Change]) -> Result<Vec<Outcome>> {
        let MappedTable { links, rows } = self.mapped;
        let is_plain =
            changes.len() >= MANY && changes.iter().all(|change| rows.is_plain(&change.row));
        let unseen = is_plain.then(|| Unseen::start(self.conn, &links.tables, &rows.table));
        let unseen = unseen.transpose()?.flatten();
        let outcomes = changes.iter().map(|change| self.one(change)).collect::<Result<_>>()?;
        match unseen {
            Some(unseen) => drop(unseen),
            None => self.drop_echoes()?,
        }
        history::append(self.conn, &self.mapped.links.tables, run, &self.reversals)?;
        Ok(outcomes)
    }

    fn one(&mut self, change: &Change) -> Result<Outcome> {
        if !self.still_holds(change)? {
            return Ok(Outcome::Stale);
        }
        // A failed statement undoes itself. A trigger's FAIL, a refused child or a null key does not.
        let table = &self.mapped.rows.table;
        let guarded =
            change.row != RowWrite::None && (self.mapped.rows.has_echoes() || !table.key_is_rowid);
        let savepoint = |sql| self.conn.prepare_cached(sql)?.execute([]).map(drop);
        if guarded {
            savepoint("SAVEPOINT one")?;
        }
        let mut reversals = change.reversals.clone();
        let key = match self.write_row(change, &mut reversals) {
            Err(error) if error.is::<Refused>() && !self.conn.is_autocommit() => {
                if guarded {
                    savepoint("ROLLBACK TO one")?;
                    savepoint("RELEASE one")?;
                }
                return Ok(Outcome::Refused(error.to_string()));
            }
            result => result?,
        };
        if guarded {
            savepoint("RELEASE one")?;
        }

        let baseline = self.baseline_as_stored(change, key.as_ref())?;
        let no = self.write_link(change, &baseline, key.as_ref())?;
        match (&change.row, &key) {
            (RowWrite::Delete, _) => drop(self.deleted.insert(no)),
            (RowWrite::None, _) | (_, None) => {}
            (_, Some(key)) => self.written.push((key.clone(), no)),
        }
        if let (RowWrite::Update { quiet, .. }, Some(key)) = (&change.row, &key)
            && !quiet.is_empty()
        {
            self.keep_quiet(change, key)?;
        }
        self.reversals
            .extend(reversals.into_iter().map(|one| (no, baselines::with_digest(one, &baseline))));
        Ok(Outcome::Applied(no))
    }

    fn still_holds(&self, change: &Change) -> Result<bool> {
        let MappedTable { links, rows } = self.mapped;
        let Change { link, expect, .. } = change;
        if let Some(no) = link.no {
            match links.key_of(self.conn, no)? {
                Some(_) if matches!(change.fate, Fate::NotesOnly | Fate::SaveUnseen) => {
                    return Ok(true);
                }
                Some(key) if key == expect.key => {}
                _ => return Ok(false),
            }
        }
        for no in &change.replaces {
            if links.key_of(self.conn, *no)?.is_none() {
                return Ok(false);
            }
        }
        let Some(key) = &expect.key else { return Ok(true) };
        if link.no.is_none() {
            let holder = links.holder(self.conn, key)?.and_then(|holder| holder.no);
            if holder.is_some_and(|no| !change.replaces.contains(&no)) {
                return Ok(false);
            }
        }
        // An edit after a link-only change is queued, and loses nothing.
        let rests_on_row =
            change.row != RowWrite::None || link.no.is_none() || expect.row.is_none();
        Ok(!rests_on_row || rows.get(self.conn, key)? == expect.row)
    }

    /// Answers with the key that the link has afterwards.
    fn write_row(&self, change: &Change, reversals: &mut [Reversal]) -> Result<Option<Key>> {
        let (rows, conn) = (&self.mapped.rows, self.conn);
        let key = || change.expect.key.as_ref().context("a row write needs the row's key");
        let written = match &change.row {
            RowWrite::None => return Ok(change.link.key.clone()),
            RowWrite::Insert(values) => Some(rows.insert(conn, values)?),
            RowWrite::Reinsert(row) => Some(rows.reinsert(conn, row)?),
            RowWrite::Update { set, .. } => Some(rows.update(conn, key()?, set)?),
            RowWrite::Delete => {
                let mut kept = rows.whole(conn, key()?)?;
                for children in &rows.children {
                    kept.push(children.remove(conn, key()?)?);
                }
                if let [Reversal::Reinsert { columns, .. }] = reversals {
                    *columns = kept;
                }
                rows.delete(conn, key()?)?;
                None
            }
        };
        if let Some(key) = &written {
            rows.children
                .iter()
                .try_for_each(|children| children.follow(conn, change, key, reversals))?;
        }
        Ok(written)
    }

    /// The baseline with what defaults and triggers made of the values that were written.
    fn baseline_as_stored<'c>(
        &self,
        change: &'c Change,
        key: Option<&Key>,
    ) -> Result<Cow<'c, Baseline>> {
        let rows = &self.mapped.rows;
        let mut baseline = Cow::Borrowed(&change.link.baseline);
        let may_differ = match &change.row {
            RowWrite::Insert(given)
                if given.len() < rows.columns().len() + rows.flag().iter().len() =>
            {
                true
            }
            RowWrite::Insert(_) | RowWrite::Update { .. } => rows.has_echoes(),
            _ => false,
        };
        if let Some(key) = key.filter(|_| may_differ)
            && let Some(stored) = rows.get(self.conn, key)?
        {
            baselines::adopt(baseline.to_mut(), rows.columns(), &change.row, &stored);
        }
        Ok(baseline)
    }

    fn write_link(
        &self,
        change: &Change,
        baseline: &Baseline,
        key: Option<&Key>,
    ) -> Result<LinkNo> {
        let (links, conn, link) = (&self.mapped.links, self.conn, &change.link);
        change.replaces.iter().try_for_each(|no| links.forget(conn, *no))?;
        match (change.fate, link.no) {
            (Fate::Forget, None) => return Ok(0),
            (Fate::Forget, Some(no)) => return links.forget(conn, no).map(|()| no),
            (Fate::NotesOnly, Some(no)) => {
                return links.write_notes(conn, no, &link.notes).map(|()| no);
            }
            (Fate::Save | Fate::SaveUnseen, _) | (Fate::NotesOnly, None) => {}
        }
        let inserted = matches!(change.row, RowWrite::Insert(_) | RowWrite::Reinsert(_));
        if let Some(key) = key.filter(|_| inserted)
            && let Some(former) = links.holder(conn, key)?.and_then(|holder| holder.no)
        {
            // Its row went unannounced, and the new row has been given the same key.
            conn.execute_batch(&super::capture::release(
                &links.tables,
                &format!("link = {former}"),
            ))?;
        }
        let no = links.save(conn, link, baseline, key)?;
        if link.no.is_some() && (inserted || (key.is_none() && change.expect.key.is_some())) {
            links.set_key(conn, no, key)?;
        }
        Ok(no)
    }

    /// Moves other systems' baselines along with a column that only adopted this system's spelling.
    fn keep_quiet(&mut self, change: &Change, key: &Key) -> Result<()> {
        if self.siblings.is_none() {
            self.siblings = Some(self.find_siblings()?);
        }
        for (links, state) in self.siblings.iter().flatten() {
            let Some(link) = links.holder(self.conn, key)? else { continue };
            let mut baseline = link.baseline.clone();
            baselines::follow_quietly(&mut baseline, state, self.mapped.rows.columns(), change);
            links.save(self.conn, &link, &baseline, None)?;
        }
        Ok(())
    }

    fn find_siblings(&self) -> Result<Vec<(LinkTable, MappingState)>> {
        let MappedTable { links, rows } = self.mapped;
        let mut siblings = Vec::new();
        for other in mappings::list(self.conn, Some(&rows.layout.table))? {
            if other.system != rows.layout.system
                && let Some(tables) = mappings::find(self.conn, &other.system, &other.table)?
            {
                siblings.push((LinkTable::new(links.session.clone(), tables), other.state));
            }
        }
        Ok(siblings)
    }

    /// Takes our own writes off our own queue, and leaves what cascades and triggers added to them.
    fn drop_echoes(&self) -> Result<()> {
        let MappedTable { links, rows } = self.mapped;
        let mappings::Tables { queue, keys, .. } = &links.tables;
        // Each write adds one entry. Mostly there is no other, and they need not be told apart.
        let of_rows = format!("FROM {queue} WHERE seq > ? AND link IS NULL");
        let mut count = self.conn.prepare_cached(&format!("SELECT count(*) {of_rows}"))?;
        let count: i64 = count.query_row([self.queue_end], |row| row.get(0))?;
        let mut written = HashMap::new();
        if count as usize == self.written.len() && !rows.has_echoes() {
            self.conn.prepare_cached(&format!("DELETE {of_rows}"))?.execute([self.queue_end])?;
        } else {
            written.extend(self.written.iter().map(|(key, no)| (key.to_string(), *no)));
        }
        let sql = format!("SELECT seq, link, {keys} FROM {queue} WHERE seq > ?");
        let mut select = self.conn.prepare_cached(&sql)?;
        let mut entries = select.query([self.queue_end])?;
        let (mut echoes, mut seen) = (Vec::new(), std::collections::HashSet::new());
        let mut at_rest = HashMap::new();
        while let Some(entry) = entries.next()? {
            let key = values::read_key(entry, 2, links.tables.key_parts())?;
            let is_echo = match (entry.get::<_, Option<i64>>(1)?, key) {
                (Some(no), _) => self.deleted.contains(&(no as LinkNo)),
                (None, Some(key)) => match written.get(&key.to_string()) {
                    Some(no) if rows.has_echoes() => match at_rest.entry(*no) {
                        Entry::Occupied(known) => *known.get(),
                        Entry::Vacant(new) => *new.insert(self.is_at_rest(&key)?),
                    },
                    // We write a row once, so a second entry is a cascade's.
                    Some(no) => seen.insert(*no),
                    None => false,
                },
                (None, None) => false,
            };
            if is_echo {
                echoes.push(entry.get::<_, i64>(0)?);
            }
        }
        let mut delete = self.conn.prepare_cached(&format!("DELETE FROM {queue} WHERE seq = ?"))?;
        echoes.into_iter().try_for_each(|seq| delete.execute([seq]).map(drop))?;
        Ok(())
    }

    fn is_at_rest(&self, key: &Key) -> Result<bool> {
        let MappedTable { links, rows } = self.mapped;
        let (Some(link), Some(row)) = (links.holder(self.conn, key)?, rows.get(self.conn, key)?)
        else {
            return Ok(false);
        };
        Ok(baselines::is_at_rest(&link.baseline, rows.columns(), &row))
    }
}
