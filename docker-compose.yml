# PostgreSQL, Redis, the API and two pools of workers. docs/guides/deployment.md says what to put in .env.
name: laketender

x-laketender: &laketender
  build: .
  user: ${LAKETENDER_USER:-1000:1000}
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
  volumes:
    # Hudi's plans hold absolute paths, so the tables must be where their writers see them.
    - type: bind
      source: ${LAKETENDER_WAREHOUSE:?set it to the folder that holds your tables}
      target: ${LAKETENDER_WAREHOUSE}

# A variable with no value here is passed on only if it is set.
x-environment: &environment
  DATABASE_URL: postgresql://laketender:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/laketender
  REDIS_URL: redis://:${REDIS_PASSWORD:?set it in .env}@redis:6379
  LAKETENDER_TABLE_ROOTS: ${LAKETENDER_TABLE_ROOTS:-${LAKETENDER_WAREHOUSE}}
  LAKETENDER_OUTBOUND_HOSTS: ${LAKETENDER_OUTBOUND_HOSTS:-}
  LAKETENDER_SECRET_KEY:
  LAKETENDER_DISCARD_UNREADABLE_SECRETS:
  LAKETENDER_PROJECTIONS_FOLDER:
  AWS_REGION:
  AWS_ENDPOINT_URL:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:

x-worker: &worker
  <<: *laketender
  environment: *environment
  stop_grace_period: 2m

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: laketender
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ['database:/var/lib/postgresql/data']
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, '5432', --username, laketender]
      interval: 3s
      retries: 20

  # Jobs are rows in PostgreSQL, so Redis keeps nothing on disk.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --port, '6379', --save, '', --requirepass, '${REDIS_PASSWORD:?set it in .env}']
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, '6379', ping]
      interval: 3s
      retries: 20

  api:
    <<: *laketender
    command: [api, --host, 0.0.0.0, --port, '8080']
    ports: ['${LAKETENDER_LISTEN:-127.0.0.1:8080}:8080']
    stop_grace_period: 30s
    environment:
      <<: *environment
      LAKETENDER_ADMIN_TOKEN: ${LAKETENDER_ADMIN_TOKEN:?set it in .env}
      LAKETENDER_PUBLIC_URL:
      LAKETENDER_TRUSTED_PROXIES:
      LAKETENDER_OIDC_ISSUER:
      LAKETENDER_OIDC_CLIENT_ID:
      LAKETENDER_OIDC_CLIENT_SECRET:
      LAKETENDER_OIDC_SCOPES:
      LAKETENDER_OIDC_ROLE_CLAIM:
      LAKETENDER_OIDC_ADMINS:
      LAKETENDER_OIDC_OPERATORS:
      LAKETENDER_OIDC_VIEWERS:
    healthcheck:
      test:
        [CMD, node, -e, "fetch('http://127.0.0.1:8080/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

  worker-default:
    <<: *worker
    command: [worker, --pool, default, --concurrency, '2', --memory, 1GB]

  worker-heavy:
    <<: *worker
    command: [worker, --pool, heavy, --concurrency, '1', --memory, 4GB]

volumes:
  database:
