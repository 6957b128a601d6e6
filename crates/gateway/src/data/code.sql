-- The start of a query that follows code by name, through the catalogs' indexes. The rest of the query defines
-- `start`: one row with the statement's `text` or null, and the `names` and `oids` of the functions to begin with.
-- OFFSET 0 and IS TRUE keep the planner from starting at the wrong end, which would scan a catalog.
WITH RECURSIVE
code (source, language, names, oids) AS (
    SELECT NULL::text COLLATE "C", NULL::name, names, oids FROM start
    UNION
    SELECT lower(found.source), found.language,
           ARRAY(
               SELECT DISTINCT spelling::name
               FROM (SELECT regexp_split_to_table(found.source, $$(?:(?![A-Za-z0-9_$])[[:ascii:]])+$$)
                     UNION SELECT regexp_split_to_table(found.source, '["'']')) AS parts (part),
                    unnest(ARRAY[part, lower(part)]) AS spelling
               WHERE part !~ '^[0-9]*$'),
           -- An aggregate has no source, and depends on its functions instead.
           ARRAY(
               SELECT refobjid FROM pg_depend
               WHERE classid = 'pg_proc'::regclass AND objid = found.oid AND (refclassid = 'pg_proc'::regclass) IS TRUE)
    FROM code, LATERAL (
        SELECT 0::oid, text COLLATE "C", 'plpgsql'::name FROM start WHERE code.source IS NULL AND text IS NOT NULL
        UNION ALL
        SELECT p.oid,
               CASE WHEN is_compiled THEN '' ELSE pg_get_functiondef(p.oid) END COLLATE "C",
               -- Compiled code that returns a set may run SQL, as crosstab does. Other compiled code is taken as plain.
               CASE WHEN is_compiled AND (NOT proretset OR provolatile = 'i') THEN 'sql'
                    ELSE (SELECT lanname FROM pg_language WHERE oid = prolang) END
        -- Languages 12 and 13 are internal and C.
        FROM pg_proc p, LATERAL (SELECT prolang IN (12, 13)) AS kind (is_compiled)
        WHERE p.oid = ANY (ARRAY(
            SELECT oid FROM (SELECT unnest(code.oids) UNION ALL SELECT oid FROM pg_proc WHERE proname = ANY (code.names)
                             OFFSET 0) AS called (oid)
            WHERE oid >= 16384))
    ) AS found (oid, source, language)
),
words AS MATERIALIZED (
    SELECT DISTINCT unnest(names) AS word FROM code WHERE source IS NOT NULL
),
