# hilum's roles apart, on Redis and PostgreSQL. Run ./prepare first; docs/deploy.md has the rest.
name: hilum

x-confined: &confined
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local } # which rotates

x-config: &config
  type: bind
  source: ./site/etc
  target: /etc/hilum
  read_only: true
  bind: { create_host_path: false }

x-ready: &ready
  test: [CMD, python, -c, "import urllib.request as u; u.urlopen('http://127.0.0.1:8412/readyz')"]
  start_period: 2m

x-hilum: &hilum
  <<: *confined
  build: { context: .., dockerfile: deploy/Dockerfile }
  init: true
  stop_grace_period: 30s
  environment:
    HILUM_BROKER_URL: redis://:${REDIS_PASSWORD:?run ./prepare}@redis:6379/0
    HILUM_DATABASE_URL: postgresql://hilum:${POSTGRES_PASSWORD:?run ./prepare}@postgresql:5432/hilum
    TZ: ${TZ:?give the time zone in .env}
  volumes: [*config, "data:/var/lib/hilum"]
  networks: [inside, outside]
  depends_on:
    postgresql: { condition: service_healthy }
    redis: { condition: service_started }
  healthcheck: *ready

services:
  node:
    <<: *hilum
    command: serve --config /etc/hilum/hilum.toml --role node --health 8412
    ports: ["${DICOM_ADDRESS:-127.0.0.1}:11112:11112"]

  worker-cxr:
    <<: *hilum
    command: serve --config /etc/hilum/hilum.toml --role worker --queue cxr --health 8412
    networks: [inside]

  worker-ctpa:
    <<: *hilum
    command: serve --config /etc/hilum/hilum.toml --role worker --queue ctpa --health 8412
    networks: [inside]

  console:
    <<: *hilum
    command: serve --config /etc/hilum/hilum.toml --role console --health 8412
    ports: ["${CONSOLE_ADDRESS:-127.0.0.1}:8411:8411"]

  flower:
    <<: *hilum
    command: flower --config /etc/hilum/hilum.toml
    volumes: [*config]
    ports: ["127.0.0.1:5555:5555"]
    depends_on:
      node: { condition: service_healthy } # which makes the ledger, where the users are
    healthcheck:
      <<: *ready
      test:
        - CMD
        - python
        - -c
        - import ssl, urllib.request as u; u.urlopen('https://127.0.0.1:5555/healthcheck', context=ssl.SSLContext())

  # It keeps nothing on disk, because the ledger knows what is owed.
  redis:
    <<: *confined
    image: redis:7.2-bookworm
    user: redis
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?run ./prepare}"]
    networks: [inside]

  postgresql:
    <<: *confined
    image: postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_USER: hilum
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./prepare}
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    shm_size: 256m
    stop_grace_period: 1m
    volumes: ["ledger:/var/lib/postgresql/data"]
    networks: [inside]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, hilum]
      interval: 5s
      start_period: 1m

  # A test PACS, with COMPOSE_PROFILES=orthanc in .env.
  orthanc:
    <<: *confined
    profiles: [orthanc]
    image: jodogne/orthanc:1.12.8
    command: [/etc/orthanc/orthanc.json]
    environment:
      ORTHANC_PASSWORD: ${ORTHANC_PASSWORD:?run ./prepare}
    volumes: ["./orthanc.json:/etc/orthanc/orthanc.json:ro", "orthanc:/var/lib/orthanc/db"]
    networks: [outside]
    ports: ["127.0.0.1:8042:8042"]

networks:
  inside: { internal: true }
  outside: {}

volumes:
  data: {}
  ledger: {}
  orthanc: {}
