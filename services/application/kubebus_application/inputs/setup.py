"""Everything that an Application needs besides its manifests, read and checked."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from kubebus_application.inputs.clusters import RegisteredCluster, find_cluster, registered_clusters
from kubebus_application.inputs.config import Config, config_map_data, read_config
from kubebus_application.inputs.projects import Rules, names_namespace, read_rules
from kubebus_application.inputs.repositories import Repositories, read_repositories
from kubebus_application.inputs.secrets import read_secrets
from kubebus_application.inputs.windows import blocking_window
from kubebus_application.models import ApplicationSpec, HasSources, InvalidSpec, naming
from kubebus_application.settings import Settings
from kubebus_engine import App, Capabilities, IgnoreRule, Key, Manifest, RenderContext, dig, key_of
from kubebus_runtime import Reader


@dataclass(frozen=True)
class Setup:
    key: Key
    spec: ApplicationSpec
    config: Config
    rules: Rules
    cluster: RegisteredCluster
    repositories: Repositories
    app: App

    def require_sources(self, sources: HasSources) -> None:
        for block in sources.blocks:
            self.rules.require_source(str(block.get("repoURL", "")), self.repositories)

    def blocking_window(self, *, is_manual: bool) -> str | None:
        windows, target = self.rules.spec.sync_windows, self.spec.destination
        return blocking_window(windows, self.key.name, target, datetime.now(UTC), is_manual=is_manual)

    def excludes(self, key: Key) -> bool:
        return self.config.excludes(key, self.cluster.server)

    def render_context(self, capabilities: Capabilities) -> RenderContext:
        return render_context(self.key.name, self.app.name, self.spec, self.config, self.repositories, capabilities)


async def is_served(manifest: Manifest, reader: Reader, *, settings: Settings) -> bool:
    """Outside Argo CD's own namespace, both our setting and Argo CD's can name further ones."""
    if (namespace := key_of(manifest).namespace) == settings.namespace:
        return True
    given = await config_map_data(reader, "argocd-cmd-params-cm", settings)
    name = "application.namespaces" if manifest["kind"] == "Application" else "applicationsetcontroller.namespaces"
    try:
        return names_namespace([*settings.source_namespaces, *given.get(name, "").replace(",", " ").split()], namespace)
    except InvalidSpec:
        return False


async def read_setup(manifest: Manifest, reader: Reader, settings: Settings) -> Setup:
    """Raises InvalidSpec. The sources are checked only when they are rendered, which a deletion may not need."""
    key, spec = key_of(manifest), ApplicationSpec.of(manifest, "spec")
    config, secrets = await read_config(reader, settings), await read_secrets(reader, settings)
    cluster = find_cluster(spec.destination, registered_clusters(secrets, config))
    rules = await read_rules(reader, settings, config, spec.project_name)
    if key.namespace != settings.namespace and not names_namespace(rules.spec.source_namespaces, key.namespace):
        raise InvalidSpec(f"project {rules.name} does not have {key.namespace} among its sourceNamespaces")
    if refusal := rules.project.destination_refusal(cluster.destination, spec.destination.namespace):
        raise InvalidSpec(refusal)
    if spec.source_hydrator:
        raise InvalidSpec("spec.sourceHydrator is not supported")
    if "Plugin" in (dig(manifest, "status", "sourceType"), *dig(manifest, "status", "sourceTypes", default=())):
        raise InvalidSpec(
            "Argo CD used a plugin for this, which is not supported; if none is needed, remove status.sourceType"
        )
    with naming("spec.ignoreDifferences"):
        ignore = (*map(IgnoreRule.parse, spec.ignore_differences), *config.ignore)
    with naming("metadata.name"):
        app = App(
            instance_name(key, settings),
            spec.destination.namespace,
            rules.project,
            cluster.destination,
            config.tracking,
            config.data.get("installationID", ""),
            ignore,
            config.health,
        )
    app = replace(app, instance_label=config.data.get("application.instanceLabelKey") or app.instance_label)
    requested = HasSources.of(manifest, "operation", "sync")
    urls = [str(block.get("repoURL", "")) for block in (*spec.blocks, *requested.blocks)]
    return Setup(
        key, spec, config, rules, cluster, await read_repositories(reader, settings, secrets, rules.name, urls), app
    )


def instance_name(key: Key, settings: Settings) -> str:
    return key.name if key.namespace == settings.namespace else f"{key.namespace}_{key.name}"


def render_context(
    name: str, instance: str, spec: ApplicationSpec, config: Config, repositories: Repositories, cluster: Capabilities
) -> RenderContext:
    return RenderContext(
        name,
        instance,
        spec.destination.namespace,
        spec.project_name,
        *cluster,
        kustomize_options=config.data.get("kustomize.buildOptions", ""),
        helm_repositories=repositories.helm_names,
        value_file_schemes=tuple(config.data.get("helm.valuesFileSchemes", "http,https").replace(",", " ").split()),
    )
