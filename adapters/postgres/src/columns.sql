-- One document for each column of the table $1 that the role may read.
WITH RECURSIVE layers (number, depth, type, modifier, is_array, in_domain) AS (
    SELECT attnum, 0, atttypid, atttypmod, false, false
    FROM pg_attribute
    WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
    UNION ALL
    -- From a domain to its base type, and from an array to its elements.
    SELECT l.number, l.depth + 1,
        CASE t.typtype WHEN 'd' THEN t.typbasetype ELSE t.typelem END,
        CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE l.modifier END,
        l.is_array OR t.typtype <> 'd',
        l.in_domain OR t.typtype = 'd'
    FROM layers l
    JOIN pg_type t ON t.oid = l.type
    WHERE t.typtype = 'd' OR (NOT l.is_array AND EXISTS (SELECT FROM pg_type e WHERE e.oid = t.typelem AND e.typarray = t.oid))
)
SELECT json_build_object(
    'name', a.attname,
    'type', json_build_object(
        'name', CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typnamespace = 'pg_catalog'::regnamespace THEN t.typname ELSE '' END,
        -- The server's locale decides how `money` is spelled, and how many decimals it keeps.
        'modifier', CASE t.oid WHEN 'money'::regtype THEN scale(0::money::numeric) ELSE l.modifier END,
        'point', coalesce(substring(1.5::money::text FROM '1([^0-9]+)5'), '.'),
        'is_array', l.is_array),
    'declared', format_type(a.atttypid, a.atttypmod),
    'base', format_type(CASE WHEN l.is_array THEN t.typarray ELSE t.oid END, -1),
    'in_domain', l.in_domain,
    'comparable', t.typtype <> 'b' OR pg_type_is_visible(t.oid),
    'bytewise', getdatabaseencoding() = 'UTF8' AND coalesce((
        SELECT CASE o.collprovider
            WHEN 'd' THEN (
                SELECT b.datcollate IN ('C', 'POSIX') AND coalesce(to_json(b) ->> 'datlocprovider', 'c') = 'c'
                FROM pg_database b WHERE b.datname = current_database())
            ELSE o.collprovider = 'c' AND o.collcollate IN ('C', 'POSIX') END
        FROM pg_collation o WHERE o.oid = a.attcollation), false),
    'not_null', a.attnotnull,
    'generated', a.attgenerated <> '',
    'default', CASE WHEN a.attidentity <> '' THEN format('nextval(%L)', s.oid::regclass) ELSE x.default_sql END,
    'identity', a.attidentity <> '',
    'sequence', CASE WHEN a.attidentity <> '' OR x.default_sql ~ '^nextval[(]''([^'']|'''')*''::regclass[)]$'
        THEN s.oid::regclass::text END,
    'may_advance', coalesce(has_sequence_privilege(s.oid, 'SELECT') AND has_sequence_privilege(s.oid, 'UPDATE'), false),
    'may_draw', coalesce(has_sequence_privilege(s.oid, 'USAGE, UPDATE'), true),
    -- The bits say: for each row, before, insert.
    'triggered', EXISTS (SELECT FROM pg_trigger g WHERE g.tgrelid = a.attrelid AND g.tgtype & 7 = 7 AND g.tgenabled <> 'D'),
    'may_insert', has_column_privilege(a.attrelid, a.attnum, 'INSERT'),
    'may_update', has_column_privilege(a.attrelid, a.attnum, 'UPDATE'))
FROM (SELECT DISTINCT ON (number) * FROM layers ORDER BY number, depth DESC) l
JOIN pg_attribute a ON a.attrelid = $1::oid AND a.attnum = l.number
JOIN pg_type t ON t.oid = l.type
JOIN pg_type declared ON declared.oid = a.atttypid
LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
CROSS JOIN LATERAL (SELECT coalesce(pg_get_expr(d.adbin, d.adrelid), pg_get_expr(declared.typdefaultbin, 0))) x (default_sql)
LEFT JOIN LATERAL (
    SELECT q.seqrelid
    FROM pg_depend p JOIN pg_sequence q ON q.seqrelid = p.objid
    WHERE p.classid = 'pg_class'::regclass AND p.refclassid = 'pg_class'::regclass
        AND p.refobjid = a.attrelid AND p.refobjsubid = a.attnum AND p.deptype = 'i'
    UNION ALL
    SELECT q.seqrelid
    FROM pg_depend p JOIN pg_sequence q ON q.seqrelid = p.refobjid
    WHERE p.classid = 'pg_attrdef'::regclass AND p.objid = d.oid AND p.refclassid = 'pg_class'::regclass
    LIMIT 1) s (oid) ON true
WHERE has_column_privilege(a.attrelid, a.attnum, 'SELECT')
ORDER BY a.attnum
