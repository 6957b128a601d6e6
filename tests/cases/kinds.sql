-- One text a line, against fixture.sql and indirections.sql. Not a script: most lines are never run.
-- A heading is "-- = TYPE", then "read-only" if so, then "since N" for newer servers' syntax.
-- Read-only lines run in a transaction that has a cursor "page" and a savepoint "mark".

-- = SELECT read-only
SELECT
VALUES (1), (2)
SELECT * FROM contact_list
SELECT * FROM stored_trail
SELECT * FROM notes
SELECT * FROM ONLY people
SELECT * FROM events
SELECT plain_sum(id::int) FROM orders
SELECT 1::positive
SELECT c.initial, (c).initial FROM customers c
SELECT mood_name('calm')
SELECT random(), pg_sleep(0), pg_total_relation_size('orders')
SELECT pg_current_xact_id_if_assigned()
SELECT * FROM pg_locks
SELECT * FROM pg_sequences
SELECT * FROM pg_partition_tree('events')
SELECT * FROM ROWS FROM (generate_series(1, 2), unnest(ARRAY[1]))
SELECT (1, 2) < (3, 4), 1 IS DISTINCT FROM 2, nullif(1, 2), greatest(1, 2), (ARRAY[1])[1:1]
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY total) FROM orders
WITH purging AS (SELECT 1) SELECT * FROM purging
WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n FROM t) CYCLE n SET seen USING path SELECT n FROM t
DECLARE all_orders CURSOR FOR SELECT * FROM orders
EXPLAIN (ANALYZE off, ANALYZE on) SELECT 1
SHOW work_mem; SELECT 1; COMMIT
-- = SELECT read-only since 17
SELECT * FROM JSON_TABLE('[1]', '$[*]' COLUMNS (n int PATH '$')), random(1, 6)
SELECT JSON_OBJECT('id': id), JSON_VALUE('1', '$') FROM customers
-- = EXPLAIN read-only
EXPLAIN DELETE FROM orders
EXPLAIN INSERT INTO inbox VALUES (1)
EXPLAIN SELECT purge_orders(1)
EXPLAIN SELECT * FROM orders FOR UPDATE
EXPLAIN CREATE TABLE copied AS TABLE orders
EXPLAIN (ANALYZE on, ANALYZE off) DELETE FROM orders
EXPLAIN (ANALYZE 0) DELETE FROM orders
EXPLAIN (ANALYZE 'false') DELETE FROM orders
-- = COPY read-only
COPY customers (id) TO STDOUT
COPY (TABLE contacts) TO STDOUT
-- = SHOW read-only
SHOW ALL
-- = BEGIN read-only
BEGIN
BEGIN READ ONLY
-- = START read-only
START TRANSACTION
-- = COMMIT read-only
COMMIT
END
COMMIT AND CHAIN
-- = ROLLBACK read-only
ABORT
ROLLBACK TO mark
-- = SAVEPOINT read-only
SAVEPOINT another
-- = RELEASE read-only
RELEASE mark
-- = FETCH read-only
FETCH 1 FROM page
-- = MOVE read-only
MOVE 1 IN page
-- = CLOSE read-only
CLOSE page

-- = CALL
-- Behind an object.
SELECT * FROM purging
SELECT count(*) FROM purging_twice_removed
SELECT 1 +! 2
SELECT !! 1
SELECT 1 OPERATOR(public.+!) 2
SELECT 1 =! ANY (ARRAY[1, 2])
SELECT 1 =! ALL (SELECT 1)
SELECT 1 FROM grades WHERE mark IN (SELECT mark FROM grades)
SELECT nullif(mark, mark) FROM grades
SELECT mark IS DISTINCT FROM mark FROM grades
SELECT CASE mark WHEN mark THEN 1 END FROM grades
SELECT * FROM grades a JOIN grades b USING (mark)
SELECT 1::mood
SELECT mood_name(1)
SELECT ARRAY[1]::int[]::mood[]
SELECT sum_by_step(1)
SELECT sum_by_final(1)
SELECT sum_by_step(1) OVER ()
SELECT sum_by_moving(id::int) OVER (ROWS 1 PRECEDING) FROM customers
SELECT 1::traced
SELECT 1::traced_again
SELECT ARRAY[1]::traced[]
SELECT name::traced[] FROM customers
SELECT name::traced_pair FROM customers
SELECT ROW(1, 2)::traced_pair
SELECT '{1}'::traced[]
SELECT * FROM jsonb_to_record('{"n": 1}') AS r(n traced)
SELECT jsonb_populate_record(NULL::traced_pair, '{"one": 1}')
SELECT with_default()
SELECT with_default(m => 1)
SELECT c.forget FROM customers c
SELECT (c).forget FROM customers c
SELECT * FROM watched
COPY watched TO STDOUT
-- In each place that takes an expression.
SELECT 1 WHERE leave_trail(1) = 1
SELECT 1 ORDER BY leave_trail(1)
SELECT 1 GROUP BY leave_trail(1)
SELECT 1 HAVING leave_trail(1) = 1
SELECT 1 LIMIT leave_trail(1)
SELECT 1 OFFSET leave_trail(1)
SELECT DISTINCT ON (leave_trail(1)) 1
SELECT count(*) FILTER (WHERE leave_trail(1) = 1)
SELECT array_agg(1 ORDER BY leave_trail(1))
SELECT percentile_disc(leave_trail(1)) WITHIN GROUP (ORDER BY id) FROM orders
SELECT count(*) OVER (PARTITION BY leave_trail(1))
SELECT count(*) OVER (ROWS leave_trail(1) PRECEDING)
SELECT 1 FROM orders JOIN customers ON leave_trail(1) = 1
SELECT 1 FROM orders TABLESAMPLE SYSTEM (leave_trail(1))
SELECT 1 FROM orders TABLESAMPLE SYSTEM (1) REPEATABLE (leave_trail(1))
SELECT * FROM ROWS FROM (abs(1), leave_trail(1))
SELECT * FROM (VALUES (1), (leave_trail(1))) v
SELECT (ARRAY[1])[leave_trail(1)]
SELECT CASE WHEN false THEN leave_trail(1) END
SELECT coalesce(1, leave_trail(1))
SELECT EXISTS (SELECT leave_trail(1))
SELECT 1 UNION SELECT 2 EXCEPT SELECT leave_trail(1)
WITH t AS (SELECT leave_trail(1)) TABLE t
COPY (SELECT leave_trail(1)) TO STDOUT
DECLARE c CURSOR FOR SELECT leave_trail(1)
EXPLAIN ANALYZE SELECT leave_trail(1)
DELETE FROM orders WHERE id = leave_trail(1)
INSERT INTO trail VALUES ('x') RETURNING leave_trail(1)
-- Built in.
SELECT nextval('invoice_seq')
SELECT pg_notify('channel', 'text')
SELECT setseed(0.5)
SELECT txid_current()
SELECT pg_current_xact_id()
SELECT lo_create(0)
SELECT lo_open(1, 262144)
SELECT pg_read_file('PG_VERSION')
SELECT table_to_xml('customers', false, false, '')
SELECT schema_to_xml('public', false, false, '')
SELECT database_to_xml(false, false, '')
SELECT * FROM ts_stat('SELECT to_tsvector(email) FROM customers')
SELECT ts_rewrite('a'::tsquery, 'SELECT ''a''::tsquery, ''b''::tsquery')
SELECT pg_policy.set_setting('frozen', 'off')
SELECT no_such_function(1)
CALL no_such_procedure()
-- = CALL since 17
SELECT JSON_VALUE('1', '$' RETURNING int DEFAULT leave_trail(1) ON ERROR)
SELECT * FROM JSON_TABLE('[1]', '$[*]' PASSING leave_trail(1) AS n COLUMNS (n int PATH '$'))

-- = LOCK
LOCK orders
SELECT * FROM locking
SELECT 1 FROM orders FOR KEY SHARE
SELECT 1 FROM orders FOR NO KEY UPDATE SKIP LOCKED
SELECT (SELECT id FROM orders LIMIT 1 FOR SHARE)
WITH t AS (SELECT id FROM orders FOR UPDATE) TABLE t
DECLARE c CURSOR FOR SELECT * FROM orders FOR UPDATE
-- = INSERT
INSERT INTO trail DEFAULT VALUES
INSERT INTO orders (customer_id, total, tenant_id) VALUES (1, nextval('invoice_seq'), 'acme')
INSERT INTO teams VALUES (1) ON CONFLICT DO NOTHING
COPY (INSERT INTO trail VALUES ('x') RETURNING *) TO STDOUT
-- = UPDATE
INSERT INTO outbox VALUES (1)
UPDATE contacts SET address = NULL
UPDATE orders SET total = 0 WHERE CURRENT OF page
WITH a AS (UPDATE orders SET total = 0) INSERT INTO trail VALUES ('x')
-- = DELETE
INSERT INTO inbox VALUES (1)
DELETE FROM open_orders
WITH unused AS (DELETE FROM orders) SELECT 1
COPY (DELETE FROM orders RETURNING id) TO STDOUT
EXPLAIN (ANALYZE off, ANALYZE on) DELETE FROM orders
EXPLAIN ("analyze" 'TRUE') DELETE FROM orders
PREPARE p AS DELETE FROM orders; EXECUTE p
PREPARE p AS DELETE FROM orders; EXPLAIN ANALYZE EXECUTE p
-- = MERGE since 15
MERGE INTO teams t USING members m ON t.id = m.team_id WHEN NOT MATCHED THEN INSERT VALUES (1)
EXPLAIN ANALYZE MERGE INTO teams USING members ON true WHEN MATCHED THEN DELETE
-- = MERGE since 17
WITH m AS (MERGE INTO teams USING members ON true WHEN MATCHED THEN DELETE RETURNING id) TABLE m
-- = COPY
COPY orders TO PROGRAM 'true'
COPY (SELECT 1) TO '/nonexistent/out.csv'
-- = DO
DO $$ BEGIN END $$
-- = SET
SET LOCAL work_mem = '1MB'
SET ROLE NONE
SET SESSION AUTHORIZATION DEFAULT
SET TIME ZONE 'UTC'
SET CONSTRAINTS ALL DEFERRED
SET TRANSACTION READ WRITE
SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE
BEGIN READ WRITE
START TRANSACTION ISOLATION LEVEL SERIALIZABLE, READ WRITE
-- = RESET
RESET ALL
RESET ROLE
-- = DISCARD
DISCARD ALL
DISCARD TEMP
-- = PREPARE
PREPARE p AS SELECT 1
PREPARE TRANSACTION 'gid'
-- = COMMIT
COMMIT PREPARED 'gid'
-- = ROLLBACK
ROLLBACK PREPARED 'gid'
-- = EXECUTE
EXECUTE unseen(1)
EXPLAIN ANALYZE EXECUTE unseen
-- = DEALLOCATE
DEALLOCATE ALL
-- = LISTEN
LISTEN channel
-- = UNLISTEN
UNLISTEN *
-- = NOTIFY
NOTIFY channel
-- = LOAD
LOAD 'plpgsql'
-- = CHECKPOINT
CHECKPOINT
-- = VACUUM
VACUUM
-- = ANALYZE
ANALYZE orders (total)
-- = CLUSTER
CLUSTER
CLUSTER orders USING orders_pkey
-- = REINDEX
REINDEX INDEX orders_pkey
REINDEX SCHEMA public
-- = REFRESH
REFRESH MATERIALIZED VIEW stored_trail
-- = COMMENT
COMMENT ON COLUMN orders.total IS NULL
COMMENT ON SCHEMA public IS 'x'
-- = SECURITY
SECURITY LABEL ON TABLE orders IS 'x'
-- = IMPORT
IMPORT FOREIGN SCHEMA s FROM SERVER remote INTO public
-- = REASSIGN
REASSIGN OWNED BY a TO b
-- = TRUNCATE
TRUNCATE ONLY people, events RESTART IDENTITY
-- = GRANT
GRANT SELECT (email) ON customers TO PUBLIC
GRANT ALL ON ALL TABLES IN SCHEMA public TO PUBLIC
GRANT a TO b
-- = REVOKE
REVOKE ALL ON orders FROM PUBLIC
REVOKE a FROM b
-- = CREATE
SELECT 1 AS n INTO made
SELECT 1 AS n INTO made UNION SELECT 2
CREATE ACCESS METHOD m TYPE TABLE HANDLER heap_tableam_handler
CREATE AGGREGATE a(int) (SFUNC = int4pl, STYPE = int)
CREATE CAST (mood AS int) WITH INOUT
CREATE COLLATION c FROM "C"
CREATE CONVERSION c FOR 'UTF8' TO 'LATIN1' FROM f
CREATE DATABASE d
CREATE DOMAIN d AS int
CREATE EVENT TRIGGER t ON sql_drop EXECUTE FUNCTION f()
CREATE FOREIGN DATA WRAPPER w
CREATE FOREIGN TABLE f (n int) SERVER remote
CREATE GROUP g
CREATE INDEX ON orders (total)
CREATE LANGUAGE l HANDLER h
CREATE MATERIALIZED VIEW m AS TABLE orders
CREATE OPERATOR ## (RIGHTARG = int, FUNCTION = abs)
CREATE OPERATOR CLASS c FOR TYPE int USING btree AS OPERATOR 1 <
CREATE OPERATOR FAMILY f USING btree
CREATE POLICY p ON orders USING (true)
CREATE PROCEDURE p() LANGUAGE sql AS ''
CREATE PUBLICATION p FOR TABLE orders
CREATE ROLE r
CREATE RULE r AS ON DELETE TO trail DO INSTEAD NOTHING
CREATE SCHEMA s CREATE TABLE t (n int)
CREATE SEQUENCE s
CREATE SERVER s FOREIGN DATA WRAPPER w
CREATE STATISTICS s ON id, total FROM orders
CREATE SUBSCRIPTION s CONNECTION '' PUBLICATION p
CREATE TABLE t (LIKE orders)
CREATE TABLE t PARTITION OF events DEFAULT
CREATE TABLE t AS EXECUTE unseen
CREATE TABLESPACE t LOCATION '/nonexistent'
CREATE TEXT SEARCH CONFIGURATION c (COPY = english)
CREATE TRANSFORM FOR int LANGUAGE l (FROM SQL WITH FUNCTION f(internal))
CREATE TRIGGER t BEFORE INSERT ON orders EXECUTE FUNCTION f()
CREATE TYPE t
CREATE TYPE t AS (n int)
CREATE TYPE t AS ENUM ()
CREATE TYPE t AS RANGE (SUBTYPE = int)
CREATE USER MAPPING FOR PUBLIC SERVER remote
CREATE OR REPLACE VIEW v AS SELECT 1
-- = ALTER
ALTER AGGREGATE plain_sum(int) RENAME TO a
ALTER COLLATION c REFRESH VERSION
ALTER DATABASE d CONNECTION LIMIT 1
ALTER DATABASE d SET work_mem = '1MB'
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC
ALTER DOMAIN positive SET NOT NULL
ALTER EVENT TRIGGER t DISABLE
ALTER EXTENSION e UPDATE
ALTER EXTENSION e ADD TABLE orders
ALTER FOREIGN DATA WRAPPER w NO HANDLER
ALTER FUNCTION leave_trail IMMUTABLE
ALTER FUNCTION leave_trail DEPENDS ON EXTENSION e
ALTER GROUP g ADD USER r
ALTER INDEX orders_pkey SET (fillfactor = 50)
ALTER LARGE OBJECT 1 OWNER TO r
ALTER OPERATOR +! (int, int) SET (RESTRICT = NONE)
ALTER OPERATOR FAMILY f USING btree DROP OPERATOR 1 (int, int)
ALTER POLICY own ON notes USING (true)
ALTER PUBLICATION p ADD TABLE orders
ALTER ROLE r SUPERUSER
ALTER ROLE ALL RESET ALL
ALTER SCHEMA public RENAME TO s
ALTER SEQUENCE invoice_seq RESTART
ALTER SERVER s VERSION '2'
ALTER STATISTICS s SET STATISTICS 1
ALTER SUBSCRIPTION s DISABLE
ALTER SYSTEM RESET ALL
ALTER TABLE orders SET SCHEMA s
ALTER TABLE orders RENAME total TO amount
ALTER TABLE events DETACH PARTITION events_2025
ALTER TABLE ALL IN TABLESPACE a SET TABLESPACE b
ALTER TABLESPACE t RESET (seq_page_cost)
ALTER TEXT SEARCH CONFIGURATION c DROP MAPPING FOR word
ALTER TEXT SEARCH DICTIONARY d (language = english)
ALTER TYPE mood ADD VALUE 'cross'
ALTER TYPE grade ADD ATTRIBUTE n int
ALTER TYPE t SET (STORAGE = plain)
ALTER USER MAPPING FOR PUBLIC SERVER s OPTIONS (a 'b')
ALTER VIEW contacts OWNER TO r
-- = ALTER since 15
ALTER DATABASE d REFRESH COLLATION VERSION
-- = DROP
DROP TABLE IF EXISTS missing, orders CASCADE
DROP INDEX CONCURRENTLY orders_customer_idx
DROP MATERIALIZED VIEW stored_trail
DROP SEQUENCE invoice_seq
DROP FUNCTION leave_trail(int)
DROP OPERATOR +! (int, int)
DROP CAST (int AS mood)
DROP TYPE mood
DROP POLICY own ON notes
DROP RULE purge ON inbox
DROP TRIGGER t ON orders
DROP SCHEMA public
DROP EXTENSION pg_policy
DROP DATABASE d
DROP OWNED BY r
DROP ROLE r
DROP SUBSCRIPTION s
DROP TABLESPACE t
DROP USER MAPPING FOR PUBLIC SERVER s
-- = UNKNOWN
SELEC 1
SELECT 'unterminated
SELECT 1; DROP
/* unterminated
;
