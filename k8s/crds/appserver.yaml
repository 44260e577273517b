# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitlabs.gitlab.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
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
        properties:
          spec:
            type: object
            properties:
              version:
                type: string
                description: X.Y.Z, from 16.11.0.
              edition:
                type: string
                description: ee runs without a licence too.
                enum:
                - ee
                - ce
              externalUrl:
                type: string
                description: 'Where users reach GitLab: http(s)://host[:port][/path].'
                maxLength: 2048
              tls:
                type: object
                properties:
                  certificate:
                    type: object
                    properties:
                      name:
                        type: string
                        description: A Secret in the same namespace.
                        maxLength: 253
                    required:
                    - name
                    description: The Ingress's certificate. It may be made later.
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
                            description: The Service's name. For a host outside the cluster, use an ExternalName Service.
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        required:
                        - name
                    required:
                    - service
                  database:
                    type: string
                    description: The database's name.
                    minLength: 1
                    maxLength: 1024
                  authentication:
                    type: object
                    properties:
                      basic:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                            maxLength: 253
                        required:
                        - name
                        description: A Secret with the key password, and optionally username.
                    required:
                    - basic
                required:
                - authentication
                - provider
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
                            description: The Service's name. For a host outside the cluster, use an ExternalName Service.
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        required:
                        - name
                    required:
                    - service
                  authentication:
                    type: object
                    properties:
                      basic:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                            maxLength: 253
                        required:
                        - name
                        description: A Secret with the key password, and optionally username.
                required:
                - provider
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
                            description: The Service's name. For a host outside the cluster, use an ExternalName Service.
                          namespace:
                            type: string
                            description: The default is the GitLab's own.
                          port:
                            type: integer
                            minimum: 1
                            maximum: 65535
                            description: The default is 5432 for PostgreSQL, 6379 for Redis and 8075 for Gitaly.
                        required:
                        - name
                    required:
                    - service
                  authentication:
                    type: object
                    properties:
                      token:
                        type: object
                        properties:
                          name:
                            type: string
                            description: A Secret in the same namespace.
                            maxLength: 253
                          key:
                            type: string
                            description: The key in that Secret.
                        required:
                        - name
                        description: Gitaly's token.
                    required:
                    - token
                required:
                - authentication
                - provider
                description: The Gitaly that holds the git repositories.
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
                                    maxLength: 253
                                  key:
                                    type: string
                                    description: The key in that Secret.
                                required:
                                - key
                                - name
                                description: Where the access key's id is.
                              accessKeySecret:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    description: A Secret in the same namespace.
                                    maxLength: 253
                                  key:
                                    type: string
                                    description: The key in that Secret.
                                required:
                                - key
                                - name
                                description: Where the access key itself is.
                              region:
                                type: string
                                description: The buckets' region.
                                minLength: 1
                                maxLength: 1024
                              endpoint:
                                type: string
                                minLength: 1
                                maxLength: 1024
                                description: For a store other than AWS itself. It turns on path-style addressing.
                            required:
                            - accessKeyId
                            - accessKeySecret
                        required:
                        - aws
                      destinations:
                        type: object
                        properties:
                          artifacts:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          uploads:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          externalDiffs:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          lfs:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          packages:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          dependencyProxy:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          terraformStates:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                          ciSecureFiles:
                            type: object
                            properties:
                              bucketName:
                                type: string
                                description: An existing bucket, or bucket/prefix.
                                minLength: 1
                                maxLength: 1024
                            required:
                            - bucketName
                        required:
                        - artifacts
                        - uploads
                        description: A feature that has no destination is turned off.
                    required:
                    - destinations
                    - provider
                  smtp:
                    type: object
                    properties:
                      address:
                        type: string
                        description: The mail server's host.
                        minLength: 1
                        maxLength: 4096
                      port:
                        type: integer
                        description: The mail server's port.
                        minimum: 1
                        maximum: 65535
                      domain:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: The name to greet the server with.
                      security:
                        type: string
                        description: With starttls, a server that does not offer it gets no mail and no password.
                        enum:
                        - starttls
                        - tls
                        - none
                      authentication:
                        type: object
                        properties:
                          method:
                            type: string
                            description: How GitLab logs in.
                            enum:
                            - plain
                            - login
                            - cram_md5
                          basic:
                            type: object
                            properties:
                              name:
                                type: string
                                description: A Secret in the same namespace.
                                maxLength: 253
                            required:
                            - name
                            description: A Secret with the keys username and password.
                        required:
                        - basic
                    required:
                    - address
                  email:
                    type: object
                    properties:
                      from:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: The default is gitlab@<host>.
                      replyTo:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: The default is noreply@<host>.
                      displayName:
                        type: string
                        description: The sender's name.
                        minLength: 1
                        maxLength: 4096
                      subjectSuffix:
                        type: string
                        description: Ends each mail's subject.
                        maxLength: 4096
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
                              maxLength: 253
                            key:
                              type: string
                              description: 'Its value is the provider as a YAML map: name, label, args.'
                          required:
                          - name
                        description: Secrets that each hold one sign-in provider.
                      allowSingleSignOn:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The providers whose users get an account at their first sign-in, or true for all.
                      blockAutoCreatedUsers:
                        type: boolean
                        description: Such an account is blocked until an administrator approves it.
                      autoLinkUser:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The providers whose users are linked to the account with their address, or true for all.
                      autoLinkLdapUser:
                        type: boolean
                        description: Link a user to their LDAP entry.
                      autoLinkSamlUser:
                        type: boolean
                        description: Link a SAML user to the account with their address.
                      autoSignInWithProvider:
                        type: string
                        minLength: 1
                        maxLength: 4096
                        description: Skip the sign-in page, and go to this provider.
                      syncProfileFromProvider:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The providers that update a user's profile at each sign-in, or true for all.
                      syncProfileAttributes:
                        x-kubernetes-preserve-unknown-fields: true
                        description: What they update, or true for everything.
                      externalProviders:
                        type: array
                        items:
                          type: string
                          minLength: 1
                          maxLength: 4096
                        description: The providers whose users are external users.
                      allowBypassTwoFactor:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The providers whose users need no second factor, or true for all.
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
                              maxLength: 4096
                              description: The server's name on the sign-in page.
                            host:
                              type: string
                              description: The server's host.
                              minLength: 1
                              maxLength: 4096
                            port:
                              type: integer
                              minimum: 1
                              maximum: 65535
                              description: The server's port.
                            uid:
                              type: string
                              minLength: 1
                              maxLength: 4096
                              description: The attribute that holds the user name.
                            base:
                              type: string
                              maxLength: 4096
                              description: Where the search for users starts.
                            encryption:
                              type: string
                              enum:
                              - plain
                              - start_tls
                              - simple_tls
                              description: The default is simple_tls on port 636, and otherwise start_tls. A server deployed with none stays plain.
                            bindDn:
                              type: string
                              maxLength: 4096
                              description: The user that GitLab binds as.
                            userFilter:
                              type: string
                              maxLength: 4096
                              description: An LDAP filter that users must match.
                            password:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: A Secret in the same namespace.
                                  maxLength: 253
                                key:
                                  type: string
                                  description: The key in that Secret.
                              required:
                              - name
                              description: Where that user's password is.
                          required:
                          - host
                        description: By id, which is usually main.
                      preventSignIn:
                        type: boolean
                        description: Do not offer LDAP on the sign-in page.
                    required:
                    - servers
                  trustedProxies:
                    type: array
                    items:
                      type: string
                    description: Addresses or CIDR ranges whose X-Forwarded-For is believed.
                  gitlabYml:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Further settings, merged into gitlab.yml below production. It is no place for secrets.
                required:
                - objectStore
              podTemplate:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: A strategic merge patch for the Pod template of every workload.
              appServer:
                type: object
                properties:
                  replicas:
                    type: integer
                    minimum: 0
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
                        minimum: 1
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                        description: The most Pods that the autoscaler may run.
                        minimum: 1
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    description: Adds a HorizontalPodAutoscaler. It cannot go with replicas.
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                        description: A number of Pods, or a percentage.
                    description: Adds a PodDisruptionBudget.
                description: Puma and Workhorse.
              sidekiq:
                type: object
                properties:
                  replicas:
                    type: integer
                    minimum: 0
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
                        minimum: 1
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                        description: The most Pods that the autoscaler may run.
                        minimum: 1
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    description: Adds a HorizontalPodAutoscaler. It cannot go with replicas.
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                        description: A number of Pods, or a percentage.
                    description: Adds a PodDisruptionBudget.
                  concurrency:
                    type: integer
                    description: Threads in each Pod.
                    minimum: 1
                  timeoutSeconds:
                    type: integer
                    description: How long running jobs get to finish when a Pod stops.
                    minimum: 1
                    maximum: 86400
                description: Runs background jobs. {} turns it on.
              shell:
                type: object
                properties:
                  replicas:
                    type: integer
                    minimum: 0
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
                        minimum: 1
                        description: The default is 2, and 1 for Sidekiq.
                      maxReplicas:
                        type: integer
                        description: The most Pods that the autoscaler may run.
                        minimum: 1
                      cpu:
                        x-kubernetes-preserve-unknown-fields: true
                        description: The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell.
                    description: Adds a HorizontalPodAutoscaler. It cannot go with replicas.
                  disruptionBudget:
                    type: object
                    properties:
                      maxUnavailable:
                        x-kubernetes-preserve-unknown-fields: true
                        description: A number of Pods, or a percentage.
                    description: Adds a PodDisruptionBudget.
                  version:
                    type: string
                    description: gitlab-shell's own version. It is required after GitLab 17.3.
                  host:
                    type: string
                    description: As clients see it. The default is that of externalUrl.
                  port:
                    type: integer
                    description: As clients see it.
                    minimum: 1
                    maximum: 65535
                  service:
                    type: object
                    properties:
                      type:
                        type: string
                        description: The Service's type. An Ingress cannot carry SSH.
                        enum:
                        - ClusterIP
                        - NodePort
                        - LoadBalancer
                      nodePort:
                        type: integer
                        minimum: 1
                        maximum: 65535
                        description: Required with NodePort, because clone URLs show it.
                      annotations:
                        type: object
                        additionalProperties:
                          type: string
                        description: The Service's annotations.
                  hostKeys:
                    type: object
                    properties:
                      name:
                        type: string
                        description: A Secret in the same namespace.
                        maxLength: 253
                    required:
                    - name
                    description: A Secret with ssh_host_<type>_key. By default one is generated.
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
                              description: The object's name, in the same namespace.
                              maxLength: 253
                            key:
                              type: string
                              description: The key that holds the certificate.
                          required:
                          - name
                        configMap:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The object's name, in the same namespace.
                              maxLength: 253
                            key:
                              type: string
                              description: The key that holds the certificate.
                          required:
                          - name
                    description: Private CAs for every Pod to trust, with one PEM certificate in each key.
              ingress:
                type: object
                properties:
                  className:
                    type: string
                    maxLength: 253
                    description: The default is the cluster's default IngressClass.
                  annotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: These win over the worker's own.
                  publicPaths:
                    type: array
                    items:
                      type: string
                      enum:
                      - /-/metrics
                      - /-/liveness
                      - /-/readiness
                      - /-/health
                      - /health_check
                    description: The monitoring paths that the Ingress serves. It closes the others.
            required:
            - appConfig
            - externalUrl
            - postgresql
            - redis
            - repository
            - version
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
