//! What becomes of a row or a record that has no counterpart and found no match.

use esa_model::change::RowWrite;
use esa_model::fingerprint::{Base, Baseline, Print};
use esa_model::link::{Row, Side, Standing};
use esa_model::notes::{Operation, Reversal, Sent, Unmapped};
use esa_model::record::{Problem, Revision};
use esa_model::rule::Initial;
use esa_model::value::Value;

use super::{Decided, Draft, NeedsRead, Search, Waiting};

const UNSEARCHED: &str =
    "the system may have this record already, so it is not created until a listing is complete";

impl Draft<'_> {
    pub(super) fn create_row(&mut self) -> Decided {
        let mapping = &self.rules.mapping;
        self.link.standing = Standing::Single;
        if mapping.direction.pulls() && self.item.ambiguous {
            self.stall(self.ambiguity());
        } else if mapping.direction.pulls() && mapping.create {
            self.insert_row()?;
        } else {
            self.remember_single_record();
            self.account_for_record();
            // One that could not be read is in nobody's way, but may be some row's record.
            self.link.notes.retry |=
                self.item.present().is_some_and(|p| p.record.values.is_empty());
        }
        Ok(())
    }

    pub(super) fn insert_row(&mut self) -> Decided {
        let present = self.item.present().ok_or(NeedsRead)?;
        let rules = self.rules;
        let waiting = || present.waiting.iter().filter(|one| rules.pairs[one.index].pulls());
        let is_needed = |one: &&Waiting| {
            rules.pairs[one.index].row_needs_references() || rules.identify.contains(&one.index)
        };
        if let Some(needed) = waiting().find(is_needed) {
            self.stall(needed.problem.clone());
            self.waits = true;
            return Ok(());
        }
        let mut values = Vec::with_capacity(rules.pairs.len() + 1);
        self.link.baseline = Baseline::default();
        for (index, pair) in rules.pairs.iter().enumerate() {
            let given = present.record.get(pair.column.slot);
            let remote = given.map_or(Print::NULL, |value| pair.print(value));
            let default = pair.default.as_ref().map(Initial::value);
            let value = match given.filter(|_| pair.pulls()) {
                None | Some(Value::Null) if default.is_some() => default.as_ref(),
                Some(Value::Null) if pair.not_null && pair.has_default => None,
                value => value,
            };
            let local = match value {
                Some(value) if default.is_some() => pair.column.print(value),
                _ if pair.pulls() => remote,
                _ => Print::NULL,
            };
            self.link.baseline.set(pair.column.slot, Base { local, remote });
            values.extend(value.map(|value| (index, pair.storable(value))));
        }
        values.extend(self.rules.flag().map(|flag| (flag, Value::Bool(false))));
        self.row = RowWrite::Insert(values);
        self.link.standing = Standing::Paired;
        self.link.digest = present.digest;
        waiting().for_each(|one| self.wait(one));
        self.reversals.push(Reversal::Remove { side: Side::Local, digest: 0 });
        Ok(())
    }

    pub(super) fn create_record(&mut self, row: &Row) {
        let mapping = &self.rules.mapping;
        if mapping.direction.pushes() && self.item.ambiguous {
            self.stall(self.ambiguity());
        } else if !mapping.direction.pushes() || !mapping.create || self.is_flagged(row) {
            self.flag_unclaimed(row);
        } else if self.item.search == Search::Done || self.rules.identify.is_empty() {
            self.send_record(row);
        } else {
            self.link.notes.failure = Some(Problem::new(UNSEARCHED));
        }
    }

    pub(super) fn send_record(&mut self, row: &Row) {
        self.link.id = None;
        self.link.standing = Standing::Single;
        self.link.baseline = Baseline::default();
        if !self.rules.structure.operations.create {
            let why = format!("`{}` does not allow creating records", self.rules.structure.name);
            self.link.notes.failure = Some(Problem::new(why));
            return;
        }
        let (mut fields, mut defaults) = (Vec::new(), self.rules.defaults.clone());
        for (index, pair) in self.rules.pairs.iter().enumerate() {
            let value = self.local(row, index);
            let is_its_default = |default: &Unmapped| default.name == pair.field.name;
            // A null is left out so that a default applies, and refused if it is required.
            let is_needed = pair.field.required && !defaults.iter().any(is_its_default);
            if pair.pushes() && pair.field.settable_on_create && (!value.is_null() || is_needed) {
                defaults.retain(|default| !is_its_default(default));
                fields.push(Sent { slot: pair.column.slot, value, before: Value::Null });
            }
        }
        self.unmapped = defaults;
        self.write(Operation::Create, fields, Revision::default());
    }

    fn ambiguity(&self) -> Problem {
        let names: Vec<&str> = self
            .rules
            .identify
            .iter()
            .map(|index| &*self.rules.pairs[*index].column.name)
            .collect();
        Problem::new(format!(
            "more than one row or record has the same `{}`, so none was paired or created; \
             make them differ, or pair them with `esa xref insert`",
            names.join("`, `")
        ))
    }
}
