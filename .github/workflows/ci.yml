# The checks of .ci/run, as jobs that run side by side, and on all five server versions.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  CARGO_INCREMENTAL: "0"
  CARGO_PROFILE_DEV_DEBUG: "0"
  HAS_HISTORY: "1"

jobs:
  check:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {name: style and types, run: scripts/lint style types}
          - {name: crates, run: scripts/lint crates && scripts/test-crates}
          - {name: PostgreSQL 14, major: 14, run: scripts/lint extension && make test-suite}
          - {name: PostgreSQL 15, major: 15, run: scripts/lint extension && make test-suite}
          - {name: PostgreSQL 16, major: 16, run: scripts/lint extension && make test-suite}
          - {name: PostgreSQL 17, major: 17, run: scripts/lint extension && make test-suite}
          - {name: PostgreSQL 18, major: 18, run: scripts/lint extension && make test-suite}
          - {name: Python package, major: 15, run: make test-integrations}
          - {name: MCP clients, major: 15, run: make test-clients}
          - {name: upgrades, major: 15, run: make test-upgrade}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The scripts install Debian's packages, and Ubuntu has Chromium only as a snap.
    container:
      image: rust:1.95-bookworm
      options: --shm-size 1g
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the commits of earlier releases.
          fetch-depth: 0
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: scripts/install-packages gateway
      - run: rustup component add clippy rustfmt
      # Tools are left out of the cache, because installing one also installs the system packages that it needs.
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            target/debug
          key: ${{ matrix.name }}-rust-1.95-${{ hashFiles('Cargo.lock', 'fuzz/Cargo.lock', 'bench/cedar/Cargo.lock') }}
          restore-keys: ${{ matrix.name }}-rust-1.95-
      - name: Install the server
        if: matrix.major
        run: |
          source scripts/lib/servers.sh
          scripts/install-packages build server
          pg_config=$(pg_config_for ${{ matrix.major }})
          echo "PG_CONFIG=$pg_config" >>"$GITHUB_ENV"
      - run: ${{ matrix.run }}
