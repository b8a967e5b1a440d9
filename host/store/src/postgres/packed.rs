//! The links of a first load, which stay packed until they change.
//!
//! A row and three index entries for each link would cost more than the user's own row. These links
//! are all plain pairs whose key is their number, so they are kept as arrays in blocks of one page,
//! with a directory of their IDs in blocks too. A row in the table of links hides the packed link of
//! its number, and a null digest marks one that is no more.

use anyhow::Result;
use esa_model::link::LinkNo;

use super::among::Among;
use super::mappings::Tables;
use super::wire::Conn;

/// The directory's blocks that are read at once.
const DIRECTORY_BLOCKS: usize = 16;

/// Ends a query whose packed links are inserted as rows. While that table is empty, the planner scans it
/// for each link, and would go over every row inserted before. A sort ends all lookups first.
pub const LOOK_UP_FIRST: &str = "ORDER BY id";

/// The condition that the packed link with this number and digest counts.
fn counts(tables: &Tables, no: &str, digest: &str) -> String {
    let links = &tables.links;
    format!("{digest} IS NOT NULL AND (SELECT true FROM {links} WHERE link = {no}) IS NOT TRUE")
}

fn columns(no: &str) -> String {
    format!(
        r#"{no} AS link, digest, 0::smallint AS standing, id, {no}::text COLLATE "C" AS key, baseline"#
    )
}

/// A query of the packed link whose number the SQL `no` gives.
pub fn link(tables: &Tables, no: &str) -> String {
    let (Tables { packed, .. }, blocks) = (tables, tables.blocks());
    format!(
        "SELECT {} FROM (
             SELECT digests[{no} - first + 1], ids[{no} - first + 1], baselines[{no} - first + 1]
             FROM {blocks} WHERE first <= {no} AND {no} <= {packed} ORDER BY first DESC LIMIT 1
         ) AS block (digest, id, baseline) WHERE {}",
        columns(no),
        counts(tables, no, "digest")
    )
}

/// A query of the packed ones of these links, unless there can be none.
pub fn among(tables: &Tables, among: Among) -> Option<String> {
    let (set, number) = match among {
        _ if tables.packed == 0 => return None,
        Among::Unpaired => return None,
        Among::All => {
            let no = "(first + n - 1)";
            return Some(format!(
                "SELECT {} FROM {}, unnest(digests, ids, baselines) WITH ORDINALITY AS e (digest, id, baseline, n)
                 WHERE {}",
                columns(no),
                tables.blocks(),
                counts(tables, no, "digest")
            ));
        }
        Among::Numbers(set) => (set, "one".to_owned()),
        Among::Keys(set) => {
            (set, "CASE WHEN one ~ '^[1-9][0-9]{0,17}$' THEN one::bigint END".to_owned())
        }
        Among::Ids(set) => (
            set,
            format!(
                "(SELECT links[array_position(ids, one)] FROM {} WHERE last >= one ORDER BY last LIMIT 1)",
                tables.directory()
            ),
        ),
    };
    Some(format!(
        "SELECT found.* FROM (SELECT DISTINCT {number} AS no FROM ({}) AS given (one)) AS wanted,
                             LATERAL ({}) AS found",
        set.query(),
        link(tables, "wanted.no")
    ))
}

/// Gives rows of their own to those of these links, called `own`, that meet `condition`.
pub fn unpack(conn: &Conn, tables: &Tables, which: Among, condition: &str) -> Result<()> {
    let Some(packed) = among(tables, which) else { return Ok(()) };
    let links = &tables.links;
    conn.script(&format!(
        "INSERT INTO {links} SELECT * FROM ({packed}) AS own WHERE {condition} {LOOK_UP_FIRST}"
    ))
}

/// Keeps these links from showing again once their rows have been deleted.
pub fn forget(conn: &Conn, tables: &Tables, numbers: &[i64]) -> Result<()> {
    let numbers: Vec<i64> = numbers.iter().copied().filter(|no| *no <= tables.packed).collect();
    if numbers.is_empty() {
        return Ok(());
    }
    let blocks = tables.blocks();
    let sql = format!(
        "UPDATE {blocks} SET digests = ARRAY(
             SELECT CASE WHEN first + n - 1 != ALL (gone) THEN digest END
             FROM unnest(digests) WITH ORDINALITY AS e (digest, n) ORDER BY n
         )
         FROM (SELECT (SELECT max(first) FROM {blocks} WHERE first <= no), array_agg(no)
               FROM unnest($1) AS no GROUP BY 1) AS touched (block, gone)
         WHERE first = block"
    );
    conn.execute(&sql, &[&numbers]).map(drop)
}

/// Numbers and digests of the packed links after `after`, up to `last`, in order.
pub fn digests(
    conn: &Conn,
    tables: &Tables,
    after: i64,
    last: i64,
) -> Result<Vec<(LinkNo, Option<u64>)>> {
    let (links, blocks) = (&tables.links, tables.blocks());
    let sql = format!(
        "SELECT ARRAY(SELECT link FROM {links} WHERE link > $1 AND link <= $2 ORDER BY link)"
    );
    let mut hidden = conn.value::<Vec<i64>>(&sql, &[&after, &last])?.into_iter().peekable();
    let sql = format!(
        "SELECT first, digests FROM {blocks}
         WHERE first BETWEEN (SELECT max(first) FROM {blocks} WHERE first <= $1 + 1) AND $2
         ORDER BY first"
    );
    let mut found = Vec::new();
    for block in conn.query(&sql, &[&after, &last])? {
        let (first, digests): (i64, Vec<Option<i64>>) = (block.try_get(0)?, block.try_get(1)?);
        for (no, digest) in (first..=last).zip(digests).filter(|(no, _)| *no > after) {
            if let (None, Some(digest)) = (hidden.next_if_eq(&no), digest) {
                found.push((no as LinkNo, Some(digest as u64)));
            }
        }
    }
    Ok(found)
}

/// The next IDs of packed links, in order: `limit` at least, unless they end or pass `enough` first.
pub fn ids(
    conn: &Conn,
    tables: &Tables,
    after: &[u8],
    limit: usize,
    enough: Option<&[u8]>,
) -> Result<Vec<Vec<u8>>> {
    let sql = format!(
        "SELECT e.id, EXISTS ({})
         FROM (SELECT * FROM {} WHERE last > $1 ORDER BY last LIMIT {DIRECTORY_BLOCKS}) AS listed,
              unnest(listed.ids, listed.links) AS e (id, no)
         WHERE e.id > $1 ORDER BY e.id",
        link(tables, "e.no"),
        tables.directory()
    );
    let (mut found, mut after) = (Vec::new(), after.to_vec());
    while tables.packed > 0 && found.len() < limit && enough.is_none_or(|enough| *after < *enough) {
        let entries = conn.query(&sql, &[&after])?;
        let Some(last) = entries.last() else { break };
        after = last.try_get(0)?;
        for entry in entries {
            if entry.try_get(1)? {
                found.push(entry.try_get(0)?);
            }
        }
    }
    Ok(found)
}
