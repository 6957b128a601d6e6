# shellcheck shell=bash
# Finds a PostgreSQL of a given major version.
# shellcheck source=scripts/lib/base.sh
source "$(dirname "${BASH_SOURCE[0]}")/base.sh"

# pg_config_for MAJOR: the system's if it has that version, else conda-forge's.
pg_config_for() {
    if [[ $(pg_config --version 2>/dev/null) == "PostgreSQL $1."* ]]; then
        command -v pg_config
    else
        "$repo/scripts/install-tool" postgresql "$1"
    fi
}
