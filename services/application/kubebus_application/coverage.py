"""What the worker does with everything that Argo CD reads, as of its version 3.4 and the CRDs of 3.5."""

from kubebus_application.models import PREFIX, Application, ApplicationSet, AppProject
from kubebus_application.notifications.coverage import NOTIFICATION_MARKS, NOTIFICATIONS
from kubebus_runtime import Entry, Fields, Keys, harmless, honoured, refused, under

_SHOWN = "only Argo CD's web interface and command show it"
_LOGINS = "it governs people who use Argo CD's API server"
_TUNING = "it tunes Argo CD's own processes"
_BOUNDS = "kubebus has bounds of its own, and a render that passes one fails"
_POLLING = "KUBEBUS_APPLICATION_POLL_SECONDS sets how often repositories are looked at"
_HYDRATOR = "it belongs to the source hydrator, which is refused where it is used"
_SERVER_SIDE = "kubebus always applies and compares server-side"
_RETRY = "retry.{limit,refresh,backoff.{duration,factor,maxDuration}}"
_SELECTOR = "selector.{matchLabels,matchExpressions.{key,operator,values}}"

_SOURCE = (
    honoured(
        "{repoURL,path,chart,targetRevision,tagPrefix,ref}",
        "directory.{recurse,include,exclude,disableExtensionFilter}",
        "directory.jsonnet.{libs,{extVars,tlas}.{name,value,code}}",
        "helm.{valueFiles,values,valuesObject,parameters.{name,value,forceString},fileParameters.{name,path}}",
        "helm.{releaseName,namespace,kubeVersion,apiVersions,passCredentials,ignoreMissingValueFiles}",
        "helm.{skipCrds,skipTests,skipSchemaValidation}",
        "kustomize.{namePrefix,nameSuffix,namespace,images,replicas.{name,count},kubeVersion,apiVersions}",
        "kustomize.{commonLabels,forceCommonLabels,labelWithoutSelector,labelIncludeTemplates}",
        "kustomize.{commonAnnotations,forceCommonAnnotations,commonAnnotationsEnvsubst}",
        "kustomize.{components,ignoreMissingComponents,patches.{options,patch,path}}",
        "kustomize.patches.target.{group,version,kind,name,namespace,labelSelector,annotationSelector}",
    ),
    refused("helm.version", only=["v2"], why="remove it, and the one helm of kubebus renders the chart"),
    refused("kustomize.version", why="remove it, and the one kustomize of kubebus builds the folder"),
    honoured(
        "plugin.{name,env.{name,value},parameters.{name,string,map,array}}",
        note="for the plugins in KUBEBUS_APPLICATION_PLUGINS; any other is refused",
    ),
    harmless("name", why=_SHOWN),
)
_SPEC = (
    honoured(
        "{project,revisionHistoryLimit,destination.{server,name,namespace}}",
        "ignoreDifferences.{group,kind,name,namespace,jsonPointers,jqPathExpressions,managedFieldsManagers}",
        "syncPolicy.automated.{enabled,prune,selfHeal,allowEmpty}",
        f"syncPolicy.{{syncOptions,managedNamespaceMetadata.{{labels,annotations}},{_RETRY}}}",
    ),
    *under("{source,sources}", *_SOURCE),
    refused("sourceHydrator", why="nothing writes to git; name the hydrated branch in spec.source"),
    harmless("info", why=_SHOWN),
)

APPLICATION = Fields(
    Application.KIND,
    *under("spec", *_SPEC),
    honoured(
        f"operation.{{initiatedBy.{{automated,username}},{_RETRY}}}",
        "operation.sync.{revision,revisions,prune,dryRun,syncOptions,autoHealAttemptsCount}",
        "operation.sync.{resources.{group,kind,name,namespace},syncStrategy.{apply,hook}.force}",
    ),
    *under("operation.sync.{source,sources}", *_SOURCE),
    refused("operation.sync.manifests", why="only what a repository holds is synced; commit the files"),
    harmless("operation.info", why=_SHOWN),
)

_OTHER_GENERATORS = "{scmProvider,pullRequest,clusterDecisionResource}"
_GENERATOR = (
    honoured(
        _SELECTOR,
        "list.{elements,elementsYaml}",
        f"clusters.{{flatList,values,{_SELECTOR}}}",
        "git.{repoURL,revision,{directories,files}.{path,exclude},pathParamPrefix,requeueAfterSeconds,values}",
        "merge.mergeKeys",
    ),
    honoured(
        "plugin.{configMapRef.name,input.parameters,requeueAfterSeconds,values}",
        note="for the services in KUBEBUS_APPLICATION_GENERATOR_URLS; any other is refused",
    ),
    refused(_OTHER_GENERATORS, why="use the list, clusters, git, plugin, matrix or merge generator"),
)


def _template(place: str) -> list[Entry]:
    return under(
        place,
        honoured("metadata.{name,labels,annotations,finalizers}"),
        harmless("metadata.namespace", why="an Application is made in its set's namespace, as in Argo CD"),
        *under("spec", *_SPEC),
    )


_TEMPLATES = "{list,clusters,git,plugin,matrix,merge}.template"
APPLICATION_SET = Fields(
    ApplicationSet.KIND,
    honoured(
        "spec.{templatePatch,goTemplate,goTemplateOptions,preservedFields.{labels,annotations}}",
        "spec.syncPolicy.{applicationsSync,preserveResourcesOnDeletion}",
        "spec.ignoreApplicationDifferences.{name,jsonPointers,jqPathExpressions}",
    ),
    *_template("spec.template"),
    *under("spec.generators", *_GENERATOR, *_template(_TEMPLATES)),
    *under(
        "spec.generators.{matrix,merge}.generators",
        *_GENERATOR,
        honoured("{matrix,merge}", "{matrix,merge}.generators"),
        harmless(_TEMPLATES, why="a nested generator's template is not used, as in Argo CD"),
    ),
    refused("spec.strategy.type", only=["RollingSync"], why="use AllAtOnce, or a CDPipeline for a staged rollout"),
    harmless("spec.strategy.{rollingSync,deletionOrder}", why="only RollingSync reads it, which is refused"),
    harmless("spec.applyNestedSelectors", why="nested selectors always apply, as in Argo CD"),
)

_UNVERIFIED = "commits' signatures are not verified"
PROJECT = Fields(
    AppProject.KIND,
    honoured(
        "spec.{sourceRepos,sourceNamespaces,permitOnlyProjectScopedClusters,destinations.{server,name,namespace}}",
        "spec.clusterResource{White,Black}list.{group,kind,name}",
        "spec.namespaceResource{White,Black}list.{group,kind}",
        "spec.syncWindows.{kind,schedule,duration,timeZone,manualSync,syncOverrun}",
        "spec.syncWindows.{applications,clusters,namespaces,andOperator}",
    ),
    refused("spec.signatureKeys", why=_UNVERIFIED),
    refused("spec.sourceIntegrity", unless=[{}], why=_UNVERIFIED),
    harmless("spec.destinationServiceAccounts", why="only impersonation reads it, which is refused in argocd-cm"),
    harmless("spec.roles", why=_LOGINS),
    harmless("spec.{description,orphanedResources,syncWindows.description}", why=_SHOWN),
)

ARGOCD_CM = Keys(
    "argocd-cm",
    honoured(
        "application.{instanceLabelKey,resourceTrackingMethod}",
        "{installationID,globalProjects,cluster.inClusterEnabled}",
        "{helm,kustomize,jsonnet}.enable",
        "{helm.valuesFileSchemes,kustomize.buildOptions}",
        "resource.{exclusions,inclusions,compareoptions,sensitive.mask.annotations,customizations}",
        "resource.customizations.{health,useOpenLibs,ignoreDifferences}.*",
    ),
    refused(
        "application.sync.impersonation.enabled",
        only=["true"],
        why="a sync cannot act as a project's service account",
    ),
    harmless("application.sync.impersonation.enforced", why="only impersonation reads it"),
    harmless("kustomize.{path,version,buildOptions}.*", why="only a source's kustomize.version reads it"),
    harmless("resource.customizations.knownTypeFields.*", why=_SERVER_SIDE),
    harmless("timeout.reconciliation{,.jitter}", why=_POLLING),
    honoured("webhook.maxPayloadSizeMB", note="by the service `webhook`"),
    harmless("webhook.*", why=_TUNING),
    harmless("timeout.hard.reconciliation", why="a source that fetches what may move is rendered every ten minutes"),
    harmless(
        "resource.{ignoreResourceUpdatesEnabled,respectRBAC,includeEventLabelKeys,excludeEventLabelKeys}",
        "resource.customizations.ignoreResourceUpdates.*",
        why=_TUNING,
    ),
    harmless("commit.author.*", "sourceHydrator.*", why=_HYDRATOR),
    harmless(
        "{url,additionalUrls,passwordPattern,admin.enabled}",
        "{accounts,users,dex,oidc,exec,server}.*",
        "application.sync.requireOverridePrivilegeForRevisionSync",
        why=_LOGINS,
    ),
    harmless(
        "{ui,ga,help,statusbadge,extension}.*",
        "{application,project,resource}.links",
        "{application.allowedNodeLabels,resource.customLabels,resource.customizations.actions.*}",
        why=_SHOWN,
    ),
    harmless(
        "{repositories,repository.credentials,helm.repositories,configManagementPlugins}",
        why="Argo CD 3 no longer reads it either; use repository Secrets",
    ),
)

_SETS, _CONNECTIONS = "applicationsetcontroller", "{log,k8s,grpc,profile,repo.server}.*"
PARAMETERS = Keys(
    "argocd-cmd-params-cm",
    honoured(
        "application.namespaces",
        "controller.sync.{timeout,wave.delay}.seconds",
        "reposerver.{enable.git.submodule,include.hidden.directories}",
        f"{_SETS}.{{namespaces,policy,enable.policy.override,dryrun,enable.new.git.file.globbing}}",
        f"{_SETS}.{{enable.git.submodule,global.preserved.{{annotations,labels}}}}",
    ),
    harmless(f"{_SETS}.requeue.after", "controller.repo.error.grace.period.seconds", why=_POLLING),
    harmless("controller.self.heal.*", why="it sets only how soon drift is repaired, and kubebus keeps the defaults"),
    harmless("controller.diff.server.side", why=_SERVER_SIDE),
    harmless("controller.resource.health.persist", why="health is always in status"),
    harmless(f"{_SETS}.enable.progressive.syncs", why="RollingSync is refused with or without it"),
    harmless(
        f"{_SETS}.{{allowed.scm.providers,scm.root.ca.path}}",
        f"{_SETS}.enable.{{scm.providers,tokenref.strict.mode,github.api.metrics}}",
        "reposerver.{oci.*,disable.oci.*}",
        why="it belongs to generators and OCI artifacts, which are refused where they are used",
    ),
    harmless("reposerver.plugin.*", why="it only spares Argo CD sending files; a plugin gets its whole repository"),
    harmless("{hydrator.enabled,commit.server,commitserver.*,controller.hydration.processors}", why=_HYDRATOR),
    harmless(
        "reposerver.{allow.oob.symlinks,max.combined.directory.manifests.size,streamed.manifest.*}",
        "reposerver.{,disable.}helm.manifest.max.extracted.size",
        "controller.ignore.normalizer.jq.timeout",
        why=_BOUNDS,
    ),
    harmless("{server,dexserver}.*", why=_LOGINS),
    harmless("notificationscontroller.selfservice.enabled", why="syncs go on, and notifications refuse it by name"),
    harmless(
        "{repo.server,log.format.timestamp,redis.*,otlp.*,notificationscontroller.*}",
        f"{{controller,{_SETS}}}.{_CONNECTIONS}",
        "controller.{k8sclient,metrics,cluster.cache,sharding}.*",
        "controller.{{status,operation}.processors,kubectl.parallelism.limit,{app.state,default}.cache.expiration}",
        f"{_SETS}.{{debug,enable.leader.election,concurrent.reconciliations.max,webhook.parallelism.limit}}",
        f"{_SETS}.status.max.resources.count",
        "reposerver.{log,tls,grpc,git,profile,metrics,client}.*",
        "reposerver.{listen.address,disable.tls,parallelism.limit,helm.user.agent,enable.builtin.git.config}",
        "reposerver.{{repo,default}.cache.expiration,revision.cache.lock.timeout}",
        why=_TUNING,
    ),
)

FALSE_TEXTS = ("false", "False", "FALSE", "f", "F", "0")
_USE_A_KEY = "use a password, a token or an SSH key"
REPOSITORY_SECRET = Keys(
    "repository and repo-creds Secrets",
    honoured(
        "{url,name,project,username,password,bearerToken,sshPrivateKey,tlsClientCertData,tlsClientCertKey}",
        "{enableOCI,insecureOCIForceHttp,forceHttpBasicAuth,proxy,noProxy}",
    ),
    honoured("{insecure,insecureIgnoreHostKey}", note="as in Argo CD, not in a repo-creds Secret"),
    honoured("type", note="a Secret for a whole registry, of the type oci, opens the charts below it"),
    refused("{githubAppPrivateKey,gcpServiceAccountKey,azureServicePrincipalClientSecret}", why=_USE_A_KEY),
    refused("useAzureWorkloadIdentity", unless=FALSE_TEXTS, why=_USE_A_KEY),
    refused("enableLfs", unless=FALSE_TEXTS, why="files in Git LFS are not fetched; commit them as plain files"),
    harmless("{githubApp*,azure*}", why="it only goes with a key that is refused"),
    harmless("{depth,webhookManifestCacheWarmDisabled}", why=_TUNING),
)
CLUSTER_SECRET = Keys(
    "cluster Secrets",
    honoured(
        "{name,server,project,namespaces,clusterResources,config}",
        "config.{username,password,bearerToken,proxyUrl}",
        "config.tlsClientConfig.{insecure,serverName,caData,certData,keyData}",
    ),
    honoured(
        "config.awsAuthConfig.{clusterName,roleARN,profile}",
        "config.execProviderConfig.{command,args,env,apiVersion,installHint,provideClusterInfo}",
        note="for the commands in KUBEBUS_APPLICATION_LOGIN_COMMANDS; any other is refused",
    ),
    harmless("{shard,config.disableCompression}", why=_TUNING),
)

MARKS = Keys(
    "Annotations and labels",
    *(
        honoured(f"{PREFIX}{{{names}}}", note=note)
        for names, note in (
            ("hook,hook-delete-policy,sync-wave,sync-options,compare-options", "on a deployed object"),
            ("tracking-id,installation-id,ignore-healthcheck,ignore-restart-policy", "on a deployed object"),
            ("refresh,deletion-approved,client-side-apply-migration-manager", "on an Application"),
            ("skip-reconcile", "on an Application or a cluster Secret"),
            ("application-set-refresh", "on an ApplicationSet"),
            ("secret-type", "on a Secret"),
            ("hook-finalizer", "a finalizer, on a hook"),
        )
    ),
    refused(
        f"{PREFIX}auto-label-cluster-info",
        only=["true"],
        why=f"nothing keeps {PREFIX}kubernetes-version up to date for a set that reads it; set that label yourself",
    ),
    honoured("kubebus.dev/{depends-on,helm-lookup}", note="on an Application; Argo CD passes over them"),
    honoured(f"{PREFIX}kubernetes-version", note="as any other label of a cluster Secret"),
    harmless(f"{PREFIX}manifest-generate-paths", why="kubebus knows which files each render has read"),
    harmless(f"{PREFIX}{{hydrate,hydrate-timestamp}}", why=_HYDRATOR),
    harmless(f"{PREFIX}{{ignore-resource-updates,refresh-timestamp}}", why=_TUNING),
    harmless(f"{PREFIX}{{managed-by-url,ignore-default-links}}", f"link.{PREFIX}*", why=_SHOWN),
)

SYNC_OPTIONS = Keys(
    "Sync options",
    honoured(
        "{Prune,Delete,PruneLast,PrunePropagationPolicy,Replace,Force,Validate,CreateNamespace}",
        "{SkipDryRunOnMissingResource,FailOnSharedResource,RespectIgnoreDifferences,ClientSideApplyMigration}",
    ),
    refused("ServerSideApply", only=["false"], why=f"{_SERVER_SIDE}; remove the option"),
    harmless("ApplyOutOfSyncOnly", why="an object that is in sync is never applied again"),
)
COMPARE_OPTIONS = Keys(
    "Compare options",
    honoured("IgnoreExtraneous", note="on a deployed object"),
    honoured("IncludeMutationWebhook", note="on an Application"),
    honoured("ignoreAggregatedRoles", note="in resource.compareoptions"),
    harmless("ServerSideDiff", why=_SERVER_SIDE),
    harmless("ignoreResourceStatusField", why="status is never compared"),
    harmless("ignoreDifferencesOnResourceUpdates", why=_TUNING),
)

COVERAGE = [
    APPLICATION,
    APPLICATION_SET,
    PROJECT,
    ARGOCD_CM,
    PARAMETERS,
    REPOSITORY_SECRET,
    CLUSTER_SECRET,
    MARKS,
    SYNC_OPTIONS,
    COMPARE_OPTIONS,
    NOTIFICATIONS,
    NOTIFICATION_MARKS,
]
