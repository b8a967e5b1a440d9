//! Shows records and rows to a system's hooks, and takes in what they compute.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::change::RowWrite;
use esa_model::convert::{self, Spelling};
use esa_model::hooks::Values;
use esa_model::link::{Row, Side};
use esa_model::names::fold;
use esa_model::record::{Problem, Scalar};
use esa_model::table::Form;
use esa_model::value::{Kind, Owned, Value};

use super::Translator;
use crate::plan::{self, Item, Present, Remote, Step};
use crate::rules::{Pair, Rules};

/// For some of a write's pairs, by index: the field's value, or none if it is not to be pushed.
pub type Verdicts = HashMap<usize, Result<Option<Owned>, Problem>>;

/// A value need not be of the type that its field or column declares.
fn scalar(value: Owned, declared: Kind) -> Scalar {
    let kind = match (&value, declared) {
        (Value::Bool(_), _) => Kind::Bool,
        (Value::Int(_), _) => Kind::Int,
        (Value::Float(_), _) => Kind::Float,
        (Value::Bytes(_), _) => Kind::Bytes,
        (_, Kind::Bool | Kind::Int | Kind::Float | Kind::Bytes) => Kind::Text,
        (_, textual) => textual,
    };
    Scalar { kind, value }
}

pub fn record_values(rules: &Rules, present: &Present) -> Values {
    let mut values = Values::new();
    for (field, raw) in rules.fields.iter().zip(&present.raw) {
        if let Some(raw) =
            raw.as_ref().filter(|_| values.iter().all(|(name, _)| *name != field.name))
        {
            values.push((field.name.clone(), scalar(raw.clone(), field.kind)));
        }
    }
    values
}

pub fn row_values(rules: &Rules, row: &Row) -> Values {
    let columns = rules.layout.columns.iter().zip(&row.0);
    let stored = columns.filter(|(column, _)| column.form != Form::Computed);
    stored
        .map(|(column, value)| {
            (column.name.clone(), scalar(column.canonical(value).into_owned(), column.kind))
        })
        .collect()
}

fn refusal(hook: &str, why: String) -> String {
    format!("the hook `{hook}` says: {why}")
}

fn typed(
    pair: &Pair,
    hook: &str,
    answer: Result<Scalar, String>,
    kind: Kind,
) -> Result<Owned, Problem> {
    let value = answer.map_err(|why| pair.problem(refusal(hook, why)))?.value;
    convert::read(value, kind, &Spelling::default())
        .map_err(|why| pair.problem(format!("from the hook `{hook}`, {why}")))
}

/// The columns that a hook sets, by index, if they are among those that it may.
pub fn columns(
    rules: &Rules,
    hook: &str,
    allowed: &[String],
    answer: Result<Values, String>,
) -> Result<Vec<(usize, Owned)>, Problem> {
    let one = |(name, value): (String, Scalar)| {
        let is_allowed = allowed.iter().any(|column| fold(column) == fold(&name));
        let index = rules
            .pairs
            .iter()
            .position(|pair| is_allowed && fold(&pair.column.name) == fold(&name));
        let index = index.ok_or_else(|| {
            Problem::new(format!(
                "the hook `{hook}` sets `{name}`, which `hooks.{hook}` does not list"
            ))
        })?;
        let pair = &rules.pairs[index];
        Ok((index, typed(pair, hook, Ok(value), pair.column.kind)?))
    };
    let named: HashMap<_, _> = answer
        .map_err(|why| Problem::new(refusal(hook, why)))?
        .into_iter()
        .map(one)
        .collect::<Result<_, _>>()?;
    let mut named = Vec::from_iter(named);
    named.sort_by_key(|(index, _)| *index);
    Ok(named)
}

impl Translator<'_> {
    /// Translates the records of some items, and works out what their rows have no column for.
    pub fn items(&mut self, items: &mut [&mut Item]) -> Result<()> {
        self.find_deletions(items)?;
        let mut records: Vec<&mut Present> = (items.iter_mut())
            .filter_map(|item| match &mut item.remote {
                Remote::Present(present) if !present.raw.is_empty() => Some(present),
                _ => None,
            })
            .collect();
        self.inward(&mut records)?;
        self.compute_fields(items)
    }

    fn find_deletions(&mut self, items: &mut [&mut Item]) -> Result<()> {
        let rules = self.rules;
        if !rules.mapping.hooks.means_deletion {
            return Ok(());
        }
        let (remotes, records): (Vec<_>, Vec<_>) = (items.iter_mut())
            .filter_map(|item| {
                let values =
                    record_values(rules, item.present().filter(|present| !present.raw.is_empty())?);
                Some((&mut item.remote, values))
            })
            .unzip();
        for (remote, answer) in
            remotes.into_iter().zip(self.hooks()?.means_deletion(&rules.layout.table, &records)?)
        {
            match (answer, remote) {
                (Ok(true), remote) => *remote = Remote::Absent,
                (Err(why), Remote::Present(present)) => {
                    present.problem = Some(Problem::new(refusal("means_deletion", why)))
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn compute_columns(&mut self, records: &mut [&mut Present]) -> Result<()> {
        let rules = self.rules;
        let mut pairs = rules
            .pairs
            .iter()
            .enumerate()
            .filter(|(_, pair)| pair.hooked && pair.pulls())
            .peekable();
        if pairs.peek().is_none() {
            return Ok(());
        }
        let values: Vec<Values> =
            records.iter().map(|present| record_values(rules, present)).collect();
        for (index, pair) in pairs {
            // The answer to a write may leave fields out, and then says nothing of this one.
            let is_told = |present: &Present| match pair.field.name.is_empty() {
                true => present.digest.is_some(),
                false => {
                    present.raw[index].is_some()
                        && (present.digest.is_some() || rules.mapping.hooks.read_fields.is_empty())
                }
            };
            let (told, values): (Vec<_>, Vec<_>) = records
                .iter_mut()
                .zip(values.iter().cloned())
                .filter(|(present, _)| is_told(present))
                .unzip();
            let answers =
                self.hooks()?.compute_column(&rules.layout.table, &pair.column.name, &values)?;
            for (present, answer) in told.into_iter().zip(answers) {
                match typed(pair, "compute_column", answer, pair.column.kind) {
                    Ok(value) => {
                        present.record.values[pair.column.slot] =
                            Some(pair.column.blank_as_null(value))
                    }
                    Err(problem) => _ = present.problem.get_or_insert(problem),
                }
            }
        }
        Ok(())
    }

    fn compute_fields(&mut self, items: &mut [&mut Item]) -> Result<()> {
        let rules = self.rules;
        for (index, pair) in rules.computed() {
            let rows: Vec<Values> = items
                .iter()
                .filter_map(|item| Some(row_values(rules, item.row.as_ref()?)))
                .collect();
            let answers =
                self.hooks()?.compute_field(&rules.layout.table, &pair.field.name, &rows)?;
            for (item, answer) in items.iter_mut().filter(|item| item.row.is_some()).zip(answers) {
                match (typed(pair, "compute_field", answer, pair.column.kind), &mut item.row) {
                    (Ok(value), Some(row)) => row.0[index] = value,
                    (result, _) => item.problem = result.err().filter(|_| !item.outside),
                }
            }
        }
        Ok(())
    }

    /// Lets the hook fill in the rows that are about to be inserted.
    pub fn initialise(&mut self, steps: &mut [(&Item, &mut Step)]) -> Result<()> {
        let (rules, allowed) = (self.rules, &self.rules.mapping.hooks.initialise);
        if allowed.is_empty() {
            return Ok(());
        }
        let inserting =
            steps.iter_mut().filter(|(_, step)| matches!(step.change.row, RowWrite::Insert(_)));
        let (steps, records): (Vec<_>, Vec<_>) = inserting
            .filter_map(|step| {
                step.0
                    .present()
                    .map(|present| record_values(rules, present))
                    .map(|values| (step, values))
            })
            .unzip();
        for ((item, step), answer) in
            steps.into_iter().zip(self.hooks()?.initialise(&rules.layout.table, &records)?)
        {
            match (columns(rules, "initialise", allowed, answer), &mut step.change.row) {
                (Ok(columns), RowWrite::Insert(values)) => {
                    let baseline = &mut step.change.link.baseline;
                    for (index, value) in columns {
                        // What the record gives stands.
                        let column = &rules.pairs[index].column;
                        if baseline.get(column.slot).remote == esa_model::fingerprint::Print::NULL
                            || !rules.pairs[index].pulls()
                        {
                            baseline.set(
                                column.slot,
                                baseline.get(column.slot).with(Side::Local, column.print(&value)),
                            );
                            values.retain(|(other, _)| *other != index);
                            values.push((index, value));
                        }
                    }
                }
                (Ok(_), _) => {}
                (Err(problem), _) => **step = plan::fail(rules, item, problem),
            }
        }
        Ok(())
    }

    /// For each step, what the hooks make of the fields that it would send.
    pub(super) fn verdicts(&mut self, steps: &[(&Item, &mut Step)]) -> Result<Vec<Verdicts>> {
        let (rules, table) = (self.rules, &self.rules.layout.table);
        let mut verdicts = vec![Verdicts::new(); steps.len()];
        for (index, pair) in
            rules.pairs.iter().enumerate().filter(|(_, pair)| pair.hooked || pair.vetted)
        {
            // The row as the write sees it: an undo sends what the row no longer holds.
            let row = |(at, (item, step)): (usize, &(&Item, &mut Step))| {
                let fields = &step.change.link.notes.intent.as_ref()?.fields;
                fields.iter().find(|sent| sent.slot == pair.column.slot)?;
                let mut row =
                    item.row.clone().unwrap_or_else(|| Row(vec![Value::Null; rules.pairs.len()]));
                for sent in fields {
                    rules
                        .index_of(sent.slot)
                        .into_iter()
                        .for_each(|index| row.0[index] = sent.value.clone());
                }
                Some((at, row_values(rules, &row)))
            };
            let (places, rows): (Vec<usize>, Vec<Values>) =
                steps.iter().enumerate().filter_map(row).unzip();
            if pair.hooked {
                for (at, answer) in places.iter().zip(self.hooks()?.compute_field(
                    table,
                    &pair.field.name,
                    &rows,
                )?) {
                    let value = typed(pair, "compute_field", answer, pair.field.kind);
                    verdicts[*at]
                        .insert(index, value.and_then(|value| pair.allowed(value)).map(Some));
                }
            }
            if pair.vetted {
                for (at, answer) in
                    places.iter().zip(self.hooks()?.is_exported(table, &pair.field.name, &rows)?)
                {
                    let is_undo = steps[*at].0.link.notes.reversal.is_some();
                    match answer {
                        Ok(exported) if exported || is_undo => {}
                        Ok(_) => drop(verdicts[*at].insert(index, Ok(None))),
                        Err(why) => drop(
                            verdicts[*at]
                                .insert(index, Err(pair.problem(refusal("is_exported", why)))),
                        ),
                    }
                }
            }
        }
        Ok(verdicts)
    }
}
