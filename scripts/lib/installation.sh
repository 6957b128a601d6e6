# shellcheck shell=bash
# Finds the PostgreSQL installation that PG_CONFIG names, and builds and installs for it.
# shellcheck source=scripts/lib/base.sh
source "$(dirname "${BASH_SOURCE[0]}")/base.sh"

bindir=$("${PG_CONFIG:-pg_config}" --bindir) ||
    die "cannot run ${PG_CONFIG:-pg_config}; set PG_CONFIG to your server's pg_config"
# One spelling per installation: pgrx rebuilds its bindings whenever this path changes.
pg_config=$bindir/pg_config
pkglibdir=$("$pg_config" --pkglibdir)
sharedir=$("$pg_config" --sharedir)
major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
((major >= 14 && major <= 18)) ||
    die "$pg_config is PostgreSQL $major; set PG_CONFIG to one of 14 to 18"

# Any installation but the system's gets a directory of its own for the finished library, while all
# share their dependencies' builds. PATH has no say in this, because sudo changes it between `make`
# and `make install`.
build_dir=$(realpath -m "${CARGO_TARGET_DIR:-$repo/target}")
target_dir=$build_dir
if [[ $bindir != "$(/usr/bin/pg_config --bindir 2>/dev/null)" ]]; then
    target_dir+=/pg$major-$(cksum <<<"$bindir" | cut -d' ' -f1)
fi

# cargo_for_server SUBCOMMAND [ARGUMENT...]: cargo, with this installation's headers and feature.
cargo_for_server() (
    have cargo || die "cargo is not on PATH; install Rust first"
    cd "$repo"
    # pgrx formats its generated bindings, and gives up if there is no formatter to run.
    rustfmt --version &>/dev/null || export RUSTFMT=true
    # conda-forge's headers include xlocale.h, which glibc has merged into locale.h.
    if grep -q '^#define .*XLOCALE' "$("$pg_config" --includedir-server)/pg_config.h"; then
        export C_INCLUDE_PATH=$repo/scripts/include${C_INCLUDE_PATH:+:$C_INCLUDE_PATH}
    fi
    PGRX_PG_CONFIG_PATH=$pg_config CARGO_BUILD_BUILD_DIR=$build_dir cargo "$1" \
        --target-dir "$target_dir" --no-default-features --features "pg_policy/pg$major" "${@:2}"
)

extension_version() { sed -n "s/^default_version = '\(.*\)'/\1/p" "$repo/pg_policy.control"; }

# install_extension PROFILE ROOT: puts the built extension at the installation's paths under ROOT.
install_extension() {
    local library=$target_dir/$1/libpg_policy.so extension_dir=$2$sharedir/extension
    local version upgrade
    [[ -f $library ]] || die "$library is missing; run make first, with the same PG_CONFIG"
    version=$(extension_version)

    install -D -m 755 "$library" "$2$pkglibdir/pg_policy.so"
    install -D -m 644 "$repo/pg_policy.control" "$extension_dir/pg_policy.control"
    (LC_ALL=C && cat "$repo"/sql/[0-9]*.sql) >"$extension_dir/pg_policy--$version.sql"
    chmod 644 "$extension_dir/pg_policy--$version.sql"
    for upgrade in "$repo"/sql/pg_policy--*--*.sql; do
        install -m 644 "$upgrade" "$extension_dir"
        # Updates to earlier versions are released, and already end with the comments of their day.
        if [[ $upgrade == *--"$version".sql ]]; then
            cat "$repo/sql/97_comments.sql" >>"$extension_dir/${upgrade##*/}"
        fi
    done
}
