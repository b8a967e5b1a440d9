//! Takes back what a run did to one link, unless it has been edited since.
//!
//! It writes only what that run wrote. The baseline moves along, so that the change neither comes back
//! nor travels on to the other side, which the run did not touch.

use esa_model::change::RowWrite;
use esa_model::fingerprint::{Base, Print};
use esa_model::link::{Side, Standing};
use esa_model::names::fold;
use esa_model::notes::{Clash, Conflict, ConflictKind, Earlier, Operation, Reversal, Risk, Sent};
use esa_model::record::Revision;
use esa_model::table::Form;
use esa_model::value::{Owned, Value};

use super::{Decided, Draft, Remote};

impl Draft<'_> {
    /// Answers whether the link had a reversal. Its other business waits for the next plan.
    pub(super) fn undo(&mut self) -> Decided<bool> {
        let Some(reversal) = self.link.notes.reversal.clone() else { return Ok(false) };
        let absent = matches!(self.item.remote, Remote::Absent);
        match (reversal, &self.item.row) {
            (Reversal::Restore(fields), _) => self.restore(&fields, absent)?,
            (Reversal::Remove { side: Side::Local, digest }, Some(_)) => {
                self.remove(Side::Local, digest)?
            }
            (Reversal::Remove { side: Side::Remote, digest }, _) if !absent => {
                self.remove(Side::Remote, digest)?
            }
            (Reversal::Unflag, Some(_)) => {
                let set = self.rules.flag().map(|flag| (flag, Value::Bool(false)));
                self.update_row(set.into_iter().collect());
                self.link.notes.spared = self.rules.pooled;
            }
            (Reversal::Reinsert { columns, .. }, None) => self.reinsert(columns, absent),
            (Reversal::Recreate { mut fields, unmapped, .. }, _) if absent => {
                (self.link.id, self.link.standing, self.unmapped) =
                    (None, Standing::Single, unmapped);
                let pairs = &self.rules.pairs;
                fields.retain(|sent| {
                    self.rules
                        .index_of(sent.slot)
                        .is_some_and(|i| pairs[i].field.settable_on_create)
                });
                self.write(Operation::Create, fields, Revision::default());
            }
            _ => {}
        }
        let notes = &self.link.notes;
        if notes.conflict.is_none()
            && notes.failure.is_none()
            && !notes.retry
            && self.send.is_none()
        {
            self.link.notes.reversal = None;
            self.plan_again();
        }
        self.link.digest = None;
        Ok(true)
    }

    /// A clash between what `side` holds now and what undo would put there.
    fn undo_clash(&self, index: usize, side: Side, now: Owned, earlier: Owned) -> Clash {
        let mut clash = match side {
            Side::Local => self.clash(index, now, earlier),
            Side::Remote => self.clash(index, earlier, now),
        };
        let conflict = self.item.link.notes.conflict.as_ref();
        clash.keep = clash
            .keep
            .filter(|_| conflict.is_some_and(|conflict| conflict.kind == ConflictKind::Undo));
        clash
    }

    /// Notes a conflict unless every clash is decided, and says whether it did.
    fn waits(&mut self, fields: Vec<Clash>) -> bool {
        let conflict = Conflict { kind: ConflictKind::Undo, fields };
        self.link.notes.conflict = Some(conflict).filter(|conflict| !conflict.is_decided());
        self.link.notes.conflict.is_some()
    }

    /// Puts back the fields that the run updated, once no later edit of one is undecided.
    fn restore(&mut self, fields: &[Earlier], absent: bool) -> Decided {
        let pushed = !absent && fields.iter().any(|earlier| earlier.side == Side::Remote);
        let record = if pushed { Some(self.current()?) } else { None };
        let (mut restore, mut clashes) = (Vec::new(), Vec::new());
        for earlier in fields {
            let Some(index) = self.rules.index_of(earlier.slot) else { continue };
            let (pair, side) = (&self.rules.pairs[index], earlier.side);
            let now = match (side, &self.item.row, record) {
                (Side::Local, Some(row), _) => self.local(row, index),
                (Side::Remote, _, Some(record)) => {
                    record.get(earlier.slot).cloned().unwrap_or_default()
                }
                _ => continue,
            };
            let (print, base) = (pair.print(&now), self.link.baseline.get(earlier.slot));
            // The table may have adopted some system's spelling of what the run wrote.
            let untouched = print == earlier.after
                || (print == base.of(side) && [base.local, base.remote].contains(&earlier.after));
            if print == pair.column.print(&earlier.before) {
                continue;
            }
            let edited = (!untouched)
                .then(|| self.undo_clash(index, side, now.clone(), earlier.before.clone()));
            if edited.as_ref().is_none_or(|clash| clash.keep != Some(side)) {
                restore.push((index, earlier, now));
            }
            clashes.extend(edited);
        }
        if self.waits(clashes) {
            return Ok(());
        }

        let (mut set, mut sent, mut again) = (Vec::new(), Vec::new(), Vec::new());
        for (index, &Earlier { slot, side, ref before, .. }, now) in restore {
            let pair = &self.rules.pairs[index];
            if side == Side::Remote {
                sent.push(Sent { slot, value: before.clone(), before: now });
                continue;
            }
            let after = pair.column.print(before);
            self.link.baseline.set(slot, self.link.baseline.get(slot).with(side, after));
            set.push((index, pair.storable(before)));
            again.push(Earlier { slot, side, before: now, after });
        }
        self.reversals.extend((!again.is_empty()).then_some(Reversal::Restore(again)));
        self.update_row(set);
        if let Some(record) = record.filter(|_| !sent.is_empty()) {
            self.write(Operation::Update, sent, record.revision.clone());
        }
        Ok(())
    }

    fn update_row(&mut self, set: Vec<(usize, Owned)>) {
        if !set.is_empty() {
            self.row = RowWrite::Update { set, quiet: Vec::new() };
        }
    }

    fn remove(&mut self, side: Side, digest: u32) -> Decided {
        let record = if side == Side::Remote { Some(self.current()?) } else { None };
        let mut now = self.link.baseline.clone();
        for (pair, print) in self.rules.pairs.iter().zip(self.item.prints(self.rules, side)) {
            let print = match side {
                Side::Local if pair.column.form == Form::Computed => Print::NULL,
                _ if pair.is_orphaned(print) => now.get(pair.column.slot).of(side),
                _ => print,
            };
            now.set(pair.column.slot, Base::both(print));
        }
        let (now, baseline) = (now.digest(side), &self.link.baseline);
        let respelled = now == baseline.digest(side) && baseline.digest(Side::Remote) == digest;
        let mut approved = false;
        if now != digest && !respelled {
            let clashes: Vec<Clash> = (self.rules.pairs.iter().enumerate())
                .map(|(index, pair)| {
                    let value = match (record, &self.item.row) {
                        (Some(record), _) => record.get(pair.column.slot).cloned(),
                        (None, row) => row.as_ref().map(|row| self.local(row, index)),
                    };
                    self.undo_clash(index, side, value.unwrap_or_default(), Value::Null)
                })
                .collect();
            approved = clashes.iter().all(|clash| clash.keep == Some(side.other()));
            if self.waits(clashes) || !approved {
                return Ok(());
            }
        }
        if approved || self.ask(Risk::Delete(side)) {
            match record {
                Some(_) => self.delete_record()?,
                None => {
                    self.delete_row();
                    self.link.standing = Standing::RowDeleted;
                }
            }
        }
        Ok(())
    }

    fn reinsert(&mut self, columns: Vec<(String, Owned)>, absent: bool) {
        for pair in &self.rules.pairs {
            let column = columns.iter().find(|(name, _)| fold(name) == fold(&pair.column.name));
            let local = column.map_or(Print::UNKNOWN, |(_, value)| pair.column.print(value));
            let remote = match self.link.standing {
                Standing::RowDeleted => self.link.baseline.get(pair.column.slot).remote,
                _ => local,
            };
            self.link.baseline.set(pair.column.slot, Base { local, remote });
        }
        self.link.standing = if absent { Standing::RecordDeleted } else { Standing::Paired };
        self.row = RowWrite::Reinsert(columns);
        self.reversals.push(Reversal::Remove { side: Side::Local, digest: 0 });
    }
}
