-- Where the server's history stands, for the table $1.
SELECT json_build_object(
    'oldest_open', pg_snapshot_xmin(pg_current_snapshot())::text::numeric,
    'first_unended', pg_snapshot_xmax(pg_current_snapshot())::text::numeric,
    'epoch', concat_ws('/',
        -- A failover or a restored backup can give out an ID for the second time.
        extract(epoch FROM pg_postmaster_start_time()),
        $1::oid,
        -- A partition that is attached brings old rows along.
        (SELECT sum(hashtextextended(p.oid || ':' || p.relfilenode, 0)) FROM pg_class p
            WHERE p.oid = $1::oid OR p.oid IN (SELECT relid FROM pg_partition_tree($1::oid))),
        -- Another column can take a column's name, and a label of an enum can be renamed.
        (SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE a.attrelid = $1::oid),
        (SELECT sum(e.xmin::text::bigint) FROM pg_enum e)),
    'is_empty', NOT EXISTS (SELECT FROM {rows}),
    'estimate', (SELECT reltuples FROM pg_class WHERE oid = $1::oid))
