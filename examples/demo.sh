#!/usr/bin/env bash
# Usage: scripts/with-server examples/demo.sh PG_POLICY_BINARY
# The whole of `make demo`: the story in SQL, then the one over MCP.
set -euo pipefail
: "${PG_POLICY_CLUSTERS:?run this with make demo}"
here=$(dirname "$0")

psql --file "$here/demo.sql"
"$here/mcp_agent/run" "$@"
echo 'To try it yourself, run: make psql'
