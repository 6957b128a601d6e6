-- Every schema, table and sequence of the user's, with what role $1 has been granted on it directly.
WITH RECURSIVE schemas AS (
    SELECT * FROM pg_namespace WHERE nspname NOT LIKE 'pg\_%' AND nspname <> 'information_schema'
), objects (oid, kind, name, schema, acl) AS (
    SELECT oid, 'SCHEMA', quote_ident(nspname), nspname, nspacl FROM schemas
    UNION ALL
    SELECT c.oid, CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END, format('%I.%I', nspname, relname), nspname, relacl
    FROM pg_class c JOIN schemas s ON s.oid = relnamespace WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
), reads (source, view) AS (
    SELECT DISTINCT refobjid, ev_class FROM pg_depend JOIN pg_rewrite r ON r.oid = objid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND ev_type = '1' AND refobjid <> ev_class
), families (oid) AS (
    SELECT oid FROM pg_class WHERE relrowsecurity
    UNION SELECT inhrelid FROM families JOIN pg_inherits ON inhparent = families.oid
), secured (oid, is_skipped) AS (
    -- Row security does not reach into a materialized view, nor into a view that reads as an exempt owner.
    -- Nor does a parent's reach a view that names a partition.
    SELECT oid, false FROM families
    UNION
    SELECT v.oid, is_skipped OR v.relkind = 'm' OR t.relkind <> 'v' AND NOT t.relrowsecurity OR t.relrowsecurity
        AND (rolsuper OR rolbypassrls OR NOT t.relforcerowsecurity AND pg_has_role(v.relowner, t.relowner, 'USAGE'))
        AND NOT EXISTS (SELECT FROM pg_options_to_table(v.reloptions)
                        WHERE CASE option_name WHEN 'security_invoker' THEN option_value::boolean END)
    FROM secured JOIN reads ON source = secured.oid JOIN pg_class t ON t.oid = source
        JOIN pg_class v ON v.oid = view JOIN pg_roles o ON o.oid = v.relowner
), links (source, dependent) AS (
    SELECT inhparent, inhrelid FROM pg_inherits
    UNION
    TABLE reads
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
    'skips_row_security', oid IN (SELECT oid FROM secured WHERE is_skipped),
    'dependents', coalesce(dependents, '[]'),
    -- A revocation leaves a list of privileges behind, until a restore drops it. A restored
    -- database's extension is newer than the role.
    'was_never_granted', acl IS NULL AND (SELECT oid FROM pg_extension WHERE extname = 'pg_policy') < $1::regrole::oid)
FROM objects LEFT JOIN dependents USING (oid) LEFT JOIN column_writes USING (oid)
ORDER BY name
