-- pg_dump fails on a table that its role cannot read whole, and ours are closed or have row
-- security. So this names the logins that could dump the database until now.
DO $$
DECLARE
    logins text;
BEGIN
    WITH tables AS MATERIALIZED (
        SELECT oid FROM pg_class
        WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text !~ '^(pg_|information_schema$)')
    SELECT string_agg(quote_ident(rolname), ', ' ORDER BY rolname) INTO logins
    FROM pg_roles r, pg_has_role(r.oid, 'pg_read_all_data', 'USAGE') AS reads_all
    WHERE rolcanlogin AND NOT rolsuper AND has_database_privilege(r.oid, current_database(), 'CONNECT')
      AND CASE WHEN reads_all THEN NOT rolbypassrls
               ELSE EXISTS (TABLE tables)
                    AND NOT EXISTS (SELECT FROM tables t WHERE NOT has_table_privilege(r.oid, t.oid, 'SELECT')) END;
    IF logins IS NOT NULL THEN
        RAISE WARNING 'pg_dump of this database will now fail as: %', logins USING
            DETAIL = 'A dump includes pg_policy''s tables, which those roles cannot read.',
            HINT = 'For a role that takes backups, run: GRANT pg_read_all_data TO name; ALTER ROLE name BYPASSRLS;';
    END IF;
END $$;
