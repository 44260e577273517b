apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-helm-template
rules:
  - apiGroups: [config.projectsveltos.io]
    resources: [profiles]
    verbs: [get, list, patch]
  - apiGroups: [config.projectsveltos.io]
    resources: [clustersummaries]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterreports]
    verbs: [get, create, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterconfigurations]
    verbs: [get, create, patch, delete]
  - apiGroups: [config.projectsveltos.io]
    resources: [profiles/status, clustersummaries/status, clusterreports/status, clusterconfigurations/status]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters]
    verbs: [get, list]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get]
  # Kubeconfigs, repository credentials, manifests, values and patches.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-helm-template
  labels: {kubebus.dev/scope: all-namespaces}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-helm-template}
subjects:
  - {kind: ServiceAccount, name: kubebus-helm-template, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-helm-template-cluster
rules:
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles]
    verbs: [get, list, patch]
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles/status]
    verbs: [patch]
  # A Cluster's references to its providers name no version; their CRDs' labels do.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-helm-template-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-helm-template-cluster}
subjects:
  - {kind: ServiceAccount, name: kubebus-helm-template, namespace: kubebus-system}
---
# Further kinds for templateResourceRefs: label a ClusterRole that has get, list and watch on them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-template-resources
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {kubebus.dev/aggregate-to-templates: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-template-resources
  labels: {kubebus.dev/scope: all-namespaces}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-template-resources}
subjects:
  - {kind: ServiceAccount, name: kubebus-helm-template, namespace: kubebus-system}
  - {kind: ServiceAccount, name: kubebus-watcher, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-helm-template
  labels: {kubebus.dev/aggregate-to-watcher: namespaced}
rules:
  - apiGroups: [config.projectsveltos.io]
    resources: [profiles, clustersummaries, clusterreports, clusterconfigurations]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [lib.projectsveltos.io]
    resources: [sveltosclusters]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-helm-template-cluster
  labels: {kubebus.dev/aggregate-to-watcher: cluster}
rules:
  - apiGroups: [config.projectsveltos.io]
    resources: [clusterprofiles]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get, list, watch]
