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
                    description: Labels that must have these values.
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          description: The label's name.
                        operator:
                          type: string
                          description: In, NotIn, Exists or DoesNotExist.
                        values:
                          type: array
                          items:
                            type: string
                          description: For In and NotIn.
                      required:
                      - key
                      - operator
                    description: Further conditions, which must all hold.
                description: Clusters with these labels get the profile. An empty selector matches none.
                x-kubernetes-map-type: atomic
              clusterRefs:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      description: The object's API version.
                    kind:
                      type: string
                      description: Its kind.
                    namespace:
                      type: string
                      description: Its namespace.
                    name:
                      type: string
                      description: Its name.
                    fieldPath:
                      type: string
                    resourceVersion:
                      type: string
                    uid:
                      type: string
                description: Further clusters, each a Cluster or a SveltosCluster.
              syncMode:
                type: string
                description: Whether to deploy once, follow every input, also repair drift, or only report.
                enum:
                - OneTime
                - Continuous
                - ContinuousWithDriftDetection
                - DryRun
                default: Continuous
              tier:
                type: integer
                description: Of several profiles that want one release, the first keeps it unless another's tier is lower.
                minimum: 1
                default: 100
                format: int32
              continueOnConflict:
                type: boolean
                description: Go on past a chart or an object that another profile manages.
                default: false
              continueOnError:
                type: boolean
                description: Go on past a chart or an object that fails.
                default: false
              dependsOn:
                type: array
                items:
                  type: string
                description: Profiles of the same kind that must be Provisioned on a cluster first. They are deployed there too.
              maxUpdate:
                description: 'How many clusters take a change at once: a count, or a percentage such as 30%. 0 is no limit.'
                x-kubernetes-int-or-string: true
                pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
              stopMatchingBehavior:
                type: string
                description: What becomes of all that is deployed when a cluster stops matching, or the profile is deleted.
                enum:
                - WithdrawPolicies
                - LeavePolicies
                default: WithdrawPolicies
              maxConsecutiveFailures:
                type: integer
                description: After this many failures of helm or of an apply, wait until an input changes.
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
                          description: The object's API version.
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          type: string
                          description: Its namespace.
                        name:
                          type: string
                          description: Its name.
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                      description: The object. Its name and namespace are templates, and the namespace defaults to the cluster's.
                    identifier:
                      type: string
                      description: Its key in .MgmtResources.
                    optional:
                      type: boolean
                      description: The object need not exist.
                      default: false
                    ignoreStatusChanges:
                      type: boolean
                      description: Templates see it without its status.
                      default: false
                    watchFields:
                      type: array
                      items:
                        type: string
                      description: Templates see only these of its fields, such as data.region.
                  required:
                  - identifier
                  - resource
                description: Objects of the management cluster that templates can read.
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
                      description: 'An http, https or oci URL, or a folder in a Flux source: gitrepository://NAMESPACE/NAME/PATH.'
                      minLength: 1
                    repositoryName:
                      type: string
                      description: The prefix that chartName may have.
                    chartName:
                      type: string
                      description: The chart's name, alone or as <repositoryName>/<name>.
                    chartVersion:
                      type: string
                      description: One exact version. A leading v makes no difference.
                    releaseName:
                      type: string
                      description: When it changes, the old release is uninstalled once the new one stands.
                      minLength: 1
                    releaseNamespace:
                      type: string
                      description: Where the release goes. A change acts as a change of its name does.
                      minLength: 1
                    helmChartAction:
                      type: string
                      description: Uninstall keeps the release absent.
                      enum:
                      - Install
                      - Uninstall
                      default: Install
                    values:
                      type: string
                      description: The chart's values, as YAML text.
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            description: The object's name.
                            minLength: 1
                          namespace:
                            type: string
                            description: The default is the cluster's. A Profile reads only its own.
                          optional:
                            type: boolean
                            description: The object need not exist.
                            default: false
                        required:
                        - kind
                        - name
                      description: ConfigMaps and Secrets with further values, which win over values.
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                          description: Wait until the release's objects are ready.
                          default: false
                        waitForJobs:
                          type: boolean
                          description: With wait, also wait until its Jobs have completed.
                          default: false
                        timeout:
                          type: string
                          description: How long helm waits for a hook, or for the objects.
                        atomic:
                          type: boolean
                          description: Wait, and undo an install or an upgrade that fails.
                          default: false
                        skipCRDs:
                          type: boolean
                          description: Do not install the chart's crds folder.
                          default: false
                        skipSchemaValidation:
                          type: boolean
                          description: Do not check the values against the chart's schema.
                          default: false
                        disableOpenAPIValidation:
                          type: boolean
                          description: Do not check the objects against the cluster's OpenAPI schema.
                          default: false
                        dependencyUpdate:
                          type: boolean
                          description: Fetch the dependencies that the chart lacks.
                          default: false
                        passCredentialsAll:
                          type: boolean
                          description: Send the repository's login to other hosts that its index names, too.
                        description:
                          type: string
                          description: Shown in helm's history.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Labels of the release itself, not of its objects.
                        disableHooks:
                          type: boolean
                          description: Run no hooks at all.
                          default: false
                        runTests:
                          type: boolean
                          description: Run the chart's tests after each install and upgrade.
                          default: false
                        postRenderStrategy:
                          type: string
                          description: How hooks and manifests are given to the patches.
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
                              description: Create the release's namespace if it is missing.
                              default: true
                            replace:
                              type: boolean
                              description: Use the name of a release that was uninstalled with its history kept.
                              default: true
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an install.
                              default: false
                            takeOwnership:
                              type: boolean
                              description: Adopt objects that exist already.
                              default: false
                            recoverAfterConsecutiveFailures:
                              type: integer
                              description: After this many failures, clear the history of an uninstalled release of this name.
                              default: 5
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                              description: 'Replace objects in place of applying them: helm''s --force-replace.'
                              default: false
                            resetValues:
                              type: boolean
                              description: Drop the last release's values. That also happens unless one of the next two is set.
                              default: false
                            reuseValues:
                              type: boolean
                              description: 'Start from the last release''s values: helm''s --reuse-values.'
                              default: false
                            resetThenReuseValues:
                              type: boolean
                              description: 'Start from the chart''s values, and then the last release''s: helm''s --reset-then-reuse-values.'
                              default: false
                            maxHistory:
                              type: integer
                              description: How many revisions helm keeps.
                              default: 2
                            cleanupOnFail:
                              type: boolean
                              description: Delete the objects that a failed upgrade has created.
                              default: false
                            subNotes:
                              type: boolean
                              description: Render the notes of subcharts too.
                              default: false
                            upgradeCRDs:
                              type: boolean
                              description: Apply the CRDs of the chart and of its enabled subcharts first.
                              default: false
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an upgrade.
                              default: false
                            takeOwnership:
                              type: boolean
                              description: Adopt objects that exist already.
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
                              description: Keep the release's revisions.
                            deletionPropagation:
                              type: string
                              description: What becomes of the dependents of the release's objects.
                              enum:
                              - background
                              - foreground
                              - orphan
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an uninstall.
                              default: false
                    registryCredentialsConfig:
                      type: object
                      properties:
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with username and password, or with a Docker config.
                        key:
                          type: string
                          description: The key of the Docker config in that Secret.
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with the repository's CA under ca.crt.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the repository's certificate.
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                    provenanceVerification:
                      type: object
                      properties:
                        keyringSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with the signers' public keys under keyring.gpg.
                      required:
                      - keyringSecretRef
                      description: Check the chart's signature. Not for OCI.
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
                description: Releases, which are deployed in this order. Each text is a Go template over the cluster.
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: The source's kind. The last three are Flux's.
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The source's name, which is a template.
                    namespace:
                      type: string
                      description: The source's namespace, which is a template. The default is the cluster's.
                    path:
                      type: string
                      description: The folder within the source.
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http, https or oci URL.
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                          description: How often it is read again.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with token, or with username and password, and perhaps with caFile.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the server's certificate.
                          default: false
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                          default: false
                        template:
                          type: boolean
                          description: Render what it gives as a Go template.
                      required:
                      - url
                    optional:
                      type: boolean
                      description: The source need not exist.
                      default: false
                    deploymentType:
                      type: string
                      description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      description: Do not create a namespace that is missing.
                      default: false
                    force:
                      type: boolean
                      description: Delete an object and make it again, if only its immutable fields stand in the way.
                      default: false
                    tier:
                      type: integer
                      description: If two entries of the profile have one object, the lower tier wins.
                      minimum: 1
                      default: 100
                      format: int32
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
                description: Sources of plain manifests.
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: The source's kind. The last three are Flux's.
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The source's name, which is a template.
                    namespace:
                      type: string
                      description: The source's namespace, which is a template. The default is the cluster's.
                    path:
                      type: string
                      description: The folder within the source.
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http, https or oci URL.
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                          description: How often it is read again.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with token, or with username and password, and perhaps with caFile.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the server's certificate.
                          default: false
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                          default: false
                      required:
                      - url
                      description: A URL in place of kind and name.
                    optional:
                      type: boolean
                      description: The source need not exist.
                      default: false
                    deploymentType:
                      type: string
                      description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      description: Do not create a namespace that is missing.
                      default: false
                    force:
                      type: boolean
                      description: Delete an object and make it again, if only its immutable fields stand in the way.
                      default: false
                    tier:
                      type: integer
                      description: If two entries of the profile have one object, the lower tier wins.
                      minimum: 1
                      default: 100
                      format: int32
                    components:
                      type: array
                      items:
                        type: string
                      description: Kustomize components to add. Each is a template.
                    targetNamespace:
                      type: string
                      description: Replaces each object's namespace after the build.
                      minLength: 1
                      maxLength: 63
                    values:
                      type: object
                      additionalProperties:
                        type: string
                      description: Variables. With any, each string in the built objects is a template over them.
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            description: The object's name.
                            minLength: 1
                          namespace:
                            type: string
                            description: The default is the cluster's. A Profile reads only its own.
                          optional:
                            type: boolean
                            description: The object need not exist.
                            default: false
                        required:
                        - kind
                        - name
                      description: ConfigMaps and Secrets with further variables, one for each key.
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
                description: Sources of kustomizations.
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass before a change is deployed.
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass after a change, before the cluster counts as Provisioned.
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass before anything is withdrawn or uninstalled.
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass afterwards, before the finalizer goes.
              extraLabels:
                type: object
                additionalProperties:
                  type: string
                description: Set on every object that is deployed.
              extraAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: Set on every object that is deployed.
              patches:
                type: array
                items:
                  type: object
                  properties:
                    patch:
                      type: string
                      description: A JSON 6902 patch or a strategic merge patch, as text.
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                          description: The API group of the objects.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace.
                        name:
                          type: string
                          description: Their name.
                        labelSelector:
                          type: string
                          description: A selector of their labels, such as app=web.
                        annotationSelector:
                          type: string
                          description: A selector of their annotations.
                      description: The objects to patch.
                  required:
                  - patch
                description: Kustomize patches for every chart and policy.
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                      enum:
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The object's name.
                      minLength: 1
                    namespace:
                      type: string
                      description: The default is the cluster's. A Profile reads only its own.
                    optional:
                      type: boolean
                      description: The object need not exist.
                      default: false
                  required:
                  - kind
                  - name
                description: ConfigMaps and Secrets that hold further patches.
              driftExclusions:
                type: array
                items:
                  type: object
                  properties:
                    paths:
                      type: array
                      items:
                        type: string
                      description: JSON pointers, such as /spec/replicas.
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                          description: The API group of the objects.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace.
                        name:
                          type: string
                          description: Their name.
                        labelSelector:
                          type: string
                          description: A selector of their labels, such as app=web.
                        annotationSelector:
                          type: string
                          description: A selector of their annotations.
                      description: The objects that have these fields. The default is all.
                  required:
                  - paths
                description: Fields that drift checks ignore. An upgrade keeps their live values.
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
                    description: Labels that must have these values.
                  matchExpressions:
                    type: array
                    items:
                      type: object
                      properties:
                        key:
                          type: string
                          description: The label's name.
                        operator:
                          type: string
                          description: In, NotIn, Exists or DoesNotExist.
                        values:
                          type: array
                          items:
                            type: string
                          description: For In and NotIn.
                      required:
                      - key
                      - operator
                    description: Further conditions, which must all hold.
                description: Clusters with these labels get the profile. An empty selector matches none.
                x-kubernetes-map-type: atomic
              clusterRefs:
                type: array
                items:
                  type: object
                  properties:
                    apiVersion:
                      type: string
                      description: The object's API version.
                    kind:
                      type: string
                      description: Its kind.
                    namespace:
                      type: string
                      description: Its namespace.
                    name:
                      type: string
                      description: Its name.
                    fieldPath:
                      type: string
                    resourceVersion:
                      type: string
                    uid:
                      type: string
                description: Further clusters, each a Cluster or a SveltosCluster.
              syncMode:
                type: string
                description: Whether to deploy once, follow every input, also repair drift, or only report.
                enum:
                - OneTime
                - Continuous
                - ContinuousWithDriftDetection
                - DryRun
                default: Continuous
              tier:
                type: integer
                description: Of several profiles that want one release, the first keeps it unless another's tier is lower.
                minimum: 1
                default: 100
                format: int32
              continueOnConflict:
                type: boolean
                description: Go on past a chart or an object that another profile manages.
                default: false
              continueOnError:
                type: boolean
                description: Go on past a chart or an object that fails.
                default: false
              dependsOn:
                type: array
                items:
                  type: string
                description: Profiles of the same kind that must be Provisioned on a cluster first. They are deployed there too.
              maxUpdate:
                description: 'How many clusters take a change at once: a count, or a percentage such as 30%. 0 is no limit.'
                x-kubernetes-int-or-string: true
                pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
              stopMatchingBehavior:
                type: string
                description: What becomes of all that is deployed when a cluster stops matching, or the profile is deleted.
                enum:
                - WithdrawPolicies
                - LeavePolicies
                default: WithdrawPolicies
              maxConsecutiveFailures:
                type: integer
                description: After this many failures of helm or of an apply, wait until an input changes.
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
                          description: The object's API version.
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          type: string
                          description: Its namespace.
                        name:
                          type: string
                          description: Its name.
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                      description: The object. Its name and namespace are templates, and the namespace defaults to the cluster's.
                    identifier:
                      type: string
                      description: Its key in .MgmtResources.
                    optional:
                      type: boolean
                      description: The object need not exist.
                      default: false
                    ignoreStatusChanges:
                      type: boolean
                      description: Templates see it without its status.
                      default: false
                    watchFields:
                      type: array
                      items:
                        type: string
                      description: Templates see only these of its fields, such as data.region.
                  required:
                  - identifier
                  - resource
                description: Objects of the management cluster that templates can read.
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
                      description: 'An http, https or oci URL, or a folder in a Flux source: gitrepository://NAMESPACE/NAME/PATH.'
                      minLength: 1
                    repositoryName:
                      type: string
                      description: The prefix that chartName may have.
                    chartName:
                      type: string
                      description: The chart's name, alone or as <repositoryName>/<name>.
                    chartVersion:
                      type: string
                      description: One exact version. A leading v makes no difference.
                    releaseName:
                      type: string
                      description: When it changes, the old release is uninstalled once the new one stands.
                      minLength: 1
                    releaseNamespace:
                      type: string
                      description: Where the release goes. A change acts as a change of its name does.
                      minLength: 1
                    helmChartAction:
                      type: string
                      description: Uninstall keeps the release absent.
                      enum:
                      - Install
                      - Uninstall
                      default: Install
                    values:
                      type: string
                      description: The chart's values, as YAML text.
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            description: The object's name.
                            minLength: 1
                          namespace:
                            type: string
                            description: The default is the cluster's. A Profile reads only its own.
                          optional:
                            type: boolean
                            description: The object need not exist.
                            default: false
                        required:
                        - kind
                        - name
                      description: ConfigMaps and Secrets with further values, which win over values.
                    options:
                      type: object
                      properties:
                        wait:
                          type: boolean
                          description: Wait until the release's objects are ready.
                          default: false
                        waitForJobs:
                          type: boolean
                          description: With wait, also wait until its Jobs have completed.
                          default: false
                        timeout:
                          type: string
                          description: How long helm waits for a hook, or for the objects.
                        atomic:
                          type: boolean
                          description: Wait, and undo an install or an upgrade that fails.
                          default: false
                        skipCRDs:
                          type: boolean
                          description: Do not install the chart's crds folder.
                          default: false
                        skipSchemaValidation:
                          type: boolean
                          description: Do not check the values against the chart's schema.
                          default: false
                        disableOpenAPIValidation:
                          type: boolean
                          description: Do not check the objects against the cluster's OpenAPI schema.
                          default: false
                        dependencyUpdate:
                          type: boolean
                          description: Fetch the dependencies that the chart lacks.
                          default: false
                        passCredentialsAll:
                          type: boolean
                          description: Send the repository's login to other hosts that its index names, too.
                        description:
                          type: string
                          description: Shown in helm's history.
                        labels:
                          type: object
                          additionalProperties:
                            type: string
                          description: Labels of the release itself, not of its objects.
                        disableHooks:
                          type: boolean
                          description: Run no hooks at all.
                          default: false
                        runTests:
                          type: boolean
                          description: Run the chart's tests after each install and upgrade.
                          default: false
                        postRenderStrategy:
                          type: string
                          description: How hooks and manifests are given to the patches.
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
                              description: Create the release's namespace if it is missing.
                              default: true
                            replace:
                              type: boolean
                              description: Use the name of a release that was uninstalled with its history kept.
                              default: true
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an install.
                              default: false
                            takeOwnership:
                              type: boolean
                              description: Adopt objects that exist already.
                              default: false
                            recoverAfterConsecutiveFailures:
                              type: integer
                              description: After this many failures, clear the history of an uninstalled release of this name.
                              default: 5
                        upgradeOptions:
                          type: object
                          properties:
                            force:
                              type: boolean
                              description: 'Replace objects in place of applying them: helm''s --force-replace.'
                              default: false
                            resetValues:
                              type: boolean
                              description: Drop the last release's values. That also happens unless one of the next two is set.
                              default: false
                            reuseValues:
                              type: boolean
                              description: 'Start from the last release''s values: helm''s --reuse-values.'
                              default: false
                            resetThenReuseValues:
                              type: boolean
                              description: 'Start from the chart''s values, and then the last release''s: helm''s --reset-then-reuse-values.'
                              default: false
                            maxHistory:
                              type: integer
                              description: How many revisions helm keeps.
                              default: 2
                            cleanupOnFail:
                              type: boolean
                              description: Delete the objects that a failed upgrade has created.
                              default: false
                            subNotes:
                              type: boolean
                              description: Render the notes of subcharts too.
                              default: false
                            upgradeCRDs:
                              type: boolean
                              description: Apply the CRDs of the chart and of its enabled subcharts first.
                              default: false
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an upgrade.
                              default: false
                            takeOwnership:
                              type: boolean
                              description: Adopt objects that exist already.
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
                              description: Keep the release's revisions.
                            deletionPropagation:
                              type: string
                              description: What becomes of the dependents of the release's objects.
                              enum:
                              - background
                              - foreground
                              - orphan
                            disableHooks:
                              type: boolean
                              description: Run no hooks in an uninstall.
                              default: false
                    registryCredentialsConfig:
                      type: object
                      properties:
                        credentials:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with username and password, or with a Docker config.
                        key:
                          type: string
                          description: The key of the Docker config in that Secret.
                        ca:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with the repository's CA under ca.crt.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the repository's certificate.
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                    provenanceVerification:
                      type: object
                      properties:
                        keyringSecretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with the signers' public keys under keyring.gpg.
                      required:
                      - keyringSecretRef
                      description: Check the chart's signature. Not for OCI.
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
                description: Releases, which are deployed in this order. Each text is a Go template over the cluster.
              policyRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: The source's kind. The last three are Flux's.
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The source's name, which is a template.
                    namespace:
                      type: string
                      description: The source's namespace, which is a template. The default is the cluster's.
                    path:
                      type: string
                      description: The folder within the source.
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http, https or oci URL.
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                          description: How often it is read again.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with token, or with username and password, and perhaps with caFile.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the server's certificate.
                          default: false
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                          default: false
                        template:
                          type: boolean
                          description: Render what it gives as a Go template.
                      required:
                      - url
                    optional:
                      type: boolean
                      description: The source need not exist.
                      default: false
                    deploymentType:
                      type: string
                      description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      description: Do not create a namespace that is missing.
                      default: false
                    force:
                      type: boolean
                      description: Delete an object and make it again, if only its immutable fields stand in the way.
                      default: false
                    tier:
                      type: integer
                      description: If two entries of the profile have one object, the lower tier wins.
                      minimum: 1
                      default: 100
                      format: int32
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
                description: Sources of plain manifests.
              kustomizationRefs:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: The source's kind. The last three are Flux's.
                      enum:
                      - GitRepository
                      - OCIRepository
                      - Bucket
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The source's name, which is a template.
                    namespace:
                      type: string
                      description: The source's namespace, which is a template. The default is the cluster's.
                    path:
                      type: string
                      description: The folder within the source.
                    remoteURL:
                      type: object
                      properties:
                        url:
                          type: string
                          description: An http, https or oci URL.
                          pattern: ^(oci|https?)://
                        interval:
                          type: string
                          description: How often it is read again.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              description: The Secret's name.
                            namespace:
                              type: string
                              description: The default is the cluster's. A Profile reads only its own.
                          description: A Secret with token, or with username and password, and perhaps with caFile.
                        insecureSkipTLSVerify:
                          type: boolean
                          description: Do not check the server's certificate.
                          default: false
                        plainHTTP:
                          type: boolean
                          description: Reach an OCI registry without TLS.
                          default: false
                      required:
                      - url
                      description: A URL in place of kind and name.
                    optional:
                      type: boolean
                      description: The source need not exist.
                      default: false
                    deploymentType:
                      type: string
                      description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                      enum:
                      - Local
                      - Remote
                      default: Remote
                    skipNamespaceCreation:
                      type: boolean
                      description: Do not create a namespace that is missing.
                      default: false
                    force:
                      type: boolean
                      description: Delete an object and make it again, if only its immutable fields stand in the way.
                      default: false
                    tier:
                      type: integer
                      description: If two entries of the profile have one object, the lower tier wins.
                      minimum: 1
                      default: 100
                      format: int32
                    components:
                      type: array
                      items:
                        type: string
                      description: Kustomize components to add. Each is a template.
                    targetNamespace:
                      type: string
                      description: Replaces each object's namespace after the build.
                      minLength: 1
                      maxLength: 63
                    values:
                      type: object
                      additionalProperties:
                        type: string
                      description: Variables. With any, each string in the built objects is a template over them.
                    valuesFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          kind:
                            type: string
                            description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                            enum:
                            - ConfigMap
                            - Secret
                          name:
                            type: string
                            description: The object's name.
                            minLength: 1
                          namespace:
                            type: string
                            description: The default is the cluster's. A Profile reads only its own.
                          optional:
                            type: boolean
                            description: The object need not exist.
                            default: false
                        required:
                        - kind
                        - name
                      description: ConfigMaps and Secrets with further variables, one for each key.
                  x-kubernetes-validations:
                  - rule: has(self.kind) != has(self.remoteURL)
                    message: set either kind or remoteURL
                description: Sources of kustomizations.
              preDeployChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass before a change is deployed.
              validateHealths:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass after a change, before the cluster counts as Provisioned.
              preDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass before anything is withdrawn or uninstalled.
              postDeleteChecks:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The check's name in messages.
                    featureID:
                      type: string
                      description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                      enum:
                      - Resources
                      - Helm
                      - Kustomize
                    group:
                      type: string
                      description: The API group of the objects to check, on the managed cluster.
                    version:
                      type: string
                      description: Their API version.
                    kind:
                      type: string
                      description: Their kind.
                    namespace:
                      type: string
                      description: Their namespace. The default is all.
                    labelFilters:
                      type: array
                      items:
                        type: object
                        properties:
                          key:
                            type: string
                            description: The label's name.
                          operation:
                            type: string
                            description: How the label is tested.
                            enum:
                            - Equal
                            - Different
                            - Has
                            - DoesNotHave
                          value:
                            type: string
                            description: For Equal and Different.
                        required:
                        - key
                        - operation
                      description: Only the objects that pass all of these are checked.
                    evaluateCEL:
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The rule's name in messages.
                          rule:
                            type: string
                            description: A CEL expression over the object, which is called resource.
                        required:
                        - name
                        - rule
                      description: Each object must satisfy one of these rules.
                    script:
                      type: string
                      description: Lua whose function evaluate must call each object healthy.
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
                description: These must pass afterwards, before the finalizer goes.
              extraLabels:
                type: object
                additionalProperties:
                  type: string
                description: Set on every object that is deployed.
              extraAnnotations:
                type: object
                additionalProperties:
                  type: string
                description: Set on every object that is deployed.
              patches:
                type: array
                items:
                  type: object
                  properties:
                    patch:
                      type: string
                      description: A JSON 6902 patch or a strategic merge patch, as text.
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                          description: The API group of the objects.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace.
                        name:
                          type: string
                          description: Their name.
                        labelSelector:
                          type: string
                          description: A selector of their labels, such as app=web.
                        annotationSelector:
                          type: string
                          description: A selector of their annotations.
                      description: The objects to patch.
                  required:
                  - patch
                description: Kustomize patches for every chart and policy.
              patchesFrom:
                type: array
                items:
                  type: object
                  properties:
                    kind:
                      type: string
                      description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                      enum:
                      - ConfigMap
                      - Secret
                    name:
                      type: string
                      description: The object's name.
                      minLength: 1
                    namespace:
                      type: string
                      description: The default is the cluster's. A Profile reads only its own.
                    optional:
                      type: boolean
                      description: The object need not exist.
                      default: false
                  required:
                  - kind
                  - name
                description: ConfigMaps and Secrets that hold further patches.
              driftExclusions:
                type: array
                items:
                  type: object
                  properties:
                    paths:
                      type: array
                      items:
                        type: string
                      description: JSON pointers, such as /spec/replicas.
                    target:
                      type: object
                      properties:
                        group:
                          type: string
                          description: The API group of the objects.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace.
                        name:
                          type: string
                          description: Their name.
                        labelSelector:
                          type: string
                          description: A selector of their labels, such as app=web.
                        annotationSelector:
                          type: string
                          description: A selector of their annotations.
                      description: The objects that have these fields. The default is all.
                  required:
                  - paths
                description: Fields that drift checks ignore. An upgrade keeps their live values.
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
                description: The cluster's namespace.
              clusterName:
                type: string
                description: The cluster's name.
              clusterType:
                type: string
                description: Whether it is a Cluster of Cluster API, or a SveltosCluster.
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
                        description: Labels that must have these values.
                      matchExpressions:
                        type: array
                        items:
                          type: object
                          properties:
                            key:
                              type: string
                              description: The label's name.
                            operator:
                              type: string
                              description: In, NotIn, Exists or DoesNotExist.
                            values:
                              type: array
                              items:
                                type: string
                              description: For In and NotIn.
                          required:
                          - key
                          - operator
                        description: Further conditions, which must all hold.
                    description: Clusters with these labels get the profile. An empty selector matches none.
                    x-kubernetes-map-type: atomic
                  clusterRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        apiVersion:
                          type: string
                          description: The object's API version.
                        kind:
                          type: string
                          description: Its kind.
                        namespace:
                          type: string
                          description: Its namespace.
                        name:
                          type: string
                          description: Its name.
                        fieldPath:
                          type: string
                        resourceVersion:
                          type: string
                        uid:
                          type: string
                    description: Further clusters, each a Cluster or a SveltosCluster.
                  syncMode:
                    type: string
                    description: Whether to deploy once, follow every input, also repair drift, or only report.
                    enum:
                    - OneTime
                    - Continuous
                    - ContinuousWithDriftDetection
                    - DryRun
                    default: Continuous
                  tier:
                    type: integer
                    description: Of several profiles that want one release, the first keeps it unless another's tier is lower.
                    minimum: 1
                    default: 100
                    format: int32
                  continueOnConflict:
                    type: boolean
                    description: Go on past a chart or an object that another profile manages.
                    default: false
                  continueOnError:
                    type: boolean
                    description: Go on past a chart or an object that fails.
                    default: false
                  dependsOn:
                    type: array
                    items:
                      type: string
                    description: Profiles of the same kind that must be Provisioned on a cluster first. They are deployed there too.
                  maxUpdate:
                    description: 'How many clusters take a change at once: a count, or a percentage such as 30%. 0 is no limit.'
                    x-kubernetes-int-or-string: true
                    pattern: ^([0-9]+|([0-9]{1,2}|100)%)$
                  stopMatchingBehavior:
                    type: string
                    description: What becomes of all that is deployed when a cluster stops matching, or the profile is deleted.
                    enum:
                    - WithdrawPolicies
                    - LeavePolicies
                    default: WithdrawPolicies
                  maxConsecutiveFailures:
                    type: integer
                    description: After this many failures of helm or of an apply, wait until an input changes.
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
                              description: The object's API version.
                            kind:
                              type: string
                              description: Its kind.
                            namespace:
                              type: string
                              description: Its namespace.
                            name:
                              type: string
                              description: Its name.
                            fieldPath:
                              type: string
                            resourceVersion:
                              type: string
                            uid:
                              type: string
                          description: The object. Its name and namespace are templates, and the namespace defaults to the cluster's.
                        identifier:
                          type: string
                          description: Its key in .MgmtResources.
                        optional:
                          type: boolean
                          description: The object need not exist.
                          default: false
                        ignoreStatusChanges:
                          type: boolean
                          description: Templates see it without its status.
                          default: false
                        watchFields:
                          type: array
                          items:
                            type: string
                          description: Templates see only these of its fields, such as data.region.
                      required:
                      - identifier
                      - resource
                    description: Objects of the management cluster that templates can read.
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
                          description: 'An http, https or oci URL, or a folder in a Flux source: gitrepository://NAMESPACE/NAME/PATH.'
                          minLength: 1
                        repositoryName:
                          type: string
                          description: The prefix that chartName may have.
                        chartName:
                          type: string
                          description: The chart's name, alone or as <repositoryName>/<name>.
                        chartVersion:
                          type: string
                          description: One exact version. A leading v makes no difference.
                        releaseName:
                          type: string
                          description: When it changes, the old release is uninstalled once the new one stands.
                          minLength: 1
                        releaseNamespace:
                          type: string
                          description: Where the release goes. A change acts as a change of its name does.
                          minLength: 1
                        helmChartAction:
                          type: string
                          description: Uninstall keeps the release absent.
                          enum:
                          - Install
                          - Uninstall
                          default: Install
                        values:
                          type: string
                          description: The chart's values, as YAML text.
                        valuesFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              kind:
                                type: string
                                description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                                enum:
                                - ConfigMap
                                - Secret
                              name:
                                type: string
                                description: The object's name.
                                minLength: 1
                              namespace:
                                type: string
                                description: The default is the cluster's. A Profile reads only its own.
                              optional:
                                type: boolean
                                description: The object need not exist.
                                default: false
                            required:
                            - kind
                            - name
                          description: ConfigMaps and Secrets with further values, which win over values.
                        options:
                          type: object
                          properties:
                            wait:
                              type: boolean
                              description: Wait until the release's objects are ready.
                              default: false
                            waitForJobs:
                              type: boolean
                              description: With wait, also wait until its Jobs have completed.
                              default: false
                            timeout:
                              type: string
                              description: How long helm waits for a hook, or for the objects.
                            atomic:
                              type: boolean
                              description: Wait, and undo an install or an upgrade that fails.
                              default: false
                            skipCRDs:
                              type: boolean
                              description: Do not install the chart's crds folder.
                              default: false
                            skipSchemaValidation:
                              type: boolean
                              description: Do not check the values against the chart's schema.
                              default: false
                            disableOpenAPIValidation:
                              type: boolean
                              description: Do not check the objects against the cluster's OpenAPI schema.
                              default: false
                            dependencyUpdate:
                              type: boolean
                              description: Fetch the dependencies that the chart lacks.
                              default: false
                            passCredentialsAll:
                              type: boolean
                              description: Send the repository's login to other hosts that its index names, too.
                            description:
                              type: string
                              description: Shown in helm's history.
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                              description: Labels of the release itself, not of its objects.
                            disableHooks:
                              type: boolean
                              description: Run no hooks at all.
                              default: false
                            runTests:
                              type: boolean
                              description: Run the chart's tests after each install and upgrade.
                              default: false
                            postRenderStrategy:
                              type: string
                              description: How hooks and manifests are given to the patches.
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
                                  description: Create the release's namespace if it is missing.
                                  default: true
                                replace:
                                  type: boolean
                                  description: Use the name of a release that was uninstalled with its history kept.
                                  default: true
                                disableHooks:
                                  type: boolean
                                  description: Run no hooks in an install.
                                  default: false
                                takeOwnership:
                                  type: boolean
                                  description: Adopt objects that exist already.
                                  default: false
                                recoverAfterConsecutiveFailures:
                                  type: integer
                                  description: After this many failures, clear the history of an uninstalled release of this name.
                                  default: 5
                            upgradeOptions:
                              type: object
                              properties:
                                force:
                                  type: boolean
                                  description: 'Replace objects in place of applying them: helm''s --force-replace.'
                                  default: false
                                resetValues:
                                  type: boolean
                                  description: Drop the last release's values. That also happens unless one of the next two is set.
                                  default: false
                                reuseValues:
                                  type: boolean
                                  description: 'Start from the last release''s values: helm''s --reuse-values.'
                                  default: false
                                resetThenReuseValues:
                                  type: boolean
                                  description: 'Start from the chart''s values, and then the last release''s: helm''s --reset-then-reuse-values.'
                                  default: false
                                maxHistory:
                                  type: integer
                                  description: How many revisions helm keeps.
                                  default: 2
                                cleanupOnFail:
                                  type: boolean
                                  description: Delete the objects that a failed upgrade has created.
                                  default: false
                                subNotes:
                                  type: boolean
                                  description: Render the notes of subcharts too.
                                  default: false
                                upgradeCRDs:
                                  type: boolean
                                  description: Apply the CRDs of the chart and of its enabled subcharts first.
                                  default: false
                                disableHooks:
                                  type: boolean
                                  description: Run no hooks in an upgrade.
                                  default: false
                                takeOwnership:
                                  type: boolean
                                  description: Adopt objects that exist already.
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
                                  description: Keep the release's revisions.
                                deletionPropagation:
                                  type: string
                                  description: What becomes of the dependents of the release's objects.
                                  enum:
                                  - background
                                  - foreground
                                  - orphan
                                disableHooks:
                                  type: boolean
                                  description: Run no hooks in an uninstall.
                                  default: false
                        registryCredentialsConfig:
                          type: object
                          properties:
                            credentials:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret's name.
                                namespace:
                                  type: string
                                  description: The default is the cluster's. A Profile reads only its own.
                              description: A Secret with username and password, or with a Docker config.
                            key:
                              type: string
                              description: The key of the Docker config in that Secret.
                            ca:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret's name.
                                namespace:
                                  type: string
                                  description: The default is the cluster's. A Profile reads only its own.
                              description: A Secret with the repository's CA under ca.crt.
                            insecureSkipTLSVerify:
                              type: boolean
                              description: Do not check the repository's certificate.
                            plainHTTP:
                              type: boolean
                              description: Reach an OCI registry without TLS.
                        provenanceVerification:
                          type: object
                          properties:
                            keyringSecretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret's name.
                                namespace:
                                  type: string
                                  description: The default is the cluster's. A Profile reads only its own.
                              description: A Secret with the signers' public keys under keyring.gpg.
                          required:
                          - keyringSecretRef
                          description: Check the chart's signature. Not for OCI.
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
                    description: Releases, which are deployed in this order. Each text is a Go template over the cluster.
                  policyRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          description: The source's kind. The last three are Flux's.
                          enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                          description: The source's name, which is a template.
                        namespace:
                          type: string
                          description: The source's namespace, which is a template. The default is the cluster's.
                        path:
                          type: string
                          description: The folder within the source.
                        remoteURL:
                          type: object
                          properties:
                            url:
                              type: string
                              description: An http, https or oci URL.
                              pattern: ^(oci|https?)://
                            interval:
                              type: string
                              description: How often it is read again.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret's name.
                                namespace:
                                  type: string
                                  description: The default is the cluster's. A Profile reads only its own.
                              description: A Secret with token, or with username and password, and perhaps with caFile.
                            insecureSkipTLSVerify:
                              type: boolean
                              description: Do not check the server's certificate.
                              default: false
                            plainHTTP:
                              type: boolean
                              description: Reach an OCI registry without TLS.
                              default: false
                            template:
                              type: boolean
                              description: Render what it gives as a Go template.
                          required:
                          - url
                        optional:
                          type: boolean
                          description: The source need not exist.
                          default: false
                        deploymentType:
                          type: string
                          description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                          enum:
                          - Local
                          - Remote
                          default: Remote
                        skipNamespaceCreation:
                          type: boolean
                          description: Do not create a namespace that is missing.
                          default: false
                        force:
                          type: boolean
                          description: Delete an object and make it again, if only its immutable fields stand in the way.
                          default: false
                        tier:
                          type: integer
                          description: If two entries of the profile have one object, the lower tier wins.
                          minimum: 1
                          default: 100
                          format: int32
                      x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set either kind or remoteURL
                    description: Sources of plain manifests.
                  kustomizationRefs:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          description: The source's kind. The last three are Flux's.
                          enum:
                          - GitRepository
                          - OCIRepository
                          - Bucket
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                          description: The source's name, which is a template.
                        namespace:
                          type: string
                          description: The source's namespace, which is a template. The default is the cluster's.
                        path:
                          type: string
                          description: The folder within the source.
                        remoteURL:
                          type: object
                          properties:
                            url:
                              type: string
                              description: An http, https or oci URL.
                              pattern: ^(oci|https?)://
                            interval:
                              type: string
                              description: How often it is read again.
                            secretRef:
                              type: object
                              properties:
                                name:
                                  type: string
                                  description: The Secret's name.
                                namespace:
                                  type: string
                                  description: The default is the cluster's. A Profile reads only its own.
                              description: A Secret with token, or with username and password, and perhaps with caFile.
                            insecureSkipTLSVerify:
                              type: boolean
                              description: Do not check the server's certificate.
                              default: false
                            plainHTTP:
                              type: boolean
                              description: Reach an OCI registry without TLS.
                              default: false
                          required:
                          - url
                          description: A URL in place of kind and name.
                        optional:
                          type: boolean
                          description: The source need not exist.
                          default: false
                        deploymentType:
                          type: string
                          description: Local writes to the management cluster, where KUBEBUS_HELM_TEMPLATE_LOCAL allows that.
                          enum:
                          - Local
                          - Remote
                          default: Remote
                        skipNamespaceCreation:
                          type: boolean
                          description: Do not create a namespace that is missing.
                          default: false
                        force:
                          type: boolean
                          description: Delete an object and make it again, if only its immutable fields stand in the way.
                          default: false
                        tier:
                          type: integer
                          description: If two entries of the profile have one object, the lower tier wins.
                          minimum: 1
                          default: 100
                          format: int32
                        components:
                          type: array
                          items:
                            type: string
                          description: Kustomize components to add. Each is a template.
                        targetNamespace:
                          type: string
                          description: Replaces each object's namespace after the build.
                          minLength: 1
                          maxLength: 63
                        values:
                          type: object
                          additionalProperties:
                            type: string
                          description: Variables. With any, each string in the built objects is a template over them.
                        valuesFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              kind:
                                type: string
                                description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                                enum:
                                - ConfigMap
                                - Secret
                              name:
                                type: string
                                description: The object's name.
                                minLength: 1
                              namespace:
                                type: string
                                description: The default is the cluster's. A Profile reads only its own.
                              optional:
                                type: boolean
                                description: The object need not exist.
                                default: false
                            required:
                            - kind
                            - name
                          description: ConfigMaps and Secrets with further variables, one for each key.
                      x-kubernetes-validations:
                      - rule: has(self.kind) != has(self.remoteURL)
                        message: set either kind or remoteURL
                    description: Sources of kustomizations.
                  preDeployChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The check's name in messages.
                        featureID:
                          type: string
                          description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                          description: The API group of the objects to check, on the managed cluster.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace. The default is all.
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                description: The label's name.
                              operation:
                                type: string
                                description: How the label is tested.
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                                description: For Equal and Different.
                            required:
                            - key
                            - operation
                          description: Only the objects that pass all of these are checked.
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The rule's name in messages.
                              rule:
                                type: string
                                description: A CEL expression over the object, which is called resource.
                            required:
                            - name
                            - rule
                          description: Each object must satisfy one of these rules.
                        script:
                          type: string
                          description: Lua whose function evaluate must call each object healthy.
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
                    description: These must pass before a change is deployed.
                  validateHealths:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The check's name in messages.
                        featureID:
                          type: string
                          description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                          description: The API group of the objects to check, on the managed cluster.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace. The default is all.
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                description: The label's name.
                              operation:
                                type: string
                                description: How the label is tested.
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                                description: For Equal and Different.
                            required:
                            - key
                            - operation
                          description: Only the objects that pass all of these are checked.
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The rule's name in messages.
                              rule:
                                type: string
                                description: A CEL expression over the object, which is called resource.
                            required:
                            - name
                            - rule
                          description: Each object must satisfy one of these rules.
                        script:
                          type: string
                          description: Lua whose function evaluate must call each object healthy.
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
                    description: These must pass after a change, before the cluster counts as Provisioned.
                  preDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The check's name in messages.
                        featureID:
                          type: string
                          description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                          description: The API group of the objects to check, on the managed cluster.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace. The default is all.
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                description: The label's name.
                              operation:
                                type: string
                                description: How the label is tested.
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                                description: For Equal and Different.
                            required:
                            - key
                            - operation
                          description: Only the objects that pass all of these are checked.
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The rule's name in messages.
                              rule:
                                type: string
                                description: A CEL expression over the object, which is called resource.
                            required:
                            - name
                            - rule
                          description: Each object must satisfy one of these rules.
                        script:
                          type: string
                          description: Lua whose function evaluate must call each object healthy.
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
                    description: These must pass before anything is withdrawn or uninstalled.
                  postDeleteChecks:
                    type: array
                    items:
                      type: object
                      properties:
                        name:
                          type: string
                          description: The check's name in messages.
                        featureID:
                          type: string
                          description: 'The part of the profile that it holds up: policyRefs, helmCharts or kustomizationRefs.'
                          enum:
                          - Resources
                          - Helm
                          - Kustomize
                        group:
                          type: string
                          description: The API group of the objects to check, on the managed cluster.
                        version:
                          type: string
                          description: Their API version.
                        kind:
                          type: string
                          description: Their kind.
                        namespace:
                          type: string
                          description: Their namespace. The default is all.
                        labelFilters:
                          type: array
                          items:
                            type: object
                            properties:
                              key:
                                type: string
                                description: The label's name.
                              operation:
                                type: string
                                description: How the label is tested.
                                enum:
                                - Equal
                                - Different
                                - Has
                                - DoesNotHave
                              value:
                                type: string
                                description: For Equal and Different.
                            required:
                            - key
                            - operation
                          description: Only the objects that pass all of these are checked.
                        evaluateCEL:
                          type: array
                          items:
                            type: object
                            properties:
                              name:
                                type: string
                                description: The rule's name in messages.
                              rule:
                                type: string
                                description: A CEL expression over the object, which is called resource.
                            required:
                            - name
                            - rule
                          description: Each object must satisfy one of these rules.
                        script:
                          type: string
                          description: Lua whose function evaluate must call each object healthy.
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
                    description: These must pass afterwards, before the finalizer goes.
                  extraLabels:
                    type: object
                    additionalProperties:
                      type: string
                    description: Set on every object that is deployed.
                  extraAnnotations:
                    type: object
                    additionalProperties:
                      type: string
                    description: Set on every object that is deployed.
                  patches:
                    type: array
                    items:
                      type: object
                      properties:
                        patch:
                          type: string
                          description: A JSON 6902 patch or a strategic merge patch, as text.
                        target:
                          type: object
                          properties:
                            group:
                              type: string
                              description: The API group of the objects.
                            version:
                              type: string
                              description: Their API version.
                            kind:
                              type: string
                              description: Their kind.
                            namespace:
                              type: string
                              description: Their namespace.
                            name:
                              type: string
                              description: Their name.
                            labelSelector:
                              type: string
                              description: A selector of their labels, such as app=web.
                            annotationSelector:
                              type: string
                              description: A selector of their annotations.
                          description: The objects to patch.
                      required:
                      - patch
                    description: Kustomize patches for every chart and policy.
                  patchesFrom:
                    type: array
                    items:
                      type: object
                      properties:
                        kind:
                          type: string
                          description: A Secret needs the type addons.projectsveltos.io/cluster-profile.
                          enum:
                          - ConfigMap
                          - Secret
                        name:
                          type: string
                          description: The object's name.
                          minLength: 1
                        namespace:
                          type: string
                          description: The default is the cluster's. A Profile reads only its own.
                        optional:
                          type: boolean
                          description: The object need not exist.
                          default: false
                      required:
                      - kind
                      - name
                    description: ConfigMaps and Secrets that hold further patches.
                  driftExclusions:
                    type: array
                    items:
                      type: object
                      properties:
                        paths:
                          type: array
                          items:
                            type: string
                          description: JSON pointers, such as /spec/replicas.
                        target:
                          type: object
                          properties:
                            group:
                              type: string
                              description: The API group of the objects.
                            version:
                              type: string
                              description: Their API version.
                            kind:
                              type: string
                              description: Their kind.
                            namespace:
                              type: string
                              description: Their namespace.
                            name:
                              type: string
                              description: Their name.
                            labelSelector:
                              type: string
                              description: A selector of their labels, such as app=web.
                            annotationSelector:
                              type: string
                              description: A selector of their annotations.
                          description: The objects that have these fields. The default is all.
                      required:
                      - paths
                    description: Fields that drift checks ignore. An upgrade keeps their live values.
                  reloader:
                    type: boolean
                    description: Not supported.
                    default: false
                  setRefs:
                    type: array
                    items:
                      type: string
                description: The profile's spec, as this cluster is to have it.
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
                description: The cluster's namespace.
              clusterName:
                type: string
                description: The cluster's name.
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
                description: The Secret with its kubeconfig. The default is <name>-sveltos-kubeconfig.
              kubeconfigKeyName:
                type: string
                description: The key in that Secret. The default is the first by name.
              paused:
                type: boolean
                description: Change nothing on this cluster.
              activeWindow:
                type: object
                properties:
                  from:
                    type: string
                    minLength: 1
                    description: A cron schedule. From then on, the cluster takes changes.
                  to:
                    type: string
                    minLength: 1
                    description: A cron schedule. From then on, the cluster counts as paused.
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
