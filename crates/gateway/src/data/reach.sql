-- What the code that may have run could have done. This goes after unnamed.sql; $1 is a `Start` of reach.rs.
locked AS MATERIALIZED (
    SELECT DISTINCT relation AS oid FROM pg_locks
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384
),
-- A relation's triggers, rules, policies, defaults and constraints depend on it, and on the functions that they call.
attached AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY (ARRAY(TABLE locked)) AND deptype IN ('a', 'i')
    UNION
    SELECT 'pg_class'::regclass, oid FROM locked
),
start AS MATERIALIZED (
    SELECT code AS text, functions AS names, ARRAY(TABLE unnamed) AS oids
    FROM json_to_record($1::json) AS given (code text, functions name[])
),
opaque AS MATERIALIZED (
    SELECT EXISTS (
        SELECT FROM code
        WHERE language NOT IN ('sql', 'plpgsql')
           OR source ~ $$\m(execute|query_to_xml\w*|ts_stat|ts_rewrite)\M|u&"|\w""$$
    ) AS is_opaque
)
SELECT json_build_object(
    'may_lose_locks', is_opaque OR EXISTS (
        SELECT FROM code WHERE regexp_replace(source, $$raise\s+exception$$, '', 'g') ~ $$\mexception\M$$),
    'may_delete', is_opaque OR EXISTS (SELECT FROM words WHERE word = 'delete') OR EXISTS (
        SELECT FROM pg_rewrite WHERE ev_class = ANY (ARRAY(TABLE locked)) AND ev_type <> '1'))
FROM opaque
