# shellcheck shell=bash
# What a topic starts from. Topics run under bench/run, which provides the server.
# shellcheck source=scripts/lib/base.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib/base.sh"
[[ -n ${PG_POLICY_CLUSTERS:-} ]] || die "run this as: make bench B=$(basename "$0")"

# shellcheck source=bench/lib/report.sh
source "$repo/bench/lib/report.sh"
# shellcheck source=bench/lib/database.sh
source "$repo/bench/lib/database.sh"
# shellcheck source=bench/lib/throughput.sh
source "$repo/bench/lib/throughput.sh"
