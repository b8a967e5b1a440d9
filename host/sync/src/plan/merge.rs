//! The merge rule: what becomes of each field when both the row and the record exist.

use esa_model::change::RowWrite;
use esa_model::convert::is_spreadsheet_damage;
use esa_model::fingerprint::{Base, Baseline, Print};
use esa_model::link::{Row, Side, Standing};
use esa_model::mapping::{ConflictPolicy, Direction};
use esa_model::notes::{
    Conflict, ConflictKind, Earlier, Incoming, Operation, Reversal, Risk, Sent,
};
use esa_model::record::Problem;
use esa_model::value::{Owned, Value};

use super::{Decided, Draft, NeedsRead, Present, Waiting, loosely, recorded};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Move {
    /// Leave both sides and the baseline.
    Keep,
    /// Leave both sides, and take them as the baseline.
    Accept,
    /// Write this side.
    Write(Side),
    /// Write the table, with the system's spelling of what we sent.
    Adopt,
    Clash,
    Overruled,
}

const PULL: Move = Move::Write(Side::Local);
const PUSH: Move = Move::Write(Side::Remote);

/// What one field needs, from what each side holds now and held at the baseline.
fn choose(flow: Option<Direction>, now: Base, base: Base, restore: bool) -> Move {
    let first_match = base.local == Print::UNKNOWN || base.remote == Print::UNKNOWN;
    let changed = |side| now.of(side) != base.of(side);
    let one_way = |source: Side| match (restore, first_match) {
        (true, _) => Move::Write(source.other()),
        (false, true) if now.of(source) == Print::NULL => Move::Accept,
        (false, _) if changed(source) => Move::Write(source.other()),
        (false, _) => Move::Keep,
    };
    match flow {
        _ if now.local == now.remote => Move::Accept,
        None => Move::Accept,
        Some(Direction::Pull) => one_way(Side::Remote),
        Some(Direction::Push) => one_way(Side::Local),
        Some(Direction::Both) if first_match && now.local == Print::NULL => PULL,
        Some(Direction::Both) if first_match && now.remote == Print::NULL => PUSH,
        Some(Direction::Both) => match (changed(Side::Local), changed(Side::Remote)) {
            (false, false) => Move::Keep,
            (true, false) => PUSH,
            (false, true) => PULL,
            (true, true) => Move::Clash,
        },
    }
}

/// One field that needs something.
struct Field {
    index: usize,
    now: Base,
    local: Owned,
    remote: Owned,
    action: Move,
    /// A person chose this, so no guard asks again.
    decided: bool,
}

impl Draft<'_> {
    pub(super) fn merge(
        &mut self,
        row: &Row,
        present: Option<&Present>,
        adopt: &[usize],
    ) -> Decided {
        let Some(present) = present else {
            return if self.may_need_record(row) { Err(NeedsRead) } else { Ok(()) };
        };
        let was_apart = self.link.standing != Standing::Paired || self.link.no.is_none();
        if self.link.standing == Standing::RecordDeleted
            && self.item.prints(self.rules, Side::Remote)
                != recorded(self.rules, &self.link.baseline, Side::Remote)
        {
            // The ID is back with other values, and may have been given to another record.
            self.link.baseline = Baseline::default();
        }
        self.link.standing = Standing::Paired;
        self.link.digest = present.digest;
        self.link.notes.spared = false;

        let pairs = 0..self.rules.pairs.len();
        let mut fields: Vec<Field> =
            pairs.filter_map(|index| self.compare(index, row, &present.record, adopt)).collect();
        let settling = self.item.answer().is_some();
        if !settling {
            self.guard_blanks(&mut fields);
        }
        self.pull(row, &fields, was_apart);
        self.note_clashes(&fields);
        self.push(&fields, settling)
    }

    /// Whether a record that has not changed has to be read for what the row needs.
    fn may_need_record(&self, row: &Row) -> bool {
        self.rules.pairs.iter().enumerate().any(|(index, pair)| {
            let (base, now) =
                (self.link.baseline.get(pair.column.slot), pair.column.print(&row.0[index]));
            let claim = self.item.claims.get(index).copied().flatten();
            // The same key may be another row's by now.
            let may_differ = now != base.local || (pair.reference.is_some() && now != Print::NULL);
            base.remote == Print::UNKNOWN
                || (pair.pushes() && may_differ && !self.item.outside)
                || claim.is_some_and(|claim| claim != base.remote && base.remote != Print::NULL)
        })
    }

    /// Settles a field that needs no write, and describes one that does.
    fn compare(
        &mut self,
        index: usize,
        row: &Row,
        record: &Incoming,
        adopt: &[usize],
    ) -> Option<Field> {
        let pair = &self.rules.pairs[index];
        let slot = pair.column.slot;
        let base = self.link.baseline.get(slot);
        if let Some(waiting) = self.item.waiting(index).filter(|_| pair.pulls()) {
            if record.get(slot).is_none() {
                return self.dead_end(waiting, row, record);
            }
            self.wait(waiting);
        }
        // An absent field is what it last was.
        let conflict =
            self.item.link.notes.conflict.as_ref().filter(|c| c.kind == ConflictKind::Edits);
        let in_conflict =
            conflict.and_then(|conflict| conflict.fields.iter().find(|clash| clash.slot == slot));
        // A dead end's clash holds no key, so it stands until the field is read again.
        if let Some(clash) =
            in_conflict.filter(|_| pair.reference.is_some() && record.get(slot).is_none())
        {
            let (local, remote, now) = (self.local(row, index), clash.remote.clone(), base);
            return Some(Field { index, now, local, remote, action: Move::Clash, decided: false });
        }
        let remote = record.get(slot).or(in_conflict.map(|clash| &clash.remote));
        let now = Base {
            local: pair.column.print(&row.0[index]),
            remote: match (remote, base.remote) {
                (Some(value), _) => pair.print(value),
                (None, Print::UNKNOWN | Print::DISPUTED) => Print::NULL,
                (None, last) => last,
            },
        };
        let claim = self.item.claims.get(index).copied().flatten();
        // Writing again what the target merely spells its own way would change nothing.
        let respelled = || remote.is_some_and(|value| loosely(value) == loosely(&row.0[index]));
        let restore = self.rules.restore
            && self.item.answer().is_none()
 // A member that lacks a value has nothing to restore.
 && !(self.rules.pooled && now.remote == Print::NULL)
            && !(now == base && now.local != now.remote && respelled());
        let action = match choose(pair.flow, now, base, restore) {
            _ if claim.is_some_and(|claim| claim != now.remote && now.remote != Print::NULL) => {
                Move::Overruled
            }
            Move::Keep if adopt.contains(&index) && now.local == base.local => Move::Adopt,
            Move::Clash
                if base == Base::UNKNOWN
                    && let Some(children) = pair.column.children()
                    && let Some(remote) = remote =>
            {
                children
                    .fuller(&row.0[index], remote)
                    .map_or(Move::Clash, |side| Move::Write(side.other()))
            }
            PULL if remote.is_none() => Move::Keep,
            PULL if claim.is_some() && now.remote == Print::NULL => Move::Accept,
            action => action,
        };
        match action {
            Move::Keep => return None,
            Move::Accept => self.link.baseline.set(slot, now),
            Move::Overruled => {
                // Without a baseline, the value is pulled as soon as the claim ends.
                self.link.baseline.set(slot, Base::UNKNOWN);
                self.link.notes.overruled = true;
            }
            _ => {
                let (local, remote) = (self.local(row, index), remote.cloned().unwrap_or_default());
                let mut field = Field { index, now, local, remote, action, decided: false };
                self.resolve(&mut field, record);
                return Some(field);
            }
        }
        None
    }

    /// A field that refers to what the table does not have, and so cannot be pulled.
    fn dead_end(&mut self, waiting: &Waiting, row: &Row, record: &Incoming) -> Option<Field> {
        let (index, pair) = (waiting.index, &self.rules.pairs[waiting.index]);
        let (local, base) = (self.local(row, index), self.link.baseline.get(pair.column.slot));
        let now = base.with(Side::Local, pair.print(&local));
        let edited = now.local != base.local && !(base.local == Print::UNKNOWN && local.is_null());
        let present = self.item.present()?;
        let record_stands = present.digest.is_some() && present.digest == self.item.link.digest;
        // What it replaces has no key, so undo leaves it.
        let mut field =
            Field { index, now, remote: local.clone(), local, action: PUSH, decided: false };
        match () {
            _ if pair.items.is_some() && !(record_stands && edited) => {}
            // Whoever deletes a row and points its children elsewhere means that to be pushed.
            _ if waiting.rowless && edited && base.local != Print::UNKNOWN => {
                return pair.pushes().then_some(field);
            }
            _ if !pair.pushes() => {}
            // The record is as it was, so the row has changed, if only in what its key stands for.
            _ if record_stands && (edited || !field.local.is_null()) => return Some(field),
            _ if edited => {
                let raw = present.raw.get(index).cloned().flatten().unwrap_or_default();
                (field.action, field.remote) = (Move::Clash, format!("{raw} (no such row)").into());
                self.resolve(&mut field, record);
                match field.action {
                    PUSH => field.remote = field.local.clone(),
                    Move::Clash => (self.link.digest, self.waits) = (None, true),
                    _ => self
                        .link
                        .baseline
                        .set(pair.column.slot, Base { remote: Print::DISPUTED, ..now }),
                }
                if field.action != PULL {
                    return Some(field);
                }
            }
            _ => {}
        }
        self.wait(waiting);
        None
    }

    /// Turns a clash into a write if a person or the policy picks a side.
    fn resolve(&self, field: &mut Field, record: &Incoming) {
        let damaged = matches!(field.action, PULL | Move::Clash)
            && matches!(field.local, Value::Text(_) | Value::Int(_))
            && is_spreadsheet_damage(&field.local.to_string(), &field.remote.to_string());
        if field.action != Move::Clash && !damaged {
            return;
        }
        let decision = self.decision(field.index, &field.local, &field.remote);
        let by_policy = match self.rules.mapping.conflict {
            _ if damaged => None,
            ConflictPolicy::Hold => None,
            ConflictPolicy::Local => Some(Side::Local),
            ConflictPolicy::Remote => Some(Side::Remote),
            ConflictPolicy::Newest => (self.item.edited_at.zip(record.revision.modified))
                .map(|(local, remote)| if local > remote { Side::Local } else { Side::Remote }),
        };
        field.decided = decision.is_some();
        field.action = match decision.or(by_policy) {
            Some(Side::Local) if !self.rules.pairs[field.index].pushes() => Move::Accept,
            Some(winner) => Move::Write(winner.other()),
            None => Move::Clash,
        };
    }

    fn guard_blanks(&mut self, fields: &mut [Field]) {
        let blanked = |field: &Field| match field.action {
            Move::Write(side) if !field.decided && field.now.of(side.other()) == Print::NULL => {
                Some(side)
            }
            _ => None,
        };
        let name = |field: &Field| self.rules.pairs[field.index].column.name.clone();
        let blanks: Vec<_> =
            fields.iter().filter_map(|field| Some((blanked(field)?, name(field)))).collect();
        if !blanks.is_empty() && !self.ask(Risk::Blank(blanks)) {
            let rejected = fields.iter_mut().filter(|field| blanked(field).is_some());
            rejected.for_each(|field| field.action = Move::Accept);
        }
    }

    fn pull(&mut self, row: &Row, fields: &[Field], was_apart: bool) {
        let (mut set, mut quiet, mut earlier) = (Vec::new(), Vec::new(), Vec::new());
        for Field { index, now, remote, action, .. } in fields {
            let pair = &self.rules.pairs[*index];
            let slot = pair.column.slot;
            match action {
                Move::Accept => self.link.baseline.set(slot, *now),
                Move::Adopt => quiet.push(*index),
                &PULL => {
                    let before = row.0[*index].clone();
                    earlier.push(Earlier { slot, side: Side::Local, before, after: now.remote });
                }
                _ => {}
            }
            if matches!(*action, PULL | Move::Adopt) {
                set.push((*index, pair.storable(remote)));
                self.link.baseline.set(slot, Base::both(now.remote));
            }
        }
        if let Some(flag) = self.rules.flag().filter(|_| was_apart && self.is_flagged(row)) {
            set.push((flag, Value::Bool(false)));
        }
        if !earlier.is_empty() {
            self.reversals.push(Reversal::Restore(earlier));
        }
        if !set.is_empty() {
            self.row = RowWrite::Update { set, quiet };
        }
    }

    fn note_clashes(&mut self, fields: &[Field]) {
        let clashing = fields.iter().filter(|field| field.action == Move::Clash);
        let fields: Vec<_> = clashing
            .map(|field| self.clash(field.index, field.local.clone(), field.remote.clone()))
            .collect();
        if !fields.is_empty() {
            self.link.notes.conflict = Some(Conflict { kind: ConflictKind::Edits, fields });
        }
    }

    fn push(&mut self, fields: &[Field], settling: bool) -> Decided {
        let mut sent = Vec::new();
        for Field { index, now, local, remote, .. } in
            fields.iter().filter(|field| field.action == PUSH)
        {
            let pair = &self.rules.pairs[*index];
            let slot = pair.column.slot;
            // Until the write is done, the baseline has to go on saying that the row's value wins.
            let base = self.link.baseline.get(slot);
            if now.remote != base.remote || now.local == base.local || base.local == Print::UNKNOWN
            {
                self.link.baseline.set(slot, Base { local: Print::DISPUTED, remote: now.remote });
            }
            if self.item.outside {
                continue;
            }
            if pair.field.settable_on_update && self.rules.structure.operations.update {
                sent.push(Sent { slot, value: local.clone(), before: remote.clone() });
            } else {
                let why = "the system does not let it change; put the earlier value back";
                self.link.notes.failure = Some(Problem::in_field(&pair.field.name, why));
            }
        }
        match (sent.is_empty(), settling) {
            (true, _) => {}
            (false, true) => self.plan_again(),
            (false, false) => {
                // A part of a field is written with the rest, which a listing may have left out.
                let is_unseen = |present: &Present| {
                    let mut pairs = sent.iter().filter_map(|sent| self.rules.index_of(sent.slot));
                    present.unmapped.is_none()
                        && pairs.any(|index| {
                            !self.rules.pairs[index].is_direct()
                                && present.raw.get(index) == Some(&None)
                        })
                };
                if self.item.present().is_some_and(is_unseen) {
                    return Err(NeedsRead);
                }
                self.write(Operation::Update, sent, self.current()?.revision.clone());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use esa_model::value::Kind;

    use super::*;

    /// `?` is no baseline and `-` is null.
    fn base(text: &str) -> Base {
        let print = |at: usize| match &text[at..=at] {
            "?" => Print::UNKNOWN,
            "-" => Print::NULL,
            letter => Print::of(&letter.into(), Kind::Text),
        };
        Base { local: print(0), remote: print(1) }
    }

    #[test]
    fn each_state_of_a_field_has_its_move() {
        use Move::{Accept, Clash, Keep};
        // Baseline, now, then the move both ways, pulling and pushing.
        let cases = [
            ("aa", "ba", [PUSH, Keep, PUSH]),
            ("aa", "ab", [PULL, PULL, Keep]),
            ("aa", "bb", [Accept, Accept, Accept]),
            ("aa", "bc", [Clash, PULL, PUSH]),
            ("aa", "-c", [Clash, PULL, PUSH]),
            ("ab", "ab", [Keep, Keep, Keep]),
            ("??", "aa", [Accept, Accept, Accept]),
            ("??", "a-", [PUSH, Accept, PUSH]),
            ("??", "-a", [PULL, PULL, Accept]),
            ("??", "ab", [Clash, PULL, PUSH]),
        ];
        for (then, now, expected) in cases {
            let flows = [Direction::Both, Direction::Pull, Direction::Push];
            let moves = flows.map(|flow| choose(Some(flow), base(now), base(then), false));
            assert_eq!(moves, expected, "{then} became {now}");
        }
    }

    #[test]
    fn restoring_overwrites_only_one_way() {
        let restored = |flow| choose(Some(flow), base("ba"), base("aa"), true);
        assert_eq!(restored(Direction::Pull), PULL);
        assert_eq!(restored(Direction::Both), PUSH);
    }
}
