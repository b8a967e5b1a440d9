//! Takes back what a run did to one link, unless it has been edited since.
//!
//! Where the table may be written, undo edits the table, and the usual rules carry that edit on. Only
//! a mapping that just pushes has its records written directly.

use esa_model::change::RowWrite;
use esa_model::fingerprint::{Base, Baseline};
use esa_model::link::{Row, Side, Standing};
use esa_model::names::fold;
use esa_model::notes::{Clash, Conflict, ConflictKind, Earlier, Operation, Reversal, Risk, Sent};
use esa_model::record::Revision;
use esa_model::value::{Owned, Value};

use super::{Decided, Draft, Remote};

impl Draft<'_> {
    /// Answers whether the link had a reversal. Its other business waits for the next plan.
    pub(super) fn undo(&mut self) -> Decided<bool> {
        let Some(reversal) = self.link.notes.reversal.clone() else { return Ok(false) };
        let absent = matches!(self.item.remote, Remote::Absent);
        let pulls = self.rules.mapping.direction.pulls();
        match (reversal, &self.item.row) {
            (Reversal::Restore(fields), Some(row)) if pulls => self.restore_row(row, &fields),
            (Reversal::Restore(fields), _) if !pulls && !absent => self.restore_record(&fields)?,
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
            (Reversal::Reinsert(columns), None) => self.reinsert(columns),
            (Reversal::Recreate(mut fields), None) => {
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

    /// The pairs to put back on `side`, with what it holds now. None while a later edit is undecided.
    fn restorable<'e>(
        &mut self,
        side: Side,
        fields: &'e [Earlier],
        now: impl Fn(&Self, usize) -> Owned,
    ) -> Vec<(usize, &'e Earlier, Owned)> {
        let (mut restore, mut clashes) = (Vec::new(), Vec::new());
        for earlier in fields {
            let Some(index) = self.rules.index_of(earlier.slot) else { continue };
            let (pair, now) = (&self.rules.pairs[index], now(self, index));
            let (print, base) = (pair.print(&now), self.link.baseline.get(earlier.slot));
            // The table may have adopted some system's spelling of what the run wrote.
            let untouched = print == earlier.after
                || (print == base.of(side) && [base.local, base.remote].contains(&earlier.after));
            if print == pair.column.print(&earlier.before) {
                continue;
            }
            if !untouched {
                let clash = self.undo_clash(index, side, now.clone(), earlier.before.clone());
                let keep = clash.keep;
                clashes.push(clash);
                if keep == Some(side) {
                    continue;
                }
            }
            restore.push((index, earlier, now));
        }
        if self.waits(clashes) { Vec::new() } else { restore }
    }

    fn restore_row(&mut self, row: &Row, fields: &[Earlier]) {
        let restore = self.restorable(Side::Local, fields, |draft, index| draft.local(row, index));
        let (mut set, mut again) = (Vec::new(), Vec::new());
        for (index, earlier, _) in restore {
            let pair = &self.rules.pairs[index];
            set.push((index, pair.storable(&earlier.before)));
            let (before, after) = (row.0[index].clone(), pair.column.print(&earlier.before));
            again.push(Earlier { slot: earlier.slot, side: Side::Local, before, after });
        }
        self.reversals.extend((!again.is_empty()).then_some(Reversal::Restore(again)));
        self.update_row(set);
    }

    fn update_row(&mut self, set: Vec<(usize, Owned)>) {
        if !set.is_empty() {
            self.row = RowWrite::Update { set, quiet: Vec::new() };
        }
    }

    fn restore_record(&mut self, fields: &[Earlier]) -> Decided {
        let record = self.current()?;
        let now = |draft: &Self, index: usize| {
            record.get(draft.rules.pairs[index].column.slot).cloned().unwrap_or_default()
        };
        let restore = self.restorable(Side::Remote, fields, now).into_iter();
        let sent: Vec<Sent> = restore
            .map(|(_, earlier, before)| Sent {
                slot: earlier.slot,
                value: earlier.before.clone(),
                before,
            })
            .collect();
        if !sent.is_empty() {
            self.write(Operation::Update, sent, record.revision.clone());
        }
        Ok(())
    }

    fn remove(&mut self, side: Side, digest: u32) -> Decided {
        let record = if side == Side::Remote { Some(self.current()?) } else { None };
        let mut now = self.link.baseline.clone();
        for (pair, print) in self.rules.pairs.iter().zip(self.item.prints(self.rules, side)) {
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
                Some(record) => self.delete_record(record),
                None => {
                    self.delete_row();
                    self.link.standing = Standing::RowDeleted;
                }
            }
        }
        Ok(())
    }

    fn reinsert(&mut self, columns: Vec<(String, Owned)>) {
        self.link.baseline = Baseline::default();
        for pair in &self.rules.pairs {
            if let Some((_, value)) =
                columns.iter().find(|(name, _)| fold(name) == fold(&pair.column.name))
            {
                self.link.baseline.set(pair.column.slot, Base::both(pair.column.print(value)));
            }
        }
        let pushes = self.rules.mapping.direction.pushes();
        self.link.standing = if pushes { Standing::Single } else { Standing::RecordDeleted };
        self.row = RowWrite::Reinsert(columns);
        self.reversals.push(Reversal::Remove { side: Side::Local, digest: 0 });
    }
}
