# As Argo CD's controller, it deploys whatever a repository holds. AppProjects are what limits an Application.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-application
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-application
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-application}
subjects:
  - {kind: ServiceAccount, name: kubebus-application, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-application
  labels: {kubebus.dev/aggregate-to-watcher: cluster}
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch]
