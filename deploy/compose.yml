# In this folder: sh make-env.sh, add a provider's key to .env, then docker compose up --build
name: openher

x-service: &service
  build: { context: .., dockerfile: deploy/Dockerfile }
  env_file: .env
  environment:
    NATS_URL: nats://openher:${NATS_PASSWORD:?run make-env.sh}@nats:4222
    REDIS_URL: redis://:${REDIS_PASSWORD:?run make-env.sh}@redis:6379
    OPENHER_SECRET: ${OPENHER_SECRET:?run make-env.sh}
    OPENHER_METRICS_HOST: 0.0.0.0 # the port is not published
    OPENHER_METRICS_PORT: "9000"
  volumes: [data:/data] # search indexes and your own personas
  depends_on: [nats, redis]
  restart: unless-stopped
  stop_grace_period: 45s
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request as r; r.urlopen("http://127.0.0.1:9000/readyz", timeout=4)
    interval: 10s
    start_period: 60s

services:
  gateway:
    <<: *service
    command: [serve, gateway, --host, 0.0.0.0, --port, "8000"]
    # Loopback, for a proxy with TLS. A range such as 8000-8003 makes room for more replicas.
    ports: ["${GATEWAY_PORTS:-127.0.0.1:8000}:8000"]

  critic:
    <<: *service
    command: [serve, critic, --host, 0.0.0.0, --port, "9000"]

  memory:
    <<: *service
    command: [serve, memory, --host, 0.0.0.0, --port, "9000"]

  genome:
    <<: *service
    command: [serve, genome, --host, 0.0.0.0, --port, "9000"]

  actor:
    <<: *service
    command: [serve, actor, --host, 0.0.0.0, --port, "9000"]

  proactive:
    <<: *service
    command: [serve, proactive, --host, 0.0.0.0, --port, "9000"]

  nats:
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/openher.conf, --port, "4222", --http_port, "8222"]
    environment:
      NATS_PASSWORD: ${NATS_PASSWORD}
      NATS_DATA: /data
    volumes: [nats:/data, ./nats.conf:/etc/nats/openher.conf:ro]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]
      interval: 10s

  redis:
    image: redis:7-alpine
    # Snapshots are off, so one from before they were would keep erased text for good.
    entrypoint: [sh, -c, 'rm -f /data/dump.rdb && exec docker-entrypoint.sh "$$@"', sh]
    command:
      - redis-server
      - --port
      - "6379"
      - --dir
      - /data
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --save
      - ""
      - --maxmemory-policy
      - noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    volumes: [redis:/data]
    restart: unless-stopped
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 10s

  # With EVERMEMOS_BASE_URL=http://everos:8000 in .env, and its own model's keys in everos.env.
  everos: # it cannot delete: what users erase stays in its volume
    profiles: [everos]
    build:
      dockerfile_inline: |
        FROM python:3.12-slim
        RUN pip install --no-cache-dir "everos>=1.5.1,<2"
        RUN useradd --uid 10001 --create-home everos && install -d -o everos /data
        USER 10001
    command:
      - sh
      - -c
      - everos init --root /data/root; exec everos server start --root /data/root --host 0.0.0.0 --port 8000
    env_file: [{ path: everos.env, required: false }]
    environment:
      EVEROS_MEMORIZE__MODE: chat
    volumes: [everos:/data]
    restart: unless-stopped

  # With OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318 in .env.
  collector:
    profiles: [telemetry]
    image: otel/opentelemetry-collector:0.140.0
    volumes: [./otel.yml:/etc/otelcol/config.yaml:ro]
    restart: unless-stopped

volumes:
  data:
  everos:
  nats:
  redis:
