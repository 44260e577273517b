apiVersion: v2
name: signpost
description: One ConfigMap that says which version of the chart made it, and for which cluster.
version: 0.0.0 # the chart server sets it
