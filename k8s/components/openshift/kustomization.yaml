# OpenShift gives each Pod a user from its namespace's range, and refuses a Pod that names another.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet, labelSelector: app.kubernetes.io/name=kubebus-nats}
    patch: |
      - {op: remove, path: /spec/template/spec/securityContext/runAsUser}
      - {op: remove, path: /spec/template/spec/securityContext/runAsGroup}
