//! Reads one mapping's links and their notes.

use std::collections::HashMap;
use std::hash::Hash;

use anyhow::{Context, Result};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, Link, LinkNo};
use esa_model::store::{Attention, Backlog, Links, Needy, NoteId};
use tokio_postgres::Row;

use super::among::{Among, Set};
use super::connection::Session;
use super::mappings::{self, Tables};
use super::wire::{Conn, Param};
use super::{link_writes, moves, packed};
use crate::stored::{self, LIVING};

fn decode(tables: &Tables, row: &Row) -> Result<Link> {
    let damaged = || format!("a row of {} is damaged", tables.links);
    let notes = row.try_get::<_, Option<&str>>(6)?.map(serde_json::from_str).transpose();
    Ok(Link {
        no: Some(row.try_get::<_, i64>(0)? as LinkNo),
        digest: row.try_get::<_, Option<i64>>(1)?.map(|digest| digest as u64),
        standing: stored::standing(row.try_get::<_, i16>(2)?.into()).with_context(damaged)?,
        id: row.try_get::<_, Option<Vec<u8>>>(3)?.map(String::from_utf8).transpose()?,
        key: row.try_get::<_, Option<&str>>(4)?.map(|key| tables.key.decode(key)).transpose()?,
        baseline: Baseline::decode(row.try_get(5)?).with_context(damaged)?,
        notes: notes.with_context(damaged)?.unwrap_or_default(),
    })
}

/// For each of `wanted`, the link that `name` names so.
fn find<T: Eq + Hash>(
    conn: &Conn,
    tables: &Tables,
    among: Among,
    wanted: &Vec<T>,
    name: impl Fn(&Link) -> Option<T>,
) -> Result<Vec<Option<Link>>>
where
    Vec<T>: Param,
{
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    // Each link's notes are looked up, as their number changes too fast for the planner to know it.
    let sql = format!(
        "SELECT l.link, digest, standing, id, key, baseline,
                (SELECT body FROM esa_notes AS n WHERE mapping = {} AND n.link = l.link)
         FROM {} AS l",
        tables.id,
        moves::current(conn, tables, among)?
    );
    let mut found = HashMap::with_capacity(wanted.len());
    for row in conn.query(&sql, &[wanted])? {
        let link = decode(tables, &row)?;
        found.extend(name(&link).map(|name| (name, link)));
    }
    Ok(wanted.iter().map(|name| found.get(name).cloned()).collect())
}

pub fn by_no(conn: &Conn, tables: &Tables, numbers: &[LinkNo]) -> Result<Vec<Option<Link>>> {
    let numbers = numbers.iter().map(|no| *no as i64).collect();
    find(conn, tables, Among::Numbers(Set::Given), &numbers, |link| Some(link.no? as i64))
}

pub fn by_id(conn: &Conn, tables: &Tables, ids: &[&str]) -> Result<Vec<Option<Link>>> {
    let ids = ids.iter().map(|id| id.as_bytes().to_vec()).collect();
    find(conn, tables, Among::Ids(Set::Given), &ids, |link| Some(link.id.clone()?.into_bytes()))
}

pub fn by_key(conn: &Conn, tables: &Tables, keys: &[&Key]) -> Result<Vec<Option<Link>>> {
    let name = |link: &Link| Some(tables.key.encode(link.key.as_ref()?));
    find(conn, tables, Among::Keys(Set::Given), &tables.key.encode_all(keys), name)
}

/// The key of each of these links that exists.
pub fn keys(
    conn: &Conn,
    tables: &Tables,
    numbers: &[LinkNo],
) -> Result<HashMap<LinkNo, Option<Key>>> {
    if numbers.is_empty() {
        return Ok(HashMap::new());
    }
    let links = moves::current(conn, tables, Among::Numbers(Set::Given))?;
    let numbers: Vec<i64> = numbers.iter().map(|no| *no as i64).collect();
    let entry = |row: &Row| {
        let key = row.try_get::<_, Option<&str>>(1)?.map(|key| tables.key.decode(key));
        Ok((row.try_get::<_, i64>(0)? as LinkNo, key.transpose()?))
    };
    conn.query(&format!("SELECT link, key FROM {links} AS l"), &[&numbers])?
        .iter()
        .map(entry)
        .collect()
}

/// Of the links after `after`, up to `last`, that have rows of their own and a living record.
fn digests(
    conn: &Conn,
    tables: &Tables,
    (after, last): (i64, i64),
    limit: i64,
) -> Result<impl Iterator<Item = (LinkNo, Option<u64>)>> {
    // Two arrays cost both ends far less than a row for each link.
    let sql = format!(
        "SELECT coalesce(array_agg(link), '{{}}'), coalesce(array_agg(digest), '{{}}')
         FROM (SELECT link, digest FROM {} WHERE link > $1 AND link <= $2 AND {LIVING}
               ORDER BY link LIMIT $3) AS page",
        tables.links
    );
    let page = conn.row(&sql, &[&after, &last, &limit])?;
    let (numbers, digests): (Vec<i64>, Vec<Option<i64>>) = (page.try_get(0)?, page.try_get(1)?);
    let entries = numbers.into_iter().zip(digests);
    Ok(entries.map(|(no, digest)| (no as LinkNo, digest.map(|digest| digest as u64))))
}

pub struct LinkTable {
    pub session: Session,
    /// None in a dry run of a mapping that has never been synced.
    pub tables: Option<Tables>,
    /// The user's table, as the mapping names it.
    pub table: String,
}

impl LinkTable {
    /// What has never been synced reads as empty.
    pub fn read<T: Default>(&self, work: impl FnOnce(&Conn, &Tables) -> Result<T>) -> Result<T> {
        let Some(tables) = &self.tables else { return Ok(T::default()) };
        self.session.db.read(|conn| work(conn, tables))
    }

    /// Runs `work` in the table's turn.
    pub fn write<T>(&self, mut work: impl FnMut(&Conn, &Tables) -> Result<T>) -> Result<T> {
        let tables = self.tables.as_ref().context("a write needs the system's lease")?;
        self.session.write(|conn| {
            mappings::take_turn(conn, &self.table)?;
            work(conn, tables)
        })
    }

    fn each<T>(
        &self,
        wanted: &[T],
        find: impl FnOnce(&Conn, &Tables, &[T]) -> Result<Vec<Option<Link>>>,
    ) -> Result<Vec<Option<Link>>> {
        match wanted.is_empty() || self.tables.is_none() {
            true => Ok(vec![None; wanted.len()]),
            false => self.read(|conn, tables| find(conn, tables, wanted)),
        }
    }
}

/// Anything with a link table, as the sync core takes it.
pub struct Handle<T>(pub T);

impl AsRef<LinkTable> for LinkTable {
    fn as_ref(&self) -> &LinkTable {
        self
    }
}

pub fn at_most(limit: usize) -> i64 {
    i64::try_from(limit).unwrap_or(i64::MAX)
}

impl<T: AsRef<LinkTable> + Send + Sync> Links for Handle<T> {
    fn by_no(&self, numbers: &[LinkNo]) -> Result<Vec<Option<Link>>> {
        self.0.as_ref().each(numbers, by_no)
    }

    fn by_id(&self, ids: &[&str]) -> Result<Vec<Option<Link>>> {
        self.0.as_ref().each(ids, by_id)
    }

    fn by_key(&self, keys: &[&Key]) -> Result<Vec<Option<Link>>> {
        self.0.as_ref().each(keys, by_key)
    }

    fn digests(&self, after: LinkNo, limit: usize) -> Result<Vec<(LinkNo, Option<u64>)>> {
        self.0.as_ref().read(|conn, tables| {
            let (mut page, mut after, limit) = (Vec::new(), after as i64, at_most(limit).max(1));
            while page.is_empty() && after < i64::MAX {
                let mut last = i64::MAX;
                if after < tables.packed {
                    last = after.saturating_add(limit);
                    page = packed::digests(conn, tables, after, last)?;
                }
                page.extend(digests(conn, tables, (after, last), limit)?);
                after = last;
            }
            // This merges the two ordered parts.
            page.sort();
            Ok(page)
        })
    }

    fn ids(&self, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        self.0.as_ref().read(|conn, tables| {
            let (links, after) = (&tables.links, after.unwrap_or("").as_bytes());
            let sql =
                format!("SELECT id FROM {links} WHERE id > $1 AND {LIVING} ORDER BY id LIMIT $2");
            let mut ids: Vec<Vec<u8>> = conn.column(&sql, &[&after, &at_most(limit)])?;
            let enough = ids.last().filter(|_| ids.len() == limit).map(Vec::as_slice);
            ids.extend(packed::ids(conn, tables, after, limit, enough)?);
            ids.sort();
            Ok(ids.into_iter().take(limit).map(String::from_utf8).collect::<Result<_, _>>()?)
        })
    }

    fn count_pairs(&self, limit: u64) -> Result<u64> {
        const PAGE: i64 = 16_384;
        self.0.as_ref().read(|conn, tables| {
            let sql = format!(
                "SELECT count(*) FROM (SELECT FROM {} WHERE standing = 0 LIMIT $1) AS l",
                tables.links
            );
            let most = i64::try_from(limit).unwrap_or(i64::MAX);
            let (mut count, mut after) = (conn.value::<i64>(&sql, &[&most])?, 0);
            while count < most && after < tables.packed {
                count += packed::digests(conn, tables, after, after + PAGE)?.len() as i64;
                after += PAGE;
            }
            Ok(count.min(most) as u64)
        })
    }

    fn backlog(&self) -> Result<Backlog> {
        self.0.as_ref().read(|conn, tables| {
            let (Tables { id, queue, .. }, released) = (tables, moves::released(conn, tables)?);
            let sql = format!(
                "SELECT (SELECT count(*) FROM (SELECT link, key FROM {queue}
                                               UNION SELECT link, key FROM {released} AS gone) AS q)
                            + count(*) FILTER (WHERE due AND NOT failure AND NOT overruled),
                        count(*) FILTER (WHERE conflict), count(*) FILTER (WHERE failure),
                        count(*) FILTER (WHERE hold), count(*) FILTER (WHERE overruled)
                 FROM esa_notes WHERE mapping = {id}"
            );
            let counts = conn.row(&sql, &[])?;
            let count = |index: usize| counts.try_get::<_, i64>(index).map(|count| count as u64);
            Ok(Backlog {
                pending: count(0)?,
                conflicts: count(1)?,
                failed: count(2)?,
                held_deletes: count(3)?,
                overruled: count(4)?,
            })
        })
    }

    fn needy(&self, attention: Attention) -> Result<Needy> {
        self.0.as_ref().read(|conn, tables| {
            let row = conn.row(&stored::needy(tables.id, attention), &[])?;
            let number = |index: usize| row.try_get::<_, i64>(index).map(|number| number as u64);
            Ok(Needy { count: number(0)?, digest: number(1)? })
        })
    }

    fn needing(
        &self,
        attention: Attention,
        after: NoteId,
        limit: usize,
    ) -> Result<Vec<(NoteId, Link)>> {
        self.0.as_ref().read(|conn, tables| {
            let sql = format!(
                "SELECT id, link FROM esa_notes WHERE mapping = $1 AND id > $2 AND {}
                     AND (SELECT true FROM {} AS l)
                 ORDER BY id LIMIT $3",
                stored::flag(attention),
                Among::Numbers(Set::Query("SELECT esa_notes.link")).stored(tables)
            );
            let (mut ids, mut numbers) = (Vec::new(), Vec::new());
            for row in conn.query(&sql, &[&tables.id, &(after as i64), &at_most(limit)])? {
                ids.push(row.try_get::<_, i64>(0)? as NoteId);
                numbers.push(row.try_get::<_, i64>(1)? as LinkNo);
            }
            let links = ids.into_iter().zip(by_no(conn, tables, &numbers)?);
            Ok(links.filter_map(|(id, link)| Some((id, link?))).collect())
        })
    }

    fn save_notes(&self, links: &[Link]) -> Result<()> {
        let notes: Vec<_> = links.iter().filter_map(|link| Some((link.no?, &link.notes))).collect();
        self.0.as_ref().write(|conn, tables| link_writes::write_notes(conn, tables, &notes))
    }
}
