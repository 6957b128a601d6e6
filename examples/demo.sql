-- An agent's SELECT is allowed, its DROP is refused, and both stay on the record.
-- `make demo` runs this as a superuser on a throwaway server. It creates roles and ends by
-- damaging the audit log on purpose, so keep it away from a database that you care about.

\set ON_ERROR_STOP on
\set QUIET on
\pset pager off
\pset footer off
SET client_min_messages = warning;

CREATE EXTENSION IF NOT EXISTS pg_policy;
CREATE ROLE dana IN ROLE policy_admin;
CREATE ROLE agent_runner IN ROLE policy_pep;
CREATE ROLE auditor IN ROLE policy_auditor;

-- Two aids to reading: a result as one row per key, and an error as a line of the story.
CREATE FUNCTION pg_temp.show(result jsonb, VARIADIC keys text[])
RETURNS TABLE (key text, value text) LANGUAGE sql AS $$
    SELECT key, item #>> '{}'
    FROM unnest(keys) AS key, jsonb_path_query(result -> key, 'lax $[*]') AS item
$$;

CREATE FUNCTION pg_temp.attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'Done';
EXCEPTION WHEN insufficient_privilege THEN
    RETURN format('Refused (%s): %s', SQLSTATE, SQLERRM);
END $$;

\echo
\echo '1. Dana, the administrator, loads the baseline policies.'
\echo
\echo '   SELECT pg_policy.load_pack(''baseline'');'
\echo
SET SESSION AUTHORIZATION dana;
SELECT pg_policy.load_pack('baseline') AS version \gset
SELECT name AS policy FROM pg_policy.policies ORDER BY name;

\echo '2. An agent wants to run a SELECT. Its runner asks first, in a read-only transaction.'
\echo
\echo '   BEGIN READ ONLY;'
\echo '   SELECT pg_policy.evaluate(''agent'', ''report-bot'', ''tool'', ''execute_sql'','
\echo '                             ''table'', ''public.orders'', ''{"statement_type": "SELECT"}'');'
\echo
SET SESSION AUTHORIZATION agent_runner;
BEGIN READ ONLY;
SELECT * FROM pg_temp.show(
    pg_policy.evaluate('agent', 'report-bot', 'tool', 'execute_sql',
                       'table', 'public.orders', '{"statement_type": "SELECT"}'),
    'decision', 'obligations');

\echo '3. Now it wants to DROP the table.'
\echo
\echo '   SELECT pg_policy.evaluate(..., ''{"statement_type": "DROP"}'');'
\echo
SELECT * FROM pg_temp.show(
    pg_policy.evaluate('agent', 'report-bot', 'tool', 'execute_sql',
                       'table', 'public.orders', '{"statement_type": "DROP"}'),
    'decision', 'reasons');

\echo '4. The runner rolls back. The auditor finds both decisions in the log all the same.'
\echo
\echo '   ROLLBACK;'
\echo '   SELECT ... FROM pg_policy.audit_logs;'
\echo
ROLLBACK;
SET SESSION AUTHORIZATION auditor;
SELECT seq, kind, db_role, user_id, tool_name,
       details -> 'context' ->> 'statement_type' AS statement, decision,
       left(row_hash, 8) AS row_hash
FROM pg_policy.audit_logs ORDER BY seq;

\echo '5. Nobody can edit the log: not the runner, and not a superuser.'
\echo
\set edit 'UPDATE pg_policy.audit_logs SET decision = ''allow'' WHERE decision = ''deny'''
\echo '  ' :edit;
\echo
SET SESSION AUTHORIZATION agent_runner;
SELECT pg_temp.attempt(:'edit') AS "as the runner";
RESET SESSION AUTHORIZATION;
SELECT pg_temp.attempt(:'edit') AS "as a superuser";

\echo '6. The rows form a hash chain, which the auditor checks.'
\echo
\echo '   SELECT pg_policy.verify_audit();'
\echo
SET SESSION AUTHORIZATION auditor;
SELECT * FROM pg_temp.show(pg_policy.verify_audit(), 'ok', 'rows');

\echo '7. A superuser turns the triggers off and forces the edit. The same check names the row.'
\echo
RESET SESSION AUTHORIZATION;
ALTER TABLE pg_policy.audit_logs DISABLE TRIGGER ALL;
:edit;
SET SESSION AUTHORIZATION auditor;
SELECT * FROM pg_temp.show(pg_policy.verify_audit(), 'ok', 'first_bad_seq');

\echo 'To try it yourself, run: make psql'
