# Not built here: the project is developed without a Docker engine. See docs/operations.md#containers.

name: catchment

services:
  catchment:
    build: .
    environment:
      CATCHMENT_DATABASE: postgresql://catchment@postgres/catchment
      # Apart from the URL, where it would have to be percent-encoded.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random value}
      CATCHMENT_ADMIN_TOKEN: ${CATCHMENT_ADMIN_TOKEN:?set it in .env to a long random value}
    # Any other CATCHMENT_ setting goes there too.
    env_file:
      - path: .env
        required: false
    ports:
      - 127.0.0.1:8000:8000
    depends_on:
      postgres:
        condition: service_healthy
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Requests get 10 s to finish.
    stop_grace_period: 20s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: catchment
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env to a long random value}
    volumes:
      - postgres:/var/lib/postgresql/data
    shm_size: 256mb
    healthcheck:
      # Over TCP, since the server that sets the database up answers on the socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=catchment]
      interval: 5s
      retries: 20
    restart: unless-stopped

volumes:
  postgres:
