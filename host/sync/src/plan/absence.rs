//! What becomes of one half of a pair when the other has been deleted.

use esa_model::change::{Fate, RowWrite};
use esa_model::fingerprint::{Baseline, Print};
use esa_model::link::{Row, Side, Standing};
use esa_model::mapping::{ConflictPolicy, Deletes, Direction};
use esa_model::notes::{Conflict, ConflictKind, Hold, Operation, Reversal, Risk, Sent};
use esa_model::record::Problem;
use esa_model::value::{Owned, Value};

use super::{Decided, Draft, NeedsRead};

/// Who wins when one side was edited and the other deleted.
enum Contest {
    /// There was no edit.
    None,
    Open,
    Edit,
    Deletion {
        by_a_person: bool,
    },
}

impl Draft<'_> {
    pub(super) fn record_went(&mut self, row: &Row) -> Decided {
        let mapping = &self.rules.mapping;
        self.link.digest = None;
        if self.link.baseline == Baseline::default() && self.link.id.is_some() {
            // They were never seen together, so this is a mistake and no deletion.
            self.stall(Problem::new(
                "the system has no such record; `esa xref delete` unpairs the row",
            ));
            return Ok(());
        }
        let contest = self.contest(Side::Local, |draft, index| Some(draft.local(row, index)));
        let approved = match contest {
            Contest::Open => return Ok(()),
            Contest::Edit => {
                self.send_record(row);
                return Ok(());
            }
            Contest::None => false,
            Contest::Deletion { by_a_person } => by_a_person,
        };
        self.link.standing = Standing::RecordDeleted;
        match mapping.deletes {
            _ if !mapping.direction.pulls() => {}
            Deletes::Propagate if approved || self.ask(Risk::Delete(Side::Local)) => {
                self.delete_row();
                self.fate = Fate::Forget;
            }
            Deletes::Flag if self.rules.pooled => self.flag_unclaimed(row),
            Deletes::Flag if !self.is_flagged(row) && (approved || self.ask(Risk::Flag)) => {
                self.flag_row()
            }
            Deletes::Ignore | Deletes::Propagate | Deletes::Flag => {}
        }
        Ok(())
    }

    pub(super) fn row_went(&mut self) -> Decided {
        let mapping = &self.rules.mapping;
        if self.item.link.notes.outside {
            self.link.standing = Standing::RowDeleted;
            return Ok(());
        }
        let propagate = mapping.deletes == Deletes::Propagate && mapping.direction.pushes();
        let record = self.item.present().map(|present| &present.record);
        if propagate && record.is_none() {
            return Err(NeedsRead);
        }
        self.account_for_record();
        let value =
            |draft: &Self, index: usize| record?.get(draft.rules.pairs[index].column.slot).cloned();
        let approved = match self.contest(Side::Remote, value) {
            Contest::Open => return Ok(()),
            Contest::Edit => return self.insert_row(),
            Contest::None => false,
            Contest::Deletion { by_a_person } => by_a_person,
        };
        if propagate && (approved || self.ask(Risk::Delete(Side::Remote))) {
            if approved {
                // So that the decision outlasts a write that fails.
                self.link.notes.conflict = self.item.link.notes.conflict.clone();
            }
            self.delete_record()?;
        } else {
            self.link.standing = Standing::RowDeleted;
        }
        Ok(())
    }

    /// Compares the side that is left with its baseline, and notes a conflict if nobody wins.
    fn contest(&mut self, left: Side, value: impl Fn(&Self, usize) -> Option<Owned>) -> Contest {
        // Whoever rejected the deletion has decided that this side stays as it is.
        if let Some(Hold { risk, approved: Some(false), .. }) = &self.item.link.notes.hold
            && (*risk == Risk::Delete(left) || *risk == Risk::Flag)
        {
            return Contest::None;
        }
        let mut fields = Vec::new();
        for (index, pair) in self.rules.pairs.iter().enumerate() {
            let Some(value) = value(self, index).filter(|_| pair.flow == Some(Direction::Both))
            else {
                continue;
            };
            let (now, base) =
                (pair.print(&value), self.link.baseline.get(pair.column.slot).of(left));
            if now != base && !pair.is_orphaned(now) && (base, now) != (Print::UNKNOWN, Print::NULL)
            {
                fields.push(match left {
                    Side::Local => self.clash(index, value, Value::Null),
                    Side::Remote => self.clash(index, Value::Null, value),
                });
            }
        }
        let kind = if left == Side::Local {
            ConflictKind::RecordDeleted
        } else {
            ConflictKind::RowDeleted
        };
        // A decision between two edits says nothing about a deletion.
        if self.item.link.notes.conflict.as_ref().is_some_and(|conflict| conflict.kind != kind) {
            fields.iter_mut().for_each(|clash| clash.keep = None);
        }
        let Some(first) = fields.first() else { return Contest::None };
        let decision = first.keep.filter(|_| fields.iter().all(|clash| clash.keep == first.keep));
        let by_policy = match self.rules.mapping.conflict {
            ConflictPolicy::Hold => None,
            ConflictPolicy::Local => Some(Side::Local),
            ConflictPolicy::Remote => Some(Side::Remote),
            // A deletion has no time to compare, and keeping the edit loses nothing.
            ConflictPolicy::Newest => Some(left),
        };
        match decision.or(by_policy) {
            Some(winner) if winner == left => Contest::Edit,
            Some(_) => Contest::Deletion { by_a_person: decision.is_some() },
            None => {
                fields.iter_mut().for_each(|clash| clash.keep = None);
                self.link.notes.conflict = Some(Conflict { kind, fields });
                Contest::Open
            }
        }
    }

    pub(super) fn delete_row(&mut self) {
        self.row = RowWrite::Delete;
        self.link.key = None;
        self.reversals = vec![Reversal::Reinsert { id: self.link.id.clone(), columns: Vec::new() }];
    }

    pub(super) fn delete_record(&mut self) -> Decided {
        let record = self.current()?;
        self.unmapped =
            self.item.present().and_then(|present| present.unmapped.clone()).ok_or(NeedsRead)?;
        let earlier = self.rules.pairs.iter().filter(|pair| pair.is_direct()).filter_map(|pair| {
            let before = record.get(pair.column.slot).filter(|value| !value.is_null())?.clone();
            Some(Sent { slot: pair.column.slot, value: Value::Null, before })
        });
        if !self.write(Operation::Delete, earlier.collect(), record.revision.clone()) {
            self.risk = None;
        }
        Ok(())
    }

    fn flag_row(&mut self) {
        let set = self.rules.flag().map(|flag| (flag, Value::Bool(true))).into_iter().collect();
        self.row = RowWrite::Update { set, quiet: Vec::new() };
        self.reversals.push(Reversal::Unflag);
    }

    /// Flags a row that no member of the pool has a record for.
    pub(super) fn flag_unclaimed(&mut self, row: &Row) {
        match self.item.unclaimed {
            Some(true) if !self.link.notes.spared && !self.is_flagged(row) => {
                match self.ask(Risk::Flag) {
                    true => self.flag_row(),
                    false => self.link.notes.spared = true,
                }
            }
            Some(_) => {}
            None => {
                let hold = self.item.link.notes.hold.clone();
                self.link.notes.hold =
                    hold.filter(|hold| self.rules.pooled && hold.risk == Risk::Flag);
            }
        }
    }
}
