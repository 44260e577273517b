"""One Application on its cluster, for the length of a pass: its manifests, and how they compare with what is live."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace

from kubebus_application.inputs.home import has_only_files
from kubebus_application.inputs.setup import Setup
from kubebus_application.marks import search
from kubebus_application.models import PREFIX, HasSources, InvalidSpec, is_true, revisions_in
from kubebus_application.reconcile.lookups import HELM_LOOKUP, left_out, look_up
from kubebus_application.reconcile.polling import Rounds
from kubebus_application.replica import Replica
from kubebus_engine import (
    App,
    Cluster,
    Comparison,
    Key,
    Kind,
    Manifest,
    RecordedState,
    SyncOptions,
    Tracking,
    UnknownKind,
    annotation,
    compare,
    dig,
    key_of,
    kind_of,
)
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.core.fields import managed_by
from kubebus_engine.core.objects import epoch
from kubebus_engine.sources.render.lookups import Answer, Question
from kubebus_engine.sources.rendered import Rendered
from kubebus_runtime import Reader, RemoteCluster

FIELD_MANAGER = "argocd-controller"  # under any other name, a field that leaves git would stay live
REFRESH = f"{PREFIX}refresh"
_PIPELINE = "app.edp.epam.com/pipeline"
_CLOCK_SLACK = 2.0  # timestamps are whole seconds, and come from other machines


class Deployment:
    """`remote` is None for our own cluster. Nothing here writes."""

    def __init__(self, replica: Replica, setup: Setup, reader: Reader, remote: Cluster | None) -> None:
        self.setup, self.remote = setup, remote
        self.cluster = (remote or reader.cluster).as_manager(FIELD_MANAGER)
        self._replica, self._reader, self._application = replica, reader, setup.manifest
        self.rounds = Rounds.of(setup.key, setup.spec, replica.settings.poll_seconds)
        recorded = inventory_of(self._application)
        self.inventory = {key: kind for key, kind in recorded.items() if not setup.excludes(key)}
        self._looked_up: dict[Key, Manifest] = {}  # what a chart has found by its name
        self.objects = RecordedState(self.cluster, self.inventory, setup.cluster.refusal)

    @property
    def is_placeholder(self) -> bool:
        """A pipeline's Application has the tag NaN until its first deployment. There is nothing to fetch."""
        has_no_tag = any(str(each.get("targetRevision")).rpartition("/")[2] == "NaN" for each in self.setup.spec.blocks)
        return has_no_tag and _PIPELINE in dig(self._application, "metadata", "labels", default={})

    async def find_by_marks(self, *, since: float) -> tuple[dict[Key, Kind], list[str]]:
        """Adds to the inventory the objects that had the app's marks at `since`. Also says what could not be listed."""
        app, found = self.setup.app, dict[Key, Kind]()
        for namespace in dict.fromkeys(("", app.namespace)):  # credentials may reach only some namespaces
            if self._reader.offline:
                marked = await search(self.cluster, app, namespace)
            else:
                marked = await self._replica.searches.search(self.cluster, app, namespace, since=since + _CLOCK_SLACK)
            found |= {each.key: Kind(each.api_version, each.key.kind) for each in marked.of(app)}
            if not marked.gaps:
                break
        new = {key: kind for key, kind in found.items() if not (key in self.inventory or self.setup.excludes(key))}
        if app.tracking == Tracking.LABEL:  # other tools set that label too, and claims inherit it
            lives = await RecordedState(self.cluster, {}).fetch(new)
            new = {key: new[key] for key, live in lives.items() if isinstance(live, dict) and _was_synced(live)}
        self.inventory |= new
        self.objects.include(new)
        return new, marked.gaps

    async def render_spec(self, *, fresh: bool = False) -> Rendered:
        """What the spec asks for now. Unless it is to be `fresh`, a recent look at the repository will do."""
        spec, status = self.setup.spec, self._application.get("status")
        if refresh := annotation(self._application, REFRESH):
            return await self.render(spec, fresh=True, hard=refresh == "hard")
        recorded = revisions_in(dig(status, "sync"))
        is_unchanged = HasSources.of(status, "sync", "comparedTo").blocks == spec.blocks
        if fresh or (status and not is_unchanged):
            return await self.render(spec, fresh=fresh, max_age=0)
        longest = self.rounds.longest_age(self._reader.pushed_at)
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
        rendered = await self._replica.sources(self._reader).render(
            sources.blocks,
            context,
            access_for,
            revisions=revisions,
            max_age=max_age,
            refresh=hard,
            look_up=self._look_up if self.may_look_up else None,
        )
        self.setup.require_same_plugins(sources, rendered.types)
        return rendered

    @property
    def may_look_up(self) -> bool:
        """Then its manifests may depend on the cluster, and not on git alone."""
        return is_true(annotation(self._application, HELM_LOOKUP)) and not has_only_files(self._reader)

    async def _look_up(self, question: Question) -> Answer:
        answer = await look_up(self.setup, self.cluster, question)
        self._looked_up |= {key_of(each): each for each in answer.objects if question.name}
        return answer

    def render_again(self) -> Callable[[float], Awaitable[Rendered | None]]:
        """For `Resting`. It holds on to none of the pass's objects, and asks no cluster."""
        replica, server, remote = self._replica, self.cluster.server, self.remote
        sources = replica.sources(self._reader)
        capabilities, access_for = replica.known_capabilities(server), self.setup.repositories.access_for
        blocks, context = self.setup.spec.blocks, self.setup.render_context(capabilities or Capabilities())

        needs_cluster = self.may_look_up

        async def render(max_age: float) -> Rendered | None:
            has_changed = isinstance(remote, RemoteCluster) and not remote.is_unchanged
            if needs_cluster or has_changed or replica.known_capabilities(server) is not capabilities:
                return None
            return await sources.render(blocks, context, access_for, max_age=max_age)

        return render

    def app(self, rendered: Rendered) -> App:
        policy = self.setup.spec.sync_policy.automated
        advice = "if that is intended, remove the source or set automated.allowEmpty"
        gaps = () if policy and policy.allow_empty else tuple(f"{gap}; {advice}" for gap in rendered.gaps)
        gaps += tuple(left_out(self._looked_up, self.inventory, rendered.manifests, self.setup.app.namespace))
        return replace(self.setup.app, volatile=rendered.volatile, gaps=gaps, withheld=rendered.withheld)

    async def targets(self, rendered: Rendered) -> list[Manifest]:
        """Without those that argocd-cm excludes. Raises InvalidSpec or InputError."""
        targets = self.setup.targets([each for each in rendered.manifests if not self.setup.excludes(key_of(each))])
        self.objects.require_room(targets)
        if not self.setup.app.namespace:
            await self._require_namespaces(targets)
        return targets

    async def compare(self, rendered: Rendered) -> Comparison:
        return await compare(self.objects, await self.targets(rendered), self.app(rendered), self.setup.sync_options())

    async def _require_namespaces(self, targets: Sequence[Manifest]) -> None:
        for target in (each for each in targets if not key_of(each).namespace):
            try:
                is_namespaced = await self.cluster.is_namespaced(kind_of(target))
            except UnknownKind:
                continue  # the comparison names it
            if is_namespaced:
                raise InvalidSpec(f"{key_of(target)} has no namespace, and spec.destination names none")


def _was_synced(live: Manifest) -> bool:
    return bool(managed_by(live, [FIELD_MANAGER]))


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
    return key.as_json() | {"version": kind.version}
