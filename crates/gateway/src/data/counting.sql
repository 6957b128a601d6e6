-- This session's locks and counters. A subtransaction that is rolled back loses its locks, but not its counts.
WITH locked AS (
    SELECT relation AS oid, array_agg(mode) AS modes
    FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation'
    GROUP BY relation
), indexed AS (
    SELECT indrelid AS oid, sum(pg_stat_get_xact_numscans(indexrelid)) AS scans
    FROM pg_index
    WHERE indrelid >= 16384
    GROUP BY indrelid
), counted AS (
    SELECT oid, relnamespace, relname, relkind, relfilenode,
           ARRAY[pg_stat_get_xact_tuples_inserted(oid),
                 pg_stat_get_xact_tuples_updated(oid),
                 pg_stat_get_xact_tuples_deleted(oid)] AS rows,
           pg_stat_get_xact_numscans(oid) + coalesce(indexed.scans, 0) AS scans,
           pg_stat_get_xact_blocks_fetched(oid) AS blocks
    FROM pg_class LEFT JOIN indexed USING (oid)
    WHERE relkind IN ('r', 'f', 'm', 'v', 'S') AND relpersistence <> 't' AND oid >= 16384
    UNION ALL
    -- These catalogs show data or statements. The planner uses them too, so only a lock means a read.
    SELECT oid, relnamespace, relname, relkind, relfilenode, '{0,0,0}', 0, 0
    FROM pg_class
    WHERE relname IN ('pg_statistic', 'pg_statistic_ext_data', 'pg_largeobject', 'pg_stat_activity') AND oid < 16384
)
SELECT json_build_object(
    'is_counting', current_setting('track_counts')::boolean,
    'dropped', ARRAY(
        SELECT oid::bigint FROM locked
        WHERE NOT EXISTS (SELECT FROM pg_class WHERE oid = locked.oid) ORDER BY oid),
    'tables', coalesce(json_object_agg(c.oid, json_build_object(
        'name', n.nspname || '.' || c.relname,
        'kind', c.relkind,
        'file', c.relfilenode::bigint,
        'rows', c.rows,
        'scans', c.scans,
        'blocks', c.blocks,
        'locks', ARRAY(SELECT DISTINCT unnest(l.modes) ORDER BY 1))), '{}'))
FROM counted c
JOIN pg_namespace n ON n.oid = c.relnamespace
LEFT JOIN locked l ON l.oid = c.oid
WHERE c.rows <> '{0,0,0}' OR c.scans > 0 OR c.blocks > 0 OR l.oid IS NOT NULL
