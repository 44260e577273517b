# Lets kubebus work in one namespace. Include it from a kustomization that sets `namespace`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bindings.yaml
