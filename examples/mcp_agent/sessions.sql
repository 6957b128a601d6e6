-- The table that agent.py works on: 1,000 sessions, of which 400 have expired.
CREATE TABLE demo_sessions AS SELECT id, id % 5 < 2 AS expired FROM generate_series(1, 1000) AS id;
ANALYZE demo_sessions;
