-- Completes what locks and counters have shown of a statement; $1 is a `Seen` of touched.rs.
WITH RECURSIVE
seen AS MATERIALIZED (
    SELECT * FROM json_to_record($1::json) AS seen (
        read oid[], scanned oid[], written oid[], sequences oid[], targets text[], functions text[],
        code text, has_failed boolean, has_lost_locks boolean)
),
lineage (oid, ancestor) AS (
    SELECT oid, oid FROM unnest((SELECT scanned || written FROM seen)) AS oid
    UNION
    SELECT lineage.oid, inhparent FROM lineage JOIN pg_inherits ON inhrelid = ancestor
),
targets AS MATERIALIZED (
    SELECT ancestor AS oid FROM lineage WHERE oid IN (SELECT unnest(written) FROM seen)
    UNION
    SELECT c.oid FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE (SELECT has_failed FROM seen) AND nspname || '.' || relname IN (SELECT unnest(targets) FROM seen)
),
-- A foreign key's check shows nobody the row that it finds.
checked AS (
    SELECT oid FROM lineage WHERE ancestor IN (
        SELECT confrelid FROM pg_constraint WHERE contype = 'f' AND conrelid IN (TABLE targets)
        UNION ALL
        SELECT conrelid FROM pg_constraint WHERE contype = 'f' AND confrelid IN (TABLE targets))
),
routines AS MATERIALIZED (
    SELECT p.oid, lower(proname) AS word, nspname || '.' || proname AS name, lanname
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace JOIN pg_language l ON l.oid = prolang
    WHERE p.oid >= 16384 AND lanname NOT IN ('c', 'internal')
),
-- The code that may have run, followed by name.
code (source, language) AS (
    SELECT lower(code) COLLATE "C", 'plpgsql'::name FROM seen WHERE code IS NOT NULL
    UNION
    SELECT lower(pg_get_functiondef(oid)) COLLATE "C", lanname FROM routines
    WHERE name IN (SELECT unnest(functions) FROM seen)
       OR oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid IN (TABLE targets))
    UNION
    SELECT lower(pg_get_functiondef(oid)) COLLATE "C", lanname
    FROM code, LATERAL (SELECT DISTINCT regexp_split_to_table(source, '[^a-z0-9_$]+') AS word) AS used
    JOIN routines USING (word)
),
words AS MATERIALIZED (
    SELECT DISTINCT regexp_split_to_table(source, '[^a-z0-9_$]+') AS word FROM code
),
-- An error takes its subtransaction's locks with it, and FOR SHARE locks as a foreign key's check does.
locks AS MATERIALIZED (
    SELECT EXISTS (
        SELECT FROM code, seen
        WHERE has_failed OR language NOT IN ('sql', 'plpgsql') OR NOT current_setting('track_counts')::boolean
           OR regexp_replace(source, 'raise\s+exception', '', 'g')
              ~ '\m(exception|for\s+(no\s+)?(key\s+)?(update|share))\M'
    ) AS may_mislead
),
-- Views and foreign tables have no counters, so then whatever the code names is taken as read.
named AS (
    SELECT c.oid FROM pg_class c
    WHERE (SELECT may_mislead FROM locks) AND relkind IN ('r', 'p', 'f', 'm', 'v')
      AND (lower(relname) IN (TABLE words) OR relname ~ '[^A-Za-z0-9_$]'
           AND EXISTS (SELECT FROM code WHERE strpos(source, lower(relname)) > 0))
      AND (relkind IN ('v', 'f') OR c.oid IN (SELECT unnest(scanned) FROM seen)
           OR c.oid IN (SELECT inhparent FROM pg_inherits JOIN pg_foreign_table ON ftrelid = inhrelid)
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
    SELECT oid FROM found JOIN pg_class USING (oid) WHERE relkind = 'm'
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
          AND refclassid = classid AND refobjid IN (TABLE targets))
)
SELECT json_build_object(
    'has_unknown',
        (SELECT may_mislead FROM locks) AND 'execute' IN (TABLE words)
            AND ((SELECT has_lost_locks FROM seen) OR EXISTS (SELECT FROM pg_foreign_table)
                 OR NOT current_setting('track_counts')::boolean)
        -- What a function read for a materialized view left no trace here.
        OR EXISTS (
            SELECT FROM pg_class c
            JOIN pg_rewrite r ON ev_class = c.oid
            JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_proc'::regclass
            JOIN pg_proc p ON p.oid = refobjid
            WHERE c.oid IN (TABLE sources) AND provolatile <> 'i' AND p.oid IN (SELECT oid FROM routines)
              AND EXISTS (SELECT FROM sources JOIN pg_class USING (oid) WHERE relkind = 'm')),
    'relations', ARRAY(
        SELECT json_build_object('name', nspname || '.' || relname, 'role', role, 'parents', ARRAY(
            WITH RECURSIVE parents (oid) AS (
                SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid
                UNION
                SELECT inhparent FROM parents JOIN pg_inherits ON inhrelid = parents.oid)
            SELECT nspname || '.' || relname
            FROM parents JOIN pg_class USING (oid) JOIN pg_namespace n ON n.oid = relnamespace ORDER BY 1))
        FROM listed JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid >= 16384
           OR relname IN ('pg_statistic', 'pg_statistic_ext_data', 'pg_largeobject', 'pg_stat_activity')))
