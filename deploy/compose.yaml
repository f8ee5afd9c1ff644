# Two relay processes behind HAProxy, on one PostgreSQL. docs/relay.md has the commands.
name: tieline

x-relay: &relay
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  command: ["--behind-balancer", "--address", "${RELAY_ADDRESS:?set it to the HOST:PORT that machines dial}"]
  environment:
    # This PostgreSQL has no certificate, and its traffic never leaves the machine.
    TIELINE_DATABASE: postgresql://tieline@postgres/tieline?sslmode=disable
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a new random password}
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy

services:
  relay1: *relay
  relay2: *relay

  haproxy:
    image: haproxy:3.0
    ports: ["7447:7447"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: tieline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "tieline"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
