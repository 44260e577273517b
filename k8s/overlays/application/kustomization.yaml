apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/applicationset
  - ../../components/routes
  - ../../components/helm-template
  - ../../components/appserver
  - ../../components/application
