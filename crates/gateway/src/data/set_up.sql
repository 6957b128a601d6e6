SELECT json_build_array(
    session_user,
    EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_policy'),
    CASE WHEN current_setting('is_superuser')::boolean THEN 'a superuser' ELSE (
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
    (SELECT json_object_agg(oid, format_type(oid, NULL)) FROM pg_type WHERE oid < 10000)
)
