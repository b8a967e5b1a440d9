//! From the columns that a step journals to the values that it sends.

use std::collections::HashMap;

use anyhow::Result;
use esa_model::children::Children;
use esa_model::convert::{self, Spelling};
use esa_model::json::{self, Pointer};
use esa_model::link::Side;

use esa_model::notes::{Operation, Sent};
use esa_model::record::{NamedValue, Problem};
use esa_model::value::{Kind, Owned, Value};

use super::Translator;
use super::dictionary::Dictionary;
use super::hooks::Verdicts;
use super::inward::{self, Cause, Snag};
use crate::plan::{Item, Step};
use crate::rules::{Items, Pair, Rules, Wire};

/// A column's value in its field's type, and the columns that are embedded with it.
fn value<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    own: &Owned,
    words: &mut Dictionary<'r>,
) -> Result<(Owned, Vec<Owned>), Snag> {
    let Some(reference) = pair.reference.as_ref().filter(|_| !own.is_null()) else {
        return Ok((pair.outward(own, spelling)?, Vec::new()));
    };
    let mut found = words.get(reference, Side::Local, own).map_err(|miss| Snag::of(pair, miss))?;
    let from = reference.by.as_ref().map_or(Kind::Text, |by| by.kind);
    let name = convert::write(&found.remove(0), from, pair.field.kind, spelling);
    Ok((pair.allowed(name.map_err(|why| pair.problem(why))?)?, found))
}

/// A member keeps its JSON type, where the new value can be read as one of that type.
fn like(old: &str, new: String) -> String {
    let class = |json: &str| match json.chars().next() {
        _ if json::is_number(json) => '0',
        Some('t' | 'f') => 't',
        first => first.unwrap_or('n'),
    };
    match serde_json::from_str::<String>(&new) {
        Ok(text)
            if !matches!(class(old), '"' | 'n')
                && class(&text) == class(old)
                && json::is_valid(&text) =>
        {
            text
        }
        Err(_) if class(old) == '"' && class(&new) == '0' => json::string(&new),
        _ => new,
    }
}

fn set(pair: &Pair, pointer: &Pointer, json: &str, part: String) -> Result<String, Snag> {
    let no_object = || pair.problem("it holds something other than a JSON object".into()).into();
    pointer.set(json, part).ok_or_else(no_object)
}

/// A JSON document with a pair's part of it set.
fn member<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    own: &Owned,
    json: &str,
    words: &mut Dictionary<'r>,
) -> Result<String, Snag> {
    let (sent, embedded) = value(pair, spelling, own, words)?;
    let part = like(&inward::part(pair, json)?, json::write(&sent, pair.field.kind));
    let Some(pointer) = &pair.pointer else { return Ok(part) };
    let embed = pair.reference.as_ref().and_then(|reference| reference.embed.as_ref());
    match embed.zip(pointer.split_last()) {
        None => set(pair, pointer, json, part),
        Some((_, (object, _))) if sent.is_null() => set(pair, &object, json, part),
        Some((embed, (object, name))) => {
            let others = embed.iter().zip(&embedded).map(|((column, member), value)| {
                (member.as_str(), json::write(&column.canonical(value), column.kind))
            });
            set(pair, &object, json, json::object([(name, part)].into_iter().chain(others)))
        }
    }
}

/// Each child is laid over the one that it was, so that its place and its unmapped fields are kept.
fn children<'r>(
    table: &Children,
    shape: &'r Items,
    own: &Owned,
    old: &[&str],
    words: &mut Dictionary<'r>,
) -> Result<Vec<String>, Snag> {
    let unknown = || vec![Value::Null; shape.pairs.len()];
    let before: Vec<_> = old
        .iter()
        .map(|json| inward::item(shape, json, words).unwrap_or_else(|_| unknown()))
        .collect();
    let rows = table.decode(own);
    let (mut items, mut snag) = (Vec::new(), None);
    for (row, was) in rows.iter().zip(table.pair_up(&before, &rows)) {
        let mut json = was.map_or("{}", |at| old[at]).to_owned();
        for (column, (pair, spelling)) in shape.pairs.iter().enumerate() {
            let kept = was.map(|at| &before[at][column]).filter(|value| !value.is_null());
            if kept.is_none_or(|kept| pair.print(kept) != pair.print(&row[column])) {
                match member(pair, spelling, &row[column], &json, words) {
                    Ok(changed) => json = changed,
                    Err(why) => _ = snag.get_or_insert(why),
                }
            }
        }
        items.push((was.unwrap_or(usize::MAX), json));
    }
    items.sort_by_key(|(place, _)| *place);
    snag.map_or(Ok(items.into_iter().map(|(_, json)| json).collect()), Err)
}

/// The items of a list of plain values. Those that the table could not be given stay, and those that
/// have no record yet are taken out of `own`, to follow later.
fn bare<'r>(
    list: &Pair,
    shape: &'r Items,
    own: &mut Owned,
    old: &[&str],
    words: &mut Dictionary<'r>,
) -> Result<(Vec<String>, Option<Snag>), Snag> {
    let (pair, spelling) = &shape.pairs[0];
    let values: Vec<Owned> = match list.column.children() {
        Some(table) => table.decode(own).concat(),
        None => {
            let json = inward::document(own);
            let read =
                |item| pair.column.canonical(&json::read(item, pair.column.kind)).into_owned();
            inward::items(list, &json)?.into_iter().map(read).collect()
        }
    };
    let mut wanted: HashMap<_, usize> = HashMap::new();
    values.iter().for_each(|value| *wanted.entry(pair.print(value)).or_default() += 1);
    let mut take = |value: &Owned| {
        wanted
            .get_mut(&pair.print(value))
            .filter(|left| **left > 0)
            .map(|left| *left -= 1)
            .is_some()
    };
    let mut is_kept =
        |json: &&&str| inward::item(shape, json, words).map_or(true, |row| take(&row[0]));
    let mut items: Vec<String> =
        old.iter().filter(|json| is_kept(json)).map(|json| (*json).to_owned()).collect();
    let (mut sent, mut missing) = (Vec::new(), None);
    for value in values {
        if take(&value) {
            match member(pair, spelling, &value, old.first().unwrap_or(&"null"), words) {
                Ok(item) => items.push(item),
                Err(snag) if snag.cause == Cause::Wrong => return Err(snag),
                Err(snag) => {
                    missing = Some(snag);
                    continue;
                }
            }
        }
        sent.push(value);
    }
    if missing.is_some() {
        *own = match list.column.children() {
            Some(table) => table.encode(sent.chunks(1)),
            None => json::array(sent.iter().map(|value| json::write(value, pair.column.kind))),
        };
    }
    Ok((items, missing))
}

/// A field's whole value once `sent` is in it, and why a list is not whole yet.
fn field<'r>(
    pair: &'r Pair,
    spelling: &Spelling,
    sent: &mut Sent,
    current: &Owned,
    words: &mut Dictionary<'r>,
) -> Result<(Owned, Option<Snag>), Snag> {
    let json = inward::document(current);
    let as_field = |json: String| json::read(&json, Kind::Json);
    let Some(shape) = &pair.items else {
        return Ok((
            match (&pair.wire, &pair.pointer) {
                (Wire::Relation, _) if sent.value.is_null() => pair.allowed(Value::Null)?,
                (Wire::Relation, _) => {
                    json::array([member(pair, spelling, &sent.value, "null", words)?])
                }
                (_, Some(_)) => as_field(member(pair, spelling, &sent.value, &json, words)?),
                (_, None) => value(pair, spelling, &sent.value, words)?.0,
            },
            None,
        ));
    };
    let part = inward::part(pair, &json)?;
    let old = inward::items(pair, &part)?;
    let (items, missing) = match pair.column.children().filter(|_| !shape.bare) {
        Some(table) => children(table, shape, &sent.value, &old, words).map(|items| (items, None)),
        None => bare(pair, shape, &mut sent.value, &old, words),
    }
    .map_err(|snag| snag.within(pair))?;
    if items.is_empty() && pair.field.required {
        missing.clone().map_or(Ok(()), Err)?;
        pair.allowed(Value::Null)?;
    }
    let array = format!("[{}]", items.join(","));
    let whole = set(pair, pair.pointer.as_ref().unwrap_or(&Pointer::default()), &json, array)?;
    Ok((as_field(whole), missing.map(|snag| snag.within(pair))))
}

/// What a step sends, and the first reference that has to wait.
struct Outgoing {
    journalled: Vec<Sent>,
    values: Vec<NamedValue>,
    waiting: Option<Problem>,
}

fn outgoing<'r>(
    rules: &'r Rules,
    item: &Item,
    step: &Step,
    verdicts: &Verdicts,
    words: &mut Dictionary<'r>,
) -> Result<Outgoing, Snag> {
    let mut out = Outgoing { journalled: Vec::new(), values: Vec::new(), waiting: None };
    let Some(intent) = &step.change.link.notes.intent else { return Ok(out) };
    let creating = intent.operation == Operation::Create;
    let (mut wholes, mut stop): (Vec<(&Pair, Owned)>, _) = (Vec::new(), None);
    for mut sent in intent.fields.iter().cloned() {
        let index = rules.index_of(sent.slot).filter(|index| !rules.pairs[*index].is_direct());
        let Some(index) = index else {
            out.journalled.push(sent);
            continue;
        };
        let pair = &rules.pairs[index];
        let earlier = wholes.iter().position(|(other, _)| other.field.name == pair.field.name);
        let stored = item
            .present()
            .filter(|_| !creating)
            .and_then(|present| present.raw.get(index)?.as_ref());
        let current = earlier.map(|at| &wholes[at].1).or(stored);
        let result = match verdicts.get(&index) {
            Some(Ok(None)) => continue,
            Some(Ok(Some(computed))) => Ok((computed.clone(), None)),
            Some(Err(problem)) => Err(problem.clone().into()),
            None => field(
                pair,
                &rules.spellings[index],
                &mut sent,
                current.unwrap_or(&Value::Null),
                words,
            ),
        };
        let (whole, snag) = result
            .map_or_else(|snag| (None, Some(snag)), |(whole, missing)| (Some(whole), missing));
        let is_stuck =
            snag.is_some() && !creating && pair.print(&sent.value) == pair.print(&sent.before);
        match snag {
            Some(snag)
                if snag.cause == Cause::Wrong || (creating && pair.record_needs_references()) =>
            {
                _ = stop.get_or_insert(snag)
            }
            Some(snag) => _ = out.waiting.get_or_insert(snag.problem),
            None => {}
        }
        if let Some(whole) = whole.filter(|_| !is_stuck) {
            earlier.map(|at| wholes.remove(at));
            wholes.push((pair, whole));
            out.journalled.push(sent);
        }
    }
    stop.map_or(Ok(()), Err)?;
    for (pair, whole) in wholes {
        out.values.push(NamedValue {
            name: pair.field.name.clone(),
            value: pair.wire.datum(whole).map_err(|why| pair.problem(why))?,
        });
    }
    Ok(out)
}

impl Translator<'_> {
    /// Completes each step's remote write. A reference without a record is left for a later update, or
    /// else the write is.
    pub fn outward(&mut self, steps: &mut [(&Item, &mut Step)]) -> Result<()> {
        let (rules, verdicts) = (self.rules, self.verdicts(steps)?);
        let mut words = Dictionary::default();
        if rules.pairs.iter().any(|pair| pair.references().next().is_some()) {
            for ((item, step), verdicts) in steps.iter().zip(&verdicts) {
                let _ = outgoing(rules, item, step, verdicts, &mut words);
            }
            words.fill(self)?;
        }
        for ((item, step), verdicts) in steps.iter_mut().zip(&verdicts) {
            match outgoing(rules, item, step, verdicts, &mut words) {
                Ok(Outgoing { journalled, values, waiting }) => {
                    step.complete(journalled, values, waiting)
                }
                Err(Snag { problem, cause }) => {
                    step.withdraw(Some(problem));
                    step.waits = cause != Cause::Wrong;
                }
            }
        }
        Ok(())
    }
}
