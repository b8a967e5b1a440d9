//! Finds what esa's role lacks for a mapping, before a run stumbles over it.

use anyhow::{Result, ensure};
use esa_model::mapping::{Deletes, Mapping};
use esa_model::table::Layout;

use super::catalog::{self, Table};
use super::open;
use super::wire::Conn;

/// On the schema of the bookkeeping, wherever that is or would be, and for the triggers' language.
const GENERAL: &str = "
    SELECT 'CREATE ON SCHEMA ' || coalesce(home::regnamespace::text, 'public')
    FROM coalesce((SELECT relnamespace FROM pg_class WHERE relname = 'esa_format' AND pg_table_is_visible(oid)),
                  (SELECT oid FROM pg_namespace WHERE nspname = current_schema())) AS home
    WHERE has_schema_privilege(home, 'CREATE') IS NOT TRUE
    UNION ALL
    SELECT 'USAGE ON LANGUAGE plpgsql' WHERE NOT has_language_privilege('plpgsql', 'USAGE')";

/// For the table `$1`, its columns `$2`, and the rights `$3`. An insert draws from the sequences of
/// the defaults, and moves those of the columns that it sets.
const ON_TABLE: &str = "
    WITH columns AS (
        SELECT attnum, attname::text = ANY ($2) AND attgenerated = '' AND attidentity != 'a' AS is_set
        FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
    ), sequences (sequence, needed) AS (
        SELECT refobjid, 'USAGE' FROM pg_attrdef AS d JOIN pg_depend ON objid = d.oid
        WHERE adrelid = $1::oid AND classid = 'pg_attrdef'::regclass AND refclassid = 'pg_class'::regclass
        UNION
        SELECT objid, unnest(ARRAY['SELECT', 'UPDATE']) FROM pg_depend JOIN columns ON attnum = refobjsubid
        WHERE refobjid = $1::oid AND classid = 'pg_class'::regclass AND refclassid = classid AND is_set
    )
    SELECT 'USAGE ON SCHEMA ' || relnamespace::regnamespace FROM pg_class
    WHERE oid = $1::oid AND NOT has_schema_privilege(relnamespace, 'USAGE')
    UNION ALL
    SELECT string_agg(needed, ', ') || ' ON ' || $4 FROM unnest($3) AS needed
    WHERE NOT CASE WHEN needed IN ('INSERT', 'UPDATE')
        THEN coalesce((SELECT bool_and(has_column_privilege($1::oid, attnum, needed)) FROM columns WHERE is_set), true)
        ELSE has_table_privilege($1::oid, needed) END
    HAVING count(*) > 0
    UNION ALL
    SELECT string_agg(needed, ', ' ORDER BY needed) || ' ON SEQUENCE ' || sequence::regclass
    FROM sequences JOIN pg_sequence ON seqrelid = sequence
    WHERE 'INSERT' = ANY ($3) AND NOT has_sequence_privilege(seqrelid, needed)
    GROUP BY sequence";

pub fn check(conn: &Conn, layout: &Layout, mapping: &Mapping) -> Result<()> {
    let role = conn.row(
        "SELECT quote_ident(current_user),
                pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean",
        &[],
    )?;
    let (role, is_read_only): (&str, bool) = (role.try_get(0)?, role.try_get(1)?);
    ensure!(
        !is_read_only,
        "the database is read-only for {role}, and a sync keeps its links there"
    );
    let mut missing: Vec<String> = conn.column(GENERAL, &[])?;
    let table = catalog::describe(conn, &layout.table)?;
    if let Some(table) = &table {
        missing.extend(on_table(conn, table, layout, mapping)?);
    }
    for (_, children) in layout.children() {
        let writes = mapping.direction.pulls().then_some(["INSERT", "UPDATE", "DELETE"]);
        let needed: Vec<&str> =
            ["SELECT", "TRIGGER"].into_iter().chain(writes.into_iter().flatten()).collect();
        let (table, layout) =
            (catalog::described(conn, &children.table)?, crate::children::layout(children));
        let columns: Vec<&str> = open::definitions(&layout).map(|(name, _)| name).collect();
        missing.extend(
            conn.column::<String>(ON_TABLE, &[&table.oid, &columns, &needed, &table.name])?,
        );
    }
    let grants: String =
        missing.iter().map(|right| format!("\n  GRANT {right} TO {role};")).collect();
    ensure!(
        missing.is_empty(),
        "esa's role lacks privileges to sync `{}`; have their owner run:{grants}",
        layout.table
    );

    let Some(table) = table else { return open::new_name(conn, layout).map(drop) };
    if let Some((column, _)) =
        open::definitions(layout).find(|(name, _)| table.position(name).is_none())
    {
        let sql = "SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = $1::oid";
        ensure!(
            conn.value::<bool>(sql, &[&table.oid])?,
            "only the owner of `{}` can add the column `{column}`, and that is not {role}",
            layout.table
        );
    }
    Ok(())
}

fn on_table(conn: &Conn, table: &Table, layout: &Layout, mapping: &Mapping) -> Result<Vec<String>> {
    let pulls = mapping.direction.pulls();
    let needs = [
        ("SELECT", true),
        ("INSERT", mapping.creates_rows()),
        ("UPDATE", pulls),
        ("DELETE", pulls && mapping.deletes == Deletes::Propagate),
        ("TRIGGER", true),
    ];
    let needed: Vec<&str> = needs.iter().filter(|need| need.1).map(|need| need.0).collect();
    let columns: Vec<&str> = open::definitions(layout).map(|(name, _)| name).collect();
    conn.column(ON_TABLE, &[&table.oid, &columns, &needed, &table.name])
}
