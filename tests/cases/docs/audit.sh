# shellcheck shell=bash
make_shop
set_up_sql --command "SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'search') FROM generate_series(1, 1200)"
