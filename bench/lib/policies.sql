-- Four policies for everyone, and for each of :agents agents one by name and one by glob.
CREATE EXTENSION pg_policy;

SELECT pg_policy.load_policies('bench', $$
    policy "reads_only" forbid action tool "execute_sql"
      unless { context.statement_type in ["SELECT", "EXPLAIN", "SHOW"] }
    policy "no_secrets" forbid resource table "vault.*"
    policy "no_mail" forbid action tool "send_mail"
    policy "small_results" guide action tool "execute_sql" max_rows 500
$$ || string_agg(format($$
    policy "agent_%1$s" permit principal agent "agent_%1$s" action tool "execute_sql"
      when { context.tenant_id == "acme" and context.rows <= 1000 }
    policy "team_%1$s" forbid resource table "team_%1$s.*"
      unless { principal.team == "team_%1$s" }
$$, n), ''))
FROM generate_series(1, :agents) AS n;
