-- Whether a write may do what no rollback takes back. This goes after unnamed.sql; $1 has the bare names of the
-- `tables` that it may write and of the `functions` that it calls.
given AS MATERIALIZED (
    SELECT * FROM json_to_record($1::json) AS given (tables name[], functions name[])
),
-- A write goes on to children, through foreign keys that act, and to whatever a view or a rule names.
reached (oid) AS (
    SELECT oid FROM pg_class WHERE relname = ANY ((SELECT tables FROM given)::name[])
    UNION
    SELECT unnest(ARRAY(
        SELECT inhrelid FROM pg_inherits WHERE inhparent = reached.oid
        UNION ALL
        SELECT conrelid FROM pg_constraint
        WHERE oid = ANY (ARRAY(
                SELECT objid FROM pg_depend
                WHERE refclassid = 'pg_class'::regclass AND refobjid = reached.oid
                  AND (classid = 'pg_constraint'::regclass) IS TRUE))
          AND confrelid = reached.oid AND (confdeltype IN ('c', 'n', 'd') OR confupdtype IN ('c', 'n', 'd'))
        UNION ALL
        SELECT refobjid FROM pg_depend
        WHERE classid = 'pg_rewrite'::regclass AND (refclassid = 'pg_class'::regclass) IS TRUE
          AND objid = ANY (ARRAY(SELECT oid FROM pg_rewrite WHERE ev_class = reached.oid))))
    FROM reached
),
-- A relation's triggers, rules, policies, defaults and constraints depend on it, and on the functions that they call.
attached AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (ARRAY(TABLE reached)) AND deptype IN ('a', 'i')
),
start AS MATERIALIZED (
    SELECT NULL::text AS text, functions AS names, ARRAY(TABLE unnamed) AS oids
    FROM given
),
called AS MATERIALIZED (
    SELECT p.oid, proname, probin, prorettype, (SELECT lanname FROM pg_language WHERE oid = prolang)
    FROM pg_proc p
    WHERE provolatile = 'v' AND oid = ANY (ARRAY(
        SELECT unnest(oids) FROM code
        UNION SELECT oid FROM pg_proc WHERE proname = ANY (ARRAY(SELECT unnest(names) FROM code))))
)
SELECT json_build_object(
    'is_outside',
        EXISTS (SELECT FROM pg_class WHERE oid = ANY (ARRAY(TABLE reached)) AND relkind = 'f')
        OR EXISTS (SELECT FROM code WHERE source ~ $$\mexecute\M|u&"|\w""$$)
        OR EXISTS (
            SELECT FROM called
            WHERE CASE WHEN oid >= 16384
                       THEN lanname NOT IN ('sql', 'plpgsql') AND coalesce(probin, '') !~
                            '^\$libdir/(autoinc|insert_username|moddatetime|pgcrypto|tcn|uuid-ossp)$'
                       ELSE prorettype NOT IN ('trigger'::regtype, 'tsm_handler'::regtype) AND proname !~
                            '^(clock_timestamp|currval|gen_random_uuid|lastval|nextval|pg_(try_)?advisory_xact_lock.*)$'
                            AND proname !~ '^(pg_notify|pg_sleep.*|random.*|set_config|timeofday|timezone|uuidv.)$' END),
    'tables', ARRAY(
        SELECT DISTINCT relname FROM pg_class
        WHERE relname = ANY (ARRAY(TABLE words)) AND relkind IN ('r', 'p', 'v', 'f') AND oid >= 16384))
