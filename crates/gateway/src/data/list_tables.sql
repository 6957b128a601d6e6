WITH found AS (
    SELECT relname AS name,
           CASE relkind WHEN 'v' THEN 'view' WHEN 'm' THEN 'materialized view'
                        WHEN 'f' THEN 'foreign table' WHEN 'p' THEN 'partitioned table'
                        ELSE 'table' END AS kind,
           -- Until it is analysed, a table has no estimate.
           CASE WHEN relkind <> 'v' AND reltuples >= 0 THEN reltuples::bigint END AS estimated_rows,
           obj_description(oid, 'pg_class') AS comment
    FROM pg_class
    WHERE relnamespace = $1::oid AND relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
      AND (has_any_column_privilege(oid, 'SELECT, INSERT, UPDATE') OR has_table_privilege(oid, 'DELETE'))
)
SELECT json_build_object(
    'schema', (SELECT nspname FROM pg_namespace WHERE oid = $1::oid),
    'tables', (SELECT coalesce(json_agg(page), '[]')
               FROM (SELECT * FROM found ORDER BY name LIMIT $2::bigint) AS page),
    'truncated', (SELECT count(*) > $2::bigint FROM found))
