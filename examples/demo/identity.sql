\echo '=== Keys, tokens and the four tools ==='
\echo
\echo '1. Dana makes the agent an API key. It is shown once; only its hash is stored.'
\echo
\echo '   SELECT pg_policy.create_api_key(''report-bot'', ''{write}'');'
\echo
SET SESSION AUTHORIZATION dana;
SELECT pg_policy.create_api_key('report-bot', '{write}') ->> 'api_key' AS api_key \gset
SELECT left(:'api_key', 12) || '...' AS api_key;

\echo '2. The runner trades the key for a signed token.'
\echo
\echo '   SELECT pg_policy.issue_token(:''api_key'');'
\echo
SET SESSION AUTHORIZATION agent_runner;
SELECT issued, issued ->> 'access_token' AS token FROM pg_policy.issue_token(:'api_key') AS issued \gset
SELECT * FROM pg_temp.show(:'issued', 'token_type', 'expires_in');

\echo '3. May the agent draw a chart? No policy permits that.'
\echo
\echo '   SELECT pg_policy.validate_permissions(:''token'', ''write'', ''draw_chart'');'
\echo
SELECT * FROM pg_temp.show(
    pg_policy.validate_permissions(:'token', 'write', 'draw_chart'), 'allowed', 'reason');

\echo '4. So it asks for the tool.'
\echo
\echo '   SELECT pg_policy.request_tool_access(:''token'', ''draw_chart'', ''For the monthly report'');'
\echo
SELECT request, request ->> 'request_id' AS request_id
FROM pg_policy.request_tool_access(:'token', 'draw_chart', 'For the monthly report') AS request \gset
SELECT * FROM pg_temp.show(:'request', 'request_id', 'status');

\echo '5. Omar, an approver, agrees, and the answer changes.'
\echo
\echo '   SELECT pg_policy.resolve_request(:''request_id'', true);'
\echo '   SELECT pg_policy.validate_permissions(:''token'', ''write'', ''draw_chart'');'
\echo
SET SESSION AUTHORIZATION omar;
SELECT pg_policy.resolve_request(:'request_id', true) \gset
SET SESSION AUTHORIZATION agent_runner;
SELECT * FROM pg_temp.show(
    pg_policy.validate_permissions(:'token', 'write', 'draw_chart'), 'allowed', 'scope_level');

\echo '6. The agent draws its chart, and logs the call with a hash of its input.'
\echo
\echo '   SELECT pg_policy.log_tool_call(:''token'', ''draw_chart'', pg_policy.hash_key(''sales by month''));'
\echo
SELECT * FROM pg_temp.show(
    pg_policy.log_tool_call(:'token', 'draw_chart', pg_policy.hash_key('sales by month')),
    'log_id', 'immutable');

\echo '7. It reads its own history with that tool, newest first.'
\echo
\echo '   SELECT pg_policy.audit_access_history(:''token'', tool_name => ''draw_chart'');'
\echo
SELECT * FROM jsonb_to_recordset(
    pg_policy.audit_access_history(:'token', tool_name => 'draw_chart') -> 'logs'
) AS (user_id text, kind text, tool_name text, status text);
