apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: kubebus
  namespace: kubebus-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus}
  podMetricsEndpoints:
    - port: http
      interval: 15s
      # The dashboards and alerts select on these two labels.
      relabelings:
        - {action: replace, targetLabel: job, replacement: kubebus}
        - action: replace
          targetLabel: service
          sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
