# Needs .env and tower.toml beside it, as `threadtower init` writes them, and POSTGRES_PASSWORD in .env.
# Needs Compose 2.30 or later.
services:
  tower:
    build: .
    init: true
    restart: unless-stopped
    # The bot takes up to 25 s to drain.
    stop_grace_period: 30s
    env_file:
      # Raw, because Compose would otherwise expand a $ in a value. The bot removes any quotes itself.
      - path: .env
        format: raw
    environment:
      TOWER_RAW_ENV: "1"
      # A DATABASE_URL in .env wins over this.
      TOWER_DEFAULT_DATABASE_URL: postgresql://threadtower@postgres/threadtower
      PGPASSWORD: ${POSTGRES_PASSWORD:?add a line POSTGRES_PASSWORD=... to .env}
      TOWER_DATA_DIR: /data
      TOWER_HOST: 0.0.0.0
      TOWER_PORT: "3000"
      PYTHONPATH: /app/local
    extra_hosts:
      # Reaches a server on the host, such as Ollama.
      - host.docker.internal:host-gateway
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - type: bind
        source: ./tower.toml
        target: /app/tower.toml
        read_only: true
        bind:
          create_host_path: false
      # Your own Python modules, and any other files that tower.toml names.
      - ./local:/app/local:ro
    depends_on:
      postgres:
        condition: service_healthy

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: threadtower
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?add a line POSTGRES_PASSWORD=... to .env}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      # Over TCP, because the image's first-run server answers on the socket and then stops.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=threadtower]
      interval: 2s
      retries: 30

volumes:
  postgres:
