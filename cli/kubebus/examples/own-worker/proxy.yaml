# Input for the worker in shared_config.py.
apiVersion: v1
kind: Namespace
metadata:
  name: team-blue
  labels:
    tenant: "true"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: default
data:
  url: http://proxy.example.com:3128
---
apiVersion: example.com/v1
kind: SharedConfig
metadata:
  name: proxy
spec:
  configMap: proxy
  fromNamespace: default
  namespaceLabels:
    tenant: "true"
