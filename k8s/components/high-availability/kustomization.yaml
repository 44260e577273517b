# Three NATS servers that each hold every stream, and two of everything else. List it after the workers.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_NATS_REPLICAS=3
  - name: kubebus-nats
    namespace: kubebus-system
    behavior: merge
    files:
      - cluster.conf
patches:
  - path: nats.yaml
  - target: {kind: Deployment, labelSelector: app.kubernetes.io/name=kubebus}
    patch: |
      - {op: add, path: /spec/replicas, value: 2}
