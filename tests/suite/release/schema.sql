-- One line for each fact about the extension's objects. pg_dump would show none of them.
WITH
extension AS (SELECT * FROM pg_extension WHERE extname = 'pg_policy'),
home AS (SELECT * FROM pg_namespace WHERE nspname = 'pg_policy'),
relations AS (SELECT * FROM pg_class WHERE relnamespace = (SELECT oid FROM home)),
functions AS (SELECT * FROM pg_proc WHERE pronamespace = (SELECT oid FROM home)),
columns AS (
    SELECT *, row_number() OVER (PARTITION BY attrelid ORDER BY attnum) AS place FROM pg_attribute
    WHERE attrelid IN (SELECT oid FROM relations) AND attnum > 0 AND NOT attisdropped),
members AS (
    SELECT classid, objid FROM pg_depend
    WHERE refclassid = 'pg_extension'::regclass AND refobjid = (SELECT oid FROM extension)
      AND deptype = 'e'),
rights (object, acl) AS (
    SELECT 'schema', coalesce(nspacl, acldefault('n', nspowner)) FROM home
    UNION ALL SELECT oid::regclass::text, coalesce(relacl, acldefault('r', relowner)) FROM relations
    UNION ALL SELECT attrelid::regclass || '.' || attname, attacl FROM columns
    UNION ALL SELECT oid::regprocedure::text, coalesce(proacl, acldefault('f', proowner)) FROM functions
    -- pg_dump writes only what differs from these. pg_upgrade drops those that equal the default.
    UNION ALL SELECT 'initially, ' || pg_describe_object(classoid, objoid, objsubid), initprivs
    FROM pg_init_privs, extension,
        acldefault(CASE classoid WHEN 'pg_proc'::regclass THEN 'f' ELSE 'r' END::"char", extowner) AS usual
    WHERE (classoid, objoid) IN (TABLE members) AND NOT (initprivs @> usual AND initprivs <@ usual))

SELECT 'version ' || extversion FROM extension
UNION ALL
SELECT 'member ' || pg_describe_object(classid, objid, 0) FROM members
UNION ALL
SELECT format('dumped %s %s', marked::regclass, condition)
FROM extension, unnest(extconfig, extcondition) AS mark (marked, condition)
UNION ALL
SELECT format('right on %s: %s', object, unnest(acl)) FROM rights
UNION ALL
SELECT format('comment on %s: %s', pg_describe_object(classoid, objoid, objsubid), description)
FROM pg_description WHERE (classoid, objoid) IN (TABLE members)
UNION ALL
SELECT format('%s owned by %s', pg_get_functiondef(oid), proowner::regrole) FROM functions
UNION ALL
SELECT format('relation %s %s', oid::regclass, ROW(relkind, relpersistence, relowner::regrole,
    reloptions, relrowsecurity, relforcerowsecurity, relreplident))
FROM relations
UNION ALL
SELECT format('column %s.%s %s', attrelid::regclass, attname, ROW(place,
    format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity,
    attgenerated, attstorage, attcompression, attstattarget, pg_get_expr(adbin, adrelid),
    -- The server gives each column a version of its own.
    ARRAY(SELECT option FROM unnest(attoptions) AS option WHERE option !~ '^pg_attver=')))
FROM columns LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION ALL
SELECT pg_get_indexdef(oid) FROM relations WHERE relkind = 'i'
UNION ALL
SELECT format('constraint %s on %s: %s', conname, conrelid::regclass, pg_get_constraintdef(oid))
FROM pg_constraint WHERE connamespace = (SELECT oid FROM home)
UNION ALL
SELECT format('%s, enabled %s', pg_get_triggerdef(oid), tgenabled)
FROM pg_trigger WHERE tgrelid IN (SELECT oid FROM relations) AND NOT tgisinternal
UNION ALL
-- A view's query is a rule.
SELECT pg_get_ruledef(oid) FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM relations)
UNION ALL
SELECT format('policy %s', p) FROM pg_policies p WHERE schemaname = 'pg_policy'
UNION ALL
SELECT format('type %s %s', oid::regtype, ROW(typtype, typbasetype::regtype, typnotnull, typdefault,
    ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)))
FROM pg_type t WHERE typnamespace = (SELECT oid FROM home)
