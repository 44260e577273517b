apiVersion: 1
providers:
  - name: kubebus
    type: file
    options: {path: /etc/kubebus/dashboards}
