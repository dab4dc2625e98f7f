# Settings come from .env: see docs/deployment.md.
x-poser: &poser
  build: .
  init: true
  restart: unless-stopped
  env_file: .env
  environment:
    POSER_DATABASE_URL: postgresql://poser:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/poser
    POSER_BROKER_URL: redis://redis:6379/0
    POSER_STORAGE_URL: ${POSER_STORAGE_URL:?set it in .env}
    # The port is published on loopback alone, so only a proxy on this machine can reach it.
    POSER_TRUSTED_PROXY: "*"
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
  healthcheck:
    test: [CMD, poser, health]
    interval: 60s
    timeout: 30s

services:
  migrate:
    <<: *poser
    command: [poser, migrate, --no-input]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck: {disable: true}

  web:
    <<: *poser
    command: [poser, serve, --role, web, --host, 0.0.0.0, --port, "8000"]
    ports: ["127.0.0.1:8000:8000"]
    volumes: [web:/data]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s

  default:
    <<: *poser
    command: [poser, serve, --role, default]
    volumes: [default:/data]

  scheduler:
    <<: *poser
    command: [poser, serve, --role, scheduler]

  gpu:
    <<: *poser
    command: [poser, serve, --role, gpu, --device, cpu]
    volumes: [gpu:/data]
    deploy:
      replicas: ${POSER_CPU_WORKERS:-1}

  gpu-nvidia:
    <<: *poser
    profiles: [nvidia]
    command: [poser, serve, --role, gpu, --device, cuda]
    volumes: [gpu-nvidia:/data]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  postgres:
    image: postgres:15
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: poser
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, poser]
      interval: 5s

  # It holds only messages, which are sent again if they are lost.
  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

  https:
    image: caddy:2
    profiles: [https]
    restart: unless-stopped
    command: [caddy, reverse-proxy, --from, "${POSER_PUBLIC_URL:-}", --to, "web:8000"]
    ports: ["80:80", "443:443"]
    volumes: [certificates:/data]
    depends_on:
      web: {condition: service_healthy}

volumes:
  certificates:
  default:
  gpu:
  gpu-nvidia:
  postgres:
  web:
