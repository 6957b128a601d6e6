\echo '=== An agent with its own login ==='
\echo
\echo '1. This agent asks nobody: it has psql and a login that may delete. Dana binds the login.'
\echo
\echo '   SELECT pg_policy.bind_role(''shell_agent'', ''shell-bot'');'
\echo
RESET SESSION AUTHORIZATION;
CREATE ROLE shell_agent LOGIN;
GRANT SELECT, UPDATE, DELETE ON customers, orders TO shell_agent;
SET SESSION AUTHORIZATION dana;
SELECT pg_policy.bind_role('shell_agent', 'shell-bot') AS bound \gset

-- Each step below is a psql of its own, which logs in to this database as the agent.
\setenv PGHOST :HOST
\setenv PGPORT :PORT
\setenv PGDATABASE :DBNAME
\setenv PGUSER shell_agent

\echo '2. Reads and small writes run as ever.'
\echo
\! psql -X --echo-queries -c "SELECT count(*) FROM orders" -c "UPDATE orders SET status = 'paid' WHERE id = 1" 2>&1
\echo

\echo '3. Deleting 3 customers looks small, but takes 30 orders along. The rows are counted before the commit.'
\echo
\! psql -X --echo-queries -c "DELETE FROM customers WHERE id IN (1, 2, 3)" 2>&1
\echo

\echo '4. Nor does a forgotten WHERE get through.'
\echo
\! psql -X --echo-queries -c "DELETE FROM orders" 2>&1
\echo
