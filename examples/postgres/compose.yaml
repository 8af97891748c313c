# The shop, with nothing to install but Docker. Nothing is kept, and no port is published.
#
#   cd examples/postgres
#   docker compose up --build --detach
#   docker compose exec postgres psql -U shop -c 'update orders set total = 100 where id = 1'
#   docker compose exec cache valkey-cli get shop_sellerStats_1
#   docker compose down
name: recalc-shop

x-recalc: &recalc
  build: ../..
  environment:
    DATABASE_URL: postgres://shop:shop@postgres/shop
    CACHE_URL: redis://cache:6379
    RECALC_CONFIG: /etc/recalc.yaml
    ROLE: worker # The shop reads Valkey itself, so it needs no API and no JWT_SECRET.
  volumes: ["./recalc.yaml:/etc/recalc.yaml:ro"]

services:
  postgres:
    image: docker.io/library/postgres:18
    environment: {POSTGRES_USER: shop, POSTGRES_PASSWORD: shop}
    volumes: ["./shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro"]
    tmpfs: [/var/lib/postgresql]
    healthcheck:
      # Over TCP, which opens only once shop.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, shop]
      interval: 1s
      retries: 60

  cache:
    image: docker.io/valkey/valkey:9.1.0
    command: [--save, ""]

  install:
    <<: *recalc
    command: [watch, install]
    depends_on:
      postgres: {condition: service_healthy}

  recalc:
    <<: *recalc
    depends_on:
      install: {condition: service_completed_successfully}
      cache: {condition: service_started}
