SELECT jsonb_build_object(
    'verdicts', ARRAY(
        SELECT v FROM pg_policy.verdicts_over_time(since, until, coalesce(step, '1 hour'), agent, tool, rule, max_rows) AS v),
    'verdicts_range', pg_policy.audit_range(since, until, agent, max_rows),
    'entries', ARRAY(
        SELECT a FROM pg_policy.activity(since, until, agent, tool, rule, verdict, kind, before_seq, row_limit, max_rows) AS a),
    'entries_range', pg_policy.audit_range(since, until, agent, max_rows, before_seq))::text
FROM jsonb_to_record($1) AS given (
    since timestamptz, until timestamptz, step interval, agent text, tool text, rule text, verdict text, kind text,
    before_seq bigint, row_limit integer, max_rows bigint)
