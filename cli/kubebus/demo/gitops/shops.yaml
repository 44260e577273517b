apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shops
  namespace: argocd
spec:
  generators:
    - list:
        elements: [{cluster: eu}, {cluster: us}]
  template:
    metadata:
      name: shop-{{cluster}}
    spec:
      project: default
      source:
        repoURL: https://forge.example.com/shop/gitops
        path: shop
        helm:
          valueFiles: ["values-{{cluster}}.yaml"]
          ignoreMissingValueFiles: true
      destination: {name: "{{cluster}}", namespace: shop}
      syncPolicy:
        automated: {prune: true}
