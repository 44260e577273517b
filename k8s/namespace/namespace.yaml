# Written by `make generate`.
apiVersion: v1
kind: Namespace
metadata:
  name: kubebus-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
