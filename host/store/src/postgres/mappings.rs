//! The list of mappings, and the tables that each one owns.

use anyhow::Result;
use esa_model::state::MappingState;
use esa_model::store::StoredMapping;

use super::keys::KeyShape;
use super::wire::{Conn, Param, literal};
use super::{capture, connection};

/// The links that are not plain pairs. They have an index of their own.
pub const UNPAIRED: &str = "(standing != 0 OR key IS NULL)";

/// Any element of `$1`. Shown the array's length, the planner would rather scan a table of middling
/// size for every batch than probe its index.
pub const ANY_GIVEN: &str = "ANY (ARRAY(SELECT unnest($1)))";

/// Names a mapping's own tables, with their schema.
#[derive(Clone, Debug)]
pub struct Tables {
    pub id: i64,
    pub key: KeyShape,
    pub schema: String,
    pub links: String,
    pub queue: String,
    pub moves: String,
    /// The highest number that a packed link may have.
    pub packed: i64,
}

impl Tables {
    fn new(id: i64, key: KeyShape, schema: String) -> Self {
        let name = |what| format!("{schema}.esa_{what}_{id}");
        let (links, queue, moves) = (name("links"), name("queue"), name("moves"));
        Tables { id, key, links, queue, moves, schema, packed: 0 }
    }

    /// Holds the packed links.
    pub fn blocks(&self) -> String {
        format!("{}.esa_blocks_{}", self.schema, self.id)
    }

    /// Holds the packed links' numbers, by ID.
    pub fn directory(&self) -> String {
        format!("{}.esa_directory_{}", self.schema, self.id)
    }

    /// Holds a table's rows until its first load is finished.
    pub fn hidden(&self) -> String {
        format!("{}.esa_load_{}", self.schema, self.id)
    }

    /// SQL for the next number of one of these tables.
    pub fn next(table: &str) -> String {
        format!("nextval({})", literal(&format!("{table}_seq")))
    }

    /// The links' keys are checked when a statement ends, so that rows can swap them. The queue and
    /// the moves have no constraint that an application's statement could break.
    fn create(&self, conn: &Conn) -> Result<()> {
        let Tables { id, links, queue, moves, .. } = self;
        let (next_entry, next_move) = (Tables::next(queue), Tables::next(moves));
        conn.script(&format!(
            r#"CREATE SEQUENCE {links}_seq; CREATE SEQUENCE {queue}_seq; CREATE SEQUENCE {moves}_seq;
               CREATE TABLE {links} (
                   link     bigint PRIMARY KEY,
                   digest   bigint,
                   standing smallint NOT NULL,
                   id       bytea,
                   key      text COLLATE "C" UNIQUE DEFERRABLE,
                   baseline bytea NOT NULL
               );
               CREATE INDEX esa_links_{id}_unpaired ON {links} (link) WHERE {UNPAIRED};
               CREATE TABLE {queue} (
                   seq    bigint PRIMARY KEY DEFAULT {next_entry},
                   link   bigint,
                   at     timestamptz DEFAULT statement_timestamp(),
                   writer xid8 DEFAULT pg_current_xact_id(),
                   key    text COLLATE "C"
               );
               CREATE TABLE {moves} (
                   seq     bigint PRIMARY KEY DEFAULT {next_move},
                   step    bigint,
                   at      timestamptz DEFAULT statement_timestamp(),
                   was     text COLLATE "C",
                   becomes text COLLATE "C"
               );
               ALTER SEQUENCE {links}_seq OWNED BY {links}.link;
               ALTER SEQUENCE {queue}_seq OWNED BY {queue}.seq;
               ALTER SEQUENCE {moves}_seq OWNED BY {moves}.seq"#
        ))
    }

    /// Apart from the rest, since a first load may bring an ID twice.
    pub fn index_ids(&self, conn: &Conn) -> Result<()> {
        let Tables { id, links, .. } = self;
        conn.script(&format!("CREATE UNIQUE INDEX esa_links_{id}_id ON {links} (id)"))
    }
}

/// The condition that a mapping is of the table `$1`, and counts.
const OF_TABLE: &str = "lower(table_name) = lower($1) AND state IS NOT NULL";

pub fn list(conn: &Conn, table: Option<&str>) -> Result<Vec<StoredMapping>> {
    let sql = format!(
        "SELECT system, table_name, state FROM esa_mappings
         WHERE {OF_TABLE} OR ($1 IS NULL AND state IS NOT NULL) ORDER BY id"
    );
    let rows = conn.query(&sql, &[&table])?;
    let mappings = rows.iter().map(|row| {
        let state = serde_json::from_str(row.try_get(2)?)?;
        Ok(StoredMapping { system: row.try_get(0)?, table: row.try_get(1)?, state })
    });
    mappings.collect()
}

pub fn find(conn: &Conn, system: &str, table: &str) -> Result<Option<Tables>> {
    let sql = format!(
        "SELECT id, key_columns, packed FROM esa_mappings WHERE {OF_TABLE} AND system = $2"
    );
    let Some(row) = conn.query(&sql, &[&table, &system])?.pop() else { return Ok(None) };
    let key = serde_json::from_str(row.try_get(1)?)?;
    let tables = Tables::new(row.try_get(0)?, key, connection::schema(conn)?);
    Ok(Some(Tables { packed: row.try_get(2)?, ..tables }))
}

/// Waits until no other transaction writes any system's links to this table.
pub fn take_turn(conn: &Conn, table: &str) -> Result<()> {
    let sql = format!("SELECT FROM esa_mappings WHERE {OF_TABLE} ORDER BY id FOR UPDATE");
    conn.execute(&sql, &[&table]).map(drop)
}

/// Registers a mapping in place of any earlier one. It counts once it has a state.
pub fn register(conn: &Conn, system: &str, table: &str, key: &KeyShape) -> Result<Tables> {
    remove_where(conn, "system = $1 AND lower(table_name) = lower($2)", &[&system, &table])?;
    let id = conn.value(
        "INSERT INTO esa_mappings (system, table_name, key_columns) VALUES ($1, $2, $3) RETURNING id",
        &[&system, &table, &serde_json::to_string(key)?],
    )?;
    let tables = Tables::new(id, key.clone(), connection::schema(conn)?);
    tables.create(conn).map(|()| tables)
}

pub fn save_state(conn: &Conn, tables: &Tables, state: &MappingState) -> Result<()> {
    let sql = "UPDATE esa_mappings SET state = $2, key_columns = $3
               WHERE id = $1 AND (state, key_columns) IS DISTINCT FROM ($2, $3)";
    let (state, key) = (serde_json::to_string(state)?, serde_json::to_string(&tables.key)?);
    conn.execute(sql, &[&tables.id, &state, &key]).map(drop)
}

/// Forgets every system's links to a table that no longer exists.
pub fn forget_table(conn: &Conn, table: &str) -> Result<()> {
    remove_where(conn, OF_TABLE, &[&table])
}

/// Removes one of a system's mappings, and answers whether there was one. A transaction that locked a
/// second table could deadlock with the application.
pub fn detach_one(conn: &Conn, system: &str, table: Option<&str>) -> Result<bool> {
    let sql = "SELECT id FROM esa_mappings
               WHERE system = $1 AND ($2 IS NULL OR lower(table_name) = lower($2)) LIMIT 1";
    let Some(id) = conn.column::<i64>(sql, &[&system, &table])?.pop() else { return Ok(false) };
    remove_where(conn, "id = $1", &[&id]).map(|()| true)
}

/// Removes what a system has beside its mappings. Its lease stays, as the fence must never fall.
pub fn forget_system(conn: &Conn, system: &str) -> Result<()> {
    let sql = "WITH latches AS (DELETE FROM esa_latches WHERE application = $1),
                    runs AS (DELETE FROM esa_runs WHERE system = $1)
               DELETE FROM esa_systems WHERE name = $1";
    conn.execute(sql, &[&system]).map(drop)
}

pub fn remove_where(conn: &Conn, condition: &str, params: &[&dyn Param]) -> Result<()> {
    let sql = format!("DELETE FROM esa_mappings WHERE {condition} RETURNING id");
    for id in conn.column(&sql, params)? {
        let tables = Tables::new(id, KeyShape::default(), connection::schema(conn)?);
        capture::remove(conn, &tables)?;
        let Tables { links, queue, moves, .. } = &tables;
        conn.script(&format!(
            "DROP TABLE IF EXISTS {links}, {queue}, {moves}, {}, {}, {};
             DELETE FROM esa_notes WHERE mapping = {id};
             DELETE FROM esa_history WHERE mapping = {id}",
            tables.hidden(),
            tables.blocks(),
            tables.directory()
        ))?;
    }
    Ok(())
}
