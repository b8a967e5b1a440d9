-- One document for each foreign key of the table $1.
SELECT json_build_object(
    'name', f.conname,
    'target', f.confrelid::bigint,
    'pairs', json_agg(json_build_array(own.attname, other.attname) ORDER BY own.attnum),
    -- Otherwise equal values could be spelled differently, and a column would not give the target's ID.
    'alike', bool_and(
        (own.atttypid, own.atttypmod) = (other.atttypid, other.atttypmod)
        OR ARRAY[own.atttypid, other.atttypid] <@ '{int2,int4,int8}'::regtype[]::oid[]
        OR ARRAY[own.atttypid, other.atttypid] <@ '{text,varchar}'::regtype[]::oid[]))
FROM pg_constraint f
CROSS JOIN unnest(f.conkey, f.confkey) k (own, other)
JOIN pg_attribute own ON own.attrelid = f.conrelid AND own.attnum = k.own
JOIN pg_attribute other ON other.attrelid = f.confrelid AND other.attnum = k.other
WHERE f.conrelid = $1::oid AND f.contype = 'f'
GROUP BY f.oid, f.conname, f.confrelid
ORDER BY f.conname
