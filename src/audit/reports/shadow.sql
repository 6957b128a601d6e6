SELECT jsonb_build_object(
    'groups', ARRAY(
        SELECT s FROM pg_policy.shadow_report(since, until, agent, max_rows) AS s LIMIT coalesce(row_limit, 100)),
    'range', pg_policy.audit_range(since, until, agent, max_rows))::text
FROM jsonb_to_record($1) AS given (since timestamptz, until timestamptz, agent text, row_limit integer, max_rows bigint)
