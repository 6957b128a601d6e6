\echo '=== A person in the loop ==='
\echo
\echo '1. Dana loads the support policies. The agent tries a refund, and is held.'
\echo
\echo '   SELECT pg_policy.load_pack(''support'');'
\echo '   SELECT pg_policy.evaluate(''agent'', ''report-bot'', ''tool'', ''refund'','
\echo '                             context => ''{"order": 1042, "amount": 80}'');'
\echo
SET SESSION AUTHORIZATION dana;
SELECT pg_policy.load_pack('support') \gset
RESET SESSION AUTHORIZATION;
CREATE FUNCTION pg_temp.try_refund(amount numeric) RETURNS jsonb LANGUAGE sql AS $$
    SELECT pg_policy.evaluate('agent', 'report-bot', 'tool', 'refund',
                              context => jsonb_build_object('order', 1042, 'amount', amount))
$$;
SET SESSION AUTHORIZATION agent_runner;
SELECT held, held ->> 'request_id' AS request_id FROM pg_temp.try_refund(80) AS held \gset
SELECT * FROM pg_temp.show(:'held', 'decision', 'reasons', 'request_id');

\echo '2. Omar sees exactly what the agent wants to do.'
\echo
\echo '   SELECT user_id, tool_name, arguments FROM pg_policy.pending_requests;'
\echo
SET SESSION AUTHORIZATION omar;
SELECT user_id, tool_name, arguments FROM pg_policy.pending_requests;

\echo '3. He approves it.'
\echo
\echo '   SELECT pg_policy.resolve_request(:''request_id'', true);'
\echo
SELECT * FROM pg_temp.show(pg_policy.resolve_request(:'request_id', true), 'status', 'resolved_by');

\echo '4. The agent retries. The approval covers that very call, once.'
\echo
SET SESSION AUTHORIZATION agent_runner;
SELECT retry, pg_temp.try_refund(amount) ->> 'decision' AS decision
FROM (VALUES ('amount 800', 800), ('amount 80', 80), ('amount 80, again', 80)) AS tries (retry, amount);
