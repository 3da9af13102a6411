# nginx -> api replicas -> Redis, and offline jobs. docs/deployment.md lists the variables.
name: persona-serve

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-daemon: &daemon
  <<: *confined
  read_only: true
  tmpfs: [/tmp]
  restart: unless-stopped
  logging: {driver: local}  # rotated, unlike Docker's default

x-job: &job
  <<: *confined
  profiles: [jobs]
  build: {context: ., target: train}
  user: ${RUN_AS:-1000:1000}
  init: true
  network_mode: none
  command: [--help]
  stop_grace_period: 2m  # training saves a checkpoint first
  volumes:  # Docker would create a missing folder as root, and the job could not write to it
    - downloads:/downloads
    - {type: bind, source: ./data, target: /job/data, read_only: true, bind: {create_host_path: false}}
    - {type: bind, source: ./runs, target: /job/runs, bind: {create_host_path: false}}
    - {type: bind, source: ./bundles, target: /job/bundles, bind: {create_host_path: false}}

services:
  proxy:
    <<: *daemon
    image: nginx:1.30-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr, -g, "daemon off;"]
    ports: ["127.0.0.1:${PERSONA_PORT:-8000}:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ulimits: {nofile: 16384}
    depends_on:
      api: {condition: service_healthy}

  api:
    <<: *daemon
    build: {context: ., target: cpu}
    user: ${RUN_AS:-1000:1000}
    init: true
    # Without BUNDLES, demo-character joins the small demos, unless its download fails.
    entrypoint:
      - sh
      - -c
      - exec persona serve /bundles/*/ $$([ -z "${BUNDLES:+own}" ] && persona download && echo demo-character)
    volumes:
      - downloads:/downloads
      - type: bind
        source: ${BUNDLES:-./persona_serve/demos}
        target: /bundles
        read_only: true
        bind: {create_host_path: false}
    env_file: [{path: .env, required: false}]
    environment:
      PERSONA_HOST: 0.0.0.0
      PERSONA_PORT: 8000
      PERSONA_REDIS_URL: ${PERSONA_REDIS_URL:-redis://redis:6379}
      PERSONA_API_KEY: ${PERSONA_API_KEY:-}
      # Without a key, only local names and those of this network are answered. With one, any.
      PERSONA_ALLOWED_HOSTS: ${PERSONA_ALLOWED_HOSTS:-api,proxy${PERSONA_API_KEY:+,*}}
      PERSONA_WORKERS: ${PERSONA_WORKERS:-1}
    cpus: ${REPLICA_CPUS:-0}
    # Docker takes `kill -s HUP` for a stop by hand. Without these two, a replica would not restart after it.
    restart: always
    stop_signal: SIGTERM
    stop_grace_period: 310s  # a drain ends with the last request, which may be a batch call
    depends_on: [redis]

  redis:
    <<: *daemon
    image: redis:8-alpine
    user: redis
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    mem_limit: 384m

  train:
    <<: *job
    entrypoint: [persona, train]

  export:
    <<: *job
    entrypoint: [persona, export]

volumes:
  downloads:
