-- Each start runs this, so a volume that an earlier image made gets it too.
SET client_min_messages = warning;
ALTER EXTENSION pg_policy UPDATE;

-- A binding that exists may have been adjusted.
SELECT pg_policy.bind_role('agent', 'agent')
WHERE NOT EXISTS (SELECT FROM pg_policy.bindings WHERE role = 'agent'::regrole);

-- Keys and tokens are this login's parameters, which a logged plan can show too.
ALTER ROLE gateway SET log_parameter_max_length = 0;
ALTER ROLE gateway SET log_parameter_max_length_on_error = 0;
ALTER ROLE gateway SET pgaudit.log_parameter = off;
ALTER ROLE gateway SET auto_explain.log_min_duration = -1;
SELECT 'ALTER ROLE gateway SET auto_explain.log_parameter_max_length = 0'
WHERE current_setting('server_version_num')::integer >= 160000 \gexec
