SELECT json_strip_nulls(json_build_object(
    'table', c.oid::regclass,
    'comment', obj_description(c.oid, 'pg_class'),
    'estimated_rows', CASE WHEN c.relkind <> 'v' AND c.reltuples >= 0 THEN c.reltuples::bigint END,
    'columns', (
        SELECT coalesce(json_agg(json_build_object(
            'name', attname,
            'type', format_type(atttypid, atttypmod),
            'nullable', NOT attnotnull,
            'default', CASE WHEN attidentity <> '' THEN 'identity' ELSE pg_get_expr(adbin, adrelid) END,
            'comment', col_description(attrelid, attnum)) ORDER BY attnum), '[]')
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'constraints', ARRAY(
        SELECT pg_get_constraintdef(oid) FROM pg_constraint
        WHERE conrelid = c.oid AND contype <> 'n' ORDER BY conname),
    'referenced_by', ARRAY(
        SELECT conrelid::regclass || ': ' || pg_get_constraintdef(oid) FROM pg_constraint
        WHERE confrelid = c.oid AND conparentid = 0 ORDER BY conname),
    'indexes', ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1)))
FROM pg_class c
WHERE c.oid = $1::oid AND c.relkind IN ('r', 'p', 'v', 'm', 'f')
  AND (has_any_column_privilege(c.oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(c.oid, 'DELETE'))
