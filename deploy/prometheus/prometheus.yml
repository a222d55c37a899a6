global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  # The rules and the dashboard expect this job's name.
  - job_name: hone
    static_configs:
      - targets: ["honed:9453"]
    # In Kubernetes, use this in place of the static target:
    # kubernetes_sd_configs: [{role: pod}]
    # relabel_configs:
    #   - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_name, __meta_kubernetes_pod_container_port_name]
    #     regex: hone;metrics
    #     action: keep
    #   - {source_labels: [__meta_kubernetes_pod_node_name], target_label: instance}
