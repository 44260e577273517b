# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stages.v2.edp.epam.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: v2.edp.epam.com
  names:
    kind: Stage
    plural: stages
    singular: stage
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              cdPipeline:
                type: string
                description: The name of the CDPipeline.
                maxLength: 63
                minLength: 2
              name:
                type: string
                description: The stage's short name, such as dev.
                maxLength: 63
                minLength: 2
              namespace:
                type: string
                description: Where its applications run. The default is <the Stage's namespace>-<the Stage's name>.
                x-kubernetes-validations:
                - rule: self == oldSelf
                  message: the namespace is immutable, because workloads run there; make another Stage
              clusterName:
                type: string
                description: The cluster's name in Argo CD.
                default: in-cluster
              order:
                type: integer
                description: 'Its place in the pipeline: from 0, in steps of 1.'
              triggerType:
                type: string
                description: On a new tag, Auto deploys the latest of every application, and Auto-stable the stable tags of the rest.
                enum:
                - Manual
                - Auto
                - Auto-stable
                default: Manual
              triggerTemplate:
                type: string
                description: What Tekton runs, where it drives. Where kubebus does, it must be deploy or deploy-with-autotests.
                default: deploy
              qualityGates:
                type: array
                items:
                  type: object
                  properties:
                    qualityGateType:
                      type: string
                      description: manual waits for an approval, and autotests for a Job.
                    stepName:
                      type: string
                      description: The gate's name in status and in messages.
                      minLength: 2
                    autotestName:
                      type: string
                      description: The CronJob, beside the Stage, from which the Job is made.
                      nullable: true
                    branchName:
                      type: string
                      description: The Job gets it as AUTOTEST_BRANCH.
                      nullable: true
                  required:
                  - qualityGateType
                  - stepName
                description: What a tag must pass, in this order, once it is healthy here.
              description:
                type: string
              cleanTemplate:
                type: string
              source:
                type: object
                properties:
                  type:
                    type: string
                    default: default
                  library:
                    type: object
                    properties:
                      name:
                        type: string
                      branch:
                        type: string
                    nullable: true
                default:
                  type: default
            required:
            - cdPipeline
            - description
            - name
            - order
            - qualityGates
            x-kubernetes-validations:
            - rule: has(self.__namespace__) || !has(oldSelf.__namespace__)
              message: the namespace is immutable, because workloads run there; make another Stage
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: One environment of a CDPipeline.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pipeline
      type: string
      jsonPath: .spec.cdPipeline
    - name: Cluster
      type: string
      jsonPath: .spec.clusterName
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
  name: cdpipelines.v2.edp.epam.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: v2.edp.epam.com
  names:
    kind: CDPipeline
    plural: cdpipelines
    singular: cdpipeline
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              applications:
                type: array
                items:
                  type: string
                  maxLength: 63
                description: Names of the Codebases that are deployed to every Stage.
                minItems: 1
              inputDockerStreams:
                type: array
                items:
                  type: string
                description: The streams, or their branches, whose tags are deployed. A Codebase with none here uses its default branch.
                minItems: 1
              applicationsToPromote:
                type: array
                items:
                  type: string
                description: Those that must pass each Stage to reach the next. Any other is fed from its branch in every Stage.
                nullable: true
              name:
                type: string
                minLength: 2
              description:
                type: string
              deploymentType:
                type: string
                default: container
            required:
            - applications
            - deploymentType
            - inputDockerStreams
            - name
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: Applications that move through Stages together.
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
  name: promotions.kubebus.dev
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: kubebus.dev
  names:
    kind: Promotion
    plural: promotions
    singular: promotion
  scope: Namespaced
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
              pipeline:
                type: string
                description: The CDPipeline.
                maxLength: 63
              stage:
                type: string
                description: The Stage's spec.name, such as prod.
                maxLength: 63
              stageObject:
                type: string
                maxLength: 253
                description: The Stage's metadata.name, if that is not <pipeline>-<stage>.
              tags:
                type: object
                additionalProperties:
                  type: string
                description: The image tag for each application. Other applications stay as they are.
              digests:
                type: object
                additionalProperties:
                  type: string
                description: The image digest for each application. The default is what the tag's stream says.
              requestedBy:
                type: string
                description: Your user name, as `kubectl auth whoami` prints it.
              reason:
                type: string
                description: Why, for the record.
              force:
                type: boolean
                description: Deploy tags that have not passed the previous Stage. It needs a reason.
              rollbackTo:
                type: string
                description: The earlier Promotion whose tags these are. A rollback skips the gates, and holds the Stage's automation.
              trigger:
                type: string
                description: Only the worker may use the last two. ByHand records tags that someone wrote into the ApplicationSet.
                enum:
                - Request
                - Automation
                - ByHand
            required:
            - pipeline
            - stage
            - tags
            x-kubernetes-validations:
            - rule: self == oldSelf
              message: a Promotion's spec is immutable; make a new one
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: One attempt to put some tags in one Stage, and afterwards the record of it.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Pipeline
      type: string
      jsonPath: .spec.pipeline
    - name: Stage
      type: string
      jsonPath: .spec.stage
    - name: Phase
      type: string
      jsonPath: .status.phase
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
  name: codebases.v2.edp.epam.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: v2.edp.epam.com
  names:
    kind: Codebase
    plural: codebases
    singular: codebase
    shortNames:
    - cdbs
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              gitUrlPath:
                type: string
                description: The repository's path on its server, such as /shop/cart.
              gitServer:
                type: string
                description: The name of the GitServer.
                minLength: 1
              defaultBranch:
                type: string
                description: The branch whose image stream is deployed, unless the pipeline names another.
                minLength: 1
              versioning:
                type: object
                properties:
                  type:
                    type: string
                    description: default, edp or semver. The last two deploy the git tag build/<image tag>.
                    minLength: 1
                  startFrom:
                    type: string
                    nullable: true
                required:
                - type
              type:
                type: string
                description: The values repository must have the type system.
              lang:
                type: string
              framework:
                type: string
              buildTool:
                type: string
              strategy:
                type: string
                enum:
                - create
                - clone
                - import
              ciTool:
                type: string
                default: tekton
                enum:
                - tekton
                - gitlab
              deploymentScript:
                type: string
                default: helm-chart
              branchToCopyInDefaultBranch:
                type: string
              repository:
                type: object
                properties:
                  url:
                    type: string
                nullable: true
                required:
                - url
              commitMessagePattern:
                type: string
                nullable: true
              ticketNamePattern:
                type: string
                nullable: true
              jiraServer:
                type: string
                nullable: true
              jiraIssueMetadataPayload:
                type: string
                nullable: true
              testReportFramework:
                type: string
                nullable: true
              description:
                type: string
                nullable: true
              emptyProject:
                type: boolean
              private:
                type: boolean
                default: true
              disablePutDeployTemplates:
                type: boolean
              cloneRepositoryCredentials:
                type: object
                properties:
                  clearSecretAfterUse:
                    type: boolean
                    default: true
                  secretRef:
                    type: object
                    properties:
                      name:
                        type: string
                        default: ""
                nullable: true
                required:
                - secretRef
            required:
            - buildTool
            - defaultBranch
            - emptyProject
            - framework
            - gitServer
            - gitUrlPath
            - lang
            - strategy
            - type
            - versioning
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: A git repository.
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
  name: codebaseimagestreams.v2.edp.epam.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: v2.edp.epam.com
  names:
    kind: CodebaseImageStream
    plural: codebaseimagestreams
    singular: codebaseimagestream
    shortNames:
    - cbis
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              codebase:
                type: string
                description: The name of the Codebase.
              imageName:
                type: string
                description: The image's repository, with no tag.
              tags:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      description: The image's tag.
                    created:
                      type: string
                      description: When it was built, as in 2026-01-05T09:30:00Z. The latest tag is the one that was built last.
                    digest:
                      type: string
                      description: The image's digest, if the build records it.
                  required:
                  - created
                  - name
                description: A build appends one.
                nullable: true
            required:
            - codebase
            - imageName
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: The images that are built from one branch of a Codebase.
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
  name: gitservers.v2.edp.epam.com
  labels:
    kubebus.dev/crd: whole
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: v2.edp.epam.com
  names:
    kind: GitServer
    plural: gitservers
    singular: gitserver
    shortNames:
    - gs
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              gitHost:
                type: string
                description: The host in repository URLs, which are ssh://user@host:port/path.
              gitUser:
                type: string
                description: The user in those URLs.
                default: git
              sshPort:
                type: integer
                description: The port in those URLs.
                minimum: 1
                maximum: 65535
              nameSshKeySecret:
                type: string
              webhookUrl:
                type: string
              skipWebhookSSLVerification:
                type: boolean
              tektonDisabled:
                type: boolean
              httpsPort:
                type: integer
                format: int32
              gitProvider:
                type: string
                default: github
                enum:
                - gerrit
                - gitlab
                - github
                - bitbucket
            required:
            - gitHost
            - httpsPort
            - nameSshKeySecret
            - sshPort
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
        description: Where Codebases are hosted.
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
