# recalc and Valkey on one host:
#
#   deploy/secrets.sh
#   docker compose -f deploy/compose.yaml up --build
name: recalc

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  recalc:
    <<: *hardened
    build: ..
    image: recalc:dev
    environment:
      CACHE_URL_FILE: /run/secrets/cache-url
      JWT_SECRET_FILE: /run/secrets/jwt-secret
      PRODUCTS_SERVICE_URL: ${PRODUCTS_SERVICE_URL:-http://host.docker.internal:4002}
      GOMEMLIMIT: 400MiB
    secrets: [cache-url, jwt-secret]
    ports: ["127.0.0.1:4003:4003"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    mem_limit: 512m
    stop_grace_period: 20s
    depends_on: [cache]

  cache:
    <<: *hardened
    image: docker.io/valkey/valkey:9.1.0
    user: "999:999"
    command: [--maxmemory, 200mb, --maxmemory-policy, volatile-lru, --save, "", --appendonly, "no", --aclfile, /run/secrets/users.acl]
    secrets: [users.acl]
    # The image's entry point wants a writable directory. Nothing is saved in it.
    tmpfs: ["/data:mode=1777"]
    mem_limit: 384m

secrets:
  cache-url: {file: secrets/cache-url}
  jwt-secret: {file: secrets/jwt-secret}
  users.acl: {file: secrets/users.acl}
