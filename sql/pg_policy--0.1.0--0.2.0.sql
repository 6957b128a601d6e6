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

-- Packs' settings.

DROP FUNCTION pg_policy.load_pack, pg_policy.list_packs;

CREATE FUNCTION pg_policy.load_pack(name text, settings jsonb DEFAULT '{}')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_load_pack';

CREATE FUNCTION pg_policy.list_packs()
RETURNS TABLE (name text, description text, loaded boolean, settings jsonb)
LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_list_packs';

-- Publications.

CREATE FUNCTION pg_policy.guard_publications()
RETURNS event_trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF EXISTS (SELECT FROM pg_publication_tables
               WHERE schemaname = 'pg_policy' AND tablename IN ('change_parts', 'held_texts', 'pseudonym_keys', 'read_texts', 'signing_keys', 'slack_secrets')) THEN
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
        WHERE schemaname = 'pg_policy' AND tablename IN ('change_parts', 'held_texts', 'pseudonym_keys', 'read_texts', 'signing_keys', 'slack_secrets'));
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
    'ALTER INDEX', 'ALTER TYPE', 'ALTER SCHEMA', 'ALTER EXTENSION',
    'ALTER FUNCTION', 'ALTER PROCEDURE', 'ALTER ROUTINE', 'ALTER AGGREGATE')
EXECUTE FUNCTION pg_policy.guard_renames();
ALTER EVENT TRIGGER pg_policy_guard_renames ENABLE ALWAYS;

-- Acting for a caller.

CREATE FUNCTION pg_policy.act_as(token text, tool text DEFAULT NULL, dry_run boolean DEFAULT false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_act_as';

CREATE FUNCTION pg_policy.run_as_one(statements jsonb, max_rows integer DEFAULT 1000, max_bytes integer DEFAULT 1048576)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_run_as_one';

-- These read what only the leader of a parallel query knows.
CREATE FUNCTION pg_policy.last_decision()
RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_last_decision';

CREATE FUNCTION pg_policy.current_principal()
RETURNS text LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_current_principal';

CREATE FUNCTION pg_policy.current_context(key text)
RETURNS text LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'pg_policy_current_context';

GRANT EXECUTE ON FUNCTION
    pg_policy.act_as, pg_policy.run_as_one,
    pg_policy.last_decision, pg_policy.current_principal, pg_policy.current_context
TO PUBLIC;

-- A statement's parameters, and discovery.

DROP FUNCTION pg_policy.evaluate_inspection;
CREATE FUNCTION pg_policy.evaluate_inspection(
    principal_id text, sql text, inspection jsonb,
    context jsonb DEFAULT '{}', session_id text DEFAULT NULL,
    action_id text DEFAULT 'execute_sql', refusal text DEFAULT NULL, parameters jsonb DEFAULT NULL,
    rehearse text DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_evaluate_inspection';

CREATE FUNCTION pg_policy.stop_rehearsal(log_id uuid, cause text)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_stop_rehearsal';

CREATE FUNCTION pg_policy.best_cases(
    principal_id text, outlines jsonb, context jsonb DEFAULT NULL, session_id text DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_best_cases';

-- Refunding a call that never ran.

CREATE INDEX ON pg_policy.budget_charges (log_id);

CREATE FUNCTION pg_policy.list_spending(principal_id text)
RETURNS TABLE (policy text, measure text, spent numeric, cap numeric, since timestamptz,
               session_id text, by_value text)
LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_list_spending';

CREATE FUNCTION pg_policy.reset_spending(principal_id text, policy text DEFAULT NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_reset_spending';

-- The text of reads, without constants. It is hidden in the same way as signing keys are.
CREATE TABLE pg_policy.read_texts (
    fingerprint text COLLATE "C" PRIMARY KEY,
    reader      uuid NOT NULL,         -- a hash of the principal that last stored or renewed it
    used_at     timestamptz NOT NULL,  -- up to an hour before its last read
    content     text NOT NULL
);
ALTER TABLE pg_policy.read_texts
    ENABLE ROW LEVEL SECURITY,
    ALTER fingerprint SET STORAGE PLAIN,
    ALTER content SET STATISTICS 0,
    ALTER content SET STORAGE PLAIN;

CREATE FUNCTION pg_policy.read_text(log_id uuid)
RETURNS text LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'pg_policy_read_text';

SELECT pg_extension_config_dump('pg_policy.read_texts', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.read_texts
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.read_texts ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER invalidate_caches BEFORE DELETE OR TRUNCATE ON pg_policy.read_texts
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.invalidate_caches();
ALTER TABLE pg_policy.read_texts ENABLE ALWAYS TRIGGER invalidate_caches;

-- The playground asks what the gateway asks.

DROP FUNCTION pg_policy.explain_sql;
CREATE FUNCTION pg_policy.explain_sql(
    principal_id text, sql text, context jsonb DEFAULT '{}', session_id text DEFAULT NULL,
    action_id text DEFAULT 'execute_sql', inspection jsonb DEFAULT NULL, refusal text DEFAULT NULL,
    parameters jsonb DEFAULT NULL, rehearse text DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_explain_sql';

-- Called on the data connection, whose role is bound.
CREATE FUNCTION pg_policy.console_explain(
    token text, principal_id text, sql text, context jsonb DEFAULT '{}', session_id text DEFAULT NULL,
    tool text DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_explain';

-- Reports go by the last look at each call.

CREATE INDEX audit_logs_outcomes ON pg_policy.audit_logs (((details ->> 'decision_id')::uuid), seq)
    WHERE kind = 'outcome';

-- The log, with each statement's decision as its last look left it. The outcomes' own rows are
-- unchanged. Only a statement that was let run can have a later look.
CREATE VIEW pg_policy.final_decisions AS
SELECT a.seq, a.log_id, a.created_at, a.kind, a.user_id, a.tool_name, a.session_id, a.db_role,
       a.scope_used, a.input_hash,
       coalesce(look.decision, a.decision) AS decision,
       coalesce(look.verdict, a.verdict) AS verdict,
       coalesce(look.mode, a.mode) AS mode,
       CASE WHEN a.kind = 'decision' AND a.details ? 'operations' THEN (
           SELECT o.status FROM pg_policy.audit_logs AS o
           WHERE o.kind = 'outcome' AND (o.details ->> 'decision_id')::uuid = a.log_id
             AND o.verdict IS NULL AND o.status NOT IN ('undone', 'erased')
           ORDER BY o.seq DESC LIMIT 1) ELSE a.status END AS status,
       coalesce(look.matched_policies, a.matched_policies) AS matched_policies,
       coalesce(look.reasons, a.reasons) AS reasons,
       coalesce(look.policy_version, a.policy_version) AS policy_version,
       coalesce(look.details - 'decision_id', a.details) AS details,
       a.row_hash
FROM pg_policy.audit_logs AS a LEFT JOIN LATERAL (
    SELECT o.decision, o.verdict, o.mode, o.matched_policies, o.reasons, o.policy_version, o.details
    FROM pg_policy.audit_logs AS o
    WHERE a.kind = 'decision' AND a.decision = 'allow' AND a.details ? 'operations'
      AND o.kind = 'outcome' AND (o.details ->> 'decision_id')::uuid = a.log_id AND o.verdict IS NOT NULL
    ORDER BY o.seq DESC LIMIT 1) AS look ON true;

DROP FUNCTION pg_policy.verdicts_over_time, pg_policy.activity;

CREATE FUNCTION pg_policy.verdicts_over_time(
    since timestamptz DEFAULT now() - interval '1 day', until timestamptz DEFAULT NULL,
    step interval DEFAULT '1 hour', agent text DEFAULT NULL, tool text DEFAULT NULL,
    rule text DEFAULT NULL, max_rows bigint DEFAULT NULL, enforced boolean DEFAULT NULL, reason text DEFAULT NULL)
RETURNS TABLE (starts_at timestamptz, allow bigint, require_approval bigint, deny bigint, not_enforced bigint)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
DECLARE
    part record := pg_policy.audit_range(since, until, agent, max_rows);
BEGIN
    RETURN QUERY
    SELECT bin, coalesce(sum(calls) FILTER (WHERE verdict = 'allow'), 0)::bigint,
           coalesce(sum(calls) FILTER (WHERE verdict = 'require_approval'), 0)::bigint,
           coalesce(sum(calls) FILTER (WHERE verdict = 'deny'), 0)::bigint,
           coalesce(sum(calls) FILTER (WHERE verdict <> decision), 0)::bigint
    FROM (
        SELECT date_bin(step, created_at, 'epoch') AS bin, verdict, decision, count(*) AS calls
        FROM pg_policy.final_decisions
        WHERE seq BETWEEN part.first_seq AND part.last_seq AND kind = 'decision'
          AND (since IS NULL OR created_at >= since) AND (until IS NULL OR created_at < until)
          AND (agent IS NULL OR user_id = agent) AND (tool IS NULL OR tool_name = tool)
          AND (rule IS NULL OR rule = ANY (matched_policies))
          AND (enforced IS NULL OR enforced = (verdict = decision))
          AND (reason IS NULL OR btrim(reasons[1]) = btrim(reason))
        GROUP BY 1, 2, 3) AS counted
    GROUP BY bin ORDER BY bin;
END $$;

CREATE FUNCTION pg_policy.activity(
    since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL, agent text DEFAULT NULL,
    tool text DEFAULT NULL, rule text DEFAULT NULL, verdict text DEFAULT NULL, kind text DEFAULT NULL,
    before_seq bigint DEFAULT NULL, row_limit integer DEFAULT 100, max_rows bigint DEFAULT NULL,
    enforced boolean DEFAULT NULL, reason text DEFAULT NULL)
RETURNS SETOF pg_policy.audit_logs
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    part record := pg_policy.audit_range(since, until, agent, max_rows, before_seq);
BEGIN
    verdict := lower(btrim(verdict));
    kind := lower(btrim(kind));
    IF verdict NOT IN ('allow', 'require_approval', 'deny') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'unknown verdict; the verdicts are allow, require_approval, deny';
    ELSIF kind NOT IN ('decision', 'tool_call', 'outcome', 'auth', 'access', 'admin') THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'unknown kind; the kinds are decision, tool_call, outcome, auth, access, admin';
    ELSIF row_limit NOT BETWEEN 1 AND 1000 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'row_limit is not between 1 and 1000',
            HINT = 'For more, pass the last row''s seq as before_seq.';
    END IF;
    RETURN QUERY
    SELECT * FROM pg_policy.final_decisions AS a
    WHERE a.seq BETWEEN part.first_seq AND part.last_seq
      AND (since IS NULL OR a.created_at >= since) AND (until IS NULL OR a.created_at < until)
      AND (agent IS NULL OR a.user_id = agent) AND (tool IS NULL OR a.tool_name = tool)
      AND (rule IS NULL OR rule = ANY (a.matched_policies))
      AND (verdict IS NULL OR a.verdict = verdict) AND (kind IS NULL OR a.kind = kind)
      AND (enforced IS NULL OR enforced = (a.verdict = a.decision))
      AND (reason IS NULL OR btrim(a.reasons[1]) = btrim(reason))
      -- A later look's own row would repeat its call.
      AND (coalesce(verdict, rule, reason, enforced::text) IS NULL OR kind IS NOT NULL OR a.kind <> 'outcome')
    ORDER BY a.seq DESC LIMIT coalesce(row_limit, 100);
END $$;

CREATE OR REPLACE FUNCTION pg_policy.shadow_report(
    since timestamptz DEFAULT now() - interval '7 days', until timestamptz DEFAULT NULL,
    agent text DEFAULT NULL, max_rows bigint DEFAULT NULL)
RETURNS TABLE (
    rule text, user_id text, verdict text, calls bigint, tools text[], reason text,
    first_at timestamptz, last_at timestamptz, last_log_id uuid)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
#variable_conflict use_column
DECLARE
    part record := pg_policy.audit_range(since, until, agent, max_rows);
BEGIN
    RETURN QUERY
    WITH alike AS MATERIALIZED (
        SELECT policy_version, matched_policies, verdict, user_id, tool_name, reasons,
               count(*) AS calls, min(created_at) AS first_at, max(created_at) AS last_at, max(seq) AS seq
        FROM pg_policy.final_decisions
        WHERE seq BETWEEN part.first_seq AND part.last_seq AND kind = 'decision' AND verdict <> decision
          AND (since IS NULL OR created_at >= since) AND (until IS NULL OR created_at < until)
          AND (agent IS NULL OR user_id = agent)
        GROUP BY 1, 2, 3, 4, 5, 6
    ), stoppers AS MATERIALIZED (
        SELECT policy_version, matched_policies, verdict, ARRAY(
            SELECT p.name FROM pg_policy.policies_at(policy_version, matched_policies) AS p
            WHERE p.effect = CASE verdict WHEN 'deny' THEN 'forbid' ELSE verdict END) AS rules
        FROM (SELECT DISTINCT policy_version, matched_policies, verdict FROM alike) AS matched
    ), causes AS (
        -- The rules' reasons are in the order of the rules, after any that are no rule's.
        SELECT alike.*, cause.*
        FROM alike JOIN stoppers USING (policy_version, matched_policies, verdict),
             greatest(cardinality(reasons) - cardinality(rules), 0) AS skipped, LATERAL (
                 SELECT rule, reasons[skipped + place] AS reason
                 FROM unnest(rules) WITH ORDINALITY AS each_rule (rule, place)
                 UNION ALL
                 SELECT NULL, reasons[1] WHERE skipped > 0 OR cardinality(rules) = 0) AS cause
    )
    SELECT rule, user_id COLLATE "default", verdict, sum(calls)::bigint,
           (array_agg(DISTINCT tool_name))[:10], (array_agg(reason ORDER BY seq DESC))[1],
           min(first_at), max(last_at),
           (SELECT log_id FROM pg_policy.audit_logs AS latest WHERE latest.seq = max(causes.seq))
    FROM causes
    GROUP BY rule, user_id, verdict, CASE WHEN rule IS NULL THEN reason END
    ORDER BY 4 DESC, 1, 2, 6;
END $$;

CREATE OR REPLACE FUNCTION pg_policy.decision_report(log_id uuid, max_rows bigint DEFAULT 10000)
RETURNS jsonb
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan SET jit = off
AS $$
DECLARE
    entry pg_policy.audit_logs;
    outcomes jsonb;
BEGIN
    SELECT * INTO entry FROM pg_policy.final_decisions AS a WHERE a.log_id = decision_report.log_id;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    outcomes := to_jsonb(ARRAY(
        SELECT o FROM pg_policy.audit_logs AS o
        WHERE kind = 'outcome' AND (details ->> 'decision_id')::uuid = entry.log_id
        ORDER BY seq LIMIT max_rows));
    RETURN jsonb_build_object(
        'entry', entry,
        'read_text', pg_policy.read_text(entry.log_id),
        'policies', ARRAY(SELECT p FROM pg_policy.policies_at(entry.policy_version, entry.matched_policies) AS p),
        'requests', ARRAY(
            SELECT to_jsonb(r) - 'call_hash' || jsonb_build_object('closed', c.cause, 'status',
                CASE WHEN status = 'pending' AND expires_at <= now() THEN 'expired' ELSE status END)
            FROM pg_policy.access_requests AS r LEFT JOIN pg_policy.request_closures AS c USING (request_id)
            WHERE request_id = ANY (ARRAY(
                SELECT (step #>> '{details, request_id}')::uuid
                FROM jsonb_array_elements(outcomes || to_jsonb(entry)) AS step))
            ORDER BY request_id),
        'outcomes', outcomes,
        'outcomes_cut', coalesce(jsonb_array_length(outcomes) = max_rows, false));
END $$;

-- What bound roles' writes changed, and undoing it.

-- A statement has one piece, unless deferred triggers or a procedure's commits add more.
CREATE TABLE pg_policy.changes (
    log_id        uuid,
    piece         integer,
    changed_at    timestamptz NOT NULL,
    user_id       text COLLATE "C" NOT NULL,
    relations     text[] NOT NULL,
    rows_by_table text NOT NULL,     -- JSON, as it was hashed
    obstacle      text,
    request_id    uuid,
    origin_bytes  integer NOT NULL,  -- how much of the content is the statement
    content_hash  text NOT NULL,
    record_id     uuid NOT NULL,     -- the audit row that has this row's hash
    undone_by     text,
    PRIMARY KEY (log_id, piece)
);
CREATE INDEX ON pg_policy.changes (changed_at);
CREATE INDEX ON pg_policy.changes (user_id, changed_at);
ALTER TABLE pg_policy.changes ENABLE ROW LEVEL SECURITY;

-- Statements and rows. They are hidden in the same way as signing keys are.
CREATE TABLE pg_policy.change_parts (
    is_held boolean,      -- a rehearsal's, which ends at kept_at
    kept_at timestamptz,
    id      uuid,         -- a log_id or a request_id
    part    integer,
    keys    integer[],    -- hashes of the rows' keys
    content bytea NOT NULL,
    PRIMARY KEY (is_held, kept_at, id, part)
);
CREATE INDEX ON pg_policy.change_parts USING gin (keys);
ALTER TABLE pg_policy.change_parts
    ENABLE ROW LEVEL SECURITY,
    ALTER keys SET STATISTICS 0,
    ALTER keys SET STORAGE PLAIN,
    ALTER content SET STATISTICS 0,
    ALTER content SET STORAGE PLAIN;

CREATE FUNCTION pg_policy.list_changes(
    principal_id text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    relation regclass DEFAULT NULL, row_key jsonb DEFAULT NULL, row_limit integer DEFAULT NULL,
    log_id uuid DEFAULT NULL)
RETURNS TABLE (
    log_id uuid, changed_at timestamptz, user_id text, statement text, rows_by_table jsonb,
    undoable boolean, undone_by text, obstacle text, parameters jsonb, request_id uuid)
LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_list_changes';

CREATE FUNCTION pg_policy.show_change(log_id uuid)
RETURNS TABLE (
    relation text, operation text, key jsonb, before jsonb, after jsonb, hidden text[], is_new boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_show_change';

CREATE FUNCTION pg_policy.undo(log_id uuid, dry_run boolean DEFAULT false)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_undo';

CREATE FUNCTION pg_policy.undo_since(principal_id text, since timestamptz, dry_run boolean DEFAULT false)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_undo_since';

CREATE FUNCTION pg_policy.undo_own(log_id uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_undo_own';

CREATE FUNCTION pg_policy.erase_changes(relation regclass, row_key jsonb)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_erase_changes';

SELECT pg_extension_config_dump('pg_policy.changes', '');
SELECT pg_extension_config_dump('pg_policy.change_parts',
    'WHERE kept_at > now() - make_interval(secs => CASE WHEN is_held THEN 0 ELSE '
    'extract(epoch FROM coalesce((SELECT replace(value, ''off'', ''0'')::interval '
    'FROM pg_policy.settings WHERE key = ''change_retention''), ''7 days'')) END)');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.changes
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.changes ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.change_parts
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.change_parts ENABLE ALWAYS TRIGGER guard;

-- What the console and the command line ask about requests and changes.

CREATE FUNCTION pg_policy.show_request(request_id uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_show_request';

CREATE FUNCTION pg_policy.console_revoke(token text, request_id uuid)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_revoke';

CREATE FUNCTION pg_policy.console_changes(
    token text, principal_id text DEFAULT NULL, since timestamptz DEFAULT NULL, until timestamptz DEFAULT NULL,
    relation regclass DEFAULT NULL, row_key jsonb DEFAULT NULL, row_limit integer DEFAULT NULL,
    log_id uuid DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_changes';

CREATE FUNCTION pg_policy.console_rows(
    token text, id uuid, first_row bigint DEFAULT 0, row_limit integer DEFAULT NULL,
    relation text DEFAULT NULL, row_key jsonb DEFAULT NULL, only_new boolean DEFAULT false)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_rows';

CREATE FUNCTION pg_policy.console_undo(token text, log_id uuid, shown jsonb DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_undo';

CREATE FUNCTION pg_policy.console_undo_since(
    token text, principal_id text, since timestamptz, shown jsonb DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_undo_since';

-- For the gateway's batches and metrics.

CREATE FUNCTION pg_policy.evaluate_unlocked(requests jsonb)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_evaluate_unlocked';

CREATE FUNCTION pg_policy.metrics_summary()
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_metrics_summary';

-- Requests in a chat, and votes from Slack.

-- The signing secret of the Slack app. It is hidden in the same way as signing keys are.
CREATE TABLE pg_policy.slack_secrets (
    created_at timestamptz PRIMARY KEY,
    secret     text NOT NULL
);
ALTER TABLE pg_policy.slack_secrets
    ENABLE ROW LEVEL SECURITY,
    ALTER secret SET STATISTICS 0,
    ALTER secret SET STORAGE PLAIN;

CREATE TABLE pg_policy.slack_users (
    team_id text COLLATE "C",
    user_id text COLLATE "C",
    person  text NOT NULL,
    groups  text[],  -- null to follow the person's API keys
    PRIMARY KEY (team_id, user_id)
);

CREATE FUNCTION pg_policy.set_slack_secret(secret text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_set_slack_secret';

CREATE FUNCTION pg_policy.map_slack_user(team_id text, user_id text, person text, groups text[] DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_map_slack_user';

CREATE FUNCTION pg_policy.unmap_slack_user(team_id text, user_id text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_unmap_slack_user';

CREATE FUNCTION pg_policy.chat_notice(request_id uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_chat_notice';

CREATE FUNCTION pg_policy.slack_vote(sent_at text, signature text, body text)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_slack_vote';

SELECT pg_extension_config_dump('pg_policy.slack_secrets', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.slack_secrets
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.slack_secrets ENABLE ALWAYS TRIGGER guard;
SELECT pg_extension_config_dump('pg_policy.slack_users', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.slack_users
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.slack_users ENABLE ALWAYS TRIGGER guard;

-- Masks.

-- The secret that pseudonyms are made with. It is hidden in the same way as signing keys are.
CREATE TABLE pg_policy.pseudonym_keys (
    created_at timestamptz PRIMARY KEY,
    secret     text NOT NULL
);
ALTER TABLE pg_policy.pseudonym_keys
    ENABLE ROW LEVEL SECURITY,
    ALTER secret SET STATISTICS 0,
    ALTER secret SET STORAGE PLAIN;

-- Only the planner can make a call that these accept.
CREATE FUNCTION pg_policy.mask(value anyelement, method text, modifier integer)
RETURNS anyelement STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_mask';

CREATE FUNCTION pg_policy.mask_in_write(value anyelement, method text, modifier integer)
RETURNS anyelement STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_mask';

CREATE FUNCTION pg_policy.unless_masked(value anyelement, method text, modifier integer, old anyelement)
RETURNS anyelement STABLE PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_unless_masked';

SELECT pg_extension_config_dump('pg_policy.pseudonym_keys', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.pseudonym_keys
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
ALTER TABLE pg_policy.pseudonym_keys ENABLE ALWAYS TRIGGER guard;
CREATE TRIGGER invalidate_caches BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.pseudonym_keys
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.invalidate_caches();
ALTER TABLE pg_policy.pseudonym_keys ENABLE ALWAYS TRIGGER invalidate_caches;

-- Identity providers.

ALTER TABLE pg_policy.issuers
    ADD COLUMN options jsonb NOT NULL DEFAULT '{"max_scope": "admin", "scope_claim": "scope", "user_prefix": ""}';

CREATE FUNCTION pg_policy.list_issuers()
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_list_issuers';

CREATE FUNCTION pg_policy.refresh_issuer_keys(issuer text, jwks jsonb)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_refresh_issuer_keys';

CREATE FUNCTION pg_policy.sign_in(issuer text, id_token text, nonce text)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_sign_in';

-- These functions gain arguments. Whoever could call one still can, and nobody else.

ALTER FUNCTION pg_policy.add_issuer RENAME TO old_add_issuer;

CREATE FUNCTION pg_policy.add_issuer(issuer text, audience text, jwks jsonb DEFAULT NULL, options jsonb DEFAULT NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_add_issuer';

ALTER FUNCTION pg_policy.resolve_request RENAME TO old_resolve_request;
ALTER FUNCTION pg_policy.set_frozen RENAME TO old_set_frozen;
ALTER FUNCTION pg_policy.set_setting RENAME TO old_set_setting;

CREATE FUNCTION pg_policy.resolve_request(
    request_id uuid, approve boolean, note text DEFAULT NULL, token text DEFAULT NULL,
    max_rows bigint DEFAULT NULL, lasts interval DEFAULT NULL)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_resolve_request';

CREATE FUNCTION pg_policy.set_frozen(
    token text, frozen boolean, reason text DEFAULT NULL, principal_id text DEFAULT NULL)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_set_frozen';

CREATE FUNCTION pg_policy.set_setting(key text, value text, reason text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_set_setting';

DO $$
DECLARE
    command text;
BEGIN
    FOR command IN
        SELECT format(
            CASE proname
                WHEN name THEN 'REVOKE ALL ON FUNCTION pg_policy.%s FROM %s'
                ELSE 'GRANT EXECUTE ON FUNCTION pg_policy.%s TO %s'
                     || CASE WHEN is_grantable THEN ' WITH GRANT OPTION' ELSE '' END
            END,
            name, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM unnest('{add_issuer, resolve_request, set_frozen, set_setting}'::text[]) AS name,
            pg_proc, aclexplode(coalesce(proacl, acldefault('f', proowner))) WITH ORDINALITY AS acl
        WHERE pronamespace = 'pg_policy'::regnamespace AND proname IN (name, 'old_' || name)
          AND grantee <> proowner
        ORDER BY proname <> name, ordinality
    LOOP
        EXECUTE command;
    END LOOP;
END $$;

DROP FUNCTION pg_policy.old_add_issuer, pg_policy.old_resolve_request, pg_policy.old_set_frozen, pg_policy.old_set_setting;

-- Votes.

ALTER TABLE pg_policy.access_requests ADD approvers jsonb, ADD acting_for text[], ADD approved_by text[];
ALTER TABLE pg_policy.revoked_tokens ADD ends_votes boolean NOT NULL DEFAULT false;

-- A hold that is pending already has the person whom it acts for in its text.
ALTER TABLE pg_policy.access_requests DISABLE TRIGGER resolve;
UPDATE pg_policy.access_requests SET acting_for = ARRAY(
    SELECT person #>> '{}'
    FROM jsonb_path_query(pg_policy.held_input(request_id), 'lax $.arguments.acting_for[*]') AS person
    WHERE jsonb_typeof(person) IN ('string', 'number'))
WHERE kind = 'hold' AND status = 'pending' AND expires_at > now();
ALTER TABLE pg_policy.access_requests ENABLE ALWAYS TRIGGER resolve;

CREATE TABLE pg_policy.request_votes (
    request_id uuid,
    number     integer,
    voter      text NOT NULL,
    approve    boolean NOT NULL,
    voted_at   timestamptz NOT NULL,
    via        text NOT NULL CHECK (via IN ('login', 'token', 'chat')),
    key_id     uuid,             -- the API key behind the voter's token
    issuer     text,             -- or the outside issuer of that token
    groups     text[] NOT NULL,  -- the voter's, at the time
    note       text,
    max_rows   bigint,
    lasts      interval,
    jti        text,             -- of the voter's token
    acting_for text[] NOT NULL,  -- the people whom that token acts for
    PRIMARY KEY (request_id, number)
);

CREATE FUNCTION pg_policy.request_tally(request_id uuid)
RETURNS jsonb LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'pg_policy_request_tally';

CREATE OR REPLACE VIEW pg_policy.pending_requests AS
SELECT request_id, kind, user_id, tool_name, reason, status, created_at, expires_at,
       principal_type, action_type, resource_type, resource_id,
       held ->> 'statement' AS statement, nullif(held -> 'parameters', 'null') AS parameters,
       held -> 'arguments' AS arguments, impact, row_ceiling,
       tally -> 'approvers' AS approvers, tally -> 'votes' AS votes,
       (tally -> 'votes_needed')::integer AS votes_needed
FROM pg_policy.access_requests,
     -- Kept as a subquery, each function is called once for a row, and only if its result is used.
     LATERAL (SELECT pg_policy.held_input(request_id) AS held, pg_policy.request_tally(request_id) AS tally
              OFFSET 0) AS on_demand
WHERE status = 'pending' AND expires_at > clock_timestamp();

-- One principal's own settings, and the history of all settings.

CREATE TABLE pg_policy.principal_settings (
    principal_id text COLLATE "C",
    key          text COLLATE "C",
    value        text NOT NULL,
    PRIMARY KEY (principal_id, key)
);

CREATE TABLE pg_policy.setting_history (
    change_id    uuid PRIMARY KEY,
    principal_id text COLLATE "C",  -- null for the whole database
    key          text COLLATE "C" NOT NULL,
    value        text,              -- null where a principal's own was removed
    changed_at   timestamptz NOT NULL,
    changed_by   text NOT NULL,
    reason       text
);
CREATE INDEX ON pg_policy.setting_history (key, principal_id, changed_at);

CREATE FUNCTION pg_policy.set_principal_setting(principal_id text, key text, value text, reason text DEFAULT NULL)
RETURNS text LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_set_principal_setting';

SELECT pg_extension_config_dump('pg_policy.request_votes', '');
SELECT pg_extension_config_dump('pg_policy.principal_settings', '');
SELECT pg_extension_config_dump('pg_policy.setting_history', '');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.request_votes
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard('append-only');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.setting_history
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard('append-only');
CREATE TRIGGER guard BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.principal_settings
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.guard();
CREATE TRIGGER invalidate_caches BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON pg_policy.principal_settings
    FOR EACH STATEMENT EXECUTE FUNCTION pg_policy.invalidate_caches();
ALTER TABLE pg_policy.request_votes ENABLE ALWAYS TRIGGER guard;
ALTER TABLE pg_policy.setting_history ENABLE ALWAYS TRIGGER guard;
ALTER TABLE pg_policy.principal_settings ENABLE ALWAYS TRIGGER guard, ENABLE ALWAYS TRIGGER invalidate_caches;

-- Waiting for an answer, and the inbox of a team.

CREATE FUNCTION pg_policy.request_status(token text, request_id uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_request_status';

CREATE FUNCTION pg_policy.console_inbox(token text, after uuid, principal_id text, is_for_anyone boolean)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_inbox';

CREATE FUNCTION pg_policy.console_progress(token text, request_ids text[])
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_progress';

CREATE FUNCTION pg_policy.console_deny(token text, request_ids text[], note text)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_deny';

CREATE FUNCTION pg_policy.console_approvals(token text, before uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_approvals';

CREATE FUNCTION pg_policy.console_switches(token text, before uuid)
RETURNS jsonb LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_switches';

CREATE FUNCTION pg_policy.console_set_mode(token text, principal_id text, mode text, reason text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'pg_policy_console_set_mode';

CREATE INDEX access_requests_approved_idx ON pg_policy.access_requests (expires_at) WHERE status = 'approved';

-- Standing approvals.

CREATE INDEX access_requests_standing_idx ON pg_policy.access_requests (user_id COLLATE "C", expires_at)
    WHERE status = 'approved' AND impact @> '{"standing": true}';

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
             REVOKE ALL ON pg_policy.read_texts, pg_policy.final_decisions FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.load_pack, pg_policy.list_packs FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.read_text FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.list_issuers, pg_policy.refresh_issuer_keys, pg_policy.sign_in FROM %1$s;
             REVOKE ALL ON pg_policy.request_votes, pg_policy.principal_settings, pg_policy.setting_history FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.set_principal_setting, pg_policy.request_tally FROM %1$s;
             REVOKE ALL ON FUNCTION
                 pg_policy.request_status, pg_policy.console_inbox, pg_policy.console_progress, pg_policy.console_deny,
                 pg_policy.console_approvals, pg_policy.console_switches, pg_policy.console_set_mode FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.verdicts_over_time, pg_policy.activity, pg_policy.explain_sql,
                 pg_policy.console_explain FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.evaluate_unlocked, pg_policy.metrics_summary FROM %1$s;
             REVOKE ALL ON pg_policy.slack_secrets, pg_policy.slack_users FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.set_slack_secret, pg_policy.map_slack_user, pg_policy.unmap_slack_user,
                 pg_policy.chat_notice, pg_policy.slack_vote FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.list_spending, pg_policy.reset_spending FROM %1$s;
             REVOKE ALL ON pg_policy.changes, pg_policy.change_parts, pg_policy.pseudonym_keys FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.mask, pg_policy.mask_in_write, pg_policy.unless_masked FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.list_changes, pg_policy.show_change, pg_policy.undo,
                 pg_policy.undo_since, pg_policy.undo_own, pg_policy.erase_changes FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.evaluate_inspection, pg_policy.stop_rehearsal, pg_policy.best_cases FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.show_request, pg_policy.console_changes, pg_policy.console_rows,
                 pg_policy.console_undo, pg_policy.console_undo_since, pg_policy.console_revoke FROM %1$s;
             REVOKE ALL ON FUNCTION pg_policy.limit_login, pg_policy.lift_login_limit,
                 pg_policy.mark_limited_login, pg_policy.record_set_up, pg_policy.binding_obstacle,
                 pg_policy.load_hooks, pg_policy.guard_publications, pg_policy.guard_renames FROM %1$s',
            grantee);
    END LOOP;
END $$;
GRANT EXECUTE ON FUNCTION pg_policy.limit_login, pg_policy.lift_login_limit, pg_policy.binding_obstacle
TO policy_admin;
GRANT SELECT ON pg_policy.login_limits TO policy_admin;
GRANT EXECUTE ON FUNCTION pg_policy.set_principal_setting TO policy_admin;
GRANT EXECUTE ON FUNCTION
    pg_policy.request_status, pg_policy.console_inbox, pg_policy.console_progress, pg_policy.console_deny,
    pg_policy.console_approvals, pg_policy.console_switches, pg_policy.console_set_mode
TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.request_tally TO policy_approver;
GRANT SELECT ON pg_policy.request_votes, pg_policy.principal_settings, pg_policy.setting_history
TO policy_admin, policy_approver, policy_auditor;
GRANT EXECUTE ON FUNCTION pg_policy.list_spending TO policy_admin, policy_approver, policy_auditor;
GRANT EXECUTE ON FUNCTION pg_policy.reset_spending TO policy_admin;
GRANT EXECUTE ON FUNCTION pg_policy.evaluate_inspection, pg_policy.stop_rehearsal, pg_policy.best_cases TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.list_issuers, pg_policy.refresh_issuer_keys, pg_policy.sign_in TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.evaluate_unlocked, pg_policy.metrics_summary TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.chat_notice, pg_policy.slack_vote TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.set_slack_secret, pg_policy.map_slack_user, pg_policy.unmap_slack_user TO policy_admin;
GRANT SELECT ON pg_policy.slack_users TO policy_admin, policy_auditor;
GRANT EXECUTE ON FUNCTION pg_policy.load_pack TO policy_admin;
GRANT EXECUTE ON FUNCTION pg_policy.list_packs TO policy_admin, policy_pep, policy_approver, policy_auditor;
GRANT EXECUTE ON FUNCTION pg_policy.read_text TO policy_auditor, policy_approver;
GRANT EXECUTE ON FUNCTION pg_policy.list_changes, pg_policy.show_change TO policy_auditor, policy_approver;
GRANT EXECUTE ON FUNCTION pg_policy.undo, pg_policy.undo_since TO policy_approver;
GRANT EXECUTE ON FUNCTION pg_policy.erase_changes TO policy_admin;
GRANT EXECUTE ON FUNCTION pg_policy.undo_own, pg_policy.console_explain TO PUBLIC;
GRANT EXECUTE ON FUNCTION pg_policy.verdicts_over_time, pg_policy.activity TO policy_auditor;
GRANT EXECUTE ON FUNCTION pg_policy.explain_sql TO policy_admin, policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.show_request TO policy_approver;
GRANT EXECUTE ON FUNCTION
    pg_policy.console_changes, pg_policy.console_rows, pg_policy.console_undo, pg_policy.console_undo_since,
    pg_policy.console_revoke
TO policy_pep;
GRANT EXECUTE ON FUNCTION pg_policy.mask, pg_policy.mask_in_write, pg_policy.unless_masked TO PUBLIC;
GRANT SELECT ON pg_policy.final_decisions TO policy_auditor;
