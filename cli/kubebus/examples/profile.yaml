# One chart on every cluster labelled env=staging. A label of the cluster decides the chart's version.
#
# `kubebus render` needs nothing more. For a real run, `kubebus demo` also serves the chart, stores the
# cluster's kubeconfig in the Secret harbour-kubeconfig (key `value`), and marks the Cluster as ready.
apiVersion: v1
kind: Namespace
metadata:
  name: clusters
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata:
  name: harbour
  namespace: clusters
  labels:
    env: staging
    k8s-version: v1.29.0
spec:
  paused: false
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: signpost
spec:
  clusterSelector:
    matchLabels:
      env: staging
  helmCharts:
    - repositoryURL: http://127.0.0.1:8879
      repositoryName: demo
      chartName: demo/signpost
      chartVersion: |
        {{ if eq (index .Cluster.metadata.labels "k8s-version") "v1.29.0" }}
        3.2.5
        {{ else }}
        3.2.6
        {{ end }}
      releaseName: signpost
      releaseNamespace: signpost
      values: |
        cluster: {{ .Cluster.metadata.name }}
