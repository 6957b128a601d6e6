# make            release build
# make install    copy it into PG_CONFIG's server (DESTDIR is honoured)
# make demo       tell the story on a throwaway server
# make psql       open psql on a throwaway server
# make test       run every test; T=text runs those whose name has that text
# make bench      measure against the speed targets; B=topic runs one topic
# make lint       check formatting, clippy and shellcheck
#
# PG_CONFIG picks the PostgreSQL installation; the default is the pg_config on PATH.

.PHONY: all install demo psql test bench lint

all:
	@scripts/install-packages build
	@scripts/build release

install:
	@scripts/install

demo:
	@scripts/with-server psql --file examples/demo.sql

psql:
	@scripts/with-server psql

test:
	@scripts/install-packages build server pgaudit
	@scripts/with-server cargo test --workspace --exclude pg_policy --no-fail-fast -- $(T)

bench:
	@bench/run $(B)

lint:
	@scripts/lint
