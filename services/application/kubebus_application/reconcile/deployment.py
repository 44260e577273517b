"""One Application on its cluster, for the length of a pass: its manifests, and how they compare with what is live."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from kubebus_application.inputs.setup import Setup
from kubebus_application.models import PREFIX, HasSources, InvalidSpec, epoch, revisions_in
from kubebus_application.replica import Replica
from kubebus_engine import (
    Cluster,
    Comparer,
    Comparison,
    Key,
    Kind,
    Manifest,
    RecordedState,
    Rendered,
    SyncOptions,
    UnknownKind,
    annotation,
    dig,
    key_of,
    kind_of,
)

FIELD_MANAGER = "argocd-controller"  # under any other name, a field that leaves git would stay live
REFRESH = f"{PREFIX}refresh"
_CLOCK_SLACK = 2.0  # timestamps are whole seconds, and come from other machines


class Deployment:
    def __init__(self, replica: Replica, setup: Setup, cluster: Cluster, application: Manifest) -> None:
        self.setup = setup
        self.cluster = cluster
        self.inventory = {key: kind for key, kind in inventory_of(application).items() if not setup.excludes(key)}
        self.live = RecordedState(cluster, self.inventory, setup.cluster.refusal)
        self.excluded: set[Key] = set()
        self._replica = replica
        self._application = application
        self._comparer = Comparer(self.live)

    async def render_spec(self, *, fresh: bool = False) -> Rendered:
        """What the spec asks for now. Unless it is to be `fresh`, a recent look at the repository will do."""
        spec, status = self.setup.spec, self._application.get("status")
        if refresh := annotation(self._application, REFRESH):
            return await self.render(spec, fresh=True, hard=refresh == "hard")
        recorded = revisions_in(dig(status, "sync"))
        is_unchanged = HasSources.of(status, "sync", "comparedTo").blocks == spec.blocks
        if fresh or (status and not is_unchanged):
            return await self.render(spec, fresh=fresh, max_age=0)
        longest = self._replica.settings.poll_seconds / 2
        if recorded and (rendered := await self.render(spec, max_age=longest)).revisions == recorded:
            return rendered
        # Another replica may know a later commit. So only a look that is newer than the last pass's can be trusted.
        since = epoch(dig(status, "reconciledAt") or dig(self._application, "metadata", "creationTimestamp"))
        return await self.render(spec, max_age=min(longest, max(0, time.time() - since - _CLOCK_SLACK * bool(status))))

    async def render(
        self,
        sources: HasSources,
        revisions: Sequence[str] = (),
        *,
        max_age: float = 0,
        fresh: bool = False,
        hard: bool = False,
    ) -> Rendered:
        """Raises InvalidSpec or SourceError. With `fresh`, the cluster is asked again which kinds it serves."""
        if not sources.blocks:
            raise InvalidSpec("spec needs a source, or sources")
        self.setup.require_sources(sources)
        context = self.setup.render_context(await self._replica.capabilities(self.cluster, fresh=fresh))
        access_for = self.setup.repositories.access_for
        return await self._replica.sources.render(
            sources.blocks, context, access_for, revisions=revisions, max_age=max_age, refresh=hard
        )

    def options(self, texts: Iterable[str] = (), *, prune: bool = False) -> SyncOptions:
        """`texts` are an operation's own options, which replace the spec's."""
        texts = list(texts) or list(self.setup.spec.sync_policy.sync_options)
        if "ServerSideApply=false" in texts:
            raise InvalidSpec("the sync option ServerSideApply=false is not supported")
        return SyncOptions(prune=prune, allow_empty=True, timeout=math.inf, settings=SyncOptions.known_settings(texts))

    async def compare(self, manifests: Sequence[Manifest], options: SyncOptions) -> Comparison:
        self.excluded = {key for key in map(key_of, manifests) if self.setup.excludes(key)}
        targets = [each for each in manifests if key_of(each) not in self.excluded]
        if not self.setup.app.namespace:
            await self._require_namespaces(targets)
        return await self._comparer.compare(targets, self.setup.app, options)

    async def _require_namespaces(self, targets: Sequence[Manifest]) -> None:
        for target in (each for each in targets if not key_of(each).namespace):
            try:
                is_namespaced = await self.cluster.is_namespaced(kind_of(target))
            except UnknownKind:
                continue  # the comparison names it
            if is_namespaced:
                raise InvalidSpec(f"{key_of(target)} has no namespace, and spec.destination names none")


def with_approval(options: SyncOptions, application: Manifest, since: str) -> SyncOptions:
    """`Prune=confirm` and `Delete=confirm` wait for an annotation whose time is no earlier than `since`."""
    try:
        is_approved = epoch(annotation(application, f"{PREFIX}deletion-approved")) >= epoch(since)
    except ValueError:
        is_approved = False
    return replace(options, confirmed=lambda: is_approved)


def inventory_of(application: Manifest) -> dict[Key, Kind]:
    """The objects that the Application may have. Status lists each before it is written, as Argo CD's does."""
    results = dig(application, "status", "operationState", "syncResult", "resources", default=())
    hooks = [each for each in results if each.get("hookType")]
    return dict(map(place_of, [*hooks, *dig(application, "status", "resources", default=())]))


def place_of(entry: Mapping[str, str]) -> tuple[Key, Kind]:
    kind = Kind(f"{entry.get('group', '')}/{entry.get('version', '')}".lstrip("/"), entry.get("kind", ""))
    return kind.key(entry.get("name", ""), entry.get("namespace", "")), kind


def entry_for(key: Key, kind: Kind) -> Manifest:
    named = {"group": key.group, "version": kind.api_version.rpartition("/")[2], "kind": key.kind}
    return named | {"namespace": key.namespace, "name": key.name}
