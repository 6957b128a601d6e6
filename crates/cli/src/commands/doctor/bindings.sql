-- Each bound role, with the places where its session_preload_libraries leaves out pg_policy.
WITH preloads AS (
    SELECT setrole, datname, entry ~ '[=, "]pg_policy([, "]|$)' AS has_us
    FROM pg_db_role_setting LEFT JOIN pg_database d ON d.oid = setdatabase, unnest(setconfig) AS entry
    WHERE starts_with(entry, 'session_preload_libraries=')
)
SELECT coalesce(json_agg(binding ORDER BY role), '[]') FROM (
    SELECT rolname AS role,
           EXISTS (SELECT FROM preloads WHERE setrole = r.oid AND datname IS NULL AND has_us) AS loads_everywhere,
           (SELECT has_us FROM preloads WHERE setrole = r.oid AND datname = current_database()) AS loads_here,
           ARRAY(SELECT datname FROM preloads
                 WHERE setrole = r.oid AND datname <> current_database() AND NOT has_us) AS free_in,
           ARRAY(SELECT pid FROM pg_stat_activity
                 WHERE usesysid = r.oid AND backend_start < bound_at AND pg_is_in_recovery()
                 ORDER BY pid) AS older_pids,
           pg_policy.binding_obstacle(role) AS obstacle,
           EXISTS (SELECT FROM pg_stat_activity WHERE usesysid = r.oid AND backend_start IS NULL)
               AND pg_is_in_recovery() AS has_hidden_sessions
    FROM pg_policy.bindings JOIN pg_roles r ON r.oid = role::oid
) AS binding
