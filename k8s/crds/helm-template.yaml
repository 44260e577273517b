# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterprofiles.config.projectsveltos.io
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterProfile
    plural: clusterprofiles
    singular: clusterprofile
  scope: Cluster
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                x-kubernetes-map-type: atomic
              clusterRefs:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                    fieldPath:
                      type: string
                    resourceVersion:
                      type: string
                    uid:
                      type: string
              syncMode:
                type: string
                enum:
                - OneTime
                - Continuous
                - ContinuousWithDriftDetection
                - DryRun
                default: Continuous
              tier:
                type: integer
                minimum: 1
                default: 100
                format: int32
              continueOnConflict:
                type: boolean
                default: false
              continueOnError:
                type: boolean
                default: false
              dependsOn:
                type: array
                items:
                  type: string
              maxUpdate:
                x-kubernetes-int-or-string: true
                pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
              stopMatchingBehavior:
                type: string
                enum:
                - WithdrawPolicies
                - LeavePolicies
                default: WithdrawPolicies
              maxConsecutiveFailures:
                type: integer
              templateResourceRefs:
                type: array
                items:
                  type: object
                  properties:
                    resource:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                    identifier:
                      type: string
                    optional:
                      type: boolean
                      default: false
                    ignoreStatusChanges:
                      type: boolean
                      default: false
                    watchFields:
                      type: array
                      items:
                        type: string
                  required:
                  - identifier
                  - resource
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - identifier
              helmCharts:
                type: array
                items:
                  type: object
                  properties:
                    repositoryURL:
                      type: string
                      minLength: 1
                    repositoryName:
                      type: string
                    chartName:
                      type: string
                    chartVersion:
                      type: string
                    releaseName:
                      type: string
                      minLength: 1
                    releaseNamespace:
                      type: string
                      minLength: 1
                    helmChartAction:
                      type: string
                      enum:
                      - Install
                      - Uninstall
                      default: Install
                    values:
                      type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            minLength: 1
                          namespace:
                            type: string
                          optional:
                            type: boolean
                            default: false
                        required:
                        - kind
                        - name
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                          default: false
                        waitForJobs:
                          type: boolean
                          default: false
                        timeout:
                          type: string
                        atomic:
                          type: boolean
                          default: false
                        skipCRDs:
                          type: boolean
                          default: false
                        skipSchemaValidation:
                          type: boolean
                          default: false
                        disableOpenAPIValidation:
                          type: boolean
                          default: false
                        dependencyUpdate:
                          type: boolean
                          default: false
                        passCredentialsAll:
                          type: boolean
                        description:
                          type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        disableHooks:
                          type: boolean
                          default: false
                        runTests:
                          type: boolean
                          default: false
                        postRenderStrategy:
                          type: string
                          enum:
                          - combined
                          - separate
                          - nohooks
                        enableClientCache:
                          type: boolean
                          description: Has no effect on the helm program.
                          default: false
                        installOptions:
                          type: object
                          properties:
                            createNamespace:
                              type: boolean
                              default: true
                            replace:
                              type: boolean
                              default: true
                            disableHooks:
                              type: boolean
                              default: false
                            takeOwnership:
                              type: boolean
                              default: false
                            recoverAfterConsecutiveFailures:
                              type: integer
                              default: 5
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                              default: false
                            resetValues:
                              type: boolean
                              default: false
                            reuseValues:
                              type: boolean
                              default: false
                            resetThenReuseValues:
                              type: boolean
                              default: false
                            maxHistory:
                              type: integer
                              default: 2
                            cleanupOnFail:
                              type: boolean
                              default: false
                            subNotes:
                              type: boolean
                              default: false
                            upgradeCRDs:
                              type: boolean
                              default: false
                            disableHooks:
                              type: boolean
                              default: false
                            takeOwnership:
                              type: boolean
                              default: false
                            recreate:
                              type: boolean
                              description: Has no effect in helm 4.
                              default: false
                        uninstallOptions:
                          type: object
                          properties:
                            keepHistory:
                              type: boolean
                            deletionPropagation:
                              type: string
                              enum:
                              - background
                              - foreground
                              - orphan
                            disableHooks:
                              type: boolean
                              default: false
                    registryCredentialsConfig:
                      type: object
                      properties:
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        key:
                          type: string
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                    provenanceVerification:
                      type: object
                      properties:
                        keyringSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                      required:
                      - keyringSecretRef
                    signatureVerification:
                      type: object
                      properties:
                        matchOIDCIdentity:
                          type: array
                          items:
                            type: object
                            properties:
                              issuer:
                                type: string
                                minLength: 1
                              subject:
                                type: string
                                minLength: 1
                            required:
                            - issuer
                            - subject
                        provider:
                          type: string
                          enum:
                          - PublicKey
                          - Keyless
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                      required:
                      - provider
                  required:
                  - releaseName
                  - releaseNamespace
                  - repositoryURL
                  x-kubernetes-validations:
                  - rule: has(self.chartName) && self.chartName != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                    message: this repositoryURL needs a chartName
                  - rule: has(self.chartVersion) && self.chartVersion != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                    message: this repositoryURL needs a chartVersion
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                    namespace:
                      type: string
                    path:
                      type: string
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                          default: false
                        plainHTTP:
                          type: boolean
                          default: false
                        template:
                          type: boolean
                      required:
                      - url
                    optional:
                      type: boolean
                      default: false
                    deploymentType:
                      type: string
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      default: false
                    force:
                      type: boolean
                      default: false
                    tier:
                      type: integer
                      minimum: 1
                      default: 100
                      format: int32
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                    namespace:
                      type: string
                    path:
                      type: string
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                          default: false
                        plainHTTP:
                          type: boolean
                          default: false
                      required:
                      - url
                    optional:
                      type: boolean
                      default: false
                    deploymentType:
                      type: string
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      default: false
                    force:
                      type: boolean
                      default: false
                    tier:
                      type: integer
                      minimum: 1
                      default: 100
                      format: int32
                    components:
                      type: array
                      items:
                        type: string
                    targetNamespace:
                      type: string
                      minLength: 1
                      maxLength: 63
                    values:
                      type: object
                      additionalProperties:
                        type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            minLength: 1
                          namespace:
                            type: string
                          optional:
                            type: boolean
                            default: false
                        required:
                        - kind
                        - name
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              extraLabels:
                type: object
                additionalProperties:
                  type: string
              extraAnnotations:
                type: object
                additionalProperties:
                  type: string
              patches:
                type: array
                items:
                  type: object
                  properties:
                    patch:
                      type: string
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        labelSelector:
                          type: string
                        annotationSelector:
                          type: string
                  required:
                  - patch
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      minLength: 1
                    namespace:
                      type: string
                    optional:
                      type: boolean
                      default: false
                  required:
                  - kind
                  - name
              driftExclusions:
                type: array
                items:
                  type: object
                  properties:
                    paths:
                      type: array
                      items:
                        type: string
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        labelSelector:
                          type: string
                        annotationSelector:
                          type: string
                  required:
                  - paths
              reloader:
                type: boolean
                description: Not supported.
                default: false
              setRefs:
                type: array
                items:
                  type: string
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: Charts and manifests for every matching cluster.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: profiles.config.projectsveltos.io
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: config.projectsveltos.io
  names:
    kind: Profile
    plural: profiles
    singular: profile
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterSelector:
                type: object
                properties:
                  matchLabels:
                    type: object
                    additionalProperties:
                      type: string
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          type: array
                          items:
                            type: string
                      required:
                      - key
                      - operator
                x-kubernetes-map-type: atomic
              clusterRefs:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    name:
                      type: string
                    fieldPath:
                      type: string
                    resourceVersion:
                      type: string
                    uid:
                      type: string
              syncMode:
                type: string
                enum:
                - OneTime
                - Continuous
                - ContinuousWithDriftDetection
                - DryRun
                default: Continuous
              tier:
                type: integer
                minimum: 1
                default: 100
                format: int32
              continueOnConflict:
                type: boolean
                default: false
              continueOnError:
                type: boolean
                default: false
              dependsOn:
                type: array
                items:
                  type: string
              maxUpdate:
                x-kubernetes-int-or-string: true
                pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
              stopMatchingBehavior:
                type: string
                enum:
                - WithdrawPolicies
                - LeavePolicies
                default: WithdrawPolicies
              maxConsecutiveFailures:
                type: integer
              templateResourceRefs:
                type: array
                items:
                  type: object
                  properties:
                    resource:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                    identifier:
                      type: string
                    optional:
                      type: boolean
                      default: false
                    ignoreStatusChanges:
                      type: boolean
                      default: false
                    watchFields:
                      type: array
                      items:
                        type: string
                  required:
                  - identifier
                  - resource
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys:
                - identifier
              helmCharts:
                type: array
                items:
                  type: object
                  properties:
                    repositoryURL:
                      type: string
                      minLength: 1
                    repositoryName:
                      type: string
                    chartName:
                      type: string
                    chartVersion:
                      type: string
                    releaseName:
                      type: string
                      minLength: 1
                    releaseNamespace:
                      type: string
                      minLength: 1
                    helmChartAction:
                      type: string
                      enum:
                      - Install
                      - Uninstall
                      default: Install
                    values:
                      type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            minLength: 1
                          namespace:
                            type: string
                          optional:
                            type: boolean
                            default: false
                        required:
                        - kind
                        - name
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                          default: false
                        waitForJobs:
                          type: boolean
                          default: false
                        timeout:
                          type: string
                        atomic:
                          type: boolean
                          default: false
                        skipCRDs:
                          type: boolean
                          default: false
                        skipSchemaValidation:
                          type: boolean
                          default: false
                        disableOpenAPIValidation:
                          type: boolean
                          default: false
                        dependencyUpdate:
                          type: boolean
                          default: false
                        passCredentialsAll:
                          type: boolean
                        description:
                          type: string
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                        disableHooks:
                          type: boolean
                          default: false
                        runTests:
                          type: boolean
                          default: false
                        postRenderStrategy:
                          type: string
                          enum:
                          - combined
                          - separate
                          - nohooks
                        enableClientCache:
                          type: boolean
                          description: Has no effect on the helm program.
                          default: false
                        installOptions:
                          type: object
                          properties:
                            createNamespace:
                              type: boolean
                              default: true
                            replace:
                              type: boolean
                              default: true
                            disableHooks:
                              type: boolean
                              default: false
                            takeOwnership:
                              type: boolean
                              default: false
                            recoverAfterConsecutiveFailures:
                              type: integer
                              default: 5
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                              default: false
                            resetValues:
                              type: boolean
                              default: false
                            reuseValues:
                              type: boolean
                              default: false
                            resetThenReuseValues:
                              type: boolean
                              default: false
                            maxHistory:
                              type: integer
                              default: 2
                            cleanupOnFail:
                              type: boolean
                              default: false
                            subNotes:
                              type: boolean
                              default: false
                            upgradeCRDs:
                              type: boolean
                              default: false
                            disableHooks:
                              type: boolean
                              default: false
                            takeOwnership:
                              type: boolean
                              default: false
                            recreate:
                              type: boolean
                              description: Has no effect in helm 4.
                              default: false
                        uninstallOptions:
                          type: object
                          properties:
                            keepHistory:
                              type: boolean
                            deletionPropagation:
                              type: string
                              enum:
                              - background
                              - foreground
                              - orphan
                            disableHooks:
                              type: boolean
                              default: false
                    registryCredentialsConfig:
                      type: object
                      properties:
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        key:
                          type: string
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                    provenanceVerification:
                      type: object
                      properties:
                        keyringSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                      required:
                      - keyringSecretRef
                    signatureVerification:
                      type: object
                      properties:
                        matchOIDCIdentity:
                          type: array
                          items:
                            type: object
                            properties:
                              issuer:
                                type: string
                                minLength: 1
                              subject:
                                type: string
                                minLength: 1
                            required:
                            - issuer
                            - subject
                        provider:
                          type: string
                          enum:
                          - PublicKey
                          - Keyless
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                      required:
                      - provider
                  required:
                  - releaseName
                  - releaseNamespace
                  - repositoryURL
                  x-kubernetes-validations:
                  - rule: has(self.chartName) && self.chartName != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                    message: this repositoryURL needs a chartName
                  - rule: has(self.chartVersion) && self.chartVersion != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                    message: this repositoryURL needs a chartVersion
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                    namespace:
                      type: string
                    path:
                      type: string
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                          default: false
                        plainHTTP:
                          type: boolean
                          default: false
                        template:
                          type: boolean
                      required:
                      - url
                    optional:
                      type: boolean
                      default: false
                    deploymentType:
                      type: string
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      default: false
                    force:
                      type: boolean
                      default: false
                    tier:
                      type: integer
                      minimum: 1
                      default: 100
                      format: int32
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                    namespace:
                      type: string
                    path:
                      type: string
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        insecureSkipTLSVerify:
                          type: boolean
                          default: false
                        plainHTTP:
                          type: boolean
                          default: false
                      required:
                      - url
                    optional:
                      type: boolean
                      default: false
                    deploymentType:
                      type: string
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      default: false
                    force:
                      type: boolean
                      default: false
                    tier:
                      type: integer
                      minimum: 1
                      default: 100
                      format: int32
                    components:
                      type: array
                      items:
                        type: string
                    targetNamespace:
                      type: string
                      minLength: 1
                      maxLength: 63
                    values:
                      type: object
                      additionalProperties:
                        type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            minLength: 1
                          namespace:
                            type: string
                          optional:
                            type: boolean
                            default: false
                        required:
                        - kind
                        - name
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                    version:
                      type: string
                    kind:
                      type: string
                    namespace:
                      type: string
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                          operation:
                            type: string
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                        required:
                        - key
                        - operation
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        required:
                        - name
                        - rule
                    script:
                      type: string
                    metricQueries:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            minLength: 1
                          query:
                            type: string
                            minLength: 1
                        required:
                        - name
                        - query
                    metricSource:
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                        url:
                          type: string
                          minLength: 1
                        path:
                          type: string
                      required:
                      - url
                    jobCheck:
                      type: object
                      properties:
                        jobRef:
                          type: object
                          properties:
                            name:
                              type: string
                              minLength: 1
                            namespace:
                              type: string
                            kind:
                              type: string
                              enum:
                              - Secret
                              - ConfigMap
                          required:
                          - kind
                          - name
                          - namespace
                        timeout:
                          type: string
                      required:
                      - jobRef
                  required:
                  - featureID
                  - name
                  x-kubernetes-validations:
                  - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                    message: a check with a jobCheck can have no script and no evaluateCEL
              extraLabels:
                type: object
                additionalProperties:
                  type: string
              extraAnnotations:
                type: object
                additionalProperties:
                  type: string
              patches:
                type: array
                items:
                  type: object
                  properties:
                    patch:
                      type: string
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        labelSelector:
                          type: string
                        annotationSelector:
                          type: string
                  required:
                  - patch
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      enum:
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      minLength: 1
                    namespace:
                      type: string
                    optional:
                      type: boolean
                      default: false
                  required:
                  - kind
                  - name
              driftExclusions:
                type: array
                items:
                  type: object
                  properties:
                    paths:
                      type: array
                      items:
                        type: string
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        labelSelector:
                          type: string
                        annotationSelector:
                          type: string
                  required:
                  - paths
              reloader:
                type: boolean
                description: Not supported.
                default: false
              setRefs:
                type: array
                items:
                  type: string
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: Charts and manifests for the matching clusters of its own namespace.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustersummaries.config.projectsveltos.io
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterSummary
    plural: clustersummaries
    singular: clustersummary
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterNamespace:
                type: string
              clusterName:
                type: string
              clusterType:
                type: string
                enum:
                - Capi
                - Sveltos
              clusterProfileSpec:
                type: object
                properties:
                  clusterSelector:
                    type: object
                    properties:
                      matchLabels:
                        type: object
                        additionalProperties:
                          type: string
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              type: array
                              items:
                                type: string
                          required:
                          - key
                          - operator
                    x-kubernetes-map-type: atomic
                  clusterRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        name:
                          type: string
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                  syncMode:
                    type: string
                    enum:
                    - OneTime
                    - Continuous
                    - ContinuousWithDriftDetection
                    - DryRun
                    default: Continuous
                  tier:
                    type: integer
                    minimum: 1
                    default: 100
                    format: int32
                  continueOnConflict:
                    type: boolean
                    default: false
                  continueOnError:
                    type: boolean
                    default: false
                  dependsOn:
                    type: array
                    items:
                      type: string
                  maxUpdate:
                    x-kubernetes-int-or-string: true
                    pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
                  stopMatchingBehavior:
                    type: string
                    enum:
                    - WithdrawPolicies
                    - LeavePolicies
                    default: WithdrawPolicies
                  maxConsecutiveFailures:
                    type: integer
                  templateResourceRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        resource:
                          type: object
                          properties:
                            apiVersion:
                              type: string
                            kind:
                              type: string
                            namespace:
                              type: string
                            name:
                              type: string
                            fieldPath:
                              type: string
                            resourceVersion:
                              type: string
                            uid:
                              type: string
                        identifier:
                          type: string
                        optional:
                          type: boolean
                          default: false
                        ignoreStatusChanges:
                          type: boolean
                          default: false
                        watchFields:
                          type: array
                          items:
                            type: string
                      required:
                      - identifier
                      - resource
                    x-kubernetes-list-type: map
                    x-kubernetes-list-map-keys:
                    - identifier
                  helmCharts:
                    type: array
                    items:
                      type: object
                      properties:
                        repositoryURL:
                          type: string
                          minLength: 1
                        repositoryName:
                          type: string
                        chartName:
                          type: string
                        chartVersion:
                          type: string
                        releaseName:
                          type: string
                          minLength: 1
                        releaseNamespace:
                          type: string
                          minLength: 1
                        helmChartAction:
                          type: string
                          enum:
                          - Install
                          - Uninstall
                          default: Install
                        values:
                          type: string
                        valuesFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              kind:
                                type: string
                                enum:
                                - ConfigMap
                                - Secret
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                              optional:
                                type: boolean
                                default: false
                            required:
                            - kind
                            - name
                        options:
                          type: object
                          properties:
                            wait:
                              type: boolean
                              default: false
                            waitForJobs:
                              type: boolean
                              default: false
                            timeout:
                              type: string
                            atomic:
                              type: boolean
                              default: false
                            skipCRDs:
                              type: boolean
                              default: false
                            skipSchemaValidation:
                              type: boolean
                              default: false
                            disableOpenAPIValidation:
                              type: boolean
                              default: false
                            dependencyUpdate:
                              type: boolean
                              default: false
                            passCredentialsAll:
                              type: boolean
                            description:
                              type: string
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                            disableHooks:
                              type: boolean
                              default: false
                            runTests:
                              type: boolean
                              default: false
                            postRenderStrategy:
                              type: string
                              enum:
                              - combined
                              - separate
                              - nohooks
                            enableClientCache:
                              type: boolean
                              description: Has no effect on the helm program.
                              default: false
                            installOptions:
                              type: object
                              properties:
                                createNamespace:
                                  type: boolean
                                  default: true
                                replace:
                                  type: boolean
                                  default: true
                                disableHooks:
                                  type: boolean
                                  default: false
                                takeOwnership:
                                  type: boolean
                                  default: false
                                recoverAfterConsecutiveFailures:
                                  type: integer
                                  default: 5
                            upgradeOptions:
                              type: object
                              properties:
                                force:
                                  type: boolean
                                  default: false
                                resetValues:
                                  type: boolean
                                  default: false
                                reuseValues:
                                  type: boolean
                                  default: false
                                resetThenReuseValues:
                                  type: boolean
                                  default: false
                                maxHistory:
                                  type: integer
                                  default: 2
                                cleanupOnFail:
                                  type: boolean
                                  default: false
                                subNotes:
                                  type: boolean
                                  default: false
                                upgradeCRDs:
                                  type: boolean
                                  default: false
                                disableHooks:
                                  type: boolean
                                  default: false
                                takeOwnership:
                                  type: boolean
                                  default: false
                                recreate:
                                  type: boolean
                                  description: Has no effect in helm 4.
                                  default: false
                            uninstallOptions:
                              type: object
                              properties:
                                keepHistory:
                                  type: boolean
                                deletionPropagation:
                                  type: string
                                  enum:
                                  - background
                                  - foreground
                                  - orphan
                                disableHooks:
                                  type: boolean
                                  default: false
                        registryCredentialsConfig:
                          type: object
                          properties:
                            credentials:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            key:
                              type: string
                            ca:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            insecureSkipTLSVerify:
                              type: boolean
                            plainHTTP:
                              type: boolean
                        provenanceVerification:
                          type: object
                          properties:
                            keyringSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                          required:
                          - keyringSecretRef
                        signatureVerification:
                          type: object
                          properties:
                            matchOIDCIdentity:
                              type: array
                              items:
                                type: object
                                properties:
                                  issuer:
                                    type: string
                                    minLength: 1
                                  subject:
                                    type: string
                                    minLength: 1
                                required:
                                - issuer
                                - subject
                            provider:
                              type: string
                              enum:
                              - PublicKey
                              - Keyless
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                          required:
                          - provider
                      required:
                      - releaseName
                      - releaseNamespace
                      - repositoryURL
                      x-kubernetes-validations:
                      - rule: has(self.chartName) && self.chartName != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                        message: this repositoryURL needs a chartName
                      - rule: has(self.chartVersion) && self.chartVersion != '' || !(self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci'))
                        message: this repositoryURL needs a chartVersion
                  policyRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                        namespace:
                          type: string
                        path:
                          type: string
                        remoteURL:
                          type: object
                          properties:
                            url:
                              type: string
                              pattern: ^(oci|https?)://
                            interval:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            insecureSkipTLSVerify:
                              type: boolean
                              default: false
                            plainHTTP:
                              type: boolean
                              default: false
                            template:
                              type: boolean
                          required:
                          - url
                        optional:
                          type: boolean
                          default: false
                        deploymentType:
                          type: string
                          enum:
                          - Local
                          - Remote
                          default: Remote
                        skipNamespaceCreation:
                          type: boolean
                          default: false
                        force:
                          type: boolean
                          default: false
                        tier:
                          type: integer
                          minimum: 1
                          default: 100
                          format: int32
                      x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set either kind or remoteURL
                  kustomizationRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                        namespace:
                          type: string
                        path:
                          type: string
                        remoteURL:
                          type: object
                          properties:
                            url:
                              type: string
                              pattern: ^(oci|https?)://
                            interval:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            insecureSkipTLSVerify:
                              type: boolean
                              default: false
                            plainHTTP:
                              type: boolean
                              default: false
                          required:
                          - url
                        optional:
                          type: boolean
                          default: false
                        deploymentType:
                          type: string
                          enum:
                          - Local
                          - Remote
                          default: Remote
                        skipNamespaceCreation:
                          type: boolean
                          default: false
                        force:
                          type: boolean
                          default: false
                        tier:
                          type: integer
                          minimum: 1
                          default: 100
                          format: int32
                        components:
                          type: array
                          items:
                            type: string
                        targetNamespace:
                          type: string
                          minLength: 1
                          maxLength: 63
                        values:
                          type: object
                          additionalProperties:
                            type: string
                        valuesFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              kind:
                                type: string
                                enum:
                                - ConfigMap
                                - Secret
                              name:
                                type: string
                                minLength: 1
                              namespace:
                                type: string
                              optional:
                                type: boolean
                                default: false
                            required:
                            - kind
                            - name
                      x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set either kind or remoteURL
                  preDeployChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operation:
                                type: string
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                            required:
                            - key
                            - operation
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            required:
                            - name
                            - rule
                        script:
                          type: string
                        metricQueries:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              query:
                                type: string
                                minLength: 1
                            required:
                            - name
                            - query
                        metricSource:
                          type: object
                          properties:
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            url:
                              type: string
                              minLength: 1
                            path:
                              type: string
                          required:
                          - url
                        jobCheck:
                          type: object
                          properties:
                            jobRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                kind:
                                  type: string
                                  enum:
                                  - Secret
                                  - ConfigMap
                              required:
                              - kind
                              - name
                              - namespace
                            timeout:
                              type: string
                          required:
                          - jobRef
                      required:
                      - featureID
                      - name
                      x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with a jobCheck can have no script and no evaluateCEL
                  validateHealths:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operation:
                                type: string
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                            required:
                            - key
                            - operation
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            required:
                            - name
                            - rule
                        script:
                          type: string
                        metricQueries:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              query:
                                type: string
                                minLength: 1
                            required:
                            - name
                            - query
                        metricSource:
                          type: object
                          properties:
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            url:
                              type: string
                              minLength: 1
                            path:
                              type: string
                          required:
                          - url
                        jobCheck:
                          type: object
                          properties:
                            jobRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                kind:
                                  type: string
                                  enum:
                                  - Secret
                                  - ConfigMap
                              required:
                              - kind
                              - name
                              - namespace
                            timeout:
                              type: string
                          required:
                          - jobRef
                      required:
                      - featureID
                      - name
                      x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with a jobCheck can have no script and no evaluateCEL
                  preDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operation:
                                type: string
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                            required:
                            - key
                            - operation
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            required:
                            - name
                            - rule
                        script:
                          type: string
                        metricQueries:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              query:
                                type: string
                                minLength: 1
                            required:
                            - name
                            - query
                        metricSource:
                          type: object
                          properties:
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            url:
                              type: string
                              minLength: 1
                            path:
                              type: string
                          required:
                          - url
                        jobCheck:
                          type: object
                          properties:
                            jobRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                kind:
                                  type: string
                                  enum:
                                  - Secret
                                  - ConfigMap
                              required:
                              - kind
                              - name
                              - namespace
                            timeout:
                              type: string
                          required:
                          - jobRef
                      required:
                      - featureID
                      - name
                      x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with a jobCheck can have no script and no evaluateCEL
                  postDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                        version:
                          type: string
                        kind:
                          type: string
                        namespace:
                          type: string
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                              operation:
                                type: string
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                            required:
                            - key
                            - operation
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            required:
                            - name
                            - rule
                        script:
                          type: string
                        metricQueries:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                minLength: 1
                              query:
                                type: string
                                minLength: 1
                            required:
                            - name
                            - query
                        metricSource:
                          type: object
                          properties:
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                            url:
                              type: string
                              minLength: 1
                            path:
                              type: string
                          required:
                          - url
                        jobCheck:
                          type: object
                          properties:
                            jobRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  minLength: 1
                                namespace:
                                  type: string
                                kind:
                                  type: string
                                  enum:
                                  - Secret
                                  - ConfigMap
                              required:
                              - kind
                              - name
                              - namespace
                            timeout:
                              type: string
                          required:
                          - jobRef
                      required:
                      - featureID
                      - name
                      x-kubernetes-validations:
                      - rule: '!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))'
                        message: a check with a jobCheck can have no script and no evaluateCEL
                  extraLabels:
                    type: object
                    additionalProperties:
                      type: string
                  extraAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                  patches:
                    type: array
                    items:
                      type: object
                      properties:
                        patch:
                          type: string
                        target:
                          type: object
                          properties:
                            group:
                              type: string
                            version:
                              type: string
                            kind:
                              type: string
                            namespace:
                              type: string
                            name:
                              type: string
                            labelSelector:
                              type: string
                            annotationSelector:
                              type: string
                      required:
                      - patch
                  patchesFrom:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          enum:
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                          minLength: 1
                        namespace:
                          type: string
                        optional:
                          type: boolean
                          default: false
                      required:
                      - kind
                      - name
                  driftExclusions:
                    type: array
                    items:
                      type: object
                      properties:
                        paths:
                          type: array
                          items:
                            type: string
                        target:
                          type: object
                          properties:
                            group:
                              type: string
                            version:
                              type: string
                            kind:
                              type: string
                            namespace:
                              type: string
                            name:
                              type: string
                            labelSelector:
                              type: string
                            annotationSelector:
                              type: string
                      required:
                      - paths
                  reloader:
                    type: boolean
                    description: Not supported.
                    default: false
                  setRefs:
                    type: array
                    items:
                      type: string
            required:
            - clusterName
            - clusterNamespace
            - clusterType
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: One profile on one cluster. The worker writes it.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Cluster
      type: string
      jsonPath: .spec.clusterName
    - name: Helm
      type: string
      jsonPath: .status.featureSummaries[?(@.featureID=="Helm")].status
    - name: Resources
      type: string
      jsonPath: .status.featureSummaries[?(@.featureID=="Resources")].status
    - name: Kustomize
      type: string
      jsonPath: .status.featureSummaries[?(@.featureID=="Kustomize")].status
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterreports.config.projectsveltos.io
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: config.projectsveltos.io
  names:
    kind: ClusterReport
    plural: clusterreports
    singular: clusterreport
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              clusterNamespace:
                type: string
              clusterName:
                type: string
            required:
            - clusterName
            - clusterNamespace
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: What a profile in DryRun would do on one cluster. The worker writes it.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sveltosclusters.lib.projectsveltos.io
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: lib.projectsveltos.io
  names:
    kind: SveltosCluster
    plural: sveltosclusters
    singular: sveltoscluster
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              kubeconfigName:
                type: string
              kubeconfigKeyName:
                type: string
              paused:
                type: boolean
              activeWindow:
                type: object
                properties:
                  from:
                    type: string
                    minLength: 1
                  to:
                    type: string
                    minLength: 1
                required:
                - from
                - to
              data:
                type: object
                additionalProperties:
                  type: string
              consecutiveFailureThreshold:
                type: integer
                default: 3
              pullMode:
                type: boolean
                default: false
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: it is immutable
              tokenRequestRenewalOption:
                type: object
                properties:
                  renewTokenRequestInterval:
                    type: string
                  tokenDuration:
                    type: string
                  saName:
                    type: string
                  saNamespace:
                    type: string
                  kubeconfigKeyName:
                    type: string
                required:
                - renewTokenRequestInterval
              readinessChecks:
                type: array
                items:
                  type: object
                  properties:
                    resourceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          evaluateCEL:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                rule:
                                  type: string
                              required:
                              - name
                              - rule
                          labelFilters:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                value:
                                  type: string
                                operation:
                                  type: string
                                  enum:
                                  - Equal
                                  - Different
                                  - Has
                                  - DoesNotHave
                              required:
                              - key
                              - operation
                          selector:
                            type: object
                            properties:
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                  - key
                                  - operator
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                          group:
                            type: string
                          version:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                          evaluate:
                            type: string
                          kind:
                            type: string
                            minLength: 1
                        required:
                        - group
                        - kind
                        - version
                    name:
                      type: string
                    condition:
                      type: string
                  required:
                  - condition
                  - name
                  - resourceSelectors
              livenessChecks:
                type: array
                items:
                  type: object
                  properties:
                    resourceSelectors:
                      type: array
                      items:
                        type: object
                        properties:
                          evaluateCEL:
                            type: array
                            items:
                              type: object
                              properties:
                                name:
                                  type: string
                                rule:
                                  type: string
                              required:
                              - name
                              - rule
                          labelFilters:
                            type: array
                            items:
                              type: object
                              properties:
                                key:
                                  type: string
                                value:
                                  type: string
                                operation:
                                  type: string
                                  enum:
                                  - Equal
                                  - Different
                                  - Has
                                  - DoesNotHave
                              required:
                              - key
                              - operation
                          selector:
                            type: object
                            properties:
                              matchExpressions:
                                type: array
                                items:
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                    operator:
                                      type: string
                                    values:
                                      type: array
                                      items:
                                        type: string
                                  required:
                                  - key
                                  - operator
                              matchLabels:
                                type: object
                                additionalProperties:
                                  type: string
                          group:
                            type: string
                          version:
                            type: string
                          namespace:
                            type: string
                          name:
                            type: string
                          evaluate:
                            type: string
                          kind:
                            type: string
                            minLength: 1
                        required:
                        - group
                        - kind
                        - version
                    name:
                      type: string
                    condition:
                      type: string
                  required:
                  - condition
                  - name
                  - resourceSelectors
              workloadIdentity:
                type: object
                properties:
                  provider:
                    type: string
                    enum:
                    - AWS
                    - GCP
                    - Azure
                  endpoint:
                    type: string
                    minLength: 1
                  aws:
                    type: object
                    properties:
                      clusterName:
                        type: string
                        minLength: 1
                      region:
                        type: string
                      roleARN:
                        type: string
                    required:
                    - clusterName
                  azure:
                    type: object
                    properties:
                      clientID:
                        type: string
                        minLength: 1
                      tenantID:
                        type: string
                        minLength: 1
                      clusterName:
                        type: string
                      resourceGroup:
                        type: string
                      subscriptionID:
                        type: string
                    required:
                    - clientID
                    - tenantID
                  gcp:
                    type: object
                    properties:
                      clusterName:
                        type: string
                        minLength: 1
                      location:
                        type: string
                        minLength: 1
                      projectID:
                        type: string
                        minLength: 1
                    required:
                    - clusterName
                    - location
                    - projectID
                  caSecretRef:
                    type: object
                    properties:
                      name:
                        type: string
                        default: ""
                x-kubernetes-validations:
                - rule: has(self.aws) == (self.provider == 'AWS')
                  message: aws goes with the provider AWS
                - rule: has(self.gcp) == (self.provider == 'GCP')
                  message: gcp goes with the provider GCP
                - rule: has(self.azure) == (self.provider == 'Azure')
                  message: azure goes with the provider Azure
                required:
                - endpoint
                - provider
            x-kubernetes-validations:
            - rule: '!(has(self.workloadIdentity) && has(self.kubeconfigName))'
              message: set workloadIdentity or kubeconfigName, not both
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: A cluster that is registered by hand.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
