-- Every schema, table and sequence of the user's, with what role $1 has been granted on it directly.
WITH schemas AS (
    SELECT * FROM pg_namespace WHERE nspname NOT LIKE 'pg\_%' AND nspname <> 'information_schema'
), objects (oid, kind, name, schema, acl) AS (
    SELECT oid, 'SCHEMA', quote_ident(nspname), nspname, nspacl FROM schemas
    UNION ALL
    SELECT c.oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, format('%I.%I', nspname, relname), nspname, relacl
    FROM pg_class c JOIN schemas s ON s.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
), links (source, dependent) AS (
    SELECT inhparent, inhrelid FROM pg_inherits
    UNION
    SELECT refobjid, ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_type = '1' AND refobjid <> ev_class
    UNION
    SELECT refobjid, objid FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
), dependents AS (
    SELECT source AS oid, json_agg(dependent::bigint) AS dependents FROM links GROUP BY source
), column_writes AS (
    SELECT DISTINCT attrelid AS oid FROM pg_attribute, aclexplode(attacl)
    WHERE attacl IS NOT NULL AND grantee = $1::regrole AND privilege_type IN ('INSERT', 'UPDATE')
)
SELECT json_build_object(
    'oid', oid::bigint, 'kind', kind, 'name', name, 'schema', schema,
    'held', ARRAY(SELECT privilege_type FROM aclexplode(acl) WHERE grantee = $1::regrole),
    'writes_columns', column_writes.oid IS NOT NULL,
    'dependents', coalesce(dependents, '[]'),
    -- A revocation leaves a list of privileges behind, until a restore drops it. A restored
    -- database's extension is newer than the role.
    'was_never_granted', acl IS NULL AND (SELECT oid FROM pg_extension WHERE extname = 'pg_policy') < $1::regrole::oid)
FROM objects LEFT JOIN dependents USING (oid) LEFT JOIN column_writes USING (oid)
ORDER BY name
