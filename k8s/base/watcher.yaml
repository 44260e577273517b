apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-watcher
  namespace: kubebus-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubebus-watcher
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: watcher}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: watcher}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: watcher}
    spec:
      serviceAccountName: kubebus-watcher
      containers:
        - name: kubebus
          args: [run, watcher]
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-watcher
  namespace: kubebus-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: watcher}
