# Exists only while a sync runs, and stays if the sync fails.
apiVersion: v1
kind: ConfigMap
metadata:
  name: maintenance-banner
  namespace: shop
  annotations:
    argocd.argoproj.io/hook: PreSync
    argocd.argoproj.io/hook-delete-policy: BeforeHookCreation,HookSucceeded
data:
  text: Back in a minute
---
# Starts once every wave is healthy. With completions set to 0 it ends without a Pod; use 1 on a cluster with nodes.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  namespace: shop
  annotations:
    argocd.argoproj.io/hook: PostSync
spec:
  completions: 0
  backoffLimit: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: probe
          image: busybox:1.37
          command: [wget, -q, --spider, http://storefront]
