-- Rules go by name, so a command that would take a table, column or function out from under one fails.

CREATE FUNCTION pg_policy.guard_renames()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_guard_renames';

CREATE EVENT TRIGGER pg_policy_guard_renames ON ddl_command_start
WHEN TAG IN (
    'ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SEQUENCE',
    'ALTER INDEX', 'ALTER TYPE', 'ALTER SCHEMA', 'ALTER EXTENSION',
    'ALTER FUNCTION', 'ALTER PROCEDURE', 'ALTER ROUTINE', 'ALTER AGGREGATE')
EXECUTE FUNCTION pg_policy.guard_renames();
ALTER EVENT TRIGGER pg_policy_guard_renames ENABLE ALWAYS;
