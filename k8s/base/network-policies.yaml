# The services take only scrapes. Their egress stays open, because the addresses of the API server,
# of chart repositories and of managed clusters differ from one installation to the next.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubebus
  namespace: kubebus-system
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kubebus}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
        - namespaceSelector:
            matchLabels: {kubebus.dev/scrapes: "true"}
      ports:
        - port: 8080
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: kubebus-nats
  namespace: kubebus-system
  labels: {app.kubernetes.io/name: kubebus-nats}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: kubebus-nats}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kubebus}
      ports:
        - port: 4222
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kubebus-nats}
      ports:
        - port: 6222
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: kubebus-nats}
      ports:
        - port: 6222
    # DNS, which OpenShift serves on 5353.
    - ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
        - {port: 5353, protocol: UDP}
        - {port: 5353, protocol: TCP}
