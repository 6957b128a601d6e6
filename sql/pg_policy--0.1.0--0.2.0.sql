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

REVOKE ALL ON FUNCTION pg_policy.binding_obstacle, pg_policy.load_hooks FROM PUBLIC;
GRANT EXECUTE ON FUNCTION pg_policy.binding_obstacle TO policy_admin;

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

REVOKE ALL ON FUNCTION pg_policy.guard_publications FROM PUBLIC;
