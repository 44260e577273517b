# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.kubebus.dev
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: kubebus.dev
  names:
    kind: Tenant
    plural: tenants
    singular: tenant
  scope: Cluster
  versions:
  - name: v1alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              namespace:
                type: string
                description: Holds the tenant's Routes and Secrets, and names its Application. It is created if it is absent.
              uiEndpoint:
                type: object
                properties:
                  host:
                    type: string
                    description: The public host name.
                  tlsSecretName:
                    type: string
                    maxLength: 253
                    description: A kubernetes.io/tls Secret in the worker's namespace. With none, the router serves its own certificate.
                required:
                - host
                description: Served by a reencrypt Route.
              dataEndpoint:
                type: object
                properties:
                  host:
                    type: string
                    description: The public host name.
                required:
                - host
                description: Served by a passthrough Route.
              instanceName:
                type: string
                description: The template field .Name and the Helm value instanceName. The default is the Tenant's name.
              instanceType:
                type: string
                description: The template field .InstanceType and the Helm value instanceType.
              organization:
                type: object
                properties:
                  id:
                    type: string
                    description: The template field .OrganizationID and the Helm value organizationId.
                  name:
                    type: string
                    description: The template field .OrganizationName and the Helm value organizationName.
              owner:
                type: object
                properties:
                  name:
                    type: string
                    description: The template field .Owner.
                  accountId:
                    type: string
                    description: The template field .OwnerAccountID.
                  userId:
                    type: string
                    description: The template field .OwnerUserID.
              region:
                type: string
                description: The template field .Region.
              clusterId:
                type: string
                description: The template field .ClusterID, which clusterIds match. The default is the worker's setting.
              cloudProvider:
                type: string
                description: The template field .CloudProvider.
              cloudAccountId:
                type: string
                description: The template field .CloudAccountID.
              subscriptionId:
                type: string
                description: The template field .SubscriptionID.
              baseDomain:
                type: string
                description: The template field .Host. The default is the UI host without its first label.
              internal:
                type: boolean
                description: The template field .IsInternal and the Helm value isInternal.
              expiredAt:
                type: string
                description: The Helm value expiredAt, in RFC 3339.
              deleteNamespace:
                type: boolean
                description: Whether deleting the Tenant deletes its namespace too, with everything in it.
            required:
            - dataEndpoint
            - namespace
            - uiEndpoint
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: One instance of a product, exposed on two hosts. Its name is the instance id.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Mode
      type: string
      jsonPath: .status.mode
    - name: UI Host
      type: string
      jsonPath: .spec.uiEndpoint.host
    - name: Data Host
      type: string
      jsonPath: .spec.dataEndpoint.host
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
