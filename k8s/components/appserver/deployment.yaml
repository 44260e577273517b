apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-appserver
  namespace: kubebus-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubebus-appserver
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: appserver}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: appserver}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: appserver}
    spec:
      serviceAccountName: kubebus-appserver
      containers:
        - name: kubebus
          args: [run, appserver]
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-appserver
  namespace: kubebus-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: appserver}
