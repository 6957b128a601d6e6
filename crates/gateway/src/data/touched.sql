-- Completes what locks and counters have shown of a statement. This goes after code.sql; $1 is a `Seen` of touched.rs.
-- Sets pass through ARRAY(), so that each catalog is read by an index.
seen AS MATERIALIZED (
    SELECT * FROM json_to_record($1::json) AS seen (
        read oid[], scanned oid[], written oid[], sequences oid[], targets text[], functions name[],
        code text, has_failed boolean, has_lost_locks boolean)
),
lineage (oid, ancestor) AS (
    SELECT oid, oid FROM unnest((SELECT scanned || written FROM seen)) AS oid
    UNION
    SELECT oid, unnest(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = ancestor)) FROM lineage
),
targets AS MATERIALIZED (
    SELECT ancestor AS oid FROM lineage WHERE oid IN (SELECT unnest(written) FROM seen)
    UNION
    SELECT unnest(ARRAY(
        SELECT c.oid FROM pg_class c
        WHERE relnamespace = n.oid AND relname = substr(target, length(nspname) + 2)::name))
    FROM unnest((SELECT targets FROM seen)) AS target JOIN pg_namespace n ON starts_with(target, nspname || '.')
),
-- A foreign key's check shows nobody the row that it finds.
checked AS (
    SELECT oid FROM lineage WHERE ancestor IN (
            SELECT confrelid FROM pg_constraint WHERE contype = 'f' AND conrelid = ANY (ARRAY(TABLE targets)))
        OR EXISTS (
            SELECT FROM pg_constraint WHERE contype = 'f' AND conrelid = ancestor AND confrelid IN (TABLE targets) OFFSET 0)
),
start AS MATERIALIZED (
    SELECT code AS text, functions AS names,
           ARRAY(SELECT tgfoid FROM pg_trigger WHERE tgrelid = ANY (ARRAY(TABLE targets))) AS oids
    FROM seen
),
-- An error takes its subtransaction's locks with it, and FOR SHARE locks as a foreign key's check does.
locks AS MATERIALIZED (
    SELECT EXISTS (
        SELECT FROM code, seen
        WHERE source <> '' AND (
            has_failed OR language NOT IN ('sql', 'plpgsql') OR NOT current_setting('track_counts')::boolean
            OR regexp_replace(source, $$raise\s+exception$$, '', 'g')
               ~ $$\m(exception|for\s+(no\s+)?(key\s+)?(update|share))\M$$)
    ) AS may_mislead
),
-- Views and foreign tables have no counters, so then whatever the code names is taken as read.
named AS (
    SELECT c.oid FROM pg_class c
    WHERE (SELECT may_mislead FROM locks) AND relkind IN ('r', 'p', 'f', 'm', 'v')
      AND relname = ANY (ARRAY(TABLE words))
      AND (relkind IN ('v', 'f') OR c.oid IN (SELECT unnest(scanned) FROM seen)
           OR EXISTS (SELECT FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid WHERE inhparent = c.oid OFFSET 0)
           OR NOT current_setting('track_counts')::boolean)
),
found AS MATERIALIZED (
    SELECT unnest(read) AS oid FROM seen
    UNION
    (SELECT unnest(scanned) FROM seen EXCEPT TABLE checked)
    UNION
    -- These functions read no relation, so they leave no lock.
    SELECT 'pg_stat_activity'::regclass FROM words
    WHERE word IN ('pg_stat_get_activity', 'pg_stat_get_backend_activity', 'pg_stat_statements')
),
-- Reading a materialized view, or a view whose locks are gone, counts as reading its definition.
sources (oid) AS (
    SELECT oid FROM named
    UNION
    SELECT oid FROM pg_class WHERE oid = ANY (ARRAY(TABLE found)) AND relkind = 'm'
    UNION
    SELECT unnest(ARRAY(
        SELECT (regexp_matches(ev_action::text, ':relid ([0-9]+)', 'g'))[1]::oid FROM pg_rewrite
        WHERE ev_class = sources.oid AND ev_type = '1'
        UNION ALL
        SELECT inhrelid FROM pg_inherits WHERE inhparent = sources.oid))
    FROM sources
),
listed AS (
    SELECT oid, 'read' AS role FROM (TABLE found UNION TABLE sources) AS read
    UNION ALL
    SELECT unnest(written), 'written' FROM seen
    UNION ALL
    SELECT oid, 'sequence' FROM unnest((SELECT sequences FROM seen)) AS oid
    WHERE NOT EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND objid = oid AND deptype IN ('a', 'i')
          AND (refclassid = classid) IS TRUE AND refobjid IN (TABLE targets) OFFSET 0)
)
SELECT json_build_object(
    'has_unknown',
        (SELECT may_mislead FROM locks) AND 'execute' IN (TABLE words)
            AND ((SELECT has_lost_locks FROM seen) OR EXISTS (SELECT FROM pg_foreign_table)
                 OR NOT current_setting('track_counts')::boolean)
        -- What a function read for a materialized view left no trace here.
        OR EXISTS (SELECT FROM pg_class WHERE oid = ANY (ARRAY(TABLE sources)) AND relkind = 'm') AND EXISTS (
            SELECT FROM pg_proc
            WHERE provolatile <> 'i' AND prolang NOT IN (12, 13) AND oid = ANY (ARRAY(
                SELECT refobjid FROM pg_depend
                WHERE classid = 'pg_rewrite'::regclass AND (refclassid = 'pg_proc'::regclass AND refobjid >= 16384) IS TRUE
                  AND objid = ANY (ARRAY(SELECT oid FROM pg_rewrite WHERE ev_class = ANY (ARRAY(TABLE sources))))))),
    'relations', ARRAY(
        SELECT json_build_object('name', name, 'role', role, 'parents', ARRAY(
            WITH RECURSIVE parents (oid) AS (
                SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
                UNION
                SELECT unnest(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = parents.oid)) FROM parents)
            SELECT (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) || '.' || relname
            FROM pg_class WHERE oid = ANY (ARRAY(TABLE parents)) ORDER BY 1))
        FROM listed, LATERAL (
            SELECT oid, relname, (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) || '.' || relname AS name
            FROM pg_class WHERE oid = listed.oid OFFSET 0) AS c
        WHERE c.oid >= 16384
           OR relname IN ('pg_statistic', 'pg_statistic_ext_data', 'pg_largeobject', 'pg_stat_activity')))
