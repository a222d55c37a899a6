# Adds a broker, and puts this node in its fleet. Other nodes name tls://THIS_HOST:4222.
#   GRAFANA_PASSWORD=... NATS_SECRETS=/folder docker compose -f compose.yaml -f compose.fleet.yaml up
# The folder holds ca.crt; server.crt and server.key, for the name "nats" and this host's; and node.crt
# and node.key, which the user 7453 can read. One server is no safer than its host; see docs/fleet.md.
services:
  honed:
    command:
      - --metrics=0.0.0.0:9453
      - --fleet=tls://nats:4222
      - --fleet-ca=/secrets/ca.crt
      - --fleet-cert=/secrets/node.crt
      - --fleet-key=/secrets/node.key
    volumes:
      - ${NATS_SECRETS:?set NATS_SECRETS}:/secrets:ro

  nats:
    image: nats:2.10.29
    restart: unless-stopped
    command:
      - --jetstream
      - --store_dir=/data
      - --tlsverify
      - --tlscert=/secrets/server.crt
      - --tlskey=/secrets/server.key
      - --tlscacert=/secrets/ca.crt
    ports: ["4222:4222"]
    volumes:
      - ${NATS_SECRETS:?set NATS_SECRETS}:/secrets:ro
      - broker:/data

volumes:
  broker:
