# Two images: "database" is Postgres with the extension, and "gateway" serves MCP and HTTP.
# compose.yaml runs them together.
FROM rust:1.95-slim-bookworm AS rust

FROM postgres:18-bookworm AS build
COPY --from=rust /usr/local/rustup /usr/local/rustup
COPY --from=rust /usr/local/cargo /usr/local/cargo
ENV RUSTUP_HOME=/usr/local/rustup \
    CARGO_HOME=/usr/local/cargo \
    PATH=/usr/local/cargo/bin:$PATH \
    PG_CONFIG=/usr/lib/postgresql/18/bin/pg_config
# Debian drops a version once it has a fix, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        build-essential ca-certificates libclang-dev libssl-dev pkg-config postgresql-server-dev-18 \
    && rm -rf /var/lib/apt/lists/*
WORKDIR /source
COPY . .
RUN make install DESTDIR=/installed

FROM debian:bookworm-slim AS gateway
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl libssl3 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /installed/usr/local/bin/pg-policy /usr/local/bin/
COPY --chmod=755 packaging/docker/start-gateway packaging/docker/passwords.sh /opt/pg_policy/
# nobody
USER 65534:65534
EXPOSE 8000
ENTRYPOINT ["/opt/pg_policy/start-gateway"]

FROM postgres:18-bookworm AS database
COPY --from=build /installed/usr/ /usr/
COPY --chmod=755 packaging/docker/start-database packaging/docker/set_up.sql \
    packaging/docker/update.sql packaging/docker/passwords.sh /opt/pg_policy/
# With no version in the path, another major version refuses the data rather than starting empty.
ENV PGDATA=/var/lib/postgresql/cluster
# postgres
USER 999:999
ENTRYPOINT ["/opt/pg_policy/start-database"]
