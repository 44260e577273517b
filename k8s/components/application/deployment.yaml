apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-application
  namespace: kubebus-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubebus-application
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: application}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: application}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: application}
    spec:
      serviceAccountName: kubebus-application
      containers:
        - name: kubebus
          args: [run, application]
          env:
            - {name: KUBEBUS_APPLICATION_CACHE_MIB, value: "512"}  # half of the volume at /tmp
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-application
  namespace: kubebus-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: application}
