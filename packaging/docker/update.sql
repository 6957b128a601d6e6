-- Each start runs this, so a volume that an earlier image made gets it too.
SET client_min_messages = warning;
ALTER EXTENSION pg_policy UPDATE;

-- A binding that exists may have been adjusted.
SELECT pg_policy.bind_role('agent', 'agent')
WHERE NOT EXISTS (SELECT FROM pg_policy.bindings WHERE role = 'agent'::regrole);

-- Keys and tokens are these logins' parameters, which a logged plan can show too.
SELECT format('ALTER ROLE %I SET %s', login, setting)
FROM unnest('{gateway, agent}'::name[]) AS login, (VALUES
    ('log_parameter_max_length = 0', 0), ('log_parameter_max_length_on_error = 0', 0),
    ('pgaudit.log_parameter = off', 0), ('auto_explain.log_min_duration = -1', 0),
    ('auto_explain.log_parameter_max_length = 0', 160000)) AS wanted (setting, since)
WHERE current_setting('server_version_num')::integer >= since \gexec
