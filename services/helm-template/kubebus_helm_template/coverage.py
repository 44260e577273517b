"""What the worker does with each field of Sveltos's kinds, and the rules that their CRDs hold them to.

A field that models.py or fields/ declares is honoured, unless an entry here says otherwise.
"""

from dataclasses import replace

from kubebus_runtime import Fields, Format, Keys, Kind, cel_rules, harmless, honoured, refused, under

_TEXT, _FLAG, _NUMBER = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_FILLED = _TEXT | {"minLength": 1}
_TEXTS = {"type": "array", "items": _TEXT}
_MAP = {"type": "object", "additionalProperties": _TEXT}
_OBJECTS = {"type": "array", "items": {"type": "object"}}

_CHECKS = "{preDeployChecks,validateHealths,preDeleteChecks,postDeleteChecks}"
_REFS = "{policyRefs,kustomizationRefs}"
_DATA_REFS = "{patchesFrom,helmCharts.valuesFrom,kustomizationRefs.valuesFrom}"
_OBJECT_REFS = "{clusterRefs,templateResourceRefs.resource}.{fieldPath,resourceVersion,uid}"
_OPTIONS, _SIGNATURE = "helmCharts.options", "helmCharts.signatureVerification"
_UPGRADE_FLAGS = "force,resetValues,reuseValues,resetThenReuseValues,cleanupOnFail,subNotes,upgradeCRDs,recreate"

_PROFILE_ENTRIES = [
    refused("setRefs", why="name the clusters with clusterSelector or clusterRefs"),
    refused("reloader", why="run Reloader, or put a checksum of the config in the Pod template"),
    refused(f"{_CHECKS}.{{jobCheck,metricSource,metricQueries}}", why="use evaluateCEL or script", unless=[{}]),
    refused(_SIGNATURE, why="cosign signatures are not checked; provenanceVerification is"),
    refused(f"{_OPTIONS}.postRenderStrategy", only=["separate", "nohooks"], why="use combined"),
    # Sveltos's own examples misplace it here, where true asks for what happens anyway. No CRD has it.
    refused(f"{_OPTIONS}.createNamespace", only=[False], why="it belongs under installOptions"),
    harmless(f"{_OPTIONS}.{{enableClientCache,upgradeOptions.recreate}}", why="helm 4 has no such option"),
    harmless(_OBJECT_REFS, why="Sveltos too finds the object by its kind and name"),
]
_JOB_ALONE = "a check with a jobCheck can have no script and no evaluateCEL"
_IS_IN_A_REPOSITORY = "self.repositoryURL.startsWith('http') || self.repositoryURL.startsWith('oci')"
# Upstream asks for a repositoryName too, which the worker has never needed.
_CHART_RULES = {
    f"has(self.{name}) && self.{name} != '' || !({_IS_IN_A_REPOSITORY})": f"this repositoryURL needs a {name}"
    for name in ("chartName", "chartVersion")
}
_PROFILE_SCHEMA = [
    ("helmCharts[]", cel_rules(_CHART_RULES)),
    (f"{_REFS}[]", cel_rules({"has(self.kind) != has(self.remoteURL)": "set either kind or remoteURL"})),
    (f"{_CHECKS}[]", cel_rules({"!(has(self.jobCheck) && (has(self.script) || has(self.evaluateCEL)))": _JOB_ALONE})),
    ("setRefs", _TEXTS),
    (_OBJECT_REFS, _TEXT),
    ("syncMode", {"default": "Continuous"}),
    ("stopMatchingBehavior", {"default": "WithdrawPolicies"}),
    (f"{{tier,{_REFS}.tier}}", {"default": 100, "format": "int32"}),
    ("maxUpdate", {"x-kubernetes-int-or-string": True, "pattern": "^([0-9]+|([0-9]{1,2}|100)%)$"}),
    ("clusterSelector", {"x-kubernetes-map-type": "atomic"}),
    ("templateResourceRefs", {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["identifier"]}),
    (f"{{{_DATA_REFS}.name,helmCharts.{{releaseName,releaseNamespace,repositoryURL}}}}", _FILLED),
    (f"{_REFS}.kind", {"enum": ["GitRepository", "OCIRepository", "Bucket", "ConfigMap", "Secret"]}),
    (f"{_REFS}.deploymentType", {"default": "Remote"}),
    (f"{_REFS}.remoteURL.url", {"pattern": "^(oci|https?)://"}),
    ("kustomizationRefs.targetNamespace", _FILLED | {"maxLength": 63}),
    ("helmCharts.helmChartAction", {"default": "Install"}),
    (f"{_OPTIONS}.installOptions.{{createNamespace,replace}}", {"default": True}),
    (f"{_OPTIONS}.installOptions.recoverAfterConsecutiveFailures", {"default": 5}),
    (f"{_OPTIONS}.upgradeOptions.maxHistory", {"default": 2}),
    *(
        (paths, {"default": False})
        for paths in (
            f"{{continueOnConflict,continueOnError,reloader,{_DATA_REFS}.optional}}",
            "templateResourceRefs.{optional,ignoreStatusChanges}",
            f"{_REFS}.{{optional,force,skipNamespaceCreation,remoteURL.{{insecureSkipTLSVerify,plainHTTP}}}}",
            f"{_OPTIONS}.{{wait,waitForJobs,atomic,skipCRDs,skipSchemaValidation,disableOpenAPIValidation}}",
            f"{_OPTIONS}.{{dependencyUpdate,disableHooks,runTests,enableClientCache,uninstallOptions.disableHooks}}",
            f"{_OPTIONS}.{{installOptions,upgradeOptions}}.{{disableHooks,takeOwnership}}",
            f"{_OPTIONS}.upgradeOptions.{{{_UPGRADE_FLAGS}}}",
        )
    ),
    (f"{{{_SIGNATURE}.matchOIDCIdentity,{_CHECKS}.metricQueries}}", _OBJECTS),
    (f"{_SIGNATURE}.matchOIDCIdentity.{{issuer,subject}}", _FILLED),
    (f"{_SIGNATURE}.provider", _TEXT | {"enum": ["PublicKey", "Keyless"]}),
    (f"{{{_SIGNATURE},{_CHECKS}.metricSource}}.secretRef.{{name,namespace}}", _TEXT),
    (f"{_CHECKS}.{{metricQueries.{{name,query}},metricSource.url,jobCheck.jobRef.name}}", _FILLED),
    (f"{_CHECKS}.{{metricSource.path,jobCheck.{{timeout,jobRef.namespace}}}}", _TEXT),
    (f"{_CHECKS}.jobCheck.jobRef.kind", _TEXT | {"enum": ["Secret", "ConfigMap"]}),
]
_PROFILE_REQUIRED = [
    f"{_SIGNATURE}.{{provider,matchOIDCIdentity.{{issuer,subject}}}}",
    f"{_CHECKS}.{{metricQueries.{{name,query}},metricSource.url,jobCheck.{{jobRef,jobRef.{{kind,name,namespace}}}}}}",
]


def _profile_at(place: str) -> Format:
    # A profile that is refused still gets its summaries: under Sveltos's CRDs, only their status can say why.
    return Format(
        under(place, *_PROFILE_ENTRIES),
        schema=[(f"{place}.{paths}", keywords) for paths, keywords in _PROFILE_SCHEMA],
        required=[f"{place}.{paths}" for paths in _PROFILE_REQUIRED],
        checked_by_worker=True,
    )


PROFILE = replace(_profile_at("spec"), annotations=["profile.projectsveltos.io/paused"])
SUMMARY = _profile_at("spec.clusterProfileSpec")
REPORT = Format()

_PROBES = "spec.{readinessChecks,livenessChecks}"
_PROBED = f"{_PROBES}.resourceSelectors"
_IDENTITY, _RENEWAL = "spec.workloadIdentity", "spec.tokenRequestRenewalOption"
_MANAGER = "Sveltos's sveltoscluster-manager"
_ONE_LOGIN = "set workloadIdentity or kubeconfigName, not both"
_ONE_CLOUD = {
    f"has(self.{cloud.lower()}) == (self.provider == '{cloud}')": f"{cloud.lower()} goes with the provider {cloud}"
    for cloud in ("AWS", "GCP", "Azure")
}
SVELTOS_CLUSTER = Format(
    [
        honoured("spec.activeWindow.{from,to}"),
        honoured("spec.data", note="templates can read it"),
        refused("spec.pullMode", why="the worker must reach the cluster itself; give it a kubeconfig"),
        refused(_IDENTITY, why="give the cluster a kubeconfig Secret"),
        refused("spec.readinessChecks", why=f"only {_MANAGER} runs them; they count once it has set the status"),
        harmless(
            "spec.{livenessChecks,consecutiveFailureThreshold}",
            why=f"{_MANAGER} reports on the connection with them",
        ),
        harmless(_RENEWAL, why=f"{_MANAGER} renews the token; without it, status says when the token has expired"),
    ],
    schema=[
        ("spec.activeWindow.{from,to}", _FILLED),
        ("spec.activeWindow.from", {"description": "A cron schedule. From then on, the cluster takes changes."}),
        ("spec.activeWindow.to", {"description": "A cron schedule. From then on, the cluster counts as paused."}),
        ("spec.data", _MAP),
        ("spec.consecutiveFailureThreshold", _NUMBER | {"default": 3}),
        ("spec.pullMode", _FLAG | {"default": False}),
        ("spec.pullMode", cel_rules({"self == oldSelf": "it is immutable"})),
        (f"{_RENEWAL}.{{renewTokenRequestInterval,tokenDuration,saName,saNamespace,kubeconfigKeyName}}", _TEXT),
        (_PROBES, _OBJECTS),
        (_PROBED, _OBJECTS),
        (f"{_PROBED}.{{evaluateCEL,labelFilters,selector.matchExpressions}}", _OBJECTS),
        (f"{_PROBES}.{{name,condition}}", _TEXT),
        (f"{_PROBED}.{{group,version,namespace,name,evaluate,evaluateCEL.{{name,rule}}}}", _TEXT),
        (f"{_PROBED}.{{labelFilters.{{key,value}},selector.matchExpressions.{{key,operator}}}}", _TEXT),
        (f"{_PROBED}.kind", _FILLED),
        (f"{_PROBED}.labelFilters.operation", _TEXT | {"enum": ["Equal", "Different", "Has", "DoesNotHave"]}),
        (f"{_PROBED}.selector.matchLabels", _MAP),
        (f"{_PROBED}.selector.matchExpressions.values", _TEXTS),
        (f"{_IDENTITY}.provider", _TEXT | {"enum": ["AWS", "GCP", "Azure"]}),
        (f"{_IDENTITY}.{{endpoint,aws.clusterName,azure.{{clientID,tenantID}}}}", _FILLED),
        (f"{_IDENTITY}.gcp.{{clusterName,location,projectID}}", _FILLED),
        (f"{_IDENTITY}.{{aws.{{region,roleARN}},azure.{{clusterName,resourceGroup,subscriptionID}}}}", _TEXT),
        (f"{_IDENTITY}.caSecretRef.name", _TEXT | {"default": ""}),
        (_IDENTITY, cel_rules(_ONE_CLOUD)),
        ("spec", cel_rules({"!(has(self.workloadIdentity) && has(self.kubeconfigName))": _ONE_LOGIN})),
    ],
    required=[
        "spec.activeWindow.{from,to}",
        f"{_RENEWAL}.renewTokenRequestInterval",
        f"{_PROBES}.{{name,condition,resourceSelectors}}",
        f"{_PROBED}.{{group,version,kind,evaluateCEL.{{name,rule}},labelFilters.{{key,operation}}}}",
        f"{_PROBED}.selector.matchExpressions.{{key,operator}}",
        f"{_IDENTITY}.{{provider,endpoint,aws.clusterName,azure.{{clientID,tenantID}}}}",
        f"{_IDENTITY}.gcp.{{clusterName,location,projectID}}",
    ],
    annotations=["kubebus.dev/rollout-wave", "sharding.projectsveltos.io/key"],
)

_CAPI = "Cluster API acts on it, and templates can read it"
_CAPI_CLUSTER = Fields(
    Kind("cluster.x-k8s.io/v1beta2", "Cluster"),
    honoured("spec.paused"),
    honoured(
        "spec.{infrastructureRef,controlPlaneRef}.{apiGroup,kind,name}",
        note="they name `.InfrastructureProvider` and `.KubeadmControlPlane` for templates",
    ),
    harmless("spec.{availabilityGates,clusterNetwork,controlPlaneEndpoint,topology}", why=_CAPI),
)

PROFILE_LABELS = Keys(
    "Labels of a profile",
    refused(
        "projectsveltos.io/serviceaccount-{name,namespace}",
        why="Sveltos would deploy with that tenant's rights, and the worker has more",
    ),
    harmless("config.projectsveltos.io/promotionname", why="it says which ClusterPromotion made the profile"),
)

# A document that `patchesFrom` names.
PATCH = Fields(
    Kind("v1", "Patch"),
    honoured("patch", "target.{group,version,kind,namespace,name,labelSelector,annotationSelector}"),
)

COVERAGE = [
    _CAPI_CLUSTER,
    PROFILE_LABELS,
    Keys(
        "Annotations",
        honoured("kubebus.dev/paused", "profile.projectsveltos.io/paused", note="on a profile"),
        honoured("cluster.x-k8s.io/paused", note="on a ClusterSummary"),
        honoured("kubebus.dev/rollout-wave", "sharding.projectsveltos.io/key", note="on a cluster"),
        honoured("projectsveltos.io/{template,lua,subresources}", note="on a ConfigMap, a Secret or a Flux source"),
        honoured("projectsveltos.io/{driftDetectionIgnore,forceRecreate}", note="on an object that is deployed"),
        honoured(
            "projectsveltos.io/{hash,clustersummary,deploymenttype,owner-*,reference-*}",
            note="they say whose a deployed object is",
        ),
        harmless("projectsveltos.io/tex-template", why="the template functions are the same with it and without"),
        harmless("projectsveltos.io/retrigger", why="it wakes Sveltos; any change wakes the worker"),
        harmless("driftdetection.projectsveltos.io/config-override-ref", why="it is for an agent that is not needed"),
    ),
    Keys(
        "Keys of Secrets",
        honoured("value", note="a Cluster API cluster's kubeconfig; a SveltosCluster names its own key"),
        honoured("username", "password", ".dockerconfigjson", "ca.crt", note="in `registryCredentialsConfig`"),
        honoured("token", "caFile", note="in a `remoteURL`'s `secretRef`, as are `username` and `password`"),
        honoured("keyring.gpg", note="in `provenanceVerification`"),
    ),
]
