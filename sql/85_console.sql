-- What a gateway does for a person. Each function that takes a token checks its scope.

CREATE FUNCTION pg_policy.console_status(token text, after uuid DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_status';

CREATE FUNCTION pg_policy.console_request(token text, request_id uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_request';

CREATE FUNCTION pg_policy.console_report(token text, report text, arguments jsonb DEFAULT '{}')
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_report';

CREATE FUNCTION pg_policy.set_frozen(token text, frozen boolean)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_set_frozen';

CREATE FUNCTION pg_policy.sign_out(token text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_sign_out';

CREATE FUNCTION pg_policy.pending_notices()
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_pending_notices';
