-- The extension, the cast, and what the chapters print with.

SET client_min_messages = warning;

CREATE EXTENSION IF NOT EXISTS pg_policy;
CREATE ROLE dana IN ROLE policy_admin;
CREATE ROLE agent_runner IN ROLE policy_pep;
CREATE ROLE omar IN ROLE policy_approver;
CREATE ROLE auditor IN ROLE policy_auditor;

-- Two aids to reading: a result as one row per key, and an error as a line of the story.
CREATE FUNCTION pg_temp.show(result jsonb, VARIADIC keys text[])
RETURNS TABLE (key text, value text) LANGUAGE sql AS $$
    SELECT key, item #>> '{}'
    FROM unnest(keys) AS key, jsonb_path_query(result -> key, 'lax $[*]') AS item
$$;

CREATE FUNCTION pg_temp.attempt(statement text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE statement;
    RETURN 'Done';
EXCEPTION WHEN insufficient_privilege THEN
    RETURN format('Refused (%s): %s', SQLSTATE, SQLERRM);
END $$;
