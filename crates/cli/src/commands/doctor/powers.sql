-- What role $1 could use to get round policy. Any role that it is a member of
-- is only a SET ROLE away. Each row: whether it is grave, what the role has, and the fix.
WITH RECURSIVE own AS (
    SELECT oid, rolname, rolsuper FROM pg_roles WHERE rolname = $1
), reach AS (
    SELECT r.*, own.rolname AS own_name,
           CASE WHEN r.oid <> own.oid THEN format(', through role %I', r.rolname) ELSE '' END AS through
    FROM own JOIN pg_roles r ON r.oid = own.oid OR NOT own.rolsuper AND pg_has_role(own.oid, r.oid, 'MEMBER')
), ordinary AS (
    SELECT * FROM reach WHERE NOT EXISTS (SELECT FROM reach WHERE rolsuper)
), guarded (oid, ancestor) AS (
    -- Where the extension is, it refuses the use of such a partition by itself.
    SELECT oid, oid FROM pg_class
    WHERE relrowsecurity AND NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_policy')
    UNION SELECT inhrelid, ancestor FROM guarded JOIN pg_inherits ON inhparent = guarded.oid
), found (is_grave, has, fix) AS (
    SELECT true, 'is a superuser' || through,
           CASE WHEN through = '' THEN 'Give agents a login of their own, such as pg-policy init makes.'
                ELSE format('Run: REVOKE %I FROM %I;', rolname, own_name) END
    FROM reach WHERE rolsuper
    UNION ALL
    SELECT true, format('has %s%s', attribute, through), format('Run: ALTER ROLE %I NO%s;', rolname, attribute)
    FROM ordinary, LATERAL (VALUES ('CREATEROLE', rolcreaterole), ('REPLICATION', rolreplication),
                                   ('BYPASSRLS', rolbypassrls)) AS a (attribute, is_set)
    WHERE is_set
    UNION ALL
    SELECT rolname NOT IN ('pg_read_all_data', 'pg_write_all_data', 'pg_signal_backend'),
           format('is a member of %I', rolname),
           format('Run: REVOKE %I FROM %I; or revoke it from the role that passes it on.', rolname, own_name)
    FROM ordinary
    WHERE rolname IN ('policy_admin', 'policy_pep', 'policy_approver', 'policy_auditor',
                      'pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files',
                      'pg_read_all_data', 'pg_write_all_data', 'pg_signal_backend')
    UNION ALL
    SELECT true, format('owns %s of the tables and views%s, so row security and grants do not bind it', count(*), through),
           format('Give them to a role that agents cannot use: REASSIGN OWNED BY %I TO ...;', rolname)
    FROM ordinary JOIN pg_class c ON c.relowner = ordinary.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.relpersistence <> 't'
    GROUP BY rolname, through
    UNION ALL
    SELECT true, format('may use partitions of %s, and so skip its row security%s', ancestor::regclass, through),
           format('Run: REVOKE ALL ON %s FROM PUBLIC, %I;', string_agg(c.oid::regclass::text, ', ' ORDER BY c.oid), rolname)
    FROM guarded JOIN pg_class c ON c.oid = guarded.oid, ordinary
    WHERE NOT c.relrowsecurity AND (has_any_column_privilege(ordinary.oid, c.oid, 'SELECT, INSERT, UPDATE')
                                    OR has_table_privilege(ordinary.oid, c.oid, 'DELETE'))
    GROUP BY ancestor, rolname, through
    UNION ALL
    SELECT false, format('may create objects in schema %I, and what it leaves there runs ungoverned', nspname),
           format('Run: REVOKE CREATE ON SCHEMA %I FROM PUBLIC, %I;', nspname, own_name)
    FROM pg_namespace n, ordinary
    WHERE nspname NOT LIKE 'pg\_%' AND has_schema_privilege(ordinary.oid, n.oid, 'CREATE')
    GROUP BY nspname, own_name
    UNION ALL
    SELECT false, format('may add triggers in schema %I, which run as whoever sets them off', nspname),
           format('Run: REVOKE TRIGGER ON ALL TABLES IN SCHEMA %I FROM PUBLIC, %I;', nspname, own_name)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace, ordinary
    WHERE c.relkind IN ('r', 'p', 'v', 'f') AND c.relowner NOT IN (SELECT oid FROM reach)
      AND has_table_privilege(ordinary.oid, c.oid, 'TRIGGER')
    GROUP BY nspname, own_name
)
SELECT is_grave, has, fix FROM found ORDER BY is_grave DESC, has
