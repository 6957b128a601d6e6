-- The functions that can run without any text naming them. This goes after code.sql; the rest of the query defines
-- `attached`: the `classid` and `objid` of each object that may call some.
unnamed (oid) AS (
    SELECT unnest(ARRAY(
        SELECT refobjid FROM pg_depend d
        WHERE d.classid = a.classid AND d.objid = a.objid AND (refclassid = 'pg_proc'::regclass) IS TRUE))
    FROM attached a
    -- Any statement may use an operator, a cast or a domain's check.
    UNION SELECT oprcode FROM pg_operator WHERE oid >= 16384
    UNION SELECT castfunc FROM pg_cast WHERE oid >= 16384
    UNION SELECT unnest(ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE classid = 'pg_constraint'::regclass AND objid = k.oid AND (refclassid = 'pg_proc'::regclass) IS TRUE))
    FROM pg_constraint k WHERE contypid >= 16384
),
