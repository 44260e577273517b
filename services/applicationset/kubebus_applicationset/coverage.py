"""What the worker does with each field of EDP's five kinds, and the rules that their CRDs hold them to.

A field that models.py declares is honoured, and needs no entry here.
"""

from kubebus_runtime import Format, Keys, cel_rules, harmless, honoured

_TEXT, _FLAG, _NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_NULLABLE = {"nullable": True}
_SHOWN = "it is only shown"
_BUILDS = "it is for EDP's codebase operator, which sets up repositories and builds"
_IMMUTABLE = "the namespace is immutable, because workloads run there; make another Stage"

CD_PIPELINE = Format(
    [
        harmless("spec.{name,description}", why=_SHOWN),
        harmless("spec.deploymentType", why="upstream's operator makes the same set whatever it says"),
    ],
    schema=[
        ("spec.{name,description,deploymentType}", _TEXT),
        ("spec.name", {"minLength": 2}),
        ("spec.deploymentType", {"default": "container"}),
        ("spec.inputDockerStreams", {"minItems": 1}),
        ("spec.applicationsToPromote", _NULLABLE),
    ],
    required=["spec.{name,deploymentType,inputDockerStreams}"],
    annotations=["kubebus.dev/start-afresh"],
)

STAGE = Format(
    [
        harmless("spec.description", why=_SHOWN),
        harmless("spec.source", why="upstream's operator does not read it either"),
        harmless("spec.cleanTemplate", why="it names a template that only Tekton runs"),
    ],
    schema=[
        ("spec.{description,cleanTemplate}", _TEXT),
        ("spec.{name,cdPipeline}", {"minLength": 2}),
        ("spec.clusterName", {"default": "in-cluster"}),
        ("spec.triggerTemplate", {"default": "deploy"}),
        ("spec.triggerType", {"default": "Manual"}),
        ("spec.qualityGates.{autotestName,branchName}", _NULLABLE),
        ("spec.qualityGates.stepName", {"minLength": 2}),
        ("spec.source.{type,library.name,library.branch}", _TEXT),
        ("spec.source.library", _NULLABLE),
        ("spec.source.type", {"default": "default"}),
        ("spec.source", {"default": {"type": "default"}}),
        ("spec.namespace", cel_rules({"self == oldSelf": _IMMUTABLE})),
        # Upstream requires the namespace. Here it has a default, so taking it away would be a change too.
        ("spec", cel_rules({"has(self.__namespace__) || !has(oldSelf.__namespace__)": _IMMUTABLE})),
    ],
    required=["spec.{description,order,qualityGates}", "spec.qualityGates.{qualityGateType,stepName}"],
)

_CODEBASE_TEXTS = "lang,framework,buildTool,strategy,ciTool,deploymentScript,branchToCopyInDefaultBranch"
_CODEBASE_OPTIONS = "commitMessagePattern,ticketNamePattern,jiraServer,jiraIssueMetadataPayload,testReportFramework"
_CODEBASE_FLAGS = "emptyProject,private,disablePutDeployTemplates"
CODEBASE = Format(
    [
        harmless("spec.description", why=_SHOWN),
        harmless(
            f"spec.{{{_CODEBASE_TEXTS},{_CODEBASE_OPTIONS},{_CODEBASE_FLAGS}}}",
            "spec.{repository,cloneRepositoryCredentials,versioning.startFrom}",
            why=_BUILDS,
        ),
    ],
    schema=[
        (f"spec.{{{_CODEBASE_TEXTS},repository.url}}", _TEXT),
        (f"spec.{{{_CODEBASE_OPTIONS},description,versioning.startFrom}}", _TEXT | _NULLABLE),
        (f"spec.{{{_CODEBASE_FLAGS}}}", _FLAG),
        ("spec.{private,cloneRepositoryCredentials.clearSecretAfterUse}", _FLAG | {"default": True}),
        ("spec.cloneRepositoryCredentials.secretRef.name", _TEXT | {"default": ""}),
        ("spec.{repository,cloneRepositoryCredentials}", _NULLABLE),
        ("spec.ciTool", {"default": "tekton", "enum": ["tekton", "gitlab"]}),
        ("spec.deploymentScript", {"default": "helm-chart"}),
        ("spec.strategy", {"enum": ["create", "clone", "import"]}),
    ],
    required=[
        "spec.{type,lang,framework,buildTool,strategy,emptyProject}",
        "spec.{repository.url,cloneRepositoryCredentials.secretRef}",
    ],
    short_names=["cdbs"],
)

IMAGE_STREAM = Format(
    schema=[("spec.tags", _NULLABLE)],
    required=["spec.tags.{name,created}"],
    short_names=["cbis"],
)

GIT_SERVER = Format(
    [
        harmless(
            "spec.{gitProvider,httpsPort,webhookUrl,skipWebhookSSLVerification,tektonDisabled}",
            why=_BUILDS,
        ),
        harmless("spec.nameSshKeySecret", why="Argo CD logs in with its own repository Secrets, as it does upstream"),
    ],
    schema=[
        ("spec.{nameSshKeySecret,webhookUrl}", _TEXT),
        ("spec.{skipWebhookSSLVerification,tektonDisabled}", _FLAG),
        ("spec.httpsPort", _NUMBER | {"format": "int32"}),
        ("spec.gitUser", {"default": "git"}),
        ("spec.gitProvider", _TEXT | {"default": "github", "enum": ["gerrit", "gitlab", "github", "bitbucket"]}),
    ],
    required=["spec.{httpsPort,nameSshKeySecret}"],
    short_names=["gs"],
)

COVERAGE = [
    Keys(
        "Labels and annotations",
        honoured("kubebus.dev/paused", "kubebus.dev/start-afresh"),
        honoured("app.edp.epam.com/{codebaseType,systemType}", note="they mark the values repository"),
        honoured("app.edp.epam.com/codebasebranch", note="it lets `inputDockerStreams` name a stream by its branch"),
        honoured("app.edp.epam.com/cdPipelineName", note="the worker sets it on each Stage"),
        honoured("app.edp.epam.com/edit-protection", note="an admission policy refuses the update or deletion"),
        harmless("deploy.edp.epam.com/docker-streams-before-update", why="only upstream's operator reads it"),
    )
]
