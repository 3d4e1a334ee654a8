# Trains the demo model once, then serves it on PostgreSQL at http://127.0.0.1:8000.
name: titra

services:
  password:
    build: .
    entrypoint: [sh, -euc]
    command:
      - |
        umask 077
        test -s /secrets/password || python -c "import secrets; print(secrets.token_hex())" > /secrets/password
        echo "*:*:*:titra:$$(cat /secrets/password)" > /secrets/pgpass
    healthcheck: { disable: true }
    volumes: ["secrets:/secrets"]

  database:
    image: postgres:17
    environment: { POSTGRES_USER: titra, POSTGRES_PASSWORD_FILE: /secrets/password }
    volumes: ["secrets:/secrets:ro", "audit:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, titra]
      interval: 2s
      retries: 30
    depends_on:
      password: { condition: service_completed_successfully }
    restart: unless-stopped

  train:
    build:
      context: .
      target: training
      args: [PIP_EXTRA_INDEX_URL]
    command: [demo, --no-serve, --registry, /models]
    volumes: ["models:/models"]

  titra:
    build: .
    environment:
      TITRA_DATABASE_URL: postgresql://titra@database/titra
      TITRA_API_KEY: ${TITRA_API_KEY:-}
      PGPASSFILE: /secrets/pgpass
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/models", "secrets:/secrets:ro"]
    depends_on:
      database: { condition: service_healthy }
      train: { condition: service_completed_successfully }
    stop_grace_period: 30s
    restart: unless-stopped

volumes:
  audit:
  models:
  secrets:
