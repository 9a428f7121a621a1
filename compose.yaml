# Redis, broker and registry. Run deploy/make-secrets.sh first; see docs/guides/compose.md.
name: jobwire

x-jobwire: &jobwire
  build: .
  init: true
  restart: unless-stopped
  secrets: [operator_token, redis_password]

x-environment: &environment
  JOBWIRE_URL: mqtt://broker:1883
  JOBWIRE_TOKEN_FILE: /run/secrets/operator_token
  JOBWIRE_REDIS: redis://redis:6379
  JOBWIRE_REDIS_PASSWORD_FILE: /run/secrets/redis_password

x-checks: &checks
  interval: 10s
  timeout: 8s
  retries: 3
  start_period: 20s

services:
  redis:
    image: redis:7-alpine
    user: redis
    restart: unless-stopped
    # The password goes in on standard input, so no process list shows it.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<EOF
        port 6379
        bind 0.0.0.0
        dir /data
        appendonly yes
        appendfsync always
        maxmemory-policy noeviction
        requirepass $$(cat /run/secrets/redis_password)
        EOF
    secrets: [redis_password]
    volumes:
      - redis-data:/data
    healthcheck:
      <<: *checks
      test:
        - CMD-SHELL
        - REDISCLI_AUTH=$$(cat /run/secrets/redis_password) redis-cli -p 6379 ping | grep -qx PONG

  broker:
    <<: *jobwire
    command: [jobwire, broker, --bind, 0.0.0.0, --port, "1883", --allow-plaintext]
    environment: *environment
    ports:
      - 127.0.0.1:${JOBWIRE_PORT:-1883}:1883
    depends_on:
      redis:
        condition: service_healthy
    healthcheck:
      <<: *checks
      test: [CMD, node, /app/deploy/broker-health.mjs]

  registry:
    <<: *jobwire
    command: [jobwire, registry]
    environment: *environment
    depends_on:
      broker:
        condition: service_healthy
    healthcheck:
      <<: *checks
      # A query goes through the broker, the writing registry and Redis.
      test: [CMD, jobwire, list, --group, health-check, --json]

volumes:
  redis-data:

secrets:
  operator_token:
    file: deploy/secrets/operator_token
  redis_password:
    file: deploy/secrets/redis_password
