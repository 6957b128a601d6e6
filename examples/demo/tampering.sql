\echo '=== Tampering with the log ==='
\echo
\echo '1. Nobody can edit the log: not the runner, and not a superuser.'
\echo
\set edit 'UPDATE pg_policy.audit_logs SET decision = ''allow'' WHERE decision = ''deny'''
\echo '  ' :edit;
\echo
SET SESSION AUTHORIZATION agent_runner;
SELECT pg_temp.attempt(:'edit') AS "as the runner";
RESET SESSION AUTHORIZATION;
SELECT pg_temp.attempt(:'edit') AS "as a superuser";

\echo '2. The rows form a hash chain, which the auditor checks.'
\echo
\echo '   SELECT pg_policy.verify_audit();'
\echo
SET SESSION AUTHORIZATION auditor;
SELECT * FROM pg_temp.show(pg_policy.verify_audit(), 'ok', 'rows');

\echo '3. A superuser turns the triggers off and forces the edit. The same check names the row.'
\echo
RESET SESSION AUTHORIZATION;
ALTER TABLE pg_policy.audit_logs DISABLE TRIGGER ALL;
:edit;
SET SESSION AUTHORIZATION auditor;
SELECT * FROM pg_temp.show(pg_policy.verify_audit(), 'ok', 'first_bad_seq');
