//! An export: a run of a system that pushes only the rows that the items name.

use std::sync::Arc;

use anyhow::{Context, Result};
use esa_model::convert::{self, Spelling};
use esa_model::link::{Key, Link, Standing};
use esa_model::names::{find_heading, fold};
use esa_model::process::Export;
use esa_model::table::TableInfo;
use esa_model::value::{Kind, Value};
use esa_sync::{Options, Rows};

use crate::payload::{Given, Item};
use crate::turn::{Final, Turn, failure, finished};

pub fn run(turn: &mut Turn, Export { system, table }: &Export) -> Result<()> {
    let (host, store, mut items) = (turn.desk.host, turn.desk.store, turn.items()?);
    let info = store.table(table)?.ok_or_else(|| Final(format!("there is no table `{table}`")))?;
    loop {
        items.allow(turn.commit_every);
        let (mut numbers, mut keys) = (Vec::new(), Vec::new());
        while let Some(item) = items.next()? {
            match key(&item, &info) {
                Ok(key) => {
                    numbers.push(item.number);
                    keys.push(key);
                }
                Err(why) => turn.progress.failures.push(failure(item.number, why)),
            }
        }
        if !keys.is_empty() {
            let only = Some(Arc::new(Rows::new(table, keys.clone())));
            let options = Options { only, retention: host.retention(), ..Options::default() };
            host.with_job(system, store, &mut |job| {
                let tables = finished(esa_sync::run(job, &options))?.tables;
                let ours = tables.iter().find(|it| fold(&it.table) == fold(table));
                turn.progress.written = ours.map(|it| it.pushed).unwrap_or_default();
                Ok(())
            })?;
            // Halfway through another run, a row could look unsent.
            let _lease = store.lease(system, &|| {})?;
            let links = store.links(None, system, table)?.context("the table has been detached")?;
            for (numbers, keys) in numbers.chunks(1000).zip(keys.chunks(1000)) {
                let found = links.by_key(&keys.iter().collect::<Vec<_>>())?;
                for ((number, key), link) in numbers.iter().zip(keys).zip(found) {
                    let why = unsent(link).map(|why| format!("row {key}: {why}"));
                    turn.progress.failures.extend(why.map(|why| failure(*number, why)));
                }
            }
        }
        turn.commit(items.reached())?;
        if items.is_through() {
            return Ok(());
        }
    }
}

/// An item is a row's key, or has its key's columns.
fn key(item: &Item, table: &TableInfo) -> Result<Key, String> {
    item.fields().map_or_else(
        |why| match (item.to_json(), &table.key[..]) {
            (Ok(json), [only]) if !json.starts_with(['[', '{']) => {
                key_from(&[(only.into(), Given::Json(&json))], table)
            }
            _ => Err(why),
        },
        |fields| key_from(&fields, table),
    )
}

fn key_from(fields: &[(std::borrow::Cow<str>, Given)], table: &TableInfo) -> Result<Key, String> {
    let part = |name: &String| {
        let missing = || format!("it has no `{name}`, which is the table's key");
        let (_, given) = find_heading(fields, |(name, _)| name, name).ok_or_else(missing)?;
        let text = given.text(false)?.ok_or_else(missing)?;
        let column = table.columns.iter().find(|column| column.name == *name);
        let kind = column.and_then(|column| column.kind).unwrap_or(match given {
            Given::Json(json) if json.parse::<i64>().is_ok() => Kind::Int,
            _ => Kind::Text,
        });
        match convert::read(Value::Text(text), kind, &Spelling::default()) {
            Ok(Value::Null) => Err(missing()),
            Ok(Value::Text(text)) if text.contains('\0') => Err(format!("`{name}` holds a NUL")),
            Ok(value) => Ok(value.into_owned()),
            Err(why) => Err(format!("`{name}`: {why}")),
        }
    };
    table.key.iter().map(part).collect::<Result<_, _>>().map(Key)
}

/// Why the system does not have a row as it is.
fn unsent(link: Option<Link>) -> Option<String> {
    let Some(Link { notes, standing, .. }) = link else {
        return Some("there is no such row".into());
    };
    let why = match standing {
        _ if notes.failure.is_some() => return notes.failure.map(|problem| problem.to_string()),
        _ if notes.conflict.is_some() => "it is in conflict; see `esa conflicts`",
        _ if notes.hold.is_some() => "it waits for approval; see `esa deletes`",
        _ if notes.intent.is_some() => "the system has not confirmed the write",
        _ if notes.outside => "the mapping's filter keeps it back",
        _ if notes.retry => "its latch is closed",
        Standing::Paired => return None,
        Standing::Single => "the mapping's `filter` or `create` keeps it back",
        Standing::RecordDeleted | Standing::RowDeleted => "its record has been deleted",
    };
    Some(why.into())
}
