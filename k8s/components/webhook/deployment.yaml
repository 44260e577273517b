apiVersion: v1
kind: ServiceAccount
metadata:
  name: kubebus-webhook
  namespace: kubebus-system
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubebus-webhook
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
    spec:
      serviceAccountName: kubebus-webhook
      containers:
        - name: kubebus
          args: [run, webhook]
          ports:
            - {name: webhook, containerPort: 8081}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 768Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: kubebus-webhook
  namespace: kubebus-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
---
apiVersion: v1
kind: Service
metadata:
  name: kubebus-webhook
  namespace: kubebus-system
spec:
  selector: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
  ports:
    - {name: webhook, port: 80, targetPort: webhook}
---
# Push events come through an ingress controller, or from a git server in the cluster. Each one must be signed.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubebus-webhook
  namespace: kubebus-system
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kubebus, app.kubernetes.io/component: webhook}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 8081
