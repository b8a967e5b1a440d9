//! PostgreSQL's side of the roster.

use anyhow::Result;
use esa_model::link::{self, Key};
use esa_model::store::Lease;
use esa_model::table::Layout;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::bell::Bell;
use super::rows::RowTable;
use super::wire::Param;
use super::{PostgresStore, catalog, lease};
use crate::roster::{Backend, Cell, Watch};

fn bound(params: &[Cell]) -> Vec<&dyn Param> {
    fn bind(cell: &Cell) -> &dyn Param {
        match cell {
            Cell::Null => &None::<&str>,
            Cell::Int(number) => number,
            Cell::Text(text) => text,
            Cell::Bytes(bytes) => bytes,
        }
    }
    params.iter().map(bind).collect()
}

fn cells(row: &Row) -> Result<Vec<Cell>> {
    let cells = row.columns().iter().enumerate().map(|(index, column)| {
        let cell = match *column.type_() {
            Type::INT8 => row.try_get::<_, Option<i64>>(index)?.map(Cell::Int),
            Type::BYTEA => row.try_get::<_, Option<Vec<u8>>>(index)?.map(Cell::Bytes),
            _ => row.try_get::<_, Option<String>>(index)?.map(Cell::Text),
        };
        Ok(cell.unwrap_or(Cell::Null))
    });
    cells.collect()
}

impl Backend for PostgresStore {
    fn select(&self, sql: &str, params: &[Cell]) -> Result<Vec<Vec<Cell>>> {
        self.db.once(|conn| conn.query(sql, &bound(params)))?.iter().map(cells).collect()
    }

    fn write(&self, sql: &str, params: &[Cell]) -> Result<u64> {
        self.db.once(|conn| conn.execute(sql, &bound(params)))
    }

    fn jot(&self, sql: &str, params: &[Cell]) -> Result<u64> {
        self.write(sql, params)
    }

    fn fences(&self) -> &'static str {
        "esa_leases"
    }

    fn triggers(&self) -> &'static str {
        "SELECT tgname::text FROM pg_trigger WHERE tgname ~ '^esa_[0-9]+_delete$' AND tgenabled != 'D'"
    }

    /// Entries commit out of order, so the last number alone would miss a late one.
    fn glance(&self, mapping: i64) -> String {
        let both = |part: &dyn Fn(&str) -> String| {
            ["queue", "moves"].map(|table| part(&format!("esa_{table}_{mapping}"))).join(", ")
        };
        let stamps = both(&|table| {
            format!(
                "(SELECT '{table} ' || sum(seq)
                  FROM (SELECT seq FROM {table} ORDER BY seq DESC LIMIT 10000) AS latest)"
            )
        });
        let firsts = both(&|table| format!("(SELECT at FROM {table} ORDER BY seq LIMIT 1)"));
        format!("nullif(concat({stamps}), ''), (extract(epoch FROM least({firsts})) * 1e6)::bigint")
    }

    fn rows_by_key(&self, layout: &Layout, keys: &[&Key]) -> Result<Vec<Option<link::Row>>> {
        self.db.read(|conn| {
            let Some(table) = catalog::describe(conn, &layout.table)? else {
                return Ok(vec![None; keys.len()]);
            };
            let found = RowTable::new(table, layout).get(conn, keys)?;
            Ok(found.into_iter().map(|found| Some(found?.row)).collect())
        })
    }

    fn try_lease(&self, name: &str) -> Result<Option<Lease>> {
        lease::try_take(&self.db, name)
    }

    fn watch(&self) -> Result<Box<dyn Watch>> {
        Ok(Box::new(Bell::new(self.db.clone())))
    }
}
