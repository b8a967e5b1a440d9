//! What PostgreSQL's catalog says of a user's table.

use anyhow::{Context, Result};
use esa_model::setting::SettingError;
use esa_model::table::{ColumnInfo, TableInfo};

use super::keys::{Form, KeyColumn, KeyShape};
use super::types::Type;
use super::wire::Conn;

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub ty: Type,
    /// Its type as SQL, without a length or scale: a cast to those would cut a value short.
    pub cast: String,
    /// Its whole type as SQL, if only the server can tell whether a value fits.
    pub trial: Option<String>,
    /// The sequence that numbers it, if esa may move that.
    pub sequence: Option<String>,
    /// No insert can set it.
    pub computed: bool,
}

#[derive(Clone, Debug)]
pub struct Table {
    pub info: TableInfo,
    pub oid: i64,
    /// Its name as SQL, with the schema.
    pub name: String,
    /// For each of `info.columns`.
    pub attributes: Vec<Attribute>,
    pub key: KeyShape,
    /// Or rules.
    pub has_foreign_triggers: bool,
    /// A foreign key passes its updates on to other rows.
    pub has_cascades: bool,
}

impl Table {
    pub fn position(&self, column: &str) -> Option<usize> {
        self.attributes.iter().position(|attribute| attribute.name == column)
    }
}

/// `schema.table`, or a table on the search path.
pub fn split(name: &str) -> (Option<&str>, &str) {
    name.split_once('.').map_or((None, name), |(schema, table)| (Some(schema), table))
}

/// A name that matches but for case will do, as it does in SQL without quotes. As a `name` it uses the
/// index, and may be cut short.
const TABLE: &str = "
    SELECT c.oid::bigint, format('%I.%I', n.nspname, c.relname), c.relkind = 'r',
           c.relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
           row_security_active(c.oid),
           c.relhasrules OR EXISTS (SELECT FROM pg_trigger
                   WHERE tgrelid = c.oid AND NOT tgisinternal AND tgname !~ '^esa_[0-9]+_'),
           EXISTS (SELECT FROM pg_constraint WHERE contype = 'f' AND c.oid IN (conrelid, confrelid))
           OR EXISTS (SELECT FROM pg_trigger AS t JOIN pg_proc AS p ON p.oid = tgfoid
                      WHERE NOT tgisinternal AND tgname !~ '^esa_[0-9]+_'
                        AND strpos(lower(prosrc), lower(c.relname)) > 0),
           EXISTS (SELECT FROM pg_constraint WHERE confrelid = c.oid AND confupdtype IN ('c', 'n', 'd'))
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
    WHERE c.relname IN ($2::name, lower($2)::name) AND c.relname::text IN ($2, lower($2))
      AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND CASE WHEN $1 IS NULL THEN pg_table_is_visible(c.oid)
               ELSE n.nspname::text IN ($1, lower($1)) END
    ORDER BY c.relname::text = $2 DESC, n.nspname::text = $1 DESC LIMIT 1";

/// Each column with the type under its domains and, for an array, with its elements' too.
const COLUMNS: &str = "
    WITH RECURSIVE layers (number, depth, type, modifier, in_array, in_domain) AS (
        SELECT attnum, 0, atttypid, atttypmod, false, false
        FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, depth + 1, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               greatest(modifier, typtypmod), in_array OR typtype != 'd', in_domain OR typtype = 'd'
        FROM layers JOIN pg_type AS t ON t.oid = type
        WHERE typtype = 'd' OR EXISTS (SELECT FROM pg_type WHERE oid = t.typelem AND typarray = t.oid)
    )
    SELECT DISTINCT ON (attnum)
           attnum::bigint AS number, attname::text AS name, modifier, in_array, in_domain,
           CASE WHEN base.typnamespace = 'pg_catalog'::regnamespace THEN base.typname::text
                WHEN base.typname = 'citext' THEN 'text' ELSE '' END AS base,
           CASE base.typtype WHEN 'e' THEN
               ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder)
           END AS labels,
           format_type(atttypid, -1) AS cast_to, format_type(atttypid, atttypmod) AS declared,
           nullif(attcollation, 0)::regcollation::text AS collated,
           attnotnull OR own.typnotnull AS not_null,
           atthasdef OR attidentity != '' OR own.typdefault IS NOT NULL AS has_default,
           attgenerated != '' AS computed, attidentity = 'a' AS always_numbered,
           counter.oid IS NOT NULL AS numbered,
           CASE WHEN seqincrement > 0 AND has_sequence_privilege(counter.oid, 'UPDATE')
                     AND has_sequence_privilege(counter.oid, 'SELECT')
                THEN counter.oid::regclass::text END AS sequence,
           (SELECT array_position(conkey, attnum) FROM pg_constraint
            WHERE conrelid = attrelid AND contype = 'p') AS in_key
    FROM pg_attribute
    JOIN layers ON number = attnum
    JOIN pg_type AS base ON base.oid = type
    JOIN pg_type AS own ON own.oid = atttypid
    LEFT JOIN LATERAL (
        SELECT seqrelid AS oid, seqincrement FROM pg_depend JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND refclassid = classid
          AND refobjid = attrelid AND refobjsubid = attnum
    ) AS counter ON true
    WHERE attrelid = $1::oid
    ORDER BY attnum, depth DESC";

pub fn describe(conn: &Conn, name: &str) -> Result<Option<Table>> {
    let Some(mut table) = without_columns(conn, name)? else { return Ok(None) };
    read_columns(conn, &mut table).map(|()| Some(table))
}

pub fn without_columns(conn: &Conn, name: &str) -> Result<Option<Table>> {
    let (schema, bare) = split(name);
    let Some(found) = conn.query(TABLE, &[&schema, &bare])?.pop() else { return Ok(None) };
    let is = |index: usize| found.try_get::<_, bool>(index);
    let refuse = |why: &str| Err(SettingError::new(&[], format!("`{name}` {why}")).into());
    if is(3)? {
        return refuse(
            "is partitioned or inherits, or is a part of such a table, \
             so a statement could change it without firing its triggers",
        );
    } else if !is(2)? {
        return refuse("is a view or a foreign table, whose changes cannot be captured");
    } else if is(4)? {
        return refuse(
            "has row-level security for esa's role, so hidden rows would count as deleted; \
             use a role that has BYPASSRLS",
        );
    }
    Ok(Some(Table {
        info: TableInfo {
            name: name.to_owned(),
            columns: Vec::new(),
            key: Vec::new(),
            reuses_keys: false,
            stands_alone: !is(5)? && !is(6)?,
        },
        oid: found.try_get(0)?,
        name: found.try_get(1)?,
        attributes: Vec::new(),
        key: KeyShape::default(),
        has_foreign_triggers: is(5)?,
        has_cascades: is(7)?,
    }))
}

pub fn described(conn: &Conn, name: &str) -> Result<Table> {
    describe(conn, name)?.with_context(|| gone(name))
}

pub fn gone(name: &str) -> String {
    format!("the table `{name}` has gone")
}

/// Has the rest of the transaction check the table's deferred keys after each statement.
pub fn check_at_once(conn: &Conn, table: &Table) -> Result<()> {
    let sql = "SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint
               WHERE $1::oid IN (conrelid, confrelid) AND condeferred AND contype != 't'
                 AND has_schema_privilege(connamespace, 'USAGE')";
    match conn.column::<String>(sql, &[&table.oid])?.join(", ").as_str() {
        "" => Ok(()),
        names => conn.script(&format!("SET CONSTRAINTS {names} IMMEDIATE")),
    }
}

fn read_columns(conn: &Conn, table: &mut Table) -> Result<()> {
    let mut key = Vec::new();
    for row in conn.query(COLUMNS, &[&table.oid])? {
        let is = |name: &str| row.try_get::<_, bool>(name);
        let base = match row.try_get("labels")? {
            Some(labels) => Type::Enum(labels),
            None => Type::built_in(row.try_get("base")?, row.try_get("modifier")?),
        };
        let ty = match (base, is("in_array")?) {
            (base, false) => base,
            (Type::Other | Type::Bytes, true) => Type::Other,
            (base, true) => Type::Array(Box::new(base)),
        };
        let (name, cast): (String, String) = (row.try_get("name")?, row.try_get("cast_to")?);
        if let Some(place) = row.try_get::<_, Option<i32>>("in_key")? {
            let form = match ty {
                Type::Int { .. } => Form::Integer,
                Type::Text { .. } | Type::Uuid | Type::Enum(_) | Type::Numeric(_) => Form::Plain,
                Type::Timestamp { zoned: true, .. } => Form::Instant,
                _ => Form::Other,
            };
            let cast = match row.try_get::<_, Option<&str>>("collated")? {
                Some(collation) => format!("{cast} COLLATE {collation}"),
                None => cast.clone(),
            };
            let number = row.try_get("number")?;
            key.push((place, KeyColumn { name: name.clone(), number, form, cast }));
            // `TRUNCATE … RESTART IDENTITY` starts the numbers again.
            table.info.reuses_keys |= is("numbered")?;
        }
        table.info.columns.push(ColumnInfo {
            name: name.clone(),
            kind: Some(ty.kind()),
            not_null: is("not_null")?,
            has_default: is("has_default")?,
            generated: is("computed")? || is("always_numbered")?,
        });
        let is_tried = is("in_domain")? || matches!(ty, Type::Other | Type::Jsonb | Type::Array(_));
        table.attributes.push(Attribute {
            name,
            ty,
            cast,
            trial: is_tried.then(|| row.try_get("declared")).transpose()?,
            sequence: row.try_get("sequence")?,
            computed: is("computed")?,
        });
    }
    key.sort_by_key(|(place, _)| *place);
    table.key = KeyShape(key.into_iter().map(|(_, column)| column).collect());
    table.info.key = table.key.names();
    Ok(())
}
