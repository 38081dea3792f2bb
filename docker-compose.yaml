# Airflow with CeleryExecutor. `make .env` writes the secrets; docs/cluster.md has the rest.
name: benchtrail

x-airflow: &airflow
  build: .
  restart: unless-stopped
  environment: &environment
    AIRFLOW__CORE__EXECUTOR: CeleryExecutor
    AIRFLOW__CORE__AUTH_MANAGER: airflow.providers.fab.auth_manager.fab_auth_manager.FabAuthManager
    AIRFLOW__CORE__LOAD_EXAMPLES: "false"
    AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION: "false"
    AIRFLOW__CORE__EXECUTION_API_SERVER_URL: http://api-server:8080/execution/
    AIRFLOW__CORE__FERNET_KEY: ${FERNET_KEY:?run make .env}
    AIRFLOW__API__SECRET_KEY: ${API_SECRET:?run make .env}
    AIRFLOW__API_AUTH__JWT_SECRET: ${JWT_SECRET:?run make .env}
    AIRFLOW__DATABASE__SQL_ALCHEMY_CONN: postgresql+psycopg://airflow:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/airflow
    AIRFLOW__CELERY__RESULT_BACKEND: db+postgresql+psycopg://airflow:${POSTGRES_PASSWORD}@postgres:5432/airflow
    AIRFLOW__CELERY__BROKER_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0
    AIRFLOW__CELERY__WORKER_CONCURRENCY: "4"
    AIRFLOW__BENCHTRAIL__SCRATCH: /scratch
    # The made-up examples, which are the default scratch, never share a store with real runs.
    AIRFLOW__BENCHTRAIL__STORE: /opt/airflow/data/${SCRATCH:+own-}store
    AIRFLOW__BENCHTRAIL__OUTPUT: /opt/airflow/data/${SCRATCH:+own-}output
  volumes:
    - ./dags:/opt/airflow/dags:ro
    - type: bind
      source: ${SCRATCH:-./examples/scratch}
      target: /scratch
      read_only: true
      bind:
        create_host_path: false  # A mistyped path must fail, not pass for an empty scratch.
    - data:/opt/airflow/data
    - logs:/opt/airflow/logs
  depends_on:
    init:
      condition: service_completed_successfully

services:
  postgres:
    image: postgres:16
    restart: unless-stopped
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, airflow]
      interval: 5s
      retries: 24

  redis:
    image: redis:7.2
    restart: unless-stopped
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 24

  init:
    <<: *airflow
    restart: "no"
    environment:
      <<: *environment
      ADMIN_PASSWORD: ${ADMIN_PASSWORD:?run make .env}
    command:
      - bash
      - -ec
      - |
        airflow db migrate
        airflow users create -u admin -p "$$ADMIN_PASSWORD" -r Admin -f Airflow -l Admin -e admin@example.invalid
        # Without this, only admins see the Benchmarks page.
        airflow roles add-perms Viewer User -a can_read -r Plugins
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  api-server:
    <<: *airflow
    command: [api-server]
    ports:
      - 127.0.0.1:${PORT:-8080}:8080

  scheduler:
    <<: *airflow
    command: [scheduler]

  dag-processor:
    <<: *airflow
    command: [dag-processor]

  triggerer:
    <<: *airflow
    command: [triggerer]

  worker:
    <<: *airflow
    command: [celery, worker]
    environment:
      <<: *environment
      DUMB_INIT_SETSID: "0"  # A stop reaches the worker alone, which then lets its tasks finish.
    stop_grace_period: 30m  # Docker would kill them after ten seconds.
    deploy:
      replicas: ${WORKERS:-2}

volumes:
  data:
  logs:
  postgres:
