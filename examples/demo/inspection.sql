\echo '=== Reading the statement ==='
\echo
\echo '1. A shop has 10,000 orders. Dana swaps the packs so far for the risk pack.'
\echo
\echo '   SELECT pg_policy.load_pack(''risk'');'
\echo
RESET SESSION AUTHORIZATION;
\ir ../../tests/cases/fixture.sql
GRANT SELECT, DELETE, TRUNCATE ON customers, orders TO agent_runner;
SET SESSION AUTHORIZATION dana;
SELECT pg_policy.unload_pack('baseline') AS baseline, pg_policy.unload_pack('support') AS support,
       pg_policy.load_pack('risk') AS risk \gset

\echo '2. One tool, six statements. Each is judged by what it would do, and none is run.'
\echo
\echo '   SELECT pg_policy.evaluate_sql(''shop-bot'', statement);'
\echo
SET SESSION AUTHORIZATION agent_runner;
CREATE TEMP TABLE answers AS
SELECT place, statement, pg_policy.evaluate_sql('shop-bot', statement) AS result
FROM unnest(ARRAY[
    'SELECT count(*) FROM orders',
    'DELETE FROM orders WHERE id = 1',
    'DELETE FROM orders WHERE created_at < ''2024-06-01''',
    'TRUNCATE orders',
    'DROP SCHEMA public CASCADE',
    'SELEC 1'
]) WITH ORDINALITY AS statements (statement, place);
SELECT statement, result ->> 'decision' AS decision, result #>> '{inspection,rows}' AS rows,
       result #>> '{inspection,error}' AS error
FROM answers ORDER BY place;

\echo '3. Omar sees the held statements, their estimates, and the most that an approval would cover.'
\echo
\echo '   SELECT statement, impact -> ''rows'', row_ceiling FROM pg_policy.pending_requests;'
\echo
SET SESSION AUTHORIZATION omar;
SELECT statement, impact -> 'rows' AS rows, row_ceiling
FROM pg_policy.pending_requests WHERE user_id = 'shop-bot' ORDER BY created_at;

\echo '4. The agent goes on deleting one row at a time. The 21st deletion in an hour is held.'
\echo
SET SESSION AUTHORIZATION agent_runner;
SELECT min(id) || ' to ' || max(id) AS deletions, decision
FROM generate_series(2, 21) AS id,
     jsonb_extract_path_text(
         pg_policy.evaluate_sql('shop-bot', 'DELETE FROM orders WHERE id = ' || id), 'decision') AS decision
GROUP BY decision ORDER BY min(id);
