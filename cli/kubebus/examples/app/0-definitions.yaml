# A small shop. It runs no Pods, so it also syncs to the local stack, which has no kubelet:
#   kubebus sync examples/app --app shop -n shop
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: catalogs.shop.example.com
spec:
  group: shop.example.com
  scope: Namespaced
  names: {kind: Catalog, plural: catalogs}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [currency]
              properties:
                currency: {type: string, pattern: "^[A-Z]{3}$"}
                departments: {type: array, items: {type: string}}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
