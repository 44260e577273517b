apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-watcher}
subjects:
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-applicationset
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-applicationset}
subjects:
  - {kind: ServiceAccount, name: kubebus-applicationset, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-routes
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-routes}
subjects:
  - {kind: ServiceAccount, name: kubebus-routes, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-helm-template
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-helm-template}
subjects:
  - {kind: ServiceAccount, name: kubebus-helm-template, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-appserver
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-appserver}
subjects:
  - {kind: ServiceAccount, name: kubebus-appserver, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-template-resources
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-template-resources}
subjects:
  - {kind: ServiceAccount, name: kubebus-helm-template, namespace: kubebus-system}
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
