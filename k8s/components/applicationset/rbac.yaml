apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-applicationset
rules:
  - apiGroups: [v2.edp.epam.com]
    resources: [cdpipelines]
    verbs: [get, list, patch]
  # A pipeline's Stages are deleted with it.
  - apiGroups: [v2.edp.epam.com]
    resources: [stages]
    verbs: [get, list, patch, delete]
  - apiGroups: [v2.edp.epam.com]
    resources: [cdpipelines/status, stages/status]
    verbs: [patch]
  - apiGroups: [v2.edp.epam.com]
    resources: [codebases]
    verbs: [get, list]
  # The worker deletes no stream, Application or ConfigMap. But where owner references are checked, as on OpenShift,
  # only someone who may delete an object may give it an owner.
  #
  # The -verified streams, and the trigger labels on any stream.
  - apiGroups: [v2.edp.epam.com]
    resources: [codebaseimagestreams]
    verbs: [get, list, create, update, patch, delete]
  - apiGroups: [kubebus.dev]
    resources: [promotions]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [kubebus.dev]
    resources: [promotions/status]
    verbs: [patch]
  # To ask for a sync, and to save an Application from the deletion of its set.
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, patch, delete]
  # An autotests gate makes a Job from a CronJob.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, create]
  # One for each Stage, which holds its variables.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, create, patch, delete]
  - apiGroups: [v2.edp.epam.com]
    resources: [gitservers]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [applicationsets]
    verbs: [get, list, create, update, delete]
  # One for each Stage, which shows whether it was deleted with --cascade=orphan.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, create, delete]
  # Has no effect through a RoleBinding.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-applicationset
  labels: {kubebus.dev/scope: all-namespaces}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-applicationset}
subjects:
  - {kind: ServiceAccount, name: kubebus-applicationset, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-applicationset-cluster
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kubebus-applicationset-cluster
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kubebus-applicationset-cluster}
subjects:
  - {kind: ServiceAccount, name: kubebus-applicationset, namespace: kubebus-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-applicationset
  labels: {kubebus.dev/aggregate-to-watcher: namespaced}
rules:
  - apiGroups: [v2.edp.epam.com]
    resources: [cdpipelines, stages, codebases, codebaseimagestreams, gitservers]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applicationsets, applications]
    verbs: [get, list, watch]
  - apiGroups: [kubebus.dev]
    resources: [promotions]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kubebus-watch-applicationset-cluster
  labels: {kubebus.dev/aggregate-to-watcher: cluster}
rules:
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
