# Put GATEWAY_API_KEY and the OPENAI_* values in .env, then: docker compose up --build
name: agent-gateway

services:
  gateway:
    build: .
    init: true
    restart: unless-stopped
    ports:
      - 127.0.0.1:${PORT:-8080}:8080
    env_file:
      - { path: .env, required: false }
    environment:
      GATEWAY_API_KEY: ${GATEWAY_API_KEY:?Set GATEWAY_API_KEY in .env to a long random secret, such as the output of openssl rand -hex 32}
      # Without a value, these come from the shell or from .env.
      OPENAI_API_KEY:
      OPENAI_BASE_URL:
      OPENAI_MODEL:
      KNOWLEDGE_DATABASE_URL:
      HOST: 0.0.0.0
      PORT: 8080
      DATA_DIR: /data
      REDIS_URL: redis://redis:6379
      RABBITMQ_URL: ${RABBITMQ_URL:-amqp://gateway:${RABBITMQ_PASSWORD:-}@rabbitmq}
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      OTEL_EXPORTER_OTLP_PROTOCOL: http/protobuf
      SHUTDOWN_TIMEOUT: 25s
    # Longer than SHUTDOWN_TIMEOUT, so that runs finish and spans are sent before the kill.
    stop_grace_period: 60s
    volumes:
      # Knowledge and long-term memory, unless KNOWLEDGE_DATABASE_URL is set.
      - gateway-data:/data
      # For your own agents:
      # - ./gateway.yaml:/app/gateway.yaml:ro
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      redis: { condition: service_healthy }
      jaeger: { condition: service_started }
      postgres: { condition: service_healthy, required: false }

  redis:
    image: redis:8-alpine
    restart: unless-stopped
    # A write is on disk before it is acknowledged, and nothing is evicted: a forgotten step could run twice.
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis-data:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 2s
      retries: 30

  jaeger:
    image: jaegertracing/jaeger:2.16.0
    restart: unless-stopped
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports:
      - 127.0.0.1:16686:16686

  # docker compose --profile rabbitmq up, with a gateway.yaml that has: rabbitmq: { url: '${RABBITMQ_URL}' }
  rabbitmq:
    profiles: [rabbitmq]
    image: rabbitmq:4-management-alpine
    restart: unless-stopped
    # The broker keeps its data under its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: gateway
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:-}
    entrypoint:
      - sh
      - -c
      - ': "$${RABBITMQ_DEFAULT_PASS:?Set RABBITMQ_PASSWORD in .env}" && exec docker-entrypoint.sh rabbitmq-server'
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq-data:/var/lib/rabbitmq

  # docker compose --profile monitoring up
  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    secrets: [gateway-key]
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus-data:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: 'true'
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: 'true'
      GF_ANALYTICS_REPORTING_ENABLED: 'false'
      GF_ANALYTICS_CHECK_FOR_UPDATES: 'false'
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboard.json:ro

  # docker compose --profile knowledge up, with these in .env:
  #   POSTGRES_PASSWORD=<the output of openssl rand -hex 32>
  #   KNOWLEDGE_DATABASE_URL=postgres://gateway:${POSTGRES_PASSWORD}@postgres/gateway
  postgres:
    profiles: [knowledge]
    image: pgvector/pgvector:0.8.1-pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: gateway
      # The image refuses to start without one.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes:
      - postgres-data:/var/lib/postgresql
    healthcheck:
      # Over TCP, which the server that sets up a new database does not answer.
      test: pg_isready --host 127.0.0.1 --username gateway
      interval: 2s
      retries: 30

secrets:
  gateway-key: { environment: GATEWAY_API_KEY }

volumes:
  gateway-data:
  postgres-data:
  prometheus-data:
  redis-data:
  rabbitmq-data:
