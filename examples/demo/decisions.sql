\echo
\echo '=== Decisions ==='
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
