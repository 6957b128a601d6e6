-- Hold a call for a person, approve it, and retry. To run it on a throwaway server:
--
--   scripts/with-server psql --file examples/approval.sql
--
-- A superuser plays each part through SET ROLE; in production each has a login of its own.

\set ON_ERROR_STOP on
\set QUIET on
\pset tuples_only on

SET ROLE policy_admin;
SELECT pg_policy.upsert_policy('approve_refunds', $$
    require_approval action tool "refund" reason "A refund needs a person's approval"
$$) \gset

\set refund 'pg_policy.evaluate(''agent'', ''bot'', ''tool'', ''refund'', context => ''{"order": 1042}'')'

SET ROLE policy_pep;
SELECT 'first try: ' || (:refund ->> 'decision');

SET ROLE policy_approver;
SELECT user_id, tool_name, arguments FROM pg_policy.pending_requests;
SELECT pg_policy.resolve_request(request_id, true) ->> 'status'
FROM pg_policy.pending_requests WHERE user_id = 'bot' AND tool_name = 'refund';

SET ROLE policy_pep;
SELECT 'retry: ' || (:refund ->> 'decision');
SELECT 'once more: ' || (:refund ->> 'decision');
