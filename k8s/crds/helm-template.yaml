# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterprofiles.config.projectsveltos.io
  labels:
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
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
                  x-kubernetes-preserve-unknown-fields: true
              syncMode:
                type: string
              tier:
                type: integer
              continueOnConflict:
                type: boolean
              continueOnError:
                type: boolean
              dependsOn:
                type: array
                items:
                  type: string
              maxUpdate:
                x-kubernetes-preserve-unknown-fields: true
              stopMatchingBehavior:
                type: string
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
                      x-kubernetes-preserve-unknown-fields: true
                    identifier:
                      type: string
                    optional:
                      type: boolean
                    ignoreStatusChanges:
                      type: boolean
                    watchFields:
                      type: array
                      items:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
              helmCharts:
                type: array
                items:
                  type: object
                  properties:
                    repositoryURL:
                      type: string
                    repositoryName:
                      type: string
                    chartName:
                      type: string
                    chartVersion:
                      type: string
                    releaseName:
                      type: string
                    releaseNamespace:
                      type: string
                    helmChartAction:
                      type: string
                    values:
                      type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          optional:
                            type: boolean
                        x-kubernetes-preserve-unknown-fields: true
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                        waitForJobs:
                          type: boolean
                        timeout:
                          type: string
                        atomic:
                          type: boolean
                        skipCRDs:
                          type: boolean
                        skipSchemaValidation:
                          type: boolean
                        disableOpenAPIValidation:
                          type: boolean
                        dependencyUpdate:
                          type: boolean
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
                        runTests:
                          type: boolean
                        postRenderStrategy:
                          type: string
                        enableClientCache:
                          type: boolean
                          description: Has no effect on the helm program.
                        installOptions:
                          type: object
                          properties:
                            createNamespace:
                              type: boolean
                            replace:
                              type: boolean
                            disableHooks:
                              type: boolean
                            takeOwnership:
                              type: boolean
                            recoverAfterConsecutiveFailures:
                              type: integer
                          x-kubernetes-preserve-unknown-fields: true
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                            resetValues:
                              type: boolean
                            reuseValues:
                              type: boolean
                            resetThenReuseValues:
                              type: boolean
                            maxHistory:
                              type: integer
                            cleanupOnFail:
                              type: boolean
                            subNotes:
                              type: boolean
                            upgradeCRDs:
                              type: boolean
                            disableHooks:
                              type: boolean
                            takeOwnership:
                              type: boolean
                            recreate:
                              type: boolean
                              description: Has no effect in helm 4.
                          x-kubernetes-preserve-unknown-fields: true
                        uninstallOptions:
                          type: object
                          properties:
                            keepHistory:
                              type: boolean
                            deletionPropagation:
                              type: string
                            disableHooks:
                              type: boolean
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          type: string
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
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
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          type: boolean
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    optional:
                      type: boolean
                    deploymentType:
                      type: string
                    skipNamespaceCreation:
                      type: boolean
                    force:
                      type: boolean
                    tier:
                      type: integer
                  x-kubernetes-preserve-unknown-fields: true
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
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
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          type: boolean
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    optional:
                      type: boolean
                    deploymentType:
                      type: string
                    skipNamespaceCreation:
                      type: boolean
                    force:
                      type: boolean
                    tier:
                      type: integer
                    components:
                      type: array
                      items:
                        type: string
                    targetNamespace:
                      type: string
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
                          name:
                            type: string
                          namespace:
                            type: string
                          optional:
                            type: boolean
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    optional:
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              reloader:
                type: boolean
                description: Not supported.
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-preserve-unknown-fields: true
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
                  x-kubernetes-preserve-unknown-fields: true
              syncMode:
                type: string
              tier:
                type: integer
              continueOnConflict:
                type: boolean
              continueOnError:
                type: boolean
              dependsOn:
                type: array
                items:
                  type: string
              maxUpdate:
                x-kubernetes-preserve-unknown-fields: true
              stopMatchingBehavior:
                type: string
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
                      x-kubernetes-preserve-unknown-fields: true
                    identifier:
                      type: string
                    optional:
                      type: boolean
                    ignoreStatusChanges:
                      type: boolean
                    watchFields:
                      type: array
                      items:
                        type: string
                  x-kubernetes-preserve-unknown-fields: true
              helmCharts:
                type: array
                items:
                  type: object
                  properties:
                    repositoryURL:
                      type: string
                    repositoryName:
                      type: string
                    chartName:
                      type: string
                    chartVersion:
                      type: string
                    releaseName:
                      type: string
                    releaseNamespace:
                      type: string
                    helmChartAction:
                      type: string
                    values:
                      type: string
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                          name:
                            type: string
                          namespace:
                            type: string
                          optional:
                            type: boolean
                        x-kubernetes-preserve-unknown-fields: true
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                        waitForJobs:
                          type: boolean
                        timeout:
                          type: string
                        atomic:
                          type: boolean
                        skipCRDs:
                          type: boolean
                        skipSchemaValidation:
                          type: boolean
                        disableOpenAPIValidation:
                          type: boolean
                        dependencyUpdate:
                          type: boolean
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
                        runTests:
                          type: boolean
                        postRenderStrategy:
                          type: string
                        enableClientCache:
                          type: boolean
                          description: Has no effect on the helm program.
                        installOptions:
                          type: object
                          properties:
                            createNamespace:
                              type: boolean
                            replace:
                              type: boolean
                            disableHooks:
                              type: boolean
                            takeOwnership:
                              type: boolean
                            recoverAfterConsecutiveFailures:
                              type: integer
                          x-kubernetes-preserve-unknown-fields: true
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                            resetValues:
                              type: boolean
                            reuseValues:
                              type: boolean
                            resetThenReuseValues:
                              type: boolean
                            maxHistory:
                              type: integer
                            cleanupOnFail:
                              type: boolean
                            subNotes:
                              type: boolean
                            upgradeCRDs:
                              type: boolean
                            disableHooks:
                              type: boolean
                            takeOwnership:
                              type: boolean
                            recreate:
                              type: boolean
                              description: Has no effect in helm 4.
                          x-kubernetes-preserve-unknown-fields: true
                        uninstallOptions:
                          type: object
                          properties:
                            keepHistory:
                              type: boolean
                            deletionPropagation:
                              type: string
                            disableHooks:
                              type: boolean
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                        key:
                          type: string
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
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
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          type: boolean
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    optional:
                      type: boolean
                    deploymentType:
                      type: string
                    skipNamespaceCreation:
                      type: boolean
                    force:
                      type: boolean
                    tier:
                      type: integer
                  x-kubernetes-preserve-unknown-fields: true
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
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
                        interval:
                          type: string
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          x-kubernetes-preserve-unknown-fields: true
                        template:
                          type: boolean
                        insecureSkipTLSVerify:
                          type: boolean
                        plainHTTP:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
                    optional:
                      type: boolean
                    deploymentType:
                      type: string
                    skipNamespaceCreation:
                      type: boolean
                    force:
                      type: boolean
                    tier:
                      type: integer
                    components:
                      type: array
                      items:
                        type: string
                    targetNamespace:
                      type: string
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
                          name:
                            type: string
                          namespace:
                            type: string
                          optional:
                            type: boolean
                        x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                    featureID:
                      type: string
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
                          value:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                          rule:
                            type: string
                        x-kubernetes-preserve-unknown-fields: true
                    script:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    optional:
                      type: boolean
                  x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              reloader:
                type: boolean
                description: Not supported.
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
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
                      x-kubernetes-preserve-unknown-fields: true
                  syncMode:
                    type: string
                  tier:
                    type: integer
                  continueOnConflict:
                    type: boolean
                  continueOnError:
                    type: boolean
                  dependsOn:
                    type: array
                    items:
                      type: string
                  maxUpdate:
                    x-kubernetes-preserve-unknown-fields: true
                  stopMatchingBehavior:
                    type: string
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
                          x-kubernetes-preserve-unknown-fields: true
                        identifier:
                          type: string
                        optional:
                          type: boolean
                        ignoreStatusChanges:
                          type: boolean
                        watchFields:
                          type: array
                          items:
                            type: string
                      x-kubernetes-preserve-unknown-fields: true
                  helmCharts:
                    type: array
                    items:
                      type: object
                      properties:
                        repositoryURL:
                          type: string
                        repositoryName:
                          type: string
                        chartName:
                          type: string
                        chartVersion:
                          type: string
                        releaseName:
                          type: string
                        releaseNamespace:
                          type: string
                        helmChartAction:
                          type: string
                        values:
                          type: string
                        valuesFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              kind:
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              optional:
                                type: boolean
                            x-kubernetes-preserve-unknown-fields: true
                        options:
                          type: object
                          properties:
                            wait:
                              type: boolean
                            waitForJobs:
                              type: boolean
                            timeout:
                              type: string
                            atomic:
                              type: boolean
                            skipCRDs:
                              type: boolean
                            skipSchemaValidation:
                              type: boolean
                            disableOpenAPIValidation:
                              type: boolean
                            dependencyUpdate:
                              type: boolean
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
                            runTests:
                              type: boolean
                            postRenderStrategy:
                              type: string
                            enableClientCache:
                              type: boolean
                              description: Has no effect on the helm program.
                            installOptions:
                              type: object
                              properties:
                                createNamespace:
                                  type: boolean
                                replace:
                                  type: boolean
                                disableHooks:
                                  type: boolean
                                takeOwnership:
                                  type: boolean
                                recoverAfterConsecutiveFailures:
                                  type: integer
                              x-kubernetes-preserve-unknown-fields: true
                            upgradeOptions:
                              type: object
                              properties:
                                force:
                                  type: boolean
                                resetValues:
                                  type: boolean
                                reuseValues:
                                  type: boolean
                                resetThenReuseValues:
                                  type: boolean
                                maxHistory:
                                  type: integer
                                cleanupOnFail:
                                  type: boolean
                                subNotes:
                                  type: boolean
                                upgradeCRDs:
                                  type: boolean
                                disableHooks:
                                  type: boolean
                                takeOwnership:
                                  type: boolean
                                recreate:
                                  type: boolean
                                  description: Has no effect in helm 4.
                              x-kubernetes-preserve-unknown-fields: true
                            uninstallOptions:
                              type: object
                              properties:
                                keepHistory:
                                  type: boolean
                                deletionPropagation:
                                  type: string
                                disableHooks:
                                  type: boolean
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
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
                              x-kubernetes-preserve-unknown-fields: true
                            key:
                              type: string
                            ca:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                            insecureSkipTLSVerify:
                              type: boolean
                            plainHTTP:
                              type: boolean
                          x-kubernetes-preserve-unknown-fields: true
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
                              x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  policyRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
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
                            interval:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                            template:
                              type: boolean
                            insecureSkipTLSVerify:
                              type: boolean
                            plainHTTP:
                              type: boolean
                          x-kubernetes-preserve-unknown-fields: true
                        optional:
                          type: boolean
                        deploymentType:
                          type: string
                        skipNamespaceCreation:
                          type: boolean
                        force:
                          type: boolean
                        tier:
                          type: integer
                      x-kubernetes-preserve-unknown-fields: true
                  kustomizationRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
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
                            interval:
                              type: string
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                namespace:
                                  type: string
                              x-kubernetes-preserve-unknown-fields: true
                            template:
                              type: boolean
                            insecureSkipTLSVerify:
                              type: boolean
                            plainHTTP:
                              type: boolean
                          x-kubernetes-preserve-unknown-fields: true
                        optional:
                          type: boolean
                        deploymentType:
                          type: string
                        skipNamespaceCreation:
                          type: boolean
                        force:
                          type: boolean
                        tier:
                          type: integer
                        components:
                          type: array
                          items:
                            type: string
                        targetNamespace:
                          type: string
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
                              name:
                                type: string
                              namespace:
                                type: string
                              optional:
                                type: boolean
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  preDeployChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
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
                              value:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        script:
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                  validateHealths:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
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
                              value:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        script:
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                  preDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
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
                              value:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        script:
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
                  postDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                        featureID:
                          type: string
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
                              value:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                              rule:
                                type: string
                            x-kubernetes-preserve-unknown-fields: true
                        script:
                          type: string
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  patchesFrom:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                        optional:
                          type: boolean
                      x-kubernetes-preserve-unknown-fields: true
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
                          x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  reloader:
                    type: boolean
                    description: Not supported.
                x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            properties:
              clusterNamespace:
                type: string
              clusterName:
                type: string
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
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
            x-kubernetes-preserve-unknown-fields: true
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
