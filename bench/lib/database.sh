# shellcheck shell=bash
# Databases to measure in, and the request that is measured.
# shellcheck disable=SC2154 # repo comes from base.sh

# The ordinary role that makes the timed calls.
readonly bench_role=bench_pep

# sql DATABASE [PSQL_ARGUMENT...]: runs standard input as the superuser and prints bare values.
sql() {
    psql --quiet --no-align --tuples-only --set ON_ERROR_STOP=on --dbname "$@"
}

# request NUMBER: the arguments of an allowed call by that agent. NUMBER is an SQL expression.
request() {
    echo "'agent', 'agent_' || $1, 'tool', 'execute_sql', 'table', 'public.orders'," \
        "'{\"statement_type\": \"SELECT\", \"tenant_id\": \"acme\", \"rows\": 20}'"
}

# agents_in POLICIES: how many agents have a policy of their own in a set of that size.
agents_in() { echo $((($1 - 4) / 2)); }

# create_role NAME [OPTION...]: a login, unless an earlier topic has made it.
create_role() {
    sql postgres <<<"SELECT 'CREATE ROLE $1 LOGIN ${*:2}' WHERE to_regrole('$1') IS NULL \\gexec"
}

# create_database NAME POLICIES: a database with that many policies, an even number from 6 up.
create_database() {
    create_role "$bench_role" IN ROLE policy_pep
    sql postgres <<<"CREATE DATABASE $1"
    sql "$1" --set agents="$(agents_in "$2")" <"$repo/bench/lib/policies.sql" >/dev/null
    [[ $(sql "$1" <<<"SELECT count(*) FROM pg_policy.policies") == "$2" ]] ||
        die "$1 does not have $2 policies"
    [[ $(sql "$1" <<<"SELECT pg_policy.simulate($(request 1)) ->> 'decision'") == allow ]] ||
        die "the measured request is not allowed in $1"
}

# evaluate_script POLICIES: a pgbench script that asks as any agent of a database with that many.
evaluate_script() {
    cat <<SQL
\set agent random(1, $(agents_in "$1"))
SELECT pg_policy.evaluate($(request :agent));
SQL
}

# set_setting DATABASE KEY VALUE
set_setting() { sql "$1" <<<"SELECT pg_policy.set_setting('$2', '$3')" >/dev/null; }

# grow_log DATABASE ROWS: with real calls, so that the rows, their hashes and the indexes are real.
grow_log() {
    local batch_rows=1000
    # Millions of waits for the disk would take an hour.
    set_setting "$1" audit_commit async
    sql "$1" >/dev/null <<SQL
SELECT format(\$\$SELECT count(pg_policy.evaluate($(request "(1 + n %% $(agents_in 10))")))
                FROM generate_series(1, %s) AS n\$\$, least(missing, $batch_rows))
FROM generate_series($2 - 1 - (pg_policy.audit_checkpoint() -> 'seq')::bigint, 1, -$batch_rows) AS missing
\gexec
SELECT pg_policy.audit_checkpoint();
VACUUM ANALYZE pg_policy.audit_logs;
SQL
    # This change is the last row.
    set_setting "$1" audit_commit durable
}
