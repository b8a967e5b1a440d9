-- One document for each table of the schemas in the JSON array $1, or of all if that is empty.
SELECT json_build_object(
    'oid', c.oid::bigint,
    'schema', n.nspname,
    'table', c.relname,
    'partitioned', c.relkind = 'p',
    'key', coalesce((
        SELECT (
            SELECT json_agg(a.attname ORDER BY k.place)
            FROM unnest(i.indkey) WITH ORDINALITY k (number, place)
            JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.number
            WHERE k.place <= i.indnkeyatts)
        FROM pg_index i
        WHERE i.indrelid = c.oid AND i.indisunique AND i.indisvalid
            AND i.indpred IS NULL AND i.indexprs IS NULL
            AND NOT EXISTS (
                SELECT FROM pg_attribute a
                WHERE a.attrelid = c.oid AND NOT a.attnotnull
                    AND a.attnum = ANY (i.indkey[0:i.indnkeyatts - 1]))
        ORDER BY i.indisprimary DESC, i.indnkeyatts, i.indkey::text
        LIMIT 1), '[]'),
    'filtered', row_security_active(c.oid),
    'reachable', has_schema_privilege(n.oid, 'USAGE'),
    'readable', has_column_privilege(c.oid, 'xmin', 'SELECT'),
    'may_insert', has_any_column_privilege(c.oid, 'INSERT'),
    'may_update', has_any_column_privilege(c.oid, 'UPDATE'),
    'may_delete', has_table_privilege(c.oid, 'DELETE'))
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
    AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND ($1::jsonb = '[]' OR $1::jsonb ? n.nspname::text)
    -- The database may be the store of another esa.
    AND NOT (c.relname ~ '^esa_' AND n.oid IN (SELECT relnamespace FROM pg_class WHERE relname = 'esa_leases'))
ORDER BY n.nspname, c.relname
