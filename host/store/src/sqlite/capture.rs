//! Triggers that queue what an application changes, and keep each link on its own row.
//!
//! They run inside the application, under whichever SQLite it has, so they use only old features and
//! name no column but those of unique indexes.

use anyhow::Result;
use rusqlite::Connection;
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_TRIGGER;

use super::catalog::Table;
use super::children::ChildTable;
use super::mappings::{Tables, key_definitions};
use super::sql::{join, quote};

pub const NOW: &str = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER) * 1000";

/// Rows that the statement under way may be about to replace.
fn suspects(tables: &Tables) -> String {
    format!("esa_suspects_{}", tables.id)
}

/// The condition that a link's row is missing from its table.
fn is_orphan(tables: &Tables, table: &Table) -> String {
    let same = join(&table.key, " AND ", |i, part| {
        format!("present.{} = {}.k{i}", quote(&part.name), tables.links)
    });
    format!("NOT EXISTS (SELECT 1 FROM {} AS present WHERE {same})", quote(&table.info.name))
}

/// Statements that take the key from the links that meet `condition`, and queue them.
pub fn release(tables: &Tables, condition: &str) -> String {
    let Tables { links, queue, keys, clear_key, .. } = tables;
    format!(
        "INSERT INTO {queue} (link, at, {keys}) SELECT link, {NOW}, {keys} FROM {links} WHERE {condition};
    UPDATE {links} SET {clear_key} WHERE {condition};"
    )
}

/// Each trigger's name and definition.
fn definitions(tables: &Tables, table: &Table) -> Vec<(String, String)> {
    let Tables { id, links, queue, keys, .. } = tables;
    let (name, suspects) = (quote(&table.info.name), suspects(tables));
    let key = |separator, part: &dyn Fn(usize, String) -> String| {
        join(&table.key, separator, |i, column| part(i, quote(&column.name)))
    };
    // The plus sign drops the column's affinity, which would keep the links' index from being used.
    let holds = |row: &str| key(" AND ", &|i, column| format!("k{i} = +{row}.{column}"));
    let (holds_old, holds_new) = (holds("OLD"), holds("NEW"));
    let rekeyed =
        key(" OR ", &|_, column| format!("OLD.{column} IS NOT NEW.{column} COLLATE BINARY"));
    let new_key = key(", ", &|_, column| format!("NEW.{column}"));
    let enqueue = format!("INSERT INTO {queue} (at, {keys}) VALUES ({NOW}, {new_key});");

    let mut triggers = Vec::new();
    let mut add = |label: &str, event: &str, condition: &str, body: String| {
        let trigger = format!("esa_{id}_{label}");
        let sql =
            format!("CREATE TRIGGER {trigger} {event} ON {name}{condition} BEGIN\n    {body}\nEND");
        triggers.push((trigger, sql));
    };

    // `OR REPLACE` removes the rows in its way without firing a trigger. So look for them before,
    // and afterwards release the links of those that have gone.

    if !table.uniques.is_empty() {
        let probe = |other_rows: &str| {
            let own_key = key(", ", &|_, column| column);
            let probes = join(&table.uniques, "\n    ", |_, unique| {
                let collides = join(unique, " AND ", |_, part| {
                    let (column, collation) = (quote(&part.name), quote(&part.collation));
                    format!("{name}.{column} = NEW.{column} COLLATE {collation}")
                });
                format!(
                    "INSERT INTO {suspects} SELECT {own_key} FROM {name} WHERE {collides}{other_rows};"
                )
            });
            // Without a condition, it would rewrite the page even of an empty table.
            format!("DELETE FROM {suspects} WHERE 1;\n    {probes}")
        };
        let is_old = key(" AND ", &|_, column| format!("{name}.{column} IS OLD.{column}"));
        add("before_insert", "BEFORE INSERT", "", probe(""));
        add("before_update", "BEFORE UPDATE", "", probe(&format!(" AND NOT ({is_old})")));
        let suspected = format!("({keys}) IN (SELECT {keys} FROM {suspects})");
        let sweep = release(tables, &format!("{suspected} AND {}", is_orphan(tables, table)));
        let if_any = format!(" WHEN EXISTS (SELECT 1 FROM {suspects})");
        add("swept_insert", "AFTER INSERT", &if_any, sweep.clone());
        add("swept_update", "AFTER UPDATE", &if_any, sweep);
    }
    add("insert", "AFTER INSERT", "", enqueue.clone());
    add("update", "AFTER UPDATE", "", enqueue);
    add("delete", "AFTER DELETE", "", release(tables, &holds_old));
    add(
        "rekey",
        "AFTER UPDATE",
        &format!(" WHEN {rekeyed}"),
        format!(
            "{}\n    UPDATE {links} SET {} WHERE {holds_old};",
            release(tables, &format!("{holds_new} AND NOT ({holds_old})")),
            key(", ", &|i, column| format!("k{i} = NEW.{column}")),
        ),
    );
    triggers
}

/// The same with those of the child tables, by name.
fn all_definitions(
    conn: &Connection,
    tables: &Tables,
    table: &Table,
    children: &[ChildTable],
) -> Result<Vec<(String, String)>> {
    let mut all = definitions(tables, table);
    for child in children {
        all.extend(child.definitions(conn, tables)?);
    }
    all.sort();
    Ok(all)
}

fn installed(conn: &Connection, tables: &Tables) -> Result<Vec<(String, String)>> {
    let mut select = conn.prepare_cached(
        "SELECT name, sql FROM sqlite_schema WHERE type IN ('trigger', 'index') AND name GLOB ? ORDER BY name",
    )?;
    let triggers = select.query_map([format!("esa_{}_*", tables.id)], |row| row.try_into())?;
    Ok(triggers.collect::<Result<_, _>>()?)
}

/// Whether the table has exactly the triggers that it needs. If not, changes may have been missed.
pub fn is_current(
    conn: &Connection,
    tables: &Tables,
    table: &Table,
    children: &[ChildTable],
) -> Result<bool> {
    Ok(installed(conn, tables)? == all_definitions(conn, tables, table, children)?)
}

/// Whether the triggers are still on a table called `name`. Dropping a table drops them.
pub fn watches(conn: &Connection, tables: &Tables, name: &str) -> Result<bool> {
    let sql = "SELECT 1 FROM sqlite_schema WHERE name = ? AND tbl_name = ? COLLATE NOCASE";
    Ok(conn.prepare(sql)?.exists([&format!("esa_{}_delete", tables.id), name])?)
}

pub fn install(
    conn: &Connection,
    tables: &Tables,
    table: &Table,
    children: &[ChildTable],
) -> Result<()> {
    remove(conn, tables)?;
    if !table.uniques.is_empty() {
        let columns = key_definitions(&table.key);
        conn.execute_batch(&format!("CREATE TABLE {} ({columns})", suspects(tables)))?;
    }
    for (_, sql) in all_definitions(conn, tables, table, children)? {
        conn.execute_batch(&sql)?;
    }
    Ok(())
}

pub fn remove(conn: &Connection, tables: &Tables) -> Result<()> {
    for (name, sql) in installed(conn, tables)? {
        let kind = if sql.starts_with("CREATE INDEX") { "INDEX" } else { "TRIGGER" };
        conn.execute_batch(&format!("DROP {kind} {}", quote(&name)))?;
    }
    Ok(conn.execute_batch(&format!("DROP TABLE IF EXISTS {}", suspects(tables)))?)
}

/// While it lives, no trigger fires on our connection. Capturing our own write, only to drop it, takes
/// longer than the write.
pub struct Unseen<'a>(&'a Connection);

impl<'a> Unseen<'a> {
    /// None if the table has other triggers than this mapping's, or an update of it can cascade. The
    /// caller holds the write lock.
    pub fn start(conn: &'a Connection, tables: &Tables, table: &Table) -> Result<Option<Self>> {
        let sql = "SELECT 1 FROM sqlite_schema
                   WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE AND name NOT GLOB ?2
                   UNION ALL
                   SELECT 1 FROM sqlite_schema AS child, pragma_foreign_key_list(child.name) AS tie
                   WHERE child.type = 'table' AND child.sql LIKE '%REFERENCES%'
                     AND tie.\"table\" = ?1 COLLATE NOCASE AND tie.on_update NOT IN ('NO ACTION', 'RESTRICT')";
        if conn.prepare(sql)?.exists([&table.info.name, &format!("esa_{}_*", tables.id)])? {
            return Ok(None);
        }
        conn.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, false)?;
        Ok(Some(Unseen(conn)))
    }
}

impl Drop for Unseen<'_> {
    fn drop(&mut self) {
        let restored = self.0.set_db_config(SQLITE_DBCONFIG_ENABLE_TRIGGER, true);
        restored.expect("SQLite knows this setting, as it was just changed");
    }
}

/// Queues the links whose rows went without a trigger firing.
pub fn queue_orphans(conn: &Connection, tables: &Tables, table: &Table) -> Result<()> {
    let Tables { links, queue, .. } = tables;
    let orphan = is_orphan(tables, table);
    Ok(conn.execute_batch(&format!(
        "INSERT INTO {queue} (link) SELECT link FROM {links} WHERE k0 IS NOT NULL AND {orphan}"
    ))?)
}

pub fn queue_all(conn: &Connection, tables: &Tables, table: &Table) -> Result<()> {
    let Tables { links, queue, keys, .. } = tables;
    let own_key = join(&table.key, ", ", |_, part| format!("present.{}", quote(&part.name)));
    let linked =
        join(&table.key, " AND ", |i, part| format!("k{i} = +present.{}", quote(&part.name)));
    Ok(conn.execute_batch(&format!(
        "INSERT INTO {queue} (link) SELECT link FROM {links};
         INSERT INTO {queue} ({keys}) SELECT {own_key} FROM {} AS present
             WHERE NOT EXISTS (SELECT 1 FROM {links} WHERE {linked});",
        quote(&table.info.name)
    ))?)
}
