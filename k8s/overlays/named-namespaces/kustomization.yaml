# For each namespace: a folder like shop/, and its name in both settings.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
  - shop
components:
  - ../../components/applicationset
  - ../../components/routes
  - ../../components/helm-template
  - ../../components/appserver
  - ../../components/named-namespaces
configMapGenerator:
  - name: kubebus-settings
    namespace: kubebus-system
    behavior: merge
    literals:
      - KUBEBUS_NAMESPACES=shop
      - KUBEBUS_WATCH_NAMESPACES=shop,kubebus-system
