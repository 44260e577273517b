"""What the worker would do, for the commands. Nothing here writes."""

import contextlib
from collections.abc import Sequence

from kubebus_application.inputs.config import read_config
from kubebus_application.inputs.repositories import read_repositories
from kubebus_application.inputs.secrets import read_secrets
from kubebus_application.inputs.setup import instance_name, read_setup, render_context
from kubebus_application.models import Application, ApplicationSet, ApplicationSpec, InvalidSpec
from kubebus_application.reconcile.deployment import Deployment
from kubebus_application.replica import Replica
from kubebus_application.sets.applications import generate
from kubebus_application.sets.surroundings import Surroundings
from kubebus_application.settings import Settings
from kubebus_engine import (
    Client,
    Cluster,
    Comparison,
    EngineError,
    InputError,
    Manifest,
    UnknownKind,
    key_of,
    kind_of,
    merge_patch,
)
from kubebus_runtime import CLUSTER_ANNOTATION, Reader, load_settings

_LOCAL = ("", "in-cluster", "https://kubernetes.default.svc")


class Preview:
    """`checkouts` has URL=DIR for each repository that a local folder stands in for."""

    def __init__(self, checkouts: Sequence[str] = (), *, workloads: bool = False) -> None:
        settings = load_settings(Settings)
        if malformed := [each for each in checkouts if "=" not in each]:
            raise InputError(f"{malformed[0]!r} is not URL=DIR")
        self._replica = Replica(settings.model_copy(update={"checkouts": (*settings.checkouts, *checkouts)}))
        self._workloads = workloads

    async def expand(self, manifest: Manifest, cluster: Cluster) -> list[Manifest]:
        """A set's Applications and, with `workloads`, what each Application deploys. Projects are not checked."""
        reader = Reader(cluster, key_of(manifest))
        try:
            if kind_of(manifest) == ApplicationSet.KIND:
                generated = (
                    await generate(manifest, Surroundings(self._replica, reader), max_age=float("inf"))
                ).applications
                applications = {key_of(each): each for each in reversed(generated)}  # of two with one name, the first
                found = []
                for application in reversed(applications.values()):
                    found += [application, *await self._expand_generated(application, cluster)]
                return found
            is_wanted = self._workloads and kind_of(manifest) == Application.KIND
            return await self._workloads_of(manifest, reader, cluster) if is_wanted else []
        except InvalidSpec as error:
            raise InputError(str(error)) from None

    async def compare(self, application: Manifest, client: Client) -> Comparison:
        """The comparison that the worker would make now, with the caller's own rights."""
        try:
            reader = Reader(client, key_of(application))
            setup = await read_setup(application, reader, self._replica.settings, even_if_paused=True)
            async with contextlib.AsyncExitStack() as stack:
                if not setup.cluster.is_local:
                    client = await stack.enter_async_context(Client(setup.cluster.kubeconfig()))
                deployment = Deployment(self._replica, setup, reader, client)
                return await deployment.compare(await deployment.render(setup.spec))
        except InvalidSpec as error:
            raise InputError(str(error)) from None

    async def _expand_generated(self, application: Manifest, cluster: Cluster) -> list[Manifest]:
        try:
            return await self.expand(application, cluster)
        except EngineError as error:
            raise InputError(str(error), str(key_of(application))) from None

    async def _workloads_of(self, application: Manifest, reader: Reader, cluster: Cluster) -> list[Manifest]:
        key, spec, settings = key_of(application), ApplicationSpec.of(application, "spec"), self._replica.settings
        config, secrets = await read_config(reader, settings), await read_secrets(reader, settings)
        urls = [str(block.get("repoURL", "")) for block in spec.blocks]
        repositories = await read_repositories(reader, settings, secrets, spec.project_name, urls)
        place = spec.destination.name or spec.destination.server.rstrip("/")
        context = render_context(
            key.name, instance_name(key, settings), spec, config, repositories, await cluster.capabilities()
        )
        rendered = await self._replica.sources.render(
            spec.blocks, context, repositories.access_for, max_age=float("inf")
        )
        found = []
        for manifest in rendered.manifests:
            metadata: Manifest = {} if place in _LOCAL else {"annotations": {CLUSTER_ANNOTATION: place}}
            with contextlib.suppress(UnknownKind):
                if not key_of(manifest).namespace and await cluster.is_namespaced(kind_of(manifest)):
                    metadata["namespace"] = spec.destination.namespace or None
            found.append(merge_patch(manifest, {"metadata": metadata}))
        return found
