apiVersion: 1
datasources:
  - {name: Prometheus, type: prometheus, url: "http://prometheus:9090", isDefault: true}
