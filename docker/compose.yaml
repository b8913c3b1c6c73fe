# A team's servers. docs/team.md says how to make the secrets, which have no defaults.
name: hmdnet

x-hmdnet: &hmdnet
  image: hmdnet-trainer
  build: {context: .., dockerfile: docker/trainer.Dockerfile}
  pull_policy: never
  init: true
  restart: unless-stopped

x-s3-key: &s3-key
  AWS_ACCESS_KEY_ID: hmdnet
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?see docs/team.md}

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    command: [postgres, -c, listen_addresses=0.0.0.0, -c, port=5432]
    environment:
      POSTGRES_USER: hmdnet
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/team.md}
      POSTGRES_INITDB_ARGS: --auth-host=scram-sha-256
    configs: [{source: databases, target: /docker-entrypoint-initdb.d/databases.sql}]
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck: {test: [CMD, pg_isready, --host=127.0.0.1, --username=hmdnet], interval: 5s, retries: 30}

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    # Only the S3 gateway asks for a key, so SeaweedFS's other parts stay on the container's own loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.port=9333
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.port=8080
      - -volume.max=0
      - -filer.port=8888
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port=8333
      - -s3.port.iceberg=0
      - -s3.iam=false
    environment:
      <<: *s3-key
      WEED_JWT_FILER_SIGNING_KEY: ${S3_SIGNING_KEY:?see docs/team.md}
    ports: ["${LISTEN_ON:-127.0.0.1}:8333:8333"]
    volumes: ["s3:/data"]
    healthcheck: {test: [CMD, wget, -qO-, "http://127.0.0.1:8333/healthz"], interval: 5s, retries: 30}

  buckets:
    <<: *hmdnet
    restart: on-failure:5
    command: [python, /opt/hmdnet/docker/make_buckets.py, mlflow, dvc]
    environment:
      <<: *s3-key
      AWS_ENDPOINT_URL: http://s3:8333
    depends_on: {s3: {condition: service_healthy}}

  mlflow:
    <<: *hmdnet
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      - --app-name=basic-auth
      - --artifacts-destination=s3://mlflow
      - --allowed-hosts=mlflow:5000,127.0.0.1:*,localhost:*,${MLFLOW_HOST_NAME:-localhost}
      - --cors-allowed-origins=${MLFLOW_UI_URL:-http://127.0.0.1:5000}
    environment:
      <<: *s3-key
      AWS_ENDPOINT_URL: http://s3:8333
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://hmdnet:${POSTGRES_PASSWORD}@postgres:5432/mlflow
      MLFLOW_AUTH_CONFIG_PATH: /opt/hmdnet/deploy/mlflow-auth.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?see docs/team.md}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?see docs/team.md}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["${LISTEN_ON:-127.0.0.1}:5000:5000"]
    volumes: ["accounts:/workspace"]
    depends_on: {postgres: {condition: service_healthy}, buckets: {condition: service_completed_successfully}}

  prefect:
    <<: *hmdnet
    command: [prefect, server, start, --host=0.0.0.0, --port=4200, --analytics-off]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://hmdnet:${POSTGRES_PASSWORD}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: admin:${PREFECT_PASSWORD:?see docs/team.md}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: ${PREFECT_UI_URL:-http://127.0.0.1:4200}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_HOME: /workspace/prefect
      DO_NOT_TRACK: "1"
    ports: ["${LISTEN_ON:-127.0.0.1}:4200:4200"]
    depends_on: {postgres: {condition: service_healthy}}

  # For a GPU in the same machine: `docker compose --profile trainer up`.
  trainer:
    <<: *hmdnet
    profiles: [trainer]
    command: [hmdnet, up]
    hostname: trainer
    user: ${WORKSPACE_OWNER:-1000:1000}
    gpus: all
    shm_size: 2g
    stop_grace_period: 30s
    environment:
      <<: *s3-key
      AWS_ENDPOINT_URL: http://s3:8333
      HOME: /workspace/.hmdnet
      MLFLOW_TRACKING_URI: http://mlflow:5000
      MLFLOW_TRACKING_USERNAME: admin
      MLFLOW_TRACKING_PASSWORD: ${MLFLOW_ADMIN_PASSWORD}
      HMDNET_MLFLOW_UI_URL: ${MLFLOW_UI_URL:-http://127.0.0.1:5000}
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: admin:${PREFECT_PASSWORD}
      PREFECT_UI_URL: ${PREFECT_UI_URL:-http://127.0.0.1:4200}
    volumes: ["${WORKSPACE:-..}:/workspace"]
    depends_on: [mlflow, prefect]

configs:
  databases:
    content: |
      CREATE DATABASE mlflow;
      CREATE DATABASE prefect;

volumes:
  postgres:
  s3:
  accounts:
