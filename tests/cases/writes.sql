-- The tables for tests/suite/ways_in. `CALL restock()` puts their rows back.
CREATE TABLE items (id int PRIMARY KEY, amount int NOT NULL CHECK (amount >= 0));
CREATE TABLE owners (id int PRIMARY KEY);
CREATE TABLE pets (id int PRIMARY KEY, owner int REFERENCES owners ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE visits (owner int REFERENCES owners DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE events (id int, state text) PARTITION BY LIST (state);
CREATE TABLE events_open PARTITION OF events FOR VALUES IN ('open');
CREATE TABLE events_other PARTITION OF events DEFAULT PARTITION BY LIST (state);
CREATE TABLE events_rest PARTITION OF events_other DEFAULT;
CREATE VIEW small_items AS SELECT * FROM items WHERE id <= 10;
CREATE TABLE secrets (id int);
CREATE TABLE unlockable (id int);
CREATE TABLE notifying (id int);

-- An insert into one of these tables runs the statement beside its name.
DO $$
DECLARE
    trap record;
BEGIN
    FOR trap IN VALUES
        ('updating', 'UPDATE items SET amount = 0 WHERE id <= 3'),
        ('deleting', 'DELETE FROM items WHERE id <= 3'),
        ('deleting_many', 'DELETE FROM items'),
        ('moving', $s$UPDATE events SET state = 'done' WHERE id <= 5$s$),
        ('replacing', $s$DELETE FROM events WHERE id <= 2; INSERT INTO events VALUES (1, 'done'), (2, 'done')$s$),
        ('locking', 'LOCK TABLE items'),
        ('locking_the_unlockable', 'LOCK TABLE unlockable IN SHARE MODE'),
        ('locking_rows', 'PERFORM FROM items WHERE id = 1 FOR UPDATE'),
        ('truncating', 'TRUNCATE items'),
        ('altering', 'ALTER TABLE items ADD COLUMN extra int'),
        ('leaking', 'INSERT INTO secrets VALUES (1)'),
        ('peeking', 'BEGIN PERFORM FROM secrets; RAISE division_by_zero; EXCEPTION WHEN OTHERS THEN NULL; END'),
        ('failing', 'DELETE FROM items WHERE id <= 3; RAISE division_by_zero')
    LOOP
        EXECUTE format(
            'CREATE TABLE %1$I (id int);
             CREATE FUNCTION %1$I() RETURNS trigger LANGUAGE plpgsql AS %2$L;
             CREATE TRIGGER t AFTER INSERT ON %1$I FOR EACH ROW EXECUTE FUNCTION %1$I()',
            trap.column1, format('BEGIN %s; RETURN NULL; END', trap.column2));
    END LOOP;
END $$;

CREATE TABLE deleting_later (id int);
CREATE CONSTRAINT TRIGGER t AFTER INSERT ON deleting_later DEFERRABLE INITIALLY DEFERRED
    FOR EACH ROW EXECUTE FUNCTION deleting();

CREATE PROCEDURE restock() LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM items;
    DELETE FROM owners;
    DELETE FROM events;
    INSERT INTO items SELECT id, 10 FROM generate_series(1, 40) AS id;
    INSERT INTO owners SELECT generate_series(1, 10);
    INSERT INTO pets SELECT id, id % 10 + 1 FROM generate_series(1, 30) AS id;
    INSERT INTO events SELECT id, CASE WHEN id <= 10 THEN 'open' ELSE 'done' END FROM generate_series(1, 15) AS id;
    ANALYZE items, owners, pets, events;
END $$;
CALL restock();
