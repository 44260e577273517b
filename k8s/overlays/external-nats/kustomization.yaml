apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/applicationset
  - ../../components/routes
  - ../../components/helm-template
  - ../../components/appserver
  - ../../components/external-nats
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_NATS_URL=tls://nats.example.com:4222
