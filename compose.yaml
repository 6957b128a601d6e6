# Postgres with pg_policy, and its gateway. Copy .env.example to .env, fill it in, and run:
#
#     docker compose up --wait
name: pg_policy

x-service: &service
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The gateway gives its calls 20 seconds to finish.
  stop_grace_period: 30s

services:
  database:
    <<: *service
    build: {context: ., target: database}
    command: [-c, "listen_addresses=*"]
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, as .env.example shows}
      GATEWAY_PASSWORD: ${GATEWAY_PASSWORD:?set it in .env, as .env.example shows}
      AGENT_PASSWORD: ${AGENT_PASSWORD:?set it in .env, as .env.example shows}
      # With these, psql and pg-policy need no options inside the container.
      PGHOST: /var/run/postgresql
      PGUSER: postgres
      PGDATABASE: app
      PG_POLICY_URL: dbname=app
    ports: ["127.0.0.1:${DATABASE_PORT:-5432}:5432"]
    volumes: ["data:/var/lib/postgresql"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, which is closed until the set-up has finished.
      test: [CMD, pg_isready, --quiet, --host, 127.0.0.1]
      interval: 3s
      start_period: 5m

  gateway:
    <<: *service
    build: {context: ., target: gateway}
    command: [--allow-writes, --listen, "0.0.0.0:8000"]
    environment:
      GATEWAY_PASSWORD: ${GATEWAY_PASSWORD:?set it in .env, as .env.example shows}
      AGENT_PASSWORD: ${AGENT_PASSWORD:?set it in .env, as .env.example shows}
      PGHOST: database
      PGDATABASE: app
    ports: ["127.0.0.1:${GATEWAY_PORT:-8000}:8000"]
    read_only: true
    depends_on:
      database: {condition: service_healthy, restart: true}
    healthcheck:
      test: [CMD, curl, --fail, --silent, --noproxy, "*", "http://127.0.0.1:8000/health"]
      interval: 3s
      start_period: 30s

volumes:
  data:
