SELECT json_build_object(
    'role', session_user,
    'database', current_database(),
    'is_standby', pg_is_in_recovery(),
    'has_extension', EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_policy'),
    'has_act_as', to_regproc('pg_policy.act_as') IS NOT NULL,
    'can_clear_counters', has_function_privilege(to_regproc('pg_stat_force_next_flush'), 'EXECUTE') IS TRUE,
    'keeps_its_binding', current_user = session_user OR EXISTS (
        SELECT FROM pg_roles, unnest(rolconfig) AS setting
        WHERE rolname = session_user AND setting LIKE 'session_preload_libraries=%pg_policy%'),
    'powers', CASE WHEN current_setting('is_superuser')::boolean THEN 'a superuser' ELSE (
        SELECT string_agg(power, ', ')
        FROM pg_roles, LATERAL (SELECT CASE
            WHEN rolsuper THEN 'superuser ' || rolname
            -- The last three reach the server's files, and so the signing keys.
            WHEN rolname IN ('policy_admin', 'policy_pep', 'policy_approver', 'policy_auditor',
                             'pg_execute_server_program', 'pg_read_server_files', 'pg_write_server_files')
                THEN rolname::text
            -- Before version 16 such a role can grant itself any of those.
            WHEN rolcreaterole AND current_setting('server_version_num')::int < 160000
                 AND to_regrole('policy_admin') IS NOT NULL
                THEN rolname || ' (which has CREATEROLE)'
        END) AS found (power)
        WHERE pg_has_role(session_user, oid, 'MEMBER')
    ) END,
    -- The oids below 10000 never change.
    'built_in_types', (SELECT json_object_agg(oid, format_type(oid, NULL)) FROM pg_type WHERE oid < 10000)
)
