# NATS and the watcher, with no worker.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nats.yaml
  - watcher.yaml
  - watcher-rbac.yaml
  - network-policies.yaml
components:
  - ../components/service
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    literals:
      - KUBEBUS_HTTP_ADDRESS=:8080
      - KUBEBUS_NATS_URL=nats://kubebus-nats:4222
      - KUBEBUS_NATS_USER=kubebus
  - name: kubebus-nats
    namespace: kubebus-system
    files:
      - nats.conf
      - cluster.conf
    options:
      labels: {app.kubernetes.io/name: kubebus-nats}
