# Takes away every right that reaches into all namespaces. List it after the workers, and include
# k8s/grant once for each namespace, as overlays/named-namespaces does.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - own-namespace.yaml
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_APPLICATIONSET_CREATE_NAMESPACES=false
patches:
  # Emptied and not left out, so that applying this over a cluster-wide installation revokes them.
  - target: {kind: ClusterRoleBinding, labelSelector: kubebus.dev/scope=all-namespaces}
    patch: |
      - {op: remove, path: /subjects}
