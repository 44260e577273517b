"""Everything that an Application needs besides its manifests, read and checked."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from kubebus_application.coverage import APPLICATION
from kubebus_application.inputs import self_management
from kubebus_application.inputs.clusters import RegisteredCluster, find_cluster, registered_clusters, with_own_login
from kubebus_application.inputs.config import Config, read_config
from kubebus_application.inputs.home import assumes_setup, has_only_files, names_namespace
from kubebus_application.inputs.options import require_supported
from kubebus_application.inputs.parameters import NAME, Parameters, read_parameters
from kubebus_application.inputs.projects import Rules, read_rules
from kubebus_application.inputs.repositories import Repositories, read_repositories
from kubebus_application.inputs.secrets import read_secrets
from kubebus_application.inputs.windows import blocking_window
from kubebus_application.models import PREFIX, ApplicationSpec, HasSources, InvalidSpec, is_true, naming, require_none
from kubebus_application.settings import Settings
from kubebus_engine import (
    App,
    IgnoreRule,
    Key,
    Manifest,
    RenderContext,
    SyncOptions,
    annotation,
    dig,
    is_terminating,
    key_of,
)
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.sources.plugins import Plugins
from kubebus_runtime import Condition, Halt, Reader, State

_SKIP = f"{PREFIX}skip-reconcile"
_NAMESPACE_KEYS = {"Application": "application.namespaces", "ApplicationSet": "applicationsetcontroller.namespaces"}


@dataclass(frozen=True)
class Setup:
    """`replaced_in` is Argo CD's namespace, if this Application could deploy the controllers that we replace."""

    manifest: Manifest
    spec: ApplicationSpec
    config: Config
    parameters: Parameters
    rules: Rules
    cluster: RegisteredCluster
    repositories: Repositories
    app: App
    replaced_in: str = ""
    plugins: Plugins = field(default_factory=Plugins)

    @property
    def key(self) -> Key:
        return key_of(self.manifest)

    def require_sources(self, sources: HasSources) -> None:
        for block in sources.blocks:
            self.rules.require_source(str(block.get("repoURL", "")))

    def blocking_window(self, *, is_manual: bool) -> str | None:
        state = dig(self.manifest, "status", "operationState", default={})
        started = state.get("startedAt") if state.get("phase") == "Running" else None
        return blocking_window(
            self.rules.spec.sync_windows,
            self.key.name,
            self.spec.destination,
            datetime.now(UTC),
            is_manual=is_manual,
            started=datetime.fromisoformat(started) if started else None,
        )

    def excludes(self, key: Key) -> bool:
        return self.config.excludes(key, self.cluster.server)

    def render_context(self, capabilities: Capabilities) -> RenderContext:
        context = render_context(self.key.name, self.app.name, self.spec, self.config, self.repositories, capabilities)
        return replace(context, plugins=self.plugins)

    def require_same_plugins(self, sources: HasSources, types: Sequence[str]) -> None:
        """Without the plugin that used to discover it, a folder may still render, with its placeholders unfilled."""
        status, name = self.manifest.get("status"), "sourceTypes" if self.spec.sources else "sourceType"
        earlier = dig(status, "sourceTypes") or [dig(status, "sourceType")]
        compared = HasSources.of(status, "sync", "comparedTo").blocks or self.spec.blocks
        lost = any(was == "Plugin" != now for was, now in zip(earlier, types, strict=False))
        if lost and sources.blocks == compared:
            raise InvalidSpec(
                "a plugin used to render this, and none discovers it now; an administrator can add it to "
                f"KUBEBUS_APPLICATION_PLUGINS. If none is needed, remove status.{name}"
            )

    def targets(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        """What to compare and sync, from what was rendered. Raises InvalidSpec for an object's refused option."""
        for each in manifests:
            require_supported(annotation(each, f"{PREFIX}sync-options").split(","), str(key_of(each)))
        if not self.replaced_in:
            return list(manifests)
        return [self_management.stopped(each, self.replaced_in, self.app.namespace) for each in manifests]

    def sync_options(self, texts: Iterable[str] = (), *, prune: bool = False) -> SyncOptions:
        """`texts` are an operation's own options, which replace the spec's. Raises InvalidSpec."""
        texts = list(texts) or list(self.spec.sync_policy.sync_options)
        require_supported(texts, "syncOptions")
        compared = [each.strip() for each in annotation(self.manifest, f"{PREFIX}compare-options").split(",")]
        switches = {
            "IncludeMutationWebhook": "IncludeMutationWebhook=true" in compared,
            "IgnoreAggregatedRoles": self.config.compare_options.ignore_aggregated_roles,
        }
        settings = SyncOptions.known_settings(texts) | {name: "true" for name, is_on in switches.items() if is_on}
        manager = annotation(self.manifest, f"{PREFIX}client-side-apply-migration-manager")
        return SyncOptions(
            prune=prune,
            allow_empty=True,
            timeout=self.parameters.seconds("controller.sync.timeout.seconds") or math.inf,
            wave_delay=self.parameters.seconds("controller.sync.wave.delay.seconds"),
            take_over=(manager,) if manager and settings.get("ClientSideApplyMigration") != "false" else (),
            settings=settings,
            namespace_metadata=self.spec.sync_policy.managed_namespace_metadata,
        )


async def is_served(manifest: Manifest, reader: Reader, *, settings: Settings) -> bool:
    """Raises Halt for an object in a namespace that no setting names. A preview serves them all."""
    namespace = key_of(manifest).namespace
    if assumes_setup(reader) or namespace == settings.namespace:
        return True
    if (name := _NAMESPACE_KEYS.get(manifest["kind"])) is None:
        problem = f"projects count only in {settings.namespace}, which KUBEBUS_APPLICATION_NAMESPACE names"
    else:
        try:
            if _is_listed(manifest, await read_parameters(reader, settings), settings):
                return True
            problem = (
                f"KUBEBUS_APPLICATION_NAMESPACE is {settings.namespace}; to serve {namespace} too, add it to "
                f"KUBEBUS_APPLICATION_SOURCE_NAMESPACES, or to {name} in {NAME}"
            )
        except InvalidSpec as error:
            problem = f"{name} in {NAME}, or KUBEBUS_APPLICATION_SOURCE_NAMESPACES: {error}"
    raise Halt(Condition(State.PAUSED, "OutOfScope", problem))


def require_not_skipped(manifest: Manifest) -> None:
    if is_true(annotation(manifest, _SKIP)):
        raise Halt(Condition(State.PAUSED, "Paused", f"remove the annotation {_SKIP} to resume"))


async def read_setup(manifest: Manifest, reader: Reader, settings: Settings, *, even_if_paused: bool = False) -> Setup:
    """Raises InvalidSpec, or Halt if it is to be left alone. Sources are checked only when they are rendered."""
    key, spec = key_of(manifest), ApplicationSpec.of(manifest, "spec")
    config, secrets = await read_config(reader, settings), await read_secrets(reader, settings)
    if not is_terminating(manifest):
        require_none(APPLICATION.refusals(manifest))
    cluster = find_cluster(spec.destination, registered_clusters(secrets, config), from_files=has_only_files(reader))
    if cluster.is_paused and not even_if_paused:
        raise Halt(Condition(State.PAUSED, "Paused", f"remove the annotation {_SKIP} from {cluster.secret} to resume"))
    cluster = replace(cluster, login_commands=() if has_only_files(reader) else settings.login_commands)
    cluster, parameters = with_own_login(cluster, reader), await read_parameters(reader, settings)
    rules = (await read_rules(reader, settings, config, secrets, spec.project_name)).on(cluster)
    # In a preview, a namespace that no setting names is taken for the one that Argo CD is installed in.
    is_at_home = key.namespace == settings.namespace
    is_at_home = is_at_home or (has_only_files(reader) and not _is_listed(manifest, parameters, settings))
    if not (is_at_home or names_namespace(rules.spec.source_namespaces, key.namespace)):
        raise InvalidSpec(f"project {rules.name} does not have {key.namespace} among its sourceNamespaces")
    if refusal := rules.project.destination_refusal(cluster.destination, spec.destination.namespace):
        raise InvalidSpec(refusal)
    replaced_in = settings.namespace if cluster.is_ours and not has_only_files(reader) else ""
    kept = self_management.live_replicas(replaced_in) if replaced_in else ()
    app = _app(key.name if is_at_home else f"{key.namespace}_{key.name}", spec, config, kept)
    app = replace(app, project=rules.project, destination=cluster.destination)
    requested = HasSources.of(manifest, "operation", "sync")
    urls = [str(block.get("repoURL", "")) for block in (*spec.blocks, *requested.blocks)]
    repositories = replace(
        await read_repositories(reader, settings, secrets, rules.name, urls),
        permits=rules.permits_source,
        submodules=parameters.is_on("reposerver.enable.git.submodule", default=True),
    )
    return Setup(
        manifest, spec, config, parameters, rules, cluster, repositories, app, replaced_in, settings.loaded_plugins
    )


def _is_listed(manifest: Manifest, parameters: Parameters, settings: Settings) -> bool:
    listed = [*settings.source_namespaces, *parameters.items(_NAMESPACE_KEYS[manifest["kind"]])]
    return names_namespace(listed, key_of(manifest).namespace)


def _app(name: str, spec: ApplicationSpec, config: Config, kept: tuple[IgnoreRule, ...]) -> App:
    with naming("spec.ignoreDifferences"):
        ignore = (*map(IgnoreRule.parse, spec.ignore_differences), *config.ignore, *kept)
    with naming("metadata.name"):
        app = App(
            name,
            spec.destination.namespace,
            tracking=config.tracking,
            installation_id=config.data.get("installationID", ""),
            ignore=ignore,
            keep=kept,
            health=config.health,
            secret_annotations=config.items("resource.sensitive.mask.annotations"),
        )
    return replace(app, instance_label=config.data.get("application.instanceLabelKey") or app.instance_label)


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
        value_file_schemes=config.items("helm.valuesFileSchemes", default="http,https"),
        disabled=config.disabled_tools,
    )
