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
