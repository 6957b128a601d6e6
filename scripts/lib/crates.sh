# shellcheck shell=bash
# Divides the workspace for testing and linting. Cargo merges the features of the packages that one
# command names, and builds a library again for each set of features. So there are two fixed groups.
# shellcheck source=scripts/lib/base.sh
source "$(dirname "${BASH_SOURCE[0]}")/base.sh"

# own_crates_of PACKAGE: that package, and those of the workspace that it is built from.
own_crates_of() {
    cargo tree --manifest-path "$repo/Cargo.toml" --package "$1" --edges normal --prefix none |
        awk '/ \(\// { print $1 }' | sort -u
}

# Prints the crates that only the pg-policy program uses.
program_crates() {
    local program extension
    have cargo || die "cargo is not on PATH; install Rust first"
    program=$(own_crates_of pg-policy-gateway)
    extension=$(own_crates_of pg_policy)
    grep -vxF "$extension" <<<"$program"
}

# cargo_for_program SUBCOMMAND [ARGUMENT...]: cargo on those, which shares the program's own build.
cargo_for_program() (
    cd "$repo"
    options=$(program_crates | sed 's/^/--package=/')
    mapfile -t packages <<<"$options"
    cargo "$1" "${packages[@]}" "${@:2}"
)

# cargo_for_libraries SUBCOMMAND [ARGUMENT...]: cargo on the extension's libraries and on tests/.
cargo_for_libraries() (
    cd "$repo"
    options=$(program_crates | sed 's/^/--exclude=/')
    mapfile -t exclusions <<<"$options"
    cargo "$1" --workspace --exclude pg_policy "${exclusions[@]}" "${@:2}"
)
