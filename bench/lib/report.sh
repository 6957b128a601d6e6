# shellcheck shell=bash
# Prints the table of results.

# awk and sort must read and write numbers with a decimal point.
export LC_ALL=C

report_line() { printf '%-48s %10s  %-10s %-6s  %s\n' "$@"; }

report_heading() { report_line '' measured target '' 'from'; }

# report WHAT VALUE UNIT COMPARISON TARGET DETAIL, where COMPARISON is one of < <= >= >.
report() {
    local verdict=MISSED
    [[ $2 =~ ^-?[0-9.]+$ ]] || die "\"$1\" was not measured"
    if awk "BEGIN { exit !($2 $4 $5) }"; then verdict=met; fi
    report_line "$1" "$2$3" "$4 $5$3" "$verdict" "$6"
}
