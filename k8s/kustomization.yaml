# NATS, the watcher and the four workers. Run `kubebus install` first: the CRDs, the namespace and the NATS
# passwords are not in here, so that deleting this takes nobody's resources with it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base
components:
  - components/applicationset
  - components/routes
  - components/helm-template
  - components/appserver
