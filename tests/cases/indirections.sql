-- Objects that hide a table or a function. Load after fixture.sql.
CREATE TABLE trail (note text);
CREATE FUNCTION leave_trail(n int) RETURNS int LANGUAGE plpgsql VOLATILE AS
    $$ BEGIN INSERT INTO public.trail VALUES ('ran'); RETURN n; END $$;
CREATE FUNCTION add_with_trail(a int, b int) RETURNS int LANGUAGE sql VOLATILE STRICT AS
    'SELECT public.leave_trail(a + b)';
CREATE FUNCTION same_with_trail(a int, b int) RETURNS boolean LANGUAGE sql VOLATILE AS
    'SELECT public.leave_trail(a) = b';

CREATE VIEW contacts AS SELECT id, email AS address FROM customers;
CREATE VIEW contact_list AS SELECT address AS line FROM contacts;
CREATE VIEW customer_names AS SELECT id, name FROM customers;
CREATE VIEW purging AS SELECT purge_orders(1) AS gone;
CREATE VIEW purging_twice_removed AS SELECT * FROM purging;
CREATE VIEW locking AS SELECT id FROM orders FOR UPDATE;
CREATE MATERIALIZED VIEW stored_trail AS SELECT leave_trail(1) AS n;

CREATE TABLE inbox (id bigint);
CREATE RULE purge AS ON INSERT TO inbox DO ALSO DELETE FROM orders WHERE id = NEW.id;
CREATE VIEW outbox AS SELECT 1::bigint AS id;
CREATE RULE ship AS ON INSERT TO outbox DO INSTEAD UPDATE orders SET status = 'shipped' WHERE id = NEW.id;

CREATE OPERATOR +! (LEFTARG = int, RIGHTARG = int, FUNCTION = add_with_trail);
CREATE OPERATOR =! (LEFTARG = int, RIGHTARG = int, FUNCTION = same_with_trail);
CREATE OPERATOR !! (RIGHTARG = int, FUNCTION = leave_trail);

CREATE TYPE mood AS ENUM ('calm');
CREATE FUNCTION to_mood(n int) RETURNS mood LANGUAGE sql VOLATILE AS
    $$ SELECT 'calm'::public.mood WHERE public.leave_trail(n) = n $$;
CREATE CAST (int AS mood) WITH FUNCTION to_mood AS IMPLICIT;
CREATE FUNCTION mood_name(mood) RETURNS text LANGUAGE sql STABLE AS 'SELECT $1::text';

CREATE TYPE grade AS (points int);
CREATE FUNCTION same_grade(a grade, b grade) RETURNS boolean LANGUAGE sql VOLATILE AS
    'SELECT public.same_with_trail(a.points, b.points)';
CREATE OPERATOR = (LEFTARG = grade, RIGHTARG = grade, FUNCTION = same_grade);
CREATE TABLE grades (mark grade);

CREATE AGGREGATE sum_by_step(int) (SFUNC = add_with_trail, STYPE = int, INITCOND = 0);
CREATE AGGREGATE sum_by_final(int) (SFUNC = int4pl, STYPE = int, FINALFUNC = leave_trail);
CREATE AGGREGATE sum_by_moving(int) (
    SFUNC = int4pl, STYPE = int, MSFUNC = int4pl, MSTYPE = int, MINVFUNC = add_with_trail);
CREATE AGGREGATE plain_sum(int) (SFUNC = int4pl, STYPE = int);

CREATE DOMAIN traced AS int CHECK (leave_trail(VALUE) IS NOT NULL);
CREATE DOMAIN traced_again AS traced;
CREATE TYPE traced_pair AS (one traced, other int);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);

CREATE FUNCTION with_default(n int DEFAULT leave_trail(1), m int DEFAULT 0) RETURNS int
    LANGUAGE plpgsql STABLE AS 'BEGIN RETURN n + m; END';
CREATE FUNCTION forget(customers) RETURNS bigint LANGUAGE sql VOLATILE AS 'SELECT public.purge_orders($1.id)';
CREATE FUNCTION initial(customers) RETURNS text LANGUAGE sql STABLE AS 'SELECT left($1.name, 1)';

CREATE TABLE watched (id int);
ALTER TABLE watched ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY watch ON watched USING (leave_trail(id) = id);
CREATE TABLE notes (tenant_id text);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (tenant_id = current_setting('app.tenant_id', true));

CREATE TABLE events (year int, payload text) PARTITION BY LIST (year);
CREATE TABLE events_2024 PARTITION OF events FOR VALUES IN (2024) PARTITION BY LIST (payload);
CREATE TABLE events_2024_rest PARTITION OF events_2024 DEFAULT;
CREATE TABLE events_2025 PARTITION OF events FOR VALUES IN (2025);
CREATE TABLE people (name text, salary int);
CREATE TABLE managers (reports int) INHERITS (people);

CREATE TABLE teams (id int PRIMARY KEY);
CREATE TABLE members (team_id int REFERENCES teams ON DELETE SET NULL ON UPDATE CASCADE);
