# It faces the outside, so it writes nothing, and reads one Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-webhook
rules:
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [argocd-secret]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-webhook
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-webhook}
subjects:
  - {kind: ServiceAccount, name: kubebus-webhook, namespace: kubebus-system}
