//! Reads the rows of a user's table.

use anyhow::Result;
use esa_model::change::RowWrite;
use esa_model::link::{Key, Row};
use esa_model::table::Layout;
use esa_model::value::{Kind, Owned, Value};

use super::catalog::Table;
use super::children::ChildTable;
use super::related;
use super::wire::Conn;
use crate::sql::{join, quote};

/// A row, and where this version of it lies. Any write to it moves it.
pub struct Found {
    pub row: Row,
    pub place: String,
}

pub struct RowTable {
    pub table: Table,
    pub layout: Layout,
    /// The position and type of each mapped column, then the flag's. Only a dry run meets a column
    /// that is still to be added.
    pub targets: Vec<(Option<usize>, Kind)>,
    pub children: Vec<ChildTable>,
}

impl RowTable {
    pub fn new(table: Table, layout: &Layout) -> Self {
        let mapped = (layout.columns.iter())
            .map(|column| (table.position(&column.name).filter(|_| column.is_real()), column.kind));
        let targets = mapped
            .chain(layout.flag.iter().map(|flag| (table.position(flag), Kind::Bool)))
            .collect();
        RowTable { table, layout: layout.clone(), targets, children: Vec::new() }
    }

    /// The same with its child tables.
    pub fn with_children(conn: &Conn, table: Table, layout: &Layout) -> Result<Self> {
        Ok(RowTable { children: ChildTable::all(conn, layout)?, ..RowTable::new(table, layout) })
    }

    /// The flag of the row `r` as SQL, if there is such a column.
    pub fn flag(&self) -> Option<String> {
        let position = self.targets.get(self.layout.columns.len())?.0?;
        Some(format!("r.{}", quote(&self.table.attributes[position].name)))
    }

    /// Whether the database may change more of a row than a write says.
    pub fn may_alter(&self) -> bool {
        let Table { attributes, info, has_foreign_triggers, .. } = &self.table;
        let key = info.key.iter().map(|name| self.table.position(name));
        let mut watched = self.mapped().into_iter().chain(key).flatten();
        *has_foreign_triggers
            || !self.children.is_empty()
            || watched.any(|position| attributes[position].computed)
    }

    /// Whether a write changes only the values that it gives, and takes no key away.
    pub fn is_plain(&self, write: &RowWrite) -> bool {
        let is_key = |index: usize| {
            let name = self.targets[index].0.map(|at| &self.table.attributes[at].name);
            name.is_some_and(|name| self.table.info.key.contains(name))
        };
        match write {
            RowWrite::Update { set, .. } => {
                !self.table.has_cascades && !set.iter().any(|(index, _)| is_key(*index))
            }
            write => *write != RowWrite::Delete,
        }
    }

    /// SQL for the texts of these columns of the row `r`, each after a comma.
    pub fn texts(&self, positions: &[Option<usize>]) -> String {
        join(positions, "", |i, position| {
            let column = position.map(|position| &self.table.attributes[position]);
            let text = column.map(|column| column.ty.select(&format!("r.{}", quote(&column.name))));
            format!(", {} AS c{i}", text.as_deref().unwrap_or("NULL::text"))
        })
    }

    /// Reads [`RowTable::texts`], which follow two other values.
    pub fn decode(&self, row: &tokio_postgres::Row, positions: &[Option<usize>]) -> Result<Row> {
        let mut values = Vec::with_capacity(positions.len());
        for (i, position) in positions.iter().enumerate() {
            values.push(match position {
                Some(at) => self.table.attributes[*at].ty.decode(row.try_get(i + 2)?),
                None => Value::Null,
            });
        }
        Ok(Row(values))
    }

    /// A query of each key in `$1` that has a row: its index, its place, and these columns. The limit
    /// has the index probed for each key, whatever the table's statistics say.
    fn lookup(&self, positions: &[Option<usize>], lock: &str) -> String {
        let (Table { name, key, .. }, columns) = (&self.table, self.texts(positions));
        format!(
            "SELECT n - 1 AS n, found.* FROM unnest($1) WITH ORDINALITY AS wanted (key, n),
             LATERAL (SELECT r.ctid::text{columns} FROM {name} AS r WHERE {} LIMIT 1 {lock}) AS found",
            key.is("r", "wanted.key")
        )
    }

    fn fetch(
        &self,
        conn: &Conn,
        sql: &str,
        keys: &[&Key],
        positions: &[Option<usize>],
    ) -> Result<Vec<Option<Found>>> {
        let mut found: Vec<Option<Found>> = keys.iter().map(|_| None).collect();
        if keys.is_empty() {
            return Ok(found);
        }
        conn.each(sql, &[&self.table.key.encode_all(keys)], |row| {
            let index = row.try_get::<_, i64>(0)? as usize;
            found[index] =
                Some(Found { row: self.decode(&row, positions)?, place: row.try_get(1)? });
            Ok(())
        })?;
        Ok(found)
    }

    pub fn mapped(&self) -> Vec<Option<usize>> {
        self.targets.iter().map(|(position, _)| *position).collect()
    }

    pub fn get(&self, conn: &Conn, keys: &[&Key]) -> Result<Vec<Option<Found>>> {
        let found = self.fetch(conn, &self.lookup(&self.mapped(), ""), keys, &self.mapped())?;
        self.complete(conn, keys, found)
    }

    /// Adds to each row its children, and whether it meets the filter.
    fn complete(
        &self,
        conn: &Conn,
        keys: &[&Key],
        mut found: Vec<Option<Found>>,
    ) -> Result<Vec<Option<Found>>> {
        let (keys, mut rows): (Vec<&Key>, Vec<&mut Found>) = keys
            .iter()
            .zip(&mut found)
            .filter_map(|(key, found)| Some((*key, found.as_mut()?)))
            .unzip();
        if let Some(filter) = self.layout.filter.as_ref().filter(|_| !rows.is_empty()) {
            let places = rows.iter().map(|found| &*found.place).collect();
            // It is the filter's fault, and no row's.
            let admitted = related::admitted(conn, &self.table, filter, places)
                .map_err(|error| anyhow::anyhow!("cannot evaluate the filter: {error:#}"))?;
            for Found { row, place } in &mut rows {
                row.0.push(Value::Bool(admitted.contains(place)));
            }
        }
        for children in &self.children {
            for (found, brood) in rows.iter_mut().zip(children.read(conn, &keys, false)?) {
                found.row.0[children.index] = children.value(&brood);
            }
        }
        Ok(found)
    }

    /// Stops after the row that exceeds `budget`, and the server sends no more than that.
    pub fn get_within(
        &self,
        conn: &Conn,
        keys: &[&Key],
        budget: usize,
    ) -> Result<Vec<Option<Row>>> {
        let positions = self.mapped();
        let length =
            join(&positions, " + ", |i, _| format!("coalesce(octet_length(c{i}), 0)::bigint"));
        let sql = format!(
            "SELECT * FROM (SELECT *, sum({length}) OVER (ORDER BY n ROWS UNBOUNDED PRECEDING) - ({length}) AS before
                            FROM ({}) AS found) AS weighed
             WHERE before <= {budget}",
            self.lookup(&positions, "")
        );
        let (mut rows, mut weight) = (Vec::new(), 0);
        let mut found = self.complete(conn, keys, self.fetch(conn, &sql, keys, &positions)?)?;
        // What follows the last row may have been cut off, and so is not known to be missing.
        let last = found.iter().rposition(Option::is_some).map_or(found.len(), |last| last + 1);
        found.truncate(last);
        for row in found.into_iter().map(|found| found.map(|found| found.row)) {
            weight += row.as_ref().map_or(0, Row::weight);
            rows.push(row);
            if weight > budget {
                return Ok(rows);
            }
        }
        if last < keys.len() {
            rows.extend(self.get_within(conn, &keys[last..], budget - weight)?);
        }
        Ok(rows)
    }

    /// Like [`RowTable::get`], for the rows that nobody else has locked, nor any child of. It locks them.
    pub fn lock(&self, conn: &Conn, keys: &[&Key]) -> Result<Vec<Option<Found>>> {
        let sql = self.lookup(&self.mapped(), "FOR NO KEY UPDATE SKIP LOCKED");
        let mut found = self.fetch(conn, &sql, keys, &self.mapped())?;
        for children in &self.children {
            let (ours, all) = (children.read(conn, keys, true)?, children.read(conn, keys, false)?);
            for ((found, ours), all) in found.iter_mut().zip(ours).zip(all) {
                found.take_if(|_| ours.rows.len() != all.rows.len());
            }
        }
        self.complete(conn, keys, found)
    }

    /// Of each row, every column that an insert can set, mapped or not.
    pub fn whole(&self, conn: &Conn, keys: &[&Key]) -> Result<Vec<Vec<(String, Owned)>>> {
        let stored = || self.table.attributes.iter().enumerate().filter(|(_, a)| !a.computed);
        let positions: Vec<_> = stored().map(|(position, _)| Some(position)).collect();
        let found = self.fetch(conn, &self.lookup(&positions, ""), keys, &positions)?;
        let named = |found: Option<Found>| {
            let values = found.into_iter().flat_map(|found| found.row.0);
            stored().map(|(_, attribute)| attribute.name.clone()).zip(values).collect()
        };
        Ok(found.into_iter().map(named).collect())
    }
}
