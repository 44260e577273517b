# Gives each Stage's namespace EDP's RoleBinding tenant-admin and a copy of the pull Secret regcred. Both grant
# access, and the worker needs more rights for them. List it after components/applicationset.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_APPLICATIONSET_TENANT_ADMIN=true
      - KUBEBUS_APPLICATIONSET_COPY_PULL_SECRET=true
patches:
  - target: {kind: ClusterRole, name: kubebus-applicationset}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, create]}
      - op: add
        path: /rules/-
        value: {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [admin], verbs: [bind]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [secrets], resourceNames: [regcred], verbs: [get, update]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [secrets], verbs: [create]}
  - target: {kind: ClusterRole, name: kubebus-watch-applicationset}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
