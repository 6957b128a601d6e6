-- This session's locks, and the counters of what it has locked. A subtransaction that is rolled back loses its locks,
-- but not its counts, so if $1 is true every relation's counters are looked at.
WITH locked AS MATERIALIZED (
    SELECT relation AS oid, array_agg(DISTINCT mode ORDER BY mode) AS modes
    FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation'
    GROUP BY relation
), used AS MATERIALIZED (
    SELECT oid FROM pg_class
    WHERE $1 AND oid >= 16384 AND pg_stat_get_xact_numscans(oid) + pg_stat_get_xact_blocks_fetched(oid) > 0
), relations AS MATERIALIZED (
    SELECT oid, relnamespace, relname, relkind, relfilenode, relpersistence, relispartition FROM pg_class
    WHERE oid = ANY (ARRAY(
        SELECT oid FROM locked UNION TABLE used
        UNION SELECT indrelid FROM pg_index WHERE indexrelid = ANY (ARRAY(TABLE used))))
), counted AS (
    SELECT c.*,
           ARRAY[pg_stat_get_xact_tuples_inserted(oid),
                 pg_stat_get_xact_tuples_updated(oid),
                 pg_stat_get_xact_tuples_deleted(oid)] AS rows,
           pg_stat_get_xact_numscans(oid) + (
               SELECT coalesce(sum(pg_stat_get_xact_numscans(indexrelid)), 0) FROM pg_index WHERE indrelid = c.oid) AS scans,
           pg_stat_get_xact_blocks_fetched(oid) AS blocks
    FROM relations c
    WHERE relkind IN ('r', 'f', 'm', 'v', 'S') AND relpersistence <> 't' AND oid >= 16384
    UNION ALL
    -- These catalogs show data or statements. The planner uses them too, so only a lock means a read.
    SELECT c.*, '{0,0,0}', 0, 0
    FROM relations c
    WHERE relname IN ('pg_statistic', 'pg_statistic_ext_data', 'pg_largeobject', 'pg_stat_activity') AND oid < 16384
)
SELECT json_build_object(
    'is_counting', current_setting('track_counts')::boolean,
    'dropped', ARRAY(SELECT oid::bigint FROM locked EXCEPT SELECT oid::bigint FROM relations ORDER BY 1),
    'catalog_writes', (
        SELECT sum(pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid)
                   + pg_stat_get_xact_tuples_deleted(oid))
        FROM unnest('{pg_attrdef, pg_attribute, pg_class, pg_constraint, pg_depend, pg_foreign_table, pg_index,
                      pg_inherits, pg_policy, pg_rewrite, pg_sequence, pg_shdepend, pg_trigger, pg_type}'::regclass[]) AS oid),
    'sizes_declared_at', (SELECT extract(epoch FROM creation_time)::text FROM pg_cursors WHERE name = 'pg_policy_sizes'),
    'tables', coalesce(json_object_agg(c.oid, json_build_object(
        'name', (SELECT nspname FROM pg_namespace WHERE oid = c.relnamespace) || '.' || c.relname,
        'kind', c.relkind,
        'root', CASE WHEN c.relispartition THEN pg_partition_root(c.oid)::oid::bigint END,
        'file', c.relfilenode::bigint,
        'rows', c.rows,
        'scans', c.scans,
        'blocks', c.blocks,
        'locks', coalesce(l.modes, '{}'))), '{}'))
FROM counted c
LEFT JOIN locked l ON l.oid = c.oid
