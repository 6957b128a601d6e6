\echo Use "ALTER EXTENSION pg_policy UPDATE" to load this file. \quit

-- Bound roles.

CREATE FUNCTION pg_policy.binding_obstacle(role regrole)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_binding_obstacle';

-- The library refuses to drop the table of bindings while a role is bound, by whichever command.
CREATE FUNCTION pg_policy.load_hooks()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_load_hooks';

CREATE EVENT TRIGGER pg_policy_removal ON ddl_command_start
    WHEN TAG IN ('DROP EXTENSION', 'DROP OWNED', 'DROP SCHEMA') EXECUTE FUNCTION pg_policy.load_hooks();
ALTER EVENT TRIGGER pg_policy_removal ENABLE ALWAYS;

-- Publications.

CREATE FUNCTION pg_policy.guard_publications()
RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_publication_tables
               WHERE schemaname = 'pg_policy' AND tablename IN ('held_texts', 'signing_keys')) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the publication would send pg_policy''s secrets to its subscribers',
            DETAIL = 'FOR ALL TABLES includes the tables in schema pg_policy, which a subscriber cannot create.',
            HINT = 'Name your own tables: FOR TABLE, or from PostgreSQL 15 on FOR TABLES IN SCHEMA.';
    END IF;
END $$;

CREATE EVENT TRIGGER pg_policy_publications ON ddl_command_end
    WHEN TAG IN ('CREATE PUBLICATION', 'ALTER PUBLICATION') EXECUTE FUNCTION pg_policy.guard_publications();
ALTER EVENT TRIGGER pg_policy_publications ENABLE ALWAYS;

DO $$
DECLARE
    publications text := (
        SELECT string_agg(DISTINCT quote_ident(pubname), ', ') FROM pg_publication_tables
        WHERE schemaname = 'pg_policy' AND tablename IN ('held_texts', 'signing_keys'));
BEGIN
    IF publications IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('publication %s would send pg_policy''s secrets to its subscribers', publications),
            DETAIL = 'FOR ALL TABLES includes the tables in schema pg_policy, which a subscriber cannot create.',
            HINT = 'In one transaction, drop the publication and create it again for your own tables: '
                   'FOR TABLE, or from PostgreSQL 15 on FOR TABLES IN SCHEMA. Or keep pg_policy in another database.';
    END IF;
END $$;

-- Logins that speak for one principal, and what `pg-policy init` has done.

CREATE TABLE pg_policy.login_limits (
    role         regrole PRIMARY KEY,  -- follows a rename, and is dumped by name
    principal_id text NOT NULL
);

CREATE FUNCTION pg_policy.limit_login(role regrole, principal_id text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_limit_login';

CREATE FUNCTION pg_policy.lift_login_limit(role regrole)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_lift_login_limit';

CREATE FUNCTION pg_policy.mark_limited_login()
RETURNS trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_mark_limited_login';

CREATE TRIGGER mark AFTER INSERT ON pg_policy.login_limits
    FOR EACH ROW EXECUTE FUNCTION pg_policy.mark_limited_login();
ALTER TABLE pg_policy.login_limits ENABLE ALWAYS TRIGGER mark;

CREATE TABLE pg_policy.set_ups (
    principal_id text COLLATE "C" PRIMARY KEY,
    notes        jsonb NOT NULL
);

CREATE FUNCTION pg_policy.record_set_up(principal_id text, notes text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_record_set_up';

SELECT pg_extension_config_dump('pg_policy.login_limits', 'WHERE role::oid IN (SELECT oid FROM pg_catalog.pg_roles)');
SELECT pg_extension_config_dump('pg_policy.set_ups', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.login_limits
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.set_ups
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
CREATE TRIGGER invalidate_caches BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.login_limits
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.invalidate_caches();
ALTER TABLE pg_policy.login_limits ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER invalidate_caches;
ALTER TABLE pg_policy.set_ups ENABLE ALWAYS TRIGGER guard;

-- Rules go by name, so a command that would take a table or a column out from under one fails.

CREATE FUNCTION pg_policy.guard_renames()
RETURNS event_trigger LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_guard_renames';

CREATE EVENT TRIGGER pg_policy_guard_renames ON ddl_command_start
WHEN TAG IN (
    'ALTER TABLE', 'ALTER VIEW', 'ALTER MATERIALIZED VIEW', 'ALTER FOREIGN TABLE', 'ALTER SEQUENCE',
    'ALTER INDEX', 'ALTER TYPE', 'ALTER SCHEMA', 'ALTER EXTENSION')
EXECUTE FUNCTION pg_policy.guard_renames();
ALTER EVENT TRIGGER pg_policy_guard_renames ENABLE ALWAYS;

-- Acting for a caller.

CREATE FUNCTION pg_policy.act_as(token text, tool text DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_act_as';

-- These read what only the leader of a parallel query knows.
CREATE FUNCTION pg_policy.last_decision()
RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_last_decision';

CREATE FUNCTION pg_policy.current_principal()
RETURNS text LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_current_principal';

CREATE FUNCTION pg_policy.current_context(key text)
RETURNS text LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_current_context';

GRANT EXECUTE ON FUNCTION
    pg_policy.act_as, pg_policy.last_decision, pg_policy.current_principal, pg_policy.current_context
TO PUBLIC;

-- Refunding a call that never ran.

CREATE INDEX ON pg_policy.budget_charges (log_id);

-- The new objects start closed, whatever ALTER DEFAULT PRIVILEGES has handed out.

DO $$
DECLARE
    grantee text;
BEGIN
    FOR grantee IN
        SELECT 'PUBLIC'
        UNION
        SELECT acl.grantee::regrole::text FROM pg_default_acl, aclexplode(defaclacl) AS acl
        WHERE acl.grantee NOT IN (0, (SELECT oid FROM pg_roles WHERE rolname = current_user))
    LOOP
        EXECUTE format(
            'REVOKE ALL ON pg_policy.login_limits, pg_policy.set_ups FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.limit_login, pg_policy.lift_login_limit,
                 pg_policy.mark_limited_login, pg_policy.record_set_up, pg_policy.binding_obstacle,
                 pg_policy.load_hooks, pg_policy.guard_publications, pg_policy.guard_renames FROM %1$s',
            grantee);
    END LOOP;
END $$;
GRANT EXECUTE ON FUNCTION pg_policy.limit_login, pg_policy.lift_login_limit, pg_policy.binding_obstacle
TO policy_admin;
GRANT SELECT ON pg_policy.login_limits TO policy_admin;
