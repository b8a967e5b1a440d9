//! The first load of a table that esa creates.
//!
//! Rows go into a hidden table with no trigger, and links into one with no index. Both are added in
//! the transaction that gives the table its name, so an application never sees it unwatched.

use anyhow::Result;
use esa_model::change::LoadBatch;
use esa_model::link::{LinkNo, Side};
use esa_model::notes::Reversal;
use esa_model::report::RunId;
use esa_model::state::MappingState;
use esa_model::store::{Load, Loaded};
use esa_model::table::{Layout, OWN_KEY};
use esa_model::value::Value;
use rusqlite::{Connection, ErrorCode};

use super::connection::{CACHE_KIB, Session};
use super::mappings::{self, Tables};
use super::sql::{join, placeholders, quote};
use super::unchecked::execute_borrowing;
use super::{capture, history, open};

/// More parameters to a statement stop paying for themselves.
const PARAMETERS: usize = 1000;

pub struct FirstLoad {
    session: Session,
    run: RunId,
    layout: Layout,
    tables: Tables,
    /// Rows and links are numbered alike.
    rows: u64,
    finished: bool,
}

impl FirstLoad {
    pub fn start(session: Session, run: RunId, layout: &Layout) -> Result<Self> {
        let tables = session.write(|conn| {
            let key = [OWN_KEY.to_owned()];
            let tables = mappings::register(conn, &layout.system, &layout.table, &key)?;
            open::create_table(conn, &tables.hidden(), layout)?;
            let key = open::described(conn, &tables.hidden())?.key;
            tables.create_links(conn, "main", &key)?;
            tables.create_queue(conn, "main", &key)?;
            Ok(tables)
        })?;
        Ok(FirstLoad { session, run, layout: layout.clone(), tables, rows: 0, finished: false })
    }

    /// Removes the rows of IDs that came more than once, except one of each set of equal ones.
    fn remove_twins(
        &self,
        conn: &Connection,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<u64> {
        let (links, hidden) = (&self.tables.links, self.tables.hidden());
        conn.execute_batch(&format!(
            "CREATE TEMP TABLE esa_twins (id TEXT PRIMARY KEY, kept INTEGER);
             INSERT INTO esa_twins
                 SELECT id, iif(min(digest) = max(digest), min(link), NULL)
                 FROM {links} GROUP BY id HAVING count(*) > 1;"
        ))?;
        let surplus =
            format!("SELECT link FROM {links} JOIN esa_twins USING (id) WHERE link IS NOT kept");
        conn.execute(&format!("DELETE FROM {hidden} WHERE {OWN_KEY} IN ({surplus})"), [])?;
        let removed =
            conn.execute(&format!("DELETE FROM {links} WHERE link IN ({surplus})"), [])?;
        let mut select = conn.prepare("SELECT id FROM esa_twins WHERE kept IS NULL")?;
        select
            .query_and_then([], |row| twin(row.get_ref(0)?.as_str()?))?
            .collect::<Result<()>>()?;
        conn.execute_batch("DROP TABLE esa_twins")?;
        Ok(removed as u64)
    }
}

/// Inserts `count` rows of `width` values, many to a statement. `value` takes a row and a column.
fn insert_many<'a>(
    conn: &Connection,
    (into, tuple): (&str, &str),
    (count, width): (usize, usize),
    value: impl Fn(usize, usize) -> Value<'a>,
) -> Result<()> {
    let mut row = 0;
    for size in [(PARAMETERS / width).max(1), 1] {
        if count - row < size {
            continue;
        }
        let mut insert = conn.prepare_cached(&format!(
            "INSERT INTO {into} VALUES {}",
            vec![tuple; size].join(", ")
        ))?;
        while count - row >= size {
            let cells =
                (row..row + size).flat_map(|row| (0..width).map(move |column| (row, column)));
            execute_borrowing(&mut insert, cells.map(|(row, column)| value(row, column)))?;
            row += size;
        }
    }
    Ok(())
}

impl Load for FirstLoad {
    fn append(&mut self, batch: &LoadBatch) -> Result<()> {
        let (count, width) = (batch.ids.len(), self.layout.columns.len());
        let number = |row: usize| self.rows + 1 + row as u64;
        let columns = join(&self.layout.columns, ", ", |_, column| quote(&column.name));
        let rows = format!("{} ({columns})", self.tables.hidden());
        let links = format!("{} (standing, digest, id, k0, baseline)", self.tables.links);
        self.session.write_batch(count, |conn| {
            let tuple = format!("({})", placeholders(width));
            insert_many(conn, (&rows, &tuple), (count, width), |row, column| {
                batch.cells.get(row * width + column)
            })?;
            insert_many(
                conn,
                (&links, "(0, ?, ?, ?, ?)"),
                (count, 4),
                |row, column| match column {
                    0 => Value::Int(batch.digests[row] as i64),
                    1 => batch.ids.get(row).into(),
                    2 => Value::Int(number(row) as i64),
                    _ => Value::Bytes(batch.baselines.get(row).into()),
                },
            )?;
            let reversals: Vec<(LinkNo, Reversal)> = (batch.undo_digests.iter().enumerate())
                .map(|(row, &digest)| (number(row), Reversal::Remove { side: Side::Local, digest }))
                .collect();
            history::append(conn, &self.tables, self.run, &reversals)
        })?;
        self.rows += count as u64;
        Ok(())
    }

    fn finish(
        mut self: Box<Self>,
        state: &MappingState,
        twin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Loaded> {
        let FirstLoad { tables, layout, .. } = &*self;
        // Each sorting thread takes as much memory as the cache may, and sorts no faster for it.
        let cache =
            |kibibytes: i64| self.session.db.lock().pragma_update(None, "cache_size", -kibibytes);
        cache(CACHE_KIB / 4)?;
        let removed = self.session.write(|conn| {
            let mut removed = 0;
            match tables.index_ids(conn, "main") {
                Err(error) if error.sqlite_error_code() == Some(ErrorCode::ConstraintViolation) => {
                    removed = self.remove_twins(conn, twin)?;
                    tables.index_ids(conn, "main")?;
                }
                result => result?,
            }
            tables.index_keys(conn, "main")?;
            mappings::forget_table(conn, &layout.table)?;
            // The legacy rename does not stumble over views that wait for this table.
            conn.execute_batch(&format!(
                "PRAGMA legacy_alter_table = ON;
                 ALTER TABLE {} RENAME TO {};
                 PRAGMA legacy_alter_table = OFF;",
                tables.hidden(),
                quote(&layout.table)
            ))?;
            capture::install(conn, tables, &open::described(conn, &layout.table)?, &[])?;
            mappings::save_state(conn, tables, state)?;
            Ok(removed)
        });
        cache(CACHE_KIB)?;
        let removed = removed?;
        self.finished = true;
        Ok(Loaded { rows: self.rows - removed })
    }
}

impl Drop for FirstLoad {
    fn drop(&mut self) {
        if self.finished {
            return;
        }
        let id = self.tables.id.to_string();
        if let Err(error) =
            self.session.write(|conn| mappings::remove_where(conn, "id = ?", &[&id]))
        {
            tracing::debug!("the unfinished load stays until the next run: {error:#}");
        }
    }
}
