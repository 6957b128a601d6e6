# shellcheck shell=bash
make_shop
set_up_sql <<'SQL'
CREATE ROLE sam LOGIN IN ROLE policy_admin, policy_approver, policy_auditor;
SELECT pg_policy.load_pack('baseline');
SELECT pg_policy.evaluate('agent', 'bot', 'tool', 'list_tables');
SQL
mkdir policies
cat >policies/search.apl <<'APL'
policy "search" permit action tool "search"

test "anyone may search" principal agent "bot" action tool "search" expect allow
APL
