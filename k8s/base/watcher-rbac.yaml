# The watcher never writes, but for its Lease. Each worker's component adds the kinds that it must watch.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watcher
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {kubebus.dev/aggregate-to-watcher: namespaced}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-watcher
  labels: {kubebus.dev/scope: all-namespaces}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-watcher}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watcher-cluster
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {kubebus.dev/aggregate-to-watcher: cluster}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-watcher-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-watcher-cluster}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubebus-watcher-lease
  namespace: kubebus-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [kubebus-watcher]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-watcher-lease
  namespace: kubebus-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubebus-watcher-lease}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
