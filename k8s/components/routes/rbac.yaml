apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-routes
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, create, patch, delete]
  # OpenShift asks for these when a Route names its own host or certificate.
  - apiGroups: [route.openshift.io]
    resources: [routes/custom-host]
    verbs: [create, update]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [httproutes, tlsroutes, backendtlspolicies, referencegrants]
    verbs: [get, list, create, patch, delete]
  # A Gateway is only read. A GRPCRoute may have a host that a Tenant asks for.
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, grpcroutes]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # The Service's CA, for a Gateway.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kubebus-backend-ca]
    verbs: [get, create, patch, delete]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create, patch, delete]
  # Through a RoleBinding, these reach that one namespace only. Deleting is for spec.deleteNamespace.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-routes
  labels: {kubebus.dev/scope: all-namespaces}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-routes}
subjects:
  - {kind: ServiceAccount, name: kubebus-routes, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-routes-cluster
rules:
  - apiGroups: [kubebus.dev]
    resources: [tenants]
    verbs: [get, list, patch]
  - apiGroups: [kubebus.dev]
    resources: [tenants/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-routes-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-routes-cluster}
subjects:
  - {kind: ServiceAccount, name: kubebus-routes, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kubebus-routes-own
  namespace: kubebus-system
rules:
  # The gitops config and the public certificate.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
  # One for each Tenant, which shows whether it was deleted with --cascade=orphan.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kubebus-routes-own
  namespace: kubebus-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kubebus-routes-own}
subjects:
  - {kind: ServiceAccount, name: kubebus-routes, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-routes
  labels: {kubebus.dev/aggregate-to-watcher: namespaced}
rules:
  - apiGroups: [route.openshift.io]
    resources: [routes]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [gateway.networking.k8s.io]
    resources: [gateways, httproutes, tlsroutes, grpcroutes, backendtlspolicies, referencegrants]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, secrets, services]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-routes-cluster
  labels: {kubebus.dev/aggregate-to-watcher: cluster}
rules:
  - apiGroups: [kubebus.dev]
    resources: [tenants]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
