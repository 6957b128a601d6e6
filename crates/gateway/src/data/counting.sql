WITH locked AS (
    SELECT relation AS oid, bool_or(mode = 'AccessExclusiveLock') AS exclusively
    FROM pg_locks
    WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    GROUP BY relation
), counted AS (
    SELECT oid, relnamespace, relname, relkind,
           ARRAY[pg_stat_get_xact_tuples_inserted(oid),
                 pg_stat_get_xact_tuples_updated(oid),
                 pg_stat_get_xact_tuples_deleted(oid)] AS rows
    FROM pg_class
    WHERE relkind IN ('r', 'f') AND relpersistence <> 't' AND oid >= 16384
)
SELECT json_build_object(
    'is_counting', current_setting('track_counts')::boolean,
    'tables', coalesce(json_object_agg(c.oid, json_build_object(
        'name', n.nspname || '.' || c.relname,
        'rows', c.rows,
        'is_foreign', c.relkind = 'f',
        'is_exclusively_locked', coalesce(l.exclusively, false))), '{}'))
FROM counted c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN locked l ON l.oid = c.oid
WHERE c.rows <> '{0,0,0}' OR l.oid IS NOT NULL
