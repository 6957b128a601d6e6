-- The definitions of proxied tools.

CREATE TABLE pg_policy.tool_pins (
    server          text COLLATE "C",
    tool            text COLLATE "C",
    definition_hash text NOT NULL,
    pinned_at       timestamptz NOT NULL,
    request_id      uuid,  -- the approval; null for a definition that was pinned on first sight
    PRIMARY KEY (server, tool)
);

CREATE FUNCTION pg_policy.pin_tools(server text, tools jsonb)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_pin_tools';

CREATE FUNCTION pg_policy.unpin_tools(server text, tool text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_unpin_tools';
