//! Locks the rows that a batch writes, and finds the changes whose plan no longer holds.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use esa_model::change::{Change, Fate, RowWrite};
use esa_model::link::{Key, LinkNo};

use super::failure::Failure;
use super::mappings::Tables;
use super::rows::{Found, RowTable};
use super::wire::Conn;
use super::{links, moves};

/// What to do about a row that the application has locked.
#[derive(Clone, Copy, PartialEq)]
pub enum Locked {
    /// Give up all locks and start again.
    Retry,
    IsStale,
}

fn keys<'a>(changes: &[&'a Change], wanted: impl Fn(&Change) -> bool) -> Vec<&'a Key> {
    changes.iter().filter(|change| wanted(change)).flat_map(|change| &change.expect.key).collect()
}

fn ignores_row(change: &Change) -> bool {
    change.link.no.is_some() && matches!(change.fate, Fate::NotesOnly | Fate::SaveUnseen)
}

/// An edit after a link-only change is queued, and loses nothing.
fn rests_on_row(change: &Change) -> bool {
    let Change { row, link, expect, .. } = change;
    !ignores_row(change) && (*row != RowWrite::None || link.no.is_none() || expect.row.is_none())
}

/// For each change that holds, the place of its row if that was read.
pub fn check(
    conn: &Conn,
    tables: &Tables,
    rows: &RowTable,
    changes: &[&Change],
    locked: Locked,
) -> Result<Vec<Option<String>>> {
    let text = |key: &Key| tables.key.encode(key);
    // Once a row is locked, every move of it is committed, and so is settled next.
    let to_write = keys(changes, |change| change.row != RowWrite::None);
    let by_key = |keys: &[&Key], found: Vec<Option<Found>>| -> HashMap<String, Found> {
        keys.iter().zip(found).filter_map(|(key, found)| Some((text(key), found?))).collect()
    };
    let ours = by_key(&to_write, rows.lock(conn, &to_write)?);
    moves::settle(conn, tables)?;

    let numbers = |change: &&Change| change.link.no.into_iter().chain(change.replaces.clone());
    let numbers: Vec<LinkNo> = changes.iter().flat_map(numbers).collect();
    let mut stored = links::keys(conn, tables, &numbers)?;
    let unlinked = keys(changes, |change| change.link.no.is_none());
    let holders = links::by_key(conn, tables, &unlinked)?.into_iter().flatten();
    let holders: HashMap<_, _> =
        holders.filter_map(|link| Some((text(&link.key?), link.no?))).collect();
    let mut to_read = keys(changes, rests_on_row);
    to_read.retain(|key| !ours.contains_key(&text(key)));
    let others = by_key(&to_read, rows.get(conn, &to_read)?);

    let (mut claimed, mut places) = (HashSet::new(), Vec::with_capacity(changes.len()));
    for change in changes {
        let Change { link, expect, replaces, row, .. } = change;
        let key = expect.key.as_ref().map(text).filter(|_| !ignores_row(change));
        let link_holds = match link.no {
            Some(no) => {
                stored.get(&no).is_some_and(|now| ignores_row(change) || *now == expect.key)
            }
            None => key.iter().flat_map(|key| holders.get(key)).all(|no| replaces.contains(no)),
        };
        let found = key.as_ref().and_then(|key| ours.get(key).or_else(|| others.get(key)));
        let row_holds = key.is_none()
            || !rests_on_row(change)
            || found.map(|found| &found.row) == expect.row.as_ref();
        let is_busy = *row != RowWrite::None
            && found.is_some()
            && key.as_ref().is_some_and(|key| !ours.contains_key(key));
        let holds = link_holds && row_holds && replaces.iter().all(|no| stored.contains_key(no));
        ensure!(
            !(holds && is_busy && locked == Locked::Retry),
            Failure::Busy("the application has locked a row".into())
        );
        // A batch is written all at once, so only its first change to a link or a row counts.
        let holds = holds && !is_busy && key.is_none_or(|key| claimed.insert(key));
        if holds {
            link.no.iter().chain(replaces).for_each(|no| drop(stored.remove(no)));
        }
        places.push(holds.then(|| found.map(|found| found.place.clone()).unwrap_or_default()));
    }
    Ok(places)
}
