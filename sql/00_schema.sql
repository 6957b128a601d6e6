\echo Use "CREATE EXTENSION pg_policy" to load this file. \quit

DO $$
BEGIN
    -- Text and jsonb are read in place, as UTF-8.
    IF getdatabaseencoding() NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('pg_policy does not support encoding %s', getdatabaseencoding()),
            HINT = 'Create it in a UTF8 database.';
    END IF;
END $$;

-- The pg_ prefix is reserved. pg_dump skips such a schema, all but the tables that
-- 90_protect.sql marks, and restores their rows after this script has run: so seed no rows.
SET LOCAL allow_system_table_mods = on;
CREATE SCHEMA pg_policy;
SET LOCAL allow_system_table_mods = off;

-- Roles belong to the cluster, so another database may have made them, or be making them now.
DO $$
DECLARE
    role name;
BEGIN
    FOREACH role IN ARRAY '{policy_admin, policy_pep, policy_approver, policy_auditor}'::name[] LOOP
        BEGIN
            EXECUTE format('CREATE ROLE %I NOLOGIN', role);
        EXCEPTION WHEN duplicate_object OR unique_violation THEN
            NULL;
        END;
    END LOOP;
END $$;
