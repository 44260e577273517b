# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: stages.v2.edp.epam.com
  labels:
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            properties:
              cdPipeline:
                type: string
                description: The name of the CDPipeline.
              name:
                type: string
                description: The stage's short name, such as dev.
              namespace:
                type: string
                description: Where its applications run. The default is <the Stage's namespace>-<the Stage's name>.
              clusterName:
                type: string
                description: The cluster's name in Argo CD.
              order:
                type: integer
                description: 'Its place in the pipeline: from 0, in steps of 1.'
              triggerType:
                type: string
                description: On a new tag, Auto deploys the latest of every application, and Auto-stable the stable tags of the rest.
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
                    autotestName:
                      type: string
                      description: The CronJob, beside the Stage, from which the Job is made.
                    branchName:
                      type: string
                      description: The Job gets it as AUTOTEST_BRANCH.
                  x-kubernetes-preserve-unknown-fields: true
                description: What a tag must pass, in this order, once it is healthy here.
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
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
        x-kubernetes-preserve-unknown-fields: true
        properties:
          spec:
            type: object
            properties:
              applications:
                type: array
                items:
                  type: string
                description: Names of the Codebases that are deployed to every Stage.
              inputDockerStreams:
                type: array
                items:
                  type: string
                description: The streams, or their branches, whose tags are deployed. The default is each Codebase's default branch.
              applicationsToPromote:
                type: array
                items:
                  type: string
                description: Those that must pass each Stage to reach the next. Any other is fed from its branch in every Stage.
            x-kubernetes-preserve-unknown-fields: true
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
  name: codebases.v2.edp.epam.com
  labels:
    kubebus.dev/crd: input
spec:
  group: v2.edp.epam.com
  names:
    kind: Codebase
    plural: codebases
    singular: codebase
  scope: Namespaced
  versions:
  - name: v1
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
              gitUrlPath:
                type: string
              gitServer:
                type: string
              defaultBranch:
                type: string
              versioning:
                type: object
                properties:
                  type:
                    type: string
                    description: default, edp or semver. The last two deploy the git tag build/<image tag>.
                x-kubernetes-preserve-unknown-fields: true
              type:
                type: string
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
spec:
  group: v2.edp.epam.com
  names:
    kind: CodebaseImageStream
    plural: codebaseimagestreams
    singular: codebaseimagestream
  scope: Namespaced
  versions:
  - name: v1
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
              codebase:
                type: string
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
                    created:
                      type: string
                      description: When it was built, as in 2026-01-05T09:30:00Z. The latest tag is the one that was built last.
                    digest:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                description: A build appends one.
            x-kubernetes-preserve-unknown-fields: true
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
    kubebus.dev/crd: input
spec:
  group: v2.edp.epam.com
  names:
    kind: GitServer
    plural: gitservers
    singular: gitserver
  scope: Namespaced
  versions:
  - name: v1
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
              gitHost:
                type: string
              gitUser:
                type: string
              sshPort:
                type: integer
            x-kubernetes-preserve-unknown-fields: true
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
