-- Bound roles.

CREATE TABLE pg_policy.bindings (
    role         regrole PRIMARY KEY,  -- follows a rename, and is dumped by name
    principal_id text NOT NULL,
    attributes   jsonb NOT NULL,
    settings     jsonb NOT NULL,
    bound_at     timestamptz NOT NULL DEFAULT clock_timestamp()  -- replacing a binding keeps it
);

CREATE FUNCTION pg_policy.bind_role(
    role regrole, principal_id text, attributes jsonb DEFAULT '{}', settings jsonb DEFAULT '{}')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_bind_role';

CREATE FUNCTION pg_policy.unbind_role(role regrole)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_unbind_role';

CREATE FUNCTION pg_policy.preload_for_binding()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_preload_for_binding';

CREATE TRIGGER preload AFTER INSERT OR UPDATE ON pg_policy.bindings
    FOR EACH ROW EXECUTE FUNCTION pg_policy.preload_for_binding();
ALTER TABLE pg_policy.bindings ENABLE ALWAYS TRIGGER preload;

CREATE FUNCTION pg_policy.binding_obstacle(role regrole)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_binding_obstacle';

-- The library refuses to drop the table of bindings while a role is bound, by whichever command.
CREATE FUNCTION pg_policy.load_hooks()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_load_hooks';

CREATE EVENT TRIGGER pg_policy_removal ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA') EXECUTE FUNCTION pg_policy.load_hooks();
ALTER EVENT TRIGGER pg_policy_removal ENABLE ALWAYS;
