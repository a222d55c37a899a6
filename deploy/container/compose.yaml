# honed, Prometheus and Grafana on one node: GRAFANA_PASSWORD=... docker compose up
# Clients use the socket: docker compose exec honed hone tune 4096x4096x4096
name: hone

services:
  honed:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    image: hone:0.2.0
    command: ["--metrics=0.0.0.0:9453"]
    restart: unless-stopped
    # So that it sees the GPUs' other users, and shares their locks with other daemons.
    pid: host
    ipc: host
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    tmpfs: [/tmp]
    volumes:
      - store:/var/lib/hone
      - socket:/run/hone
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, compute, utility]}

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - series:/prometheus

  grafana:
    image: grafana/grafana:11.6.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set GRAFANA_PASSWORD}
    volumes:
      - ../grafana/datasource.yml:/etc/grafana/provisioning/datasources/hone.yml:ro
      - ../grafana/provider.yml:/etc/grafana/provisioning/dashboards/hone.yml:ro
      - ../grafana/dashboard.json:/var/lib/grafana/dashboards/hone.json:ro

volumes:
  store:
  socket:
  series:
