# shellcheck shell=bash
make_shop
set_up_sql <<'SQL'
SELECT pg_policy.upsert_policy('approve_refunds', 'require_approval action tool "refund"');
SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'refund', context => '{"amount": 80}');
SQL
