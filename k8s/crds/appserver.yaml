# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitlabs.gitlab.com
  labels:
    kubebus.dev/crd: input
spec:
  group: gitlab.com
  names:
    kind: GitLab
    plural: gitlabs
    singular: gitlab
  scope: Namespaced
  versions:
  - name: v2alpha1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            properties:
              version:
                type: string
                description: X.Y.Z, from 16.11.0.
              edition:
                type: string
              externalUrl:
                type: string
                description: 'Where users reach GitLab: http(s)://host[:port][/path].'
              tls:
                type: object
                properties:
                  certificate:
                    type: object
                    properties:
                      name:
                        type: string
                        description: A Secret in the same namespace.
                    x-kubernetes-preserve-unknown-fields: true
                    description: The Ingress's certificate. It may be made later.
                x-kubernetes-preserve-unknown-fields: true
              postgresql:
                type: object
                properties:
                  name:
                    type: string
                    description: A label for the connection. It is not the database's name.
                  provider:
                    type: object
                    properties:
                      service:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  database:
                    type: string
                  authentication:
                    type: object
                    properties:
                      basic:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Secret with the key password, and optionally username.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              redis:
                type: object
                properties:
                  name:
                    type: string
                    description: A label for the connection.
                  provider:
                    type: object
                    properties:
                      service:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  authentication:
                    type: object
                    properties:
                      basic:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                        x-kubernetes-preserve-unknown-fields: true
                        description: A Secret with the key password, and optionally username.
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              repository:
                type: object
                properties:
                  name:
                    type: string
                    description: The storage's name in Gitaly.
                  provider:
                    type: object
                    properties:
                      service:
                        type: object
                        properties:
                          name:
                            type: string
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  authentication:
                    type: object
                    properties:
                      token:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                          key:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              appConfig:
                type: object
                properties:
                  objectStore:
                    type: object
                    properties:
                      provider:
                        type: object
                        properties:
                          aws:
                            type: object
                            properties:
                              accessKeyId:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: A Secret in the same namespace.
                                  key:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              accessKeySecret:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: A Secret in the same namespace.
                                  key:
                                    type: string
                                x-kubernetes-preserve-unknown-fields: true
                              region:
                                type: string
                              endpoint:
                                type: string
                                description: For a store other than AWS itself.
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                      destinations:
                        type: object
                        properties:
                          artifacts:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          uploads:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          externalDiffs:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          lfs:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          packages:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          dependencyProxy:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          terraformStates:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                          ciSecureFiles:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                            x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-preserve-unknown-fields: true
                        description: A feature that has no destination is turned off.
                    x-kubernetes-preserve-unknown-fields: true
                  smtp:
                    type: object
                    properties:
                      address:
                        type: string
                      port:
                        type: integer
                      domain:
                        type: string
                        description: The name to greet the server with.
                      security:
                        type: string
                      authentication:
                        type: object
                        properties:
                          method:
                            type: string
                          basic:
                            type: object
                            properties:
                              name:
                                type: string
                                description: A Secret in the same namespace.
                            x-kubernetes-preserve-unknown-fields: true
                            description: A Secret with the keys username and password.
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  email:
                    type: object
                    properties:
                      from:
                        type: string
                        description: The default is gitlab@<host>.
                      replyTo:
                        type: string
                        description: The default is noreply@<host>.
                      displayName:
                        type: string
                      subjectSuffix:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                  omniauth:
                    type: object
                    properties:
                      providers:
                        type: array
                        items:
                          type: object
                          properties:
                            name:
                              type: string
                              description: A Secret in the same namespace.
                            key:
                              type: string
                              description: 'Its value is the provider as a YAML map: name, label, args.'
                          x-kubernetes-preserve-unknown-fields: true
                      allowSingleSignOn:
                        x-kubernetes-preserve-unknown-fields: true
                      blockAutoCreatedUsers:
                        type: boolean
                      autoLinkUser:
                        x-kubernetes-preserve-unknown-fields: true
                      autoLinkLdapUser:
                        type: boolean
                      autoLinkSamlUser:
                        type: boolean
                      autoSignInWithProvider:
                        type: string
                      syncProfileFromProvider:
                        x-kubernetes-preserve-unknown-fields: true
                      syncProfileAttributes:
                        x-kubernetes-preserve-unknown-fields: true
                      externalProviders:
                        type: array
                        items:
                          type: string
                      allowBypassTwoFactor:
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                    description: Besides `providers`, each field is gitlab.yml's of the same name.
                  ldap:
                    type: object
                    properties:
                      servers:
                        type: object
                        additionalProperties:
                          type: object
                          properties:
                            label:
                              type: string
                            host:
                              type: string
                            port:
                              type: integer
                            uid:
                              type: string
                            base:
                              type: string
                            encryption:
                              type: string
                            bindDn:
                              type: string
                            userFilter:
                              type: string
                            password:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A Secret in the same namespace.
                                key:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                        description: By id, which is usually main.
                      preventSignIn:
                        type: boolean
                    x-kubernetes-preserve-unknown-fields: true
                  trustedProxies:
                    type: array
                    items:
                      type: string
                    description: Addresses or CIDR ranges whose X-Forwarded-For is believed.
                  gitlabYml:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Further settings, merged into gitlab.yml below production. It is no place for secrets.
                x-kubernetes-preserve-unknown-fields: true
              podTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: A strategic merge patch for the Pod template of every workload.
              appServer:
                type: object
                properties:
                  replicas:
                    type: integer
                    description: When absent, the count is left to kubectl or an autoscaler.
                  podTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A strategic merge patch for the Deployment's Pod template, applied after spec.podTemplate.
                  autoscaling:
                    type: object
                    properties:
                      minReplicas:
                        type: integer
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    x-kubernetes-preserve-unknown-fields: true
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
              sidekiq:
                type: object
                properties:
                  replicas:
                    type: integer
                    description: When absent, the count is left to kubectl or an autoscaler.
                  podTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A strategic merge patch for the Deployment's Pod template, applied after spec.podTemplate.
                  autoscaling:
                    type: object
                    properties:
                      minReplicas:
                        type: integer
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    x-kubernetes-preserve-unknown-fields: true
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  concurrency:
                    type: integer
                    description: Threads in each Pod.
                  timeoutSeconds:
                    type: integer
                    description: How long running jobs get to finish when a Pod stops.
                x-kubernetes-preserve-unknown-fields: true
                description: Runs background jobs. {} turns it on.
              shell:
                type: object
                properties:
                  replicas:
                    type: integer
                    description: When absent, the count is left to kubectl or an autoscaler.
                  podTemplate:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: A strategic merge patch for the Deployment's Pod template, applied after spec.podTemplate.
                  autoscaling:
                    type: object
                    properties:
                      minReplicas:
                        type: integer
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    x-kubernetes-preserve-unknown-fields: true
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    type: string
                    description: gitlab-shell's own version. It is required after GitLab 17.3.
                  host:
                    type: string
                    description: As clients see it. The default is that of externalUrl.
                  port:
                    type: integer
                  service:
                    type: object
                    properties:
                      type:
                        type: string
                      nodePort:
                        type: integer
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                    x-kubernetes-preserve-unknown-fields: true
                  hostKeys:
                    type: object
                    properties:
                      name:
                        type: string
                        description: A Secret in the same namespace.
                    x-kubernetes-preserve-unknown-fields: true
                    description: A Secret with ssh_host_<type>_key. By default one is generated.
                x-kubernetes-preserve-unknown-fields: true
                description: Serves git over SSH. {} turns it on.
              certificates:
                type: object
                properties:
                  authorities:
                    type: array
                    items:
                      type: object
                      properties:
                        secret:
                          type: object
                          properties:
                            name:
                              type: string
                            key:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                            key:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                    description: Private CAs for every Pod to trust, with one PEM certificate in each key.
                x-kubernetes-preserve-unknown-fields: true
              ingress:
                type: object
                properties:
                  className:
                    type: string
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: These win over the worker's own.
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: GitLab's application server, with the services and Secrets that it uses.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Version
      type: string
      jsonPath: .spec.version
    - name: URL
      type: string
      jsonPath: .spec.externalUrl
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
