# A NATS that someone else runs, reached with TLS and a credentials file. List it last, set KUBEBUS_NATS_URL,
# and create the Secret kubebus-external-nats with the keys nats.creds and ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_NATS_USER=
      - KUBEBUS_NATS_CREDENTIALS=/etc/kubebus/nats/nats.creds
      - KUBEBUS_NATS_CA=/etc/kubebus/nats/ca.crt
patches:
  - path: pod.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=kubebus}
  - target: {labelSelector: app.kubernetes.io/name=kubebus-nats}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: Any
      metadata: {name: our-own-nats}
