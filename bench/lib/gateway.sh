# shellcheck shell=bash
# The gateway, its database, and other HTTP servers to measure it against.
# shellcheck disable=SC2154 # repo and bench_role come from topic.sh

"$repo/scripts/install-packages" curl
readonly gateway=${GATEWAY:?run this under bench/run} data_role=bench_data
export no_proxy=127.0.0.1

work=$(mktemp -d)
servers=()

stop_servers() {
    ((${#servers[@]} > 0)) || return 0
    kill "${servers[@]}" 2>/dev/null || true
    wait "${servers[@]}" || true
    servers=()
}
trap 'stop_servers; rm -rf "$work"' EXIT

# skip_without PROGRAM: leaves the topic, so that the others still run.
skip_without() {
    have "$1" && return
    say "SKIPPED: $(basename "$0") needs $1"
    exit
}

# create_gateway_database NAME: one with the extension, a bound data role and no policies.
create_gateway_database() {
    create_role "$bench_role" IN ROLE policy_pep
    create_role "$data_role"
    sql postgres <<<"CREATE DATABASE $1"
    sql "$1" <<<"CREATE EXTENSION pg_policy; SELECT pg_policy.bind_role('$data_role', 'bot')" >/dev/null
}

# url_of DATABASE ROLE
url_of() { echo "postgresql://$2@${PGHOST//\//%2F}:$PGPORT/$1"; }

# new_token DATABASE SCOPE: of a key whose rate limit is out of the way.
new_token() {
    sql "$1" <<SQL
SELECT pg_policy.create_api_key('bench', '{$2}', 1000000000) ->> 'api_key' AS key \gset
SELECT pg_policy.issue_token(:'key', '24 hours') ->> 'access_token';
SQL
}

decisions_in() { sql "$1" <<<"SELECT count(*) FROM pg_policy.audit_logs WHERE kind = 'decision'"; }

free_address() {
    perl -MIO::Socket::INET -e \
        'print "127.0.0.1:", IO::Socket::INET->new(LocalAddr => "127.0.0.1", Listen => 1)->sockport'
}

# start_server HEALTH_URL COMMAND...: returns once that URL answers.
start_server() {
    local log=$work/server${#servers[@]}.log
    "${@:2}" >"$log" 2>&1 &
    servers+=($!)
    curl --silent --fail --output /dev/null --max-time 5 --retry 30 --retry-delay 1 \
        --retry-all-errors "$1" || die "$2 did not start:"$'\n'"$(tail -20 "$log")"
}

# start_gateway DATABASE ADDRESS
start_gateway() {
    start_server "http://$2/health" "$gateway" serve --listen "$2" \
        --policy-url "$(url_of "$1" "$bench_role")" --data-url "$(url_of "$1" "$data_role")"
}

# post URL TOKEN BODY [CURL_ARGUMENT...]
post() {
    curl --silent --show-error --fail-with-body --header "Authorization: Bearer $2" \
        --header 'Content-Type: application/json' --data "$3" "${@:4}" "$1"
}
