//! Triggers that record what an application changes, once for each statement.
//!
//! They run with esa's rights, and only append to the queue and the moves. So they wait for no run,
//! and no run's write can make the application's transaction fail to serialise on their account.

use anyhow::{Context, Result};

use super::bell::RING;
use super::catalog::Table;
use super::children::ChildTable;
use super::keys::Form;
use super::mappings::Tables;
use super::wire::{Conn, literal};
use crate::sql::join;

/// Each event, and the transition tables that its trigger gets.
const EVENTS: [(&str, &str); 4] = [
    ("insert", "REFERENCING NEW TABLE AS new_rows"),
    ("update", "REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows"),
    ("delete", "REFERENCING OLD TABLE AS old_rows"),
    ("truncate", ""),
];

/// The application queues behind a statement that waits to lock its table, so the wait is short. It
/// outlasts the second after which autovacuum gives way.
pub const BRIEFLY: &str = "SET LOCAL lock_timeout = '1500ms'";

/// A setting that names the mapping whose own writes these are.
const UNSEEN: &str = "esa.unseen";

fn function(tables: &Tables, name: &str) -> String {
    format!("{}.esa_capture_{name}()", tables.schema)
}

/// An update adds each row's two versions to the transition tables together, so their positions pair
/// them. A row trigger could do so only at a price for every row, or by a condition on the key, which
/// would keep the application from retyping it. They are grouped and not joined, because the plan
/// that is cached for one row has to serve for a million.
fn body(tables: &Tables) -> String {
    let Tables { id, queue, moves, key, .. } = tables;
    let (of_row, next) = (key.of_any_type("r"), Tables::next(moves));
    // A subquery is evaluated once for the statement, and only if a row needs it.
    let step = format!("(SELECT {next})");
    let is_deferrable =
        "(SELECT condeferrable FROM pg_constraint WHERE conrelid = TG_RELID AND contype = 'p')";
    let has_key = join(&key.0, " AND ", |_, column| {
        let name = literal(&column.name);
        format!("EXISTS (SELECT FROM pg_attribute WHERE attrelid = TG_RELID AND attname = {name})")
    });
    let types = join(&key.0, ", ", |_, column| column.cast.replace(['\n', '\r'], " "));
    let exists = |table: &str| format!("to_regclass({}) IS NOT NULL", literal(table));
    let (has_queue, has_moves) = (exists(queue), exists(moves));
    format!(
        "
#variable_conflict use_column
-- Made for a key of: {types}
DECLARE
    changed bigint;
BEGIN
    IF current_setting('{UNSEEN}', true) = '{id}' AND session_user = current_user AND pg_trigger_depth() = 1
        OR NOT ({has_queue} AND {has_moves})
    THEN
        RETURN NULL;
    END IF;{RING}
    IF TG_OP = 'TRUNCATE' THEN
        INSERT INTO {moves} (step) VALUES ({step});
    ELSIF NOT ({has_key}) THEN
        -- A key column was renamed or dropped: have the next run compare everything.
        INSERT INTO {queue} DEFAULT VALUES;
    ELSIF TG_OP = 'DELETE' THEN
        INSERT INTO {moves} (step, was) SELECT {step}, {of_row} FROM old_rows AS r WHERE {of_row} IS NOT NULL;
    ELSE
        INSERT INTO {queue} (key) SELECT {of_row} FROM new_rows AS r;
        IF TG_OP = 'UPDATE' THEN
            -- Most updates change no key, which is quick to see unless they are too large for memory.
            GET DIAGNOSTICS changed = ROW_COUNT;
            IF changed <= 250000 THEN
                IF ARRAY(SELECT {of_row} FROM old_rows AS r) = ARRAY(SELECT {of_row} FROM new_rows AS r) THEN
                    RETURN NULL;
                END IF;
            END IF;
            -- Rows move one by one, and a cascade may move one twice. Under a deferrable key they
            -- move all at once, as they can trade places.
            INSERT INTO {moves} (step, was, becomes)
            SELECT CASE WHEN {is_deferrable} THEN {step} ELSE {next} END, min(was), min(becomes)
            FROM (SELECT row_number() OVER (), {of_row}, NULL FROM old_rows AS r
                  UNION ALL
                  SELECT row_number() OVER (), NULL, {of_row} FROM new_rows AS r) AS versions (n, was, becomes)
            GROUP BY n HAVING min(was) != min(becomes) ORDER BY n;
        END IF;
    END IF;
    RETURN NULL;
END
"
    )
}

/// Runs `work`, whose statements this mapping's triggers ignore. Only esa's own role is heeded.
pub fn unseen<T>(conn: &Conn, tables: &Tables, work: impl FnOnce() -> Result<T>) -> Result<T> {
    conn.script(&format!("SET LOCAL {UNSEEN} = '{}'", tables.id))?;
    let result = work()?;
    conn.script(&format!("SET LOCAL {UNSEEN} = ''")).map(|()| result)
}

/// One table's triggers.
pub struct Watch<'a> {
    /// Starts with the mapping's number, and names them and their function.
    pub name: String,
    pub table: &'a Table,
    pub body: String,
}

fn watches_of<'a>(tables: &Tables, table: &'a Table, children: &'a [ChildTable]) -> Vec<Watch<'a>> {
    let own = Watch { name: tables.id.to_string(), table, body: body(tables) };
    [own].into_iter().chain(children.iter().map(|children| children.capture(tables))).collect()
}

/// The mapping's trigger functions, as SQL.
fn installed(conn: &Conn, tables: &Tables) -> Result<Vec<String>> {
    let sql = "SELECT oid::regprocedure::text FROM pg_proc
               WHERE pronamespace = $1::regnamespace AND proname >= $2::name AND proname < ($2 || '~')::name
                 AND proname ~ ($2 || '(_|$)')";
    conn.column(sql, &[&tables.schema, &format!("esa_capture_{}", tables.id)])
}

/// Whether the tables have exactly the triggers that they need. If not, changes may have been missed.
pub fn is_current(
    conn: &Conn,
    tables: &Tables,
    table: &Table,
    children: &[ChildTable],
) -> Result<bool> {
    let sql = "SELECT count(*) = $4
                      AND bool_and(tgrelid = $2::oid AND tgenabled IN ('O', 'A') AND prosrc = $3)
               FROM pg_trigger JOIN pg_proc AS p ON p.oid = tgfoid WHERE tgfoid = to_regprocedure($1)";
    for Watch { name, table, body } in watches_of(tables, table, children) {
        if !conn.value::<bool>(
            sql,
            &[&function(tables, &name), &table.oid, &body, &(EVENTS.len() as i64)],
        )? {
            return Ok(false);
        }
    }
    Ok(installed(conn, tables)?.len() == 1 + children.len())
}

/// Whether any of the triggers is still on this table. Dropping a table drops them.
pub fn watches(conn: &Conn, tables: &Tables, table: &Table) -> Result<bool> {
    let sql = "SELECT EXISTS (SELECT FROM pg_trigger
                              WHERE tgfoid = to_regprocedure($1) AND tgrelid = $2::oid)";
    conn.value(sql, &[&function(tables, &tables.id.to_string()), &table.oid])
}

pub fn install(conn: &Conn, tables: &Tables, table: &Table, children: &[ChildTable]) -> Result<()> {
    remove(conn, tables)?;
    watches_of(tables, table, children)
        .iter()
        .try_for_each(|watch| install_one(conn, tables, watch))
}

fn install_one(
    conn: &Conn,
    tables: &Tables,
    Watch { name: id, table, body }: &Watch,
) -> Result<()> {
    let (function, name) = (function(tables, id), &table.name);
    let is_plain = tables.key.0.iter().all(|part| matches!(part.form, Form::Integer | Form::Plain));
    let spelling = match is_plain {
        true => "",
        false => {
            "SET DateStyle = ISO SET IntervalStyle = postgres SET TimeZone = 'UTC'
             SET extra_float_digits = 3 SET bytea_output = hex"
        }
    };
    let triggers = join(EVENTS, ";\n", |_, (event, transitions)| {
        format!(
            "CREATE TRIGGER esa_{id}_{event} AFTER {event} ON {name} {transitions}
             FOR EACH STATEMENT EXECUTE FUNCTION {function}"
        )
    });
    // The right to execute is checked when a trigger is created, and not when it fires.
    conn.script(&format!(
        "CREATE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
             SET search_path = pg_catalog, pg_temp SET jit = off {spelling} AS {};
         REVOKE ALL ON FUNCTION {function} FROM PUBLIC;
         {triggers}",
        literal(body)
    ))
    .with_context(|| format!("cannot add triggers to `{}`", table.info.name))
}

/// Through their function, because only a table's owner may drop a trigger by name.
pub fn remove(conn: &Conn, tables: &Tables) -> Result<()> {
    let drops = join(installed(conn, tables)?, "", |_, function| {
        format!("; DROP FUNCTION {function} CASCADE")
    });
    conn.script(&format!("{BRIEFLY}{drops}"))
}
