apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-helm-template
  namespace: kubebus-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubebus-helm-template
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: helm-template}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: helm-template}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: helm-template}
    spec:
      serviceAccountName: kubebus-helm-template
      containers:
        - name: kubebus
          args: [run, helm-template]
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-helm-template
  namespace: kubebus-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: helm-template}
