//! What SQLite's catalog says of a user's table.

use anyhow::{Result, ensure};
use esa_model::setting::SettingError;
use esa_model::table::{ColumnInfo, TableInfo};
use rusqlite::{Connection, OptionalExtension};

use super::values::{self, Affinity};

#[derive(Clone, Debug, PartialEq)]
pub struct Indexed {
    pub name: String,
    pub collation: String,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub info: TableInfo,
    /// For each of `info.columns`.
    pub affinities: Vec<Affinity>,
    pub key: Vec<Indexed>,
    pub key_is_rowid: bool,
    /// Other unique indexes, through which `INSERT OR REPLACE` can remove rows unannounced.
    pub uniques: Vec<Vec<Indexed>>,
    /// It has a unique index that a trigger cannot probe: partial, or on an expression.
    pub opaque_uniques: bool,
    /// Its constraints may say `ON CONFLICT REPLACE` or `IGNORE`.
    pub resolves_conflicts: bool,
    pub has_foreign_triggers: bool,
}

impl Table {
    /// SQLite compares names without regard to ASCII case.
    pub fn position(&self, column: &str) -> Option<usize> {
        self.info.columns.iter().position(|info| info.name.eq_ignore_ascii_case(column))
    }
}

pub fn describe(conn: &Connection, name: &str) -> Result<Option<Table>> {
    describe_in(conn, "main", name)
}

pub fn describe_in(conn: &Connection, schema: &str, name: &str) -> Result<Option<Table>> {
    let sql = format!(
        "SELECT name, type, upper(sql) FROM {schema}.sqlite_schema
         WHERE name = ? COLLATE NOCASE AND type IN ('table', 'view')"
    );
    let found: Option<(String, String, String)> =
        conn.query_row(&sql, [name], |row| row.try_into()).optional()?;
    let Some((name, kind, definition)) = found else { return Ok(None) };
    ensure!(
        kind == "table" && !definition.starts_with("CREATE VIRTUAL"),
        SettingError::new(
            &[],
            format!("`{name}` is a view or a virtual table, whose changes cannot be captured")
        )
    );

    let mut table = Table {
        info: TableInfo {
            name,
            columns: Vec::new(),
            key: Vec::new(),
            reuses_keys: false,
            stands_alone: false,
        },
        affinities: Vec::new(),
        key: Vec::new(),
        key_is_rowid: false,
        uniques: Vec::new(),
        opaque_uniques: false,
        resolves_conflicts: definition.contains("CONFLICT"),
        has_foreign_triggers: false,
    };
    read_indexes(conn, schema, &mut table)?;
    read_columns(conn, schema, &mut table)?;
    table.info.key = table.key.iter().map(|part| part.name.clone()).collect();
    table.info.reuses_keys = table.key_is_rowid && !definition.contains("AUTOINCREMENT");
    table.has_foreign_triggers = conn
        .prepare(
            "SELECT 1 FROM sqlite_schema
             WHERE type = 'trigger' AND tbl_name = ? COLLATE NOCASE AND name NOT GLOB 'esa_*'",
        )?
        .exists([&table.info.name])?;
    // A trigger on any table may write to this one.
    table.info.stands_alone = !definition.contains("REFERENCES")
        && !conn
            .prepare(
                "SELECT 1 FROM sqlite_schema WHERE name NOT GLOB 'esa_*' AND instr(upper(sql), upper(?))
                     AND (type = 'trigger' OR instr(upper(sql), 'REFERENCES'))",
            )?
            .exists([&table.info.name])?;
    Ok(Some(table))
}

fn read_indexes(conn: &Connection, schema: &str, table: &mut Table) -> Result<()> {
    let mut indexes = conn.prepare(
        "SELECT name, origin, partial FROM pragma_index_list(?, ?) WHERE \"unique\" ORDER BY name",
    )?;
    let mut parts = conn.prepare("SELECT name, coll FROM pragma_index_xinfo(?, ?) WHERE key")?;
    for index in indexes.query_map([&table.info.name, schema], |row| row.try_into())? {
        let (index, origin, partial): (String, String, bool) = index?;
        let columns = parts.query_map([&index, schema], |row| {
            let (name, collation): (Option<String>, String) = row.try_into()?;
            Ok(name.map(|name| Indexed { name, collation }))
        })?;
        match columns.collect::<Result<Option<Vec<_>>, _>>()? {
            Some(columns) if origin == "pk" => table.key = columns,
            Some(columns) if !partial => table.uniques.push(columns),
            _ => table.opaque_uniques = true,
        }
    }
    Ok(())
}

fn read_columns(conn: &Connection, schema: &str, table: &mut Table) -> Result<()> {
    let mut columns = conn.prepare(
        "SELECT name, type, \"notnull\", dflt_value IS NOT NULL, pk > 0, hidden > 1
         FROM pragma_table_xinfo(?, ?)",
    )?;
    for column in columns.query_map([&table.info.name, schema], |row| row.try_into())? {
        let (name, declared, not_null, default, in_key, generated): (
            String,
            String,
            bool,
            bool,
            bool,
            bool,
        ) = column?;
        // A primary key without an index of its own is the row ID.
        let is_rowid = in_key && table.key.is_empty();
        if is_rowid {
            table.key = vec![Indexed { name: name.clone(), collation: "BINARY".into() }];
            table.key_is_rowid = true;
        }
        let (affinity, kind) = values::classify(&declared);
        table.affinities.push(affinity);
        table.info.columns.push(ColumnInfo {
            name,
            kind,
            not_null: not_null || in_key,
            has_default: default || is_rowid || generated,
            generated,
        });
    }
    Ok(())
}
