//! Reads and writes one mapping's links and their notes.

use anyhow::{Context, Result};
use esa_model::fingerprint::Baseline;
use esa_model::link::{Key, Link, LinkNo};
use esa_model::notes::Notes;
use esa_model::store::{Attention, Backlog, Links, Needy, NoteId};
use esa_model::value::Value;
use rusqlite::{Connection, Statement};

use super::connection::Session;
use super::mappings::Tables;
use super::sql::{join, placeholders};
use super::values::{self, bind_all};
use crate::stored;
pub use crate::stored::LIVING;

pub struct LinkTable {
    pub session: Session,
    pub tables: Tables,
    select: String,
    select_key: String,
    select_holder: String,
    insert: String,
    update: String,
}

impl LinkTable {
    pub fn new(session: Session, tables: Tables) -> Self {
        let Tables { id, links, keys, .. } = &tables;
        let select = format!(
            "SELECT l.link, digest, standing, l.id, baseline, body, n.id, {keys}
             FROM {links} AS l LEFT JOIN esa_notes AS n ON mapping = {id} AND n.link = l.link"
        );
        LinkTable {
            select_holder: format!("{select} WHERE {}", tables.key_equals),
            select,
            select_key: format!("SELECT {keys} FROM {links} WHERE link = ?"),
            insert: format!(
                "INSERT INTO {links} (digest, standing, id, baseline, {keys}) VALUES ({})",
                placeholders(4 + tables.key_parts())
            ),
            update: format!(
                "UPDATE {links} SET digest = ?, standing = ?, id = ?, baseline = ? WHERE link = ?"
            ),
            session,
            tables,
        }
    }

    fn decode(&self, row: &rusqlite::Row) -> Result<Link> {
        let damaged = || format!("a row of {} is damaged", self.tables.links);
        let standing = stored::standing(row.get(2)?);
        let notes = row.get_ref(5)?.as_str_or_null()?.map(serde_json::from_str).transpose();
        Ok(Link {
            no: Some(row.get::<_, i64>(0)? as LinkNo),
            digest: row.get::<_, Option<i64>>(1)?.map(|digest| digest as u64),
            standing: standing.with_context(damaged)?,
            id: row.get(3)?,
            baseline: Baseline::decode(row.get_ref(4)?.as_blob()?).with_context(damaged)?,
            notes: notes.with_context(damaged)?.unwrap_or_default(),
            key: values::read_key(row, 7, self.tables.key_parts())?,
        })
    }

    fn first(&self, select: &mut Statement, values: &[Value]) -> Result<Option<Link>> {
        bind_all(select, values)?;
        select.raw_query().next()?.map(|row| self.decode(row)).transpose()
    }

    fn each<T>(
        &self,
        condition: &str,
        items: &[T],
        find: impl Fn(&mut Statement, &T) -> Result<Option<Link>>,
    ) -> Result<Vec<Option<Link>>> {
        if items.is_empty() {
            return Ok(Vec::new());
        }
        self.session.db.read(|conn| {
            let mut select = conn.prepare_cached(&format!("{} WHERE {condition}", self.select))?;
            items.iter().map(|item| find(&mut select, item)).collect()
        })
    }

    /// The link of the row with this key.
    pub fn holder(&self, conn: &Connection, key: &Key) -> Result<Option<Link>> {
        self.first(&mut *conn.prepare_cached(&self.select_holder)?, &key.0)
    }

    pub fn with_id(&self, conn: &Connection, id: &str) -> Result<Option<Link>> {
        self.first(
            &mut *conn.prepare_cached(&format!("{} WHERE l.id = ?", self.select))?,
            &[id.into()],
        )
    }

    /// The key that a link has now; none at all if there is no such link.
    pub fn key_of(&self, conn: &Connection, no: LinkNo) -> Result<Option<Option<Key>>> {
        let mut select = conn.prepare_cached(&self.select_key)?;
        let mut rows = select.query([no as i64])?;
        rows.next()?.map(|row| values::read_key(row, 0, self.tables.key_parts())).transpose()
    }

    /// Writes a link with `baseline` for its own. A stored link keeps its key, and a new one gets `key`.
    pub fn save(
        &self,
        conn: &Connection,
        link: &Link,
        baseline: &Baseline,
        key: Option<&Key>,
    ) -> Result<LinkNo> {
        let mut encoded = Vec::with_capacity(128);
        baseline.encode(&mut encoded);
        let mut values = vec![
            link.digest.map_or(Value::Null, |digest| Value::Int(digest as i64)),
            Value::Int(stored::standing_code(link.standing)),
            link.id.as_deref().map_or(Value::Null, Value::from),
            Value::Bytes(encoded.into()),
        ];
        match link.no {
            Some(no) => values.push(Value::Int(no as i64)),
            None => values.extend(self.key_values(key)),
        }
        let sql = if link.no.is_some() { &self.update } else { &self.insert };
        let mut statement = conn.prepare_cached(sql)?;
        bind_all(&mut statement, &values)?;
        statement.raw_execute()?;
        let no = link.no.unwrap_or(conn.last_insert_rowid() as LinkNo);
        if link.no.is_some() || !link.notes.is_empty() {
            self.write_notes(conn, no, &link.notes)?;
        }
        Ok(no)
    }

    fn key_values<'a>(&self, key: Option<&'a Key>) -> impl Iterator<Item = Value<'a>> {
        (0..self.tables.key_parts())
            .map(move |i| key.map_or(Value::Null, |key| key.0[i].borrowed()))
    }

    pub fn set_key(&self, conn: &Connection, no: LinkNo, key: Option<&Key>) -> Result<()> {
        let set = join(&self.tables.key_columns, ", ", |i, _| format!("k{i} = ?"));
        let sql = format!("UPDATE {} SET {set} WHERE link = ?", self.tables.links);
        let values: Vec<Value> = self.key_values(key).chain([Value::Int(no as i64)]).collect();
        let mut update = conn.prepare_cached(&sql)?;
        bind_all(&mut update, &values)?;
        update.raw_execute()?;
        Ok(())
    }

    pub fn forget(&self, conn: &Connection, no: LinkNo) -> Result<()> {
        let sql = format!("DELETE FROM {} WHERE link = ?", self.tables.links);
        conn.prepare_cached(&sql)?.execute([no as i64])?;
        self.write_notes(conn, no, &Notes::default())
    }

    pub fn write_notes(&self, conn: &Connection, no: LinkNo, notes: &Notes) -> Result<()> {
        if notes.is_empty() {
            conn.prepare_cached("DELETE FROM esa_notes WHERE mapping = ? AND link = ?")?
                .execute([self.tables.id, no as i64])?;
            return Ok(());
        }
        let mut upsert = conn.prepare_cached(
            "INSERT INTO esa_notes (mapping, link, conflict, failure, hold, overruled, journalled, due, body, matter)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10)
             ON CONFLICT (mapping, link) DO UPDATE SET
                 conflict = ?3, failure = ?4, hold = ?5, overruled = ?6, journalled = ?7, due = ?8, body = ?9,
                 matter = ?10",
        )?;
        let [conflict, failure, hold, overruled, journalled, due] = stored::flags(notes);
        let (id, body) = (self.tables.id, serde_json::to_string(notes)?);
        let (no, matter) = (no as i64, notes.matter(no));
        upsert
            .execute((id, no, conflict, failure, hold, overruled, journalled, due, body, matter))?;
        Ok(())
    }

    /// The rows of a query that takes a lower bound and a limit.
    pub fn page<T>(
        &self,
        sql: &str,
        after: impl rusqlite::ToSql,
        limit: usize,
        read: impl FnMut(&rusqlite::Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.session.db.read(|conn| {
            conn.prepare_cached(sql)?.query_and_then((after, limit as i64), read)?.collect()
        })
    }
}

/// Lets the mapped table offer its links' methods without repeating them.
pub trait HasLinks: Send + Sync {
    fn link_table(&self) -> &LinkTable;
}

impl HasLinks for LinkTable {
    fn link_table(&self) -> &LinkTable {
        self
    }
}

/// Anything with a link table, as the sync core takes it.
pub struct Handle<T>(pub T);

impl<T: HasLinks> Links for Handle<T> {
    fn by_no(&self, numbers: &[LinkNo]) -> Result<Vec<Option<Link>>> {
        let this = self.0.link_table();
        this.each("l.link = ?", numbers, |select, no| this.first(select, &[Value::Int(*no as i64)]))
    }

    fn by_id(&self, ids: &[&str]) -> Result<Vec<Option<Link>>> {
        let this = self.0.link_table();
        this.each("l.id = ?", ids, |select, id| this.first(select, &[(*id).into()]))
    }

    fn by_key(&self, keys: &[&Key]) -> Result<Vec<Option<Link>>> {
        let this = self.0.link_table();
        this.each(&this.tables.key_equals, keys, |select, key| this.first(select, &key.0))
    }

    fn digests(&self, after: LinkNo, limit: usize) -> Result<Vec<(LinkNo, Option<u64>)>> {
        let this = self.0.link_table();
        let links = &this.tables.links;
        let sql = format!(
            "SELECT link, digest FROM {links} WHERE link > ? AND {LIVING} ORDER BY link LIMIT ?"
        );
        this.page(&sql, after as i64, limit, |row| {
            let (no, digest): (i64, Option<i64>) = row.try_into()?;
            Ok((no as LinkNo, digest.map(|digest| digest as u64)))
        })
    }

    fn ids(&self, after: Option<&str>, limit: usize) -> Result<Vec<String>> {
        let this = self.0.link_table();
        let links = &this.tables.links;
        let sql = format!("SELECT id FROM {links} WHERE id > ? AND {LIVING} ORDER BY id LIMIT ?");
        this.page(&sql, after.unwrap_or(""), limit, |row| Ok(row.get(0)?))
    }

    fn count_pairs(&self, limit: u64) -> Result<u64> {
        let this = self.0.link_table();
        let links = &this.tables.links;
        let sql =
            format!("SELECT count(*) FROM (SELECT 1 FROM {links} WHERE standing = 0 LIMIT ?)");
        let count: i64 = this
            .session
            .db
            .read(|conn| Ok(conn.query_row(&sql, [limit as i64], |row| row.get(0))?))?;
        Ok(count as u64)
    }

    fn backlog(&self) -> Result<Backlog> {
        let this = self.0.link_table();
        let Tables { id, queue, keys, .. } = &this.tables;
        let sql = format!(
            "SELECT (SELECT count(*) FROM (SELECT DISTINCT link, {keys} FROM {queue}))
                        + total(due AND NOT failure AND NOT overruled),
                    total(conflict), total(failure), total(hold), total(overruled)
             FROM esa_notes WHERE mapping = {id}"
        );
        this.session.db.read(|conn| {
            Ok(conn.query_row(&sql, [], |row| {
                let count = |index| row.get::<_, f64>(index).map(|count| count as u64);
                Ok(Backlog {
                    pending: count(0)?,
                    conflicts: count(1)?,
                    failed: count(2)?,
                    held_deletes: count(3)?,
                    overruled: count(4)?,
                })
            })?)
        })
    }

    fn needy(&self, attention: Attention) -> Result<Needy> {
        let this = self.0.link_table();
        let sql = stored::needy(this.tables.id, attention);
        let (count, digest): (i64, i64) = this
            .session
            .db
            .read(|conn| Ok(conn.query_row(&sql, [], |row| Ok((row.get(0)?, row.get(1)?)))?))?;
        Ok(Needy { count: count as u64, digest: digest as u64 })
    }

    fn needing(
        &self,
        attention: Attention,
        after: NoteId,
        limit: usize,
    ) -> Result<Vec<(NoteId, Link)>> {
        let this = self.0.link_table();
        let (select, flag) = (&this.select, stored::flag(attention));
        let sql = format!("{select} WHERE n.id > ? AND {flag} ORDER BY n.id LIMIT ?");
        this.page(&sql, after as i64, limit, |row| {
            Ok((row.get::<_, i64>(6)? as NoteId, this.decode(row)?))
        })
    }

    fn save_notes(&self, links: &[Link]) -> Result<()> {
        let this = self.0.link_table();
        this.session.write_durably(|conn| {
            let mut stored = links.iter().filter_map(|link| Some((link.no?, &link.notes)));
            stored.try_for_each(|(no, notes)| this.write_notes(conn, no, notes))
        })
    }
}
