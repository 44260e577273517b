# The routes worker's configuration lives here, and the watcher watches the same kinds in each of its namespaces.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-watcher
  namespace: kubebus-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-watcher}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-template-resources
  namespace: kubebus-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-template-resources}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
