SELECT json_build_array(
    session_user,
    EXISTS (SELECT FROM pg_extension WHERE extname = 'pg_policy'),
    CASE WHEN current_setting('is_superuser')::boolean THEN 'a superuser' ELSE (
        SELECT string_agg(CASE WHEN rolsuper THEN 'superuser ' ELSE '' END || rolname, ', ')
        FROM pg_roles
        WHERE pg_has_role(session_user, oid, 'MEMBER')
          AND (rolsuper OR rolname IN ('policy_admin', 'policy_pep', 'policy_approver', 'policy_auditor'))
    ) END,
    -- The oids below 10000 never change.
    (SELECT json_object_agg(oid, format_type(oid, NULL)) FROM pg_type WHERE oid < 10000)
)
