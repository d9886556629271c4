# Lorewright on Redis and PostgreSQL. See docs/deployment.md.
name: lorewright

x-lorewright: &lorewright
  build: .
  restart: unless-stopped
  environment:
    LOREWRIGHT_DATABASE_URL: postgresql://lorewright@postgres/lorewright
    PGPASSWORD: ${POSTGRES_PASSWORD:-lorewright} # in the URL, some of its characters would need escaping
    LOREWRIGHT_BROKER_URL: redis://redis:6379/0
    LOREWRIGHT_TOKEN: ${LOREWRIGHT_TOKEN:-}
    LOREWRIGHT_SECRET_KEY: ${LOREWRIGHT_SECRET_KEY:-}
    LOREWRIGHT_FLOWER_URL: ${LOREWRIGHT_FLOWER_URL:-http://127.0.0.1:5555}
  volumes:
    - data:/data
  extra_hosts:
    - host.docker.internal:host-gateway # where a model or SillyTavern on this computer is found
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-often: &often
  interval: 10s
  timeout: 10s
  retries: 6
  start_period: 20s

services:
  migrate:
    <<: *lorewright
    command: [migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  api:
    <<: *lorewright
    command: [api, --host, 0.0.0.0, --port, "8484"]
    ports:
      - 127.0.0.1:8484:8484
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8484/healthz')"]

  worker:
    <<: *lorewright
    command: [worker]
    stop_grace_period: 20s
    healthcheck:
      <<: *often
      interval: 60s
      timeout: 30s
      test: [CMD, lorewright, worker, --ping]

  flower:
    <<: *lorewright
    command: [flower, --host, 0.0.0.0, --port, "5555"]
    ports:
      - 127.0.0.1:5555:5555
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:5555/healthcheck')"]

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: lorewright
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-lorewright} # it has no published port
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, lorewright]

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""] # it only carries job ids, which the reconciler sends again
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, ping]

volumes:
  data:
  postgres:
