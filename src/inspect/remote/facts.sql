-- What a plan leaves out. Run after EXPLAIN, in its transaction; $1 is the text and $2 the plan.
-- Sets pass through ARRAY(), so that each catalog is read by an index and the JIT compiler stays out.
-- OFFSET 0 and IS TRUE keep the planner from starting at the wrong end, which would scan a catalog.
WITH RECURSIVE
given (text) AS MATERIALIZED (
    SELECT ($1::pg_catalog.text || ' ' || $2::pg_catalog.text) COLLATE pg_catalog."C"
),
-- Whatever could be a name: each word, and whatever lies between quotes, which the plan escapes.
words (word) AS MATERIALIZED (
    SELECT DISTINCT spelling::pg_catalog.name
    FROM (SELECT pg_catalog.regexp_split_to_table(text, $$(?:(?![A-Za-z0-9_$])[[:ascii:]])+$$) FROM given
          UNION SELECT pg_catalog.regexp_split_to_table(text, $$\\?"$$) FROM given
          UNION SELECT pg_catalog.regexp_split_to_table(text, '[''.]') FROM given) AS parts (part),
         pg_catalog.unnest(ARRAY[part, pg_catalog.lower(part)]) AS spelling
    WHERE part !~ '^[0-9]*$'
),
-- EXPLAIN keeps its locks, so they list the views and parents that a plan has lost.
locked AS MATERIALIZED (
    SELECT c.oid, c.relkind,
           pg_catalog.bool_or(l.mode = 'AccessShareLock') AS is_read,
           pg_catalog.bool_or(l.mode = 'RowShareLock') AS is_locked,
           pg_catalog.bool_or(l.mode = 'RowExclusiveLock') AS is_written
    FROM pg_catalog.pg_locks l,
         LATERAL (SELECT oid, relkind, relname FROM pg_catalog.pg_class WHERE oid = l.relation OFFSET 0) AS c
    WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation'
      AND c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S', 't')
      -- This query has locked these itself.
      AND (c.oid >= '16384' OR c.relname IN (SELECT word FROM words) OR c.relname NOT IN (
          'pg_aggregate', 'pg_attrdef', 'pg_attribute', 'pg_cast', 'pg_class', 'pg_constraint',
          'pg_depend', 'pg_index', 'pg_inherits', 'pg_locks', 'pg_namespace', 'pg_operator', 'pg_proc',
          'pg_rewrite', 'pg_trigger', 'pg_type'))
    GROUP BY c.oid, c.relkind
),
-- Partitions and foreign keys, which a write reaches only when it runs. `key` is the foreign key that leads there.
steps (oid, key) AS (
    SELECT oid, '0'::pg_catalog.oid FROM locked WHERE is_written
    UNION
    SELECT next.* FROM steps, LATERAL (
        SELECT inhrelid, '0'::pg_catalog.oid FROM pg_catalog.pg_inherits
        WHERE inhparent = steps.oid AND (SELECT relispartition FROM pg_catalog.pg_class WHERE oid = inhrelid)
        UNION ALL
        SELECT k.conrelid, k.oid FROM pg_catalog.pg_constraint k
        WHERE k.oid = ANY (ARRAY(
                SELECT objid FROM pg_catalog.pg_depend
                WHERE refclassid = 'pg_catalog.pg_class'::pg_catalog.regclass::pg_catalog.oid AND refobjid = steps.oid
                  AND (classid = 'pg_catalog.pg_constraint'::pg_catalog.regclass::pg_catalog.oid) IS TRUE))
          AND k.confrelid = steps.oid AND (k.confdeltype IN ('c', 'n', 'd') OR k.confupdtype IN ('c', 'n', 'd'))
          -- Not the copy that each partition of the child has.
          AND (SELECT conrelid = k.conrelid FROM pg_catalog.pg_constraint WHERE oid = k.conparentid) IS NOT FALSE
        OFFSET 0) AS next
),
reached AS MATERIALIZED (
    SELECT DISTINCT oid FROM steps
),
cascades AS MATERIALIZED (
    SELECT confrelid, conrelid, confdeltype, confupdtype, confkey, conkey FROM pg_catalog.pg_constraint
    WHERE oid = ANY (ARRAY(SELECT key FROM steps))
),
-- Reading a materialized view counts as reading what its definition reads.
sources (oid) AS (
    SELECT oid FROM locked WHERE relkind = 'm' AND is_read
    UNION
    SELECT pg_catalog.unnest(ARRAY(
        SELECT (pg_catalog.regexp_matches(ev_action::pg_catalog.text, ':relid ([0-9]+)', 'g'))[1]::pg_catalog.oid
        FROM pg_catalog.pg_rewrite WHERE ev_class = sources.oid AND ev_type = '1'
        UNION ALL
        SELECT inhrelid FROM pg_catalog.pg_inherits WHERE inhparent = sources.oid))
    FROM sources
),
listed AS MATERIALIZED (
    SELECT DISTINCT oid FROM pg_catalog.unnest(ARRAY(
        SELECT oid FROM locked UNION ALL SELECT oid FROM reached UNION ALL SELECT oid FROM sources)) AS oid
),
lineage (oid, ancestor) AS (
    SELECT oid, oid FROM listed
    UNION
    SELECT oid, pg_catalog.unnest(ARRAY(SELECT inhparent FROM pg_catalog.pg_inherits WHERE inhrelid = ancestor))
    FROM lineage
),
named AS MATERIALIZED (
    SELECT c.oid, c.relname, c.relkind, c.relispartition, c.reltuples, c.relrowsecurity,
           pg_catalog.concat(
               CASE WHEN n.oid = pg_catalog.pg_my_temp_schema() THEN 'pg_temp' ELSE n.nspname END,
               '.', c.relname) AS name
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    WHERE c.oid = ANY (ARRAY(SELECT ancestor FROM lineage))
),
-- Those that hold for every row at every moment, and compare as their columns do.
unique_keys AS MATERIALIZED (
    SELECT indrelid, pg_catalog.array_agg(attname) AS columns
    FROM (SELECT * FROM pg_catalog.pg_index
          WHERE indrelid = ANY (ARRAY(SELECT oid FROM locked WHERE is_written)) OFFSET 0) AS indexes
    CROSS JOIN pg_catalog.generate_series(0, indnkeyatts - 1) AS place
    LEFT JOIN LATERAL (
        SELECT attname, attcollation FROM pg_catalog.pg_attribute
        WHERE attrelid = indrelid AND attnum = indkey[place] OFFSET 0) AS key_column ON true
    WHERE indisunique AND indisvalid AND indimmediate AND indpred IS NULL AND NOT indisexclusion
    GROUP BY indexrelid, indrelid
    HAVING pg_catalog.bool_and((attcollation = indcollation[place]) IS TRUE)
),
-- A write to one of these may lead to others that no plan shows.
writing_more (oid) AS MATERIALIZED (
    SELECT oid FROM pg_catalog.pg_class
    WHERE oid = ANY (ARRAY(SELECT oid FROM reached)) AND (relhasrules OR relkind NOT IN ('r', 'p'))
    UNION ALL
    SELECT tgrelid FROM pg_catalog.pg_trigger
    WHERE tgrelid = ANY (ARRAY(SELECT oid FROM reached)) AND tgfoid >= '16384' AND tgenabled <> 'D'
    UNION ALL
    SELECT confrelid FROM cascades
    WHERE (SELECT pg_catalog.bool_or(attgenerated <> '') FROM pg_catalog.pg_attribute
           WHERE attrelid = confrelid AND attnum = ANY (confkey))
    UNION ALL
    SELECT relation
    FROM (SELECT adrelid, adbin FROM pg_catalog.pg_attrdef WHERE adrelid = ANY (ARRAY(SELECT oid FROM reached))
          UNION ALL
          SELECT conrelid, conbin FROM pg_catalog.pg_constraint WHERE conrelid = ANY (ARRAY(SELECT oid FROM reached))
         ) AS expressions (relation, tree),
         pg_catalog.regexp_matches(tree::pg_catalog.text, ':(?:funcid|opfuncid) ([0-9]+)', 'g') AS found
    -- Language 13 is C, and such a function without arguments is a generator like uuid_generate_v4().
    WHERE (SELECT oid >= '16384' AND provolatile = 'v' AND (prolang <> '13' OR pronargs > 0)
           FROM pg_catalog.pg_proc WHERE oid = found[1]::pg_catalog.oid)
),
-- Stored expressions name each function that they call by its OID.
stored (source, tree) AS (
    SELECT 'view', ev_action::pg_catalog.text FROM pg_catalog.pg_rewrite
    WHERE ev_class = ANY (ARRAY(SELECT oid FROM locked WHERE relkind = 'v')) AND ev_type = '1'
    UNION ALL
    SELECT 'default', adbin::pg_catalog.text FROM pg_catalog.pg_attrdef
    WHERE adrelid = ANY (ARRAY(SELECT oid FROM locked WHERE is_written))
),
stored_calls AS MATERIALIZED (
    SELECT DISTINCT source, found[1]::pg_catalog.oid AS oid
    FROM stored, pg_catalog.regexp_matches(tree, ':(?:funcid|opfuncid|aggfnoid|winfnoid) ([0-9]+)', 'g') AS found
),
functions AS MATERIALIZED (
    SELECT oid, proname, pronamespace, provolatile, proargtypes, proargdefaults FROM pg_catalog.pg_proc
    WHERE oid = ANY (ARRAY(
        SELECT oid FROM stored_calls
        UNION ALL
        SELECT oid FROM pg_catalog.pg_proc WHERE proname = ANY (ARRAY(TABLE words))
        UNION ALL
        -- A name that is spelt with an escape is not among the words.
        SELECT oid FROM pg_catalog.pg_proc
        WHERE (SELECT $1 ~* '""|u&"' OR $2 ~ $$\\[^"]|\\"\\"$$)
          AND oid >= '16384' AND proname::pg_catalog.text ~ '[^A-Za-z0-9_$]'))
),
-- An aggregate always claims to be immutable, and an argument's default or cast runs with the call.
volatile_within AS MATERIALIZED (
    SELECT f.oid FROM functions f JOIN pg_catalog.pg_aggregate ON aggfnoid::pg_catalog.oid = f.oid
    WHERE f.oid >= '16384' AND (
        SELECT pg_catalog.bool_or(p.provolatile = 'v') FROM pg_catalog.pg_proc p
        WHERE p.oid = ANY (ARRAY[
            aggtransfn, aggfinalfn, aggcombinefn, aggserialfn, aggdeserialfn,
            aggmtransfn, aggminvtransfn, aggmfinalfn]::pg_catalog.oid[]))
    UNION ALL
    SELECT f.oid
    FROM functions f, pg_catalog.regexp_matches(
        f.proargdefaults::pg_catalog.text, ':(?:funcid|opfuncid) ([0-9]+)', 'g') AS found
    WHERE f.oid >= '16384' AND f.proargdefaults IS NOT NULL
      AND (SELECT provolatile FROM pg_catalog.pg_proc WHERE oid = found[1]::pg_catalog.oid) = 'v'
    UNION ALL
    SELECT oid FROM functions
    WHERE oid >= '16384' AND proargtypes::pg_catalog.oid[] && ARRAY(SELECT oid FROM volatile_types)
),
-- Types whose casts or checks are volatile, and those that are built from them.
volatile_types (oid) AS (
    SELECT casttarget FROM pg_catalog.pg_cast
    WHERE oid >= '16384' AND (SELECT provolatile FROM pg_catalog.pg_proc WHERE oid = castfunc) = 'v'
    UNION
    SELECT contypid
    FROM pg_catalog.pg_constraint, pg_catalog.regexp_matches(
        conbin::pg_catalog.text, ':(?:funcid|opfuncid) ([0-9]+)', 'g') AS found
    WHERE contypid >= '16384'
      AND (SELECT provolatile FROM pg_catalog.pg_proc WHERE oid = found[1]::pg_catalog.oid) = 'v'
    UNION
    SELECT CASE WHEN d.objsubid = 0 THEN d.objid
                ELSE (SELECT reltype FROM pg_catalog.pg_class WHERE oid = d.objid) END
    FROM volatile_types t, LATERAL (
        SELECT objid, objsubid FROM pg_catalog.pg_depend
        WHERE refclassid = 'pg_catalog.pg_type'::pg_catalog.regclass::pg_catalog.oid AND refobjid = t.oid
          AND (classid = refclassid OR objsubid > 0)
        OFFSET 0) AS d
)
SELECT pg_catalog.json_build_object(
    'database', pg_catalog.current_database(),
    'has_standard_strings', pg_catalog.current_setting('standard_conforming_strings') = 'on',
    'reads_all_stats', pg_catalog.pg_has_role('pg_read_all_stats', 'USAGE'),
    'has_unknown_source', EXISTS (
        SELECT FROM pg_catalog.pg_proc
        -- Languages 12 and 13 are internal and C.
        WHERE provolatile <> 'i' AND prolang NOT IN ('12', '13') AND oid = ANY (ARRAY(
            SELECT refobjid FROM pg_catalog.pg_depend
            WHERE classid = 'pg_catalog.pg_rewrite'::pg_catalog.regclass::pg_catalog.oid
              AND (refclassid = 'pg_catalog.pg_proc'::pg_catalog.regclass::pg_catalog.oid AND refobjid >= '16384') IS TRUE
              AND objid = ANY (ARRAY(
                  SELECT oid FROM pg_catalog.pg_rewrite WHERE ev_class = ANY (ARRAY(SELECT oid FROM sources))))
            OFFSET 0))
        OFFSET 0),
    'sequences', ARRAY(
        SELECT pg_catalog.concat(nspname, '.', relname)
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
        WHERE EXISTS (SELECT FROM words WHERE word IN ('nextval', 'setval', 'currval'))
          AND relname = ANY (ARRAY(TABLE words)) AND relkind = 'S' AND relpersistence <> 't'
          AND (pg_catalog.pg_table_is_visible(c.oid) OR nspname IN (TABLE words))
          AND NOT EXISTS (
              SELECT FROM pg_catalog.pg_depend
              WHERE classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid AND deptype IN ('a', 'i')
                AND refobjid = ANY (ARRAY(SELECT ancestor FROM lineage JOIN reached USING (oid))) OFFSET 0)),
    'relations', ARRAY(
        SELECT pg_catalog.json_build_object(
            'name', name,
            'bare_name', relname,
            'is_visible', pg_catalog.pg_table_is_visible(oid),
            'kind', named.relkind,
            'is_partition', relispartition,
            'is_read', is_read IS TRUE OR oid = ANY (ARRAY(SELECT oid FROM sources)),
            'is_locked', is_locked IS TRUE,
            'is_written', is_written IS TRUE,
            'rows', CASE WHEN named.relkind = 'p' THEN 0
                         WHEN reltuples > 0 THEN reltuples::pg_catalog.int8
                         ELSE pg_catalog.pg_stat_get_live_tuples(oid) END,
            'may_write_more', oid = ANY (ARRAY(SELECT oid FROM writing_more)),
            'unique_keys', ARRAY(SELECT pg_catalog.to_json(columns) FROM unique_keys WHERE indrelid = oid),
            'skips_row_security', is_guarded IS TRUE AND NOT relrowsecurity,
            'parents', COALESCE(parents, '{}'))
        FROM listed JOIN named USING (oid) LEFT JOIN locked USING (oid) LEFT JOIN (
            SELECT lineage.oid, pg_catalog.array_agg(name ORDER BY name) AS parents,
                   pg_catalog.bool_or(pg_catalog.row_security_active(ancestor)) AS is_guarded
            FROM lineage JOIN named ON named.oid = ancestor
            WHERE ancestor <> lineage.oid GROUP BY lineage.oid) AS ancestry USING (oid)),
    'foreign_keys', ARRAY(
        SELECT pg_catalog.json_build_object(
            'parent', (SELECT name FROM named WHERE oid = confrelid),
            'child', (SELECT name FROM named WHERE oid = conrelid),
            'deletes', confdeltype = 'c',
            'updates_on_delete', confdeltype IN ('n', 'd'),
            'updates_on_update', confupdtype IN ('c', 'n', 'd'),
            'keys', ARRAY(
                SELECT attname FROM pg_catalog.pg_attribute
                WHERE attrelid = confrelid AND attnum = ANY (confkey)),
            'columns', ARRAY(
                SELECT attname FROM pg_catalog.pg_attribute
                WHERE attrelid = conrelid AND attnum = ANY (conkey)))
        FROM cascades),
    'functions', ARRAY(
        SELECT pg_catalog.json_build_object(
            'schema', CASE WHEN n.oid = pg_catalog.pg_my_temp_schema() THEN 'pg_temp' ELSE nspname END,
            'name', proname,
            'is_visible', nspname = ANY (pg_catalog.current_schemas(true)),
            'is_built_in', f.oid < '16384',
            'is_volatile', provolatile = 'v' OR f.oid IN (SELECT oid FROM volatile_within),
            'is_in_view', f.oid IN (SELECT oid FROM stored_calls WHERE source = 'view'),
            'is_in_default', f.oid IN (SELECT oid FROM stored_calls WHERE source = 'default'))
        FROM functions f JOIN pg_catalog.pg_namespace n ON n.oid = pronamespace),
    'volatile_operators', ARRAY(
        SELECT oprname FROM pg_catalog.pg_operator o
        WHERE o.oid >= '16384'
          AND (SELECT provolatile FROM pg_catalog.pg_proc WHERE oid = oprcode::pg_catalog.oid) = 'v'),
    'volatile_types', ARRAY(
        -- A plan spells a built-in type in SQL's words.
        SELECT pg_catalog.unnest(ARRAY[
            typname::pg_catalog.text,
            pg_catalog.split_part(pg_catalog.format_type(oid, NULL), ' ', 1)])
        FROM pg_catalog.pg_type WHERE oid = ANY (ARRAY(SELECT oid FROM volatile_types))))
