apiVersion: 1
providers:
  - name: hone
    options: {path: /var/lib/grafana/dashboards}
