# A tenant whose two Routes the routes worker writes itself. To hand them to Argo CD, add `globex`
# to the override's instanceIds. The PEM texts are dummies, which a real router would reject.
apiVersion: v1
kind: Namespace
metadata:
  name: kubebus-system
---
apiVersion: v1
kind: Namespace
metadata:
  name: openshift-gitops
---
apiVersion: v1
kind: Namespace
metadata:
  name: tenant-globex
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gitops-config
  namespace: kubebus-system
data:
  config.yaml: |
    tenantResources:
      default: |
        centralIngressEnabled: false
        costCentre: "{{ .Region }}-{{ .OrganizationID }}"
      overrides:
        - instanceIds: [canary]
          values: |
            centralIngressEnabled: true
---
apiVersion: v1
kind: Secret
metadata:
  name: wildcard-tls
  namespace: kubebus-system
type: kubernetes.io/tls
stringData:
  tls.crt: dummy public certificate
  tls.key: dummy private key
---
# In a real cluster the product's own operator makes this Secret, some time after Argo CD's first sync.
apiVersion: v1
kind: Secret
metadata:
  name: central-tls
  namespace: tenant-globex
stringData:
  ca.pem: dummy service CA
---
apiVersion: kubebus.dev/v1alpha1
kind: Tenant
metadata:
  name: globex
spec:
  namespace: tenant-globex
  instanceName: main
  region: eu-west
  organization:
    id: "4711"
    name: Globex
  uiEndpoint:
    host: globex.apps.example.com
    tlsSecretName: wildcard-tls
  dataEndpoint:
    host: globex-data.apps.example.com
