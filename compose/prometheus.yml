global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - /etc/kubebus/alerts.yaml

scrape_configs:
  - job_name: kubebus
    static_configs:
      - {targets: ["watcher:8080"], labels: {service: watcher}}
      - {targets: ["applicationset:8080"], labels: {service: applicationset}}
      - {targets: ["routes:8080"], labels: {service: routes}}
      - {targets: ["helm-template:8080"], labels: {service: helm-template}}
      - {targets: ["appserver:8080"], labels: {service: appserver}}
    # Found by name, so that it is not missed where its profile is off.
    dns_sd_configs:
      - {names: [application, webhook], type: A, port: 8080}
    relabel_configs:
      - {source_labels: [__meta_dns_name], regex: (.+), target_label: service}
