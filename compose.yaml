# Lethe on PostgreSQL, with its archive in S3. docs/install.md says how to start it.
name: lethe

services:
  lethe:
    build: .
    environment:
      LETHE_DATABASE: postgres://lethe@postgres:5432/lethe?sslmode=disable
      PGPASSWORD: &postgres-password ${POSTGRES_PASSWORD:?put a password in .env}
      LETHE_ARCHIVE: s3://audit/lethe?endpoint=http://s3:7070&region=us-east-1
      AWS_ACCESS_KEY_ID: lethe
      AWS_SECRET_ACCESS_KEY: &s3-secret ${S3_SECRET:?put a secret in .env}
    ports:
      - 127.0.0.1:7410:7410
    volumes:
      - master-key:/var/lib/lethe
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    # The server gives requests under way 25 seconds, and then writes a checkpoint.
    stop_grace_period: 40s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: lethe
      POSTGRES_PASSWORD: *postgres-password
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that makes a new cluster answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 60
    restart: unless-stopped

  s3:
    image: versity/versitygw:v1.8.0
    # A directory is a bucket.
    entrypoint: [sh, -c, mkdir -p /data/audit && exec versitygw posix /data]
    environment:
      ROOT_ACCESS_KEY_ID: lethe
      ROOT_SECRET_ACCESS_KEY: *s3-secret
      VGW_PORT: ":7070"
      VGW_HEALTH: /health
    volumes:
      - archive:/data
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:7070/health"]
      interval: 2s
      retries: 60
    restart: unless-stopped

# `docker compose down --volumes` destroys all three.
volumes:
  master-key:
  database:
  archive:
