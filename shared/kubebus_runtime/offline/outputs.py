"""What each root deploys, gathered from the writes that its passes decide on."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from kubebus_engine import Cluster, Key, Manifest, dig, key_of, kind_of
from kubebus_engine.client.wrapper import ClusterWrapper
from kubebus_engine.core.annotations import LAST_APPLIED, annotation, with_metadata
from kubebus_engine.core.objects import maps_in
from kubebus_engine.core.secrets import MASK, mask_secret
from kubebus_engine.manifests.volatile import Volatile
from kubebus_runtime.api.outcome import (
    CLUSTER_ANNOTATION,
    Apply,
    Create,
    Delete,
    Effect,
    On,
    Patch,
    Put,
    Sync,
    Update,
    Write,
)
from kubebus_runtime.offline.scheduler import PROBLEMS, Job, Place, Scheduler
from kubebus_runtime.offline.simulation import INVENTED_UID
from kubebus_runtime.reconcile.children import ROOT_UID_ANNOTATION
from kubebus_runtime.reconcile.execution import Result

SERVER_FIELDS = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
Paths = Sequence[Sequence[str]]
_STABLE = Volatile()


class Deployed(NamedTuple):
    """An object as its `owner` wants it, not masked. `via` are the roots above that one, from the top.

    `cluster` is empty for our own. `sensitive` holds the paths of fields that were copied from Secrets, and
    `volatile` knows those that differ in each render.
    """

    cluster: str
    key: Key
    manifest: Manifest
    owner: Key
    via: tuple[Key, ...] = ()
    sensitive: Paths = ()
    volatile: Volatile = _STABLE
    is_synced: bool = False


class Outputs:
    """A settled root writes nothing, so its writes add up over its passes. A `Sync` or a preview is always whole."""

    def __init__(self, scheduler: Scheduler) -> None:
        self.synced: dict[Job, dict[Place, Manifest]] = {}
        self.previews: dict[Job, list[tuple[Place, Manifest]]] = {}
        self.sensitive: dict[Place, Paths] = {}
        self._scheduler = scheduler
        self._volatile: dict[Job, Volatile] = {}
        self._written: dict[Job, dict[Place, Manifest]] = {}
        self._first_editor: dict[Place, Job] = {}
        self._patched: set[Place] = set()
        self._kinds = scheduler.home.kinds.copy()

    async def take(self, job: Job, result: Result, *, may_download: bool) -> None:
        """Raises what an Effect's `workloads` does."""
        self.previews[job] = []
        if syncs := [each for each in result.writes if isinstance(each, Sync)]:
            self.synced[job] = {place: each for sync in syncs for place, each in self._placed(sync)}
            self._volatile[job] = syncs[-1].app.volatile
            # Two roots that sync one object would take it from each other for ever.
            self._scheduler.deaf_to[job] = set(self.synced[job])
        if result.gone or result.condition.state in PROBLEMS:
            self.synced.pop(job, None)
        for write in result.writes:
            await self._add(job, *((_name_of(write.cluster), write.write) if isinstance(write, On) else ("", write)))
        for effect in (each for each in result.writes if isinstance(each, Effect)):
            shown = [
                *filter(None, [effect.preview]),
                *(await effect.workloads() if effect.workloads and may_download else ()),
            ]
            self.previews[job] += [(Place(annotation(each, CLUSTER_ANNOTATION), key_of(each)), each) for each in shown]

    def of(self, job: Job) -> Iterator[tuple[Place, Manifest]]:
        for place, manifest in self._written.get(job, {}).items():
            cluster = self._scheduler.cluster(place.cluster)
            is_deleted = place.key in cluster.originals and cluster.find(place.key) is None
            if not (is_deleted or is_release_record(manifest)):
                yield place, manifest
        yield from self.synced.get(job, {}).items()
        yield from self.previews.get(job, ())

    def deployed(self, job: Job, via: tuple[Key, ...]) -> Iterator[Deployed]:
        volatile, synced = self._volatile.get(job, _STABLE), self.synced.get(job, {})
        for place, manifest in self.of(job):
            yield Deployed(
                *place, portable(manifest), job.key, via, self.sensitive.get(place, ()), volatile, place in synced
            )

    def made_by(self, job: Job) -> list[Key]:
        """The objects in our own cluster that are this root's work. One that it only patches is not."""
        return [place.key for place, _ in self.of(job) if not place.cluster and place not in self._patched]

    async def _add(self, job: Job, cluster: str, write: Write | Put) -> None:
        match write:
            case Apply(manifest) | Create(manifest) | Put(manifest):
                place = Place(cluster, key_of(manifest))
                self._written.setdefault(job, {})[place] = manifest
                if isinstance(write, Apply) and write.sensitive:
                    self.sensitive[place] = write.sensitive
            case Update(manifest, as_status=False):
                self._edited(job, Place(cluster, key_of(manifest)), manifest)
            case Patch(target, subresource="", shown=True):
                place = Place(cluster, key := key_of(target))
                if patched := await self._scheduler.cluster(cluster).get(kind_of(target), key.name, key.namespace):
                    if place not in self._first_editor and place not in self._written.get(job, {}):
                        self._patched.add(place)
                    self._edited(job, place, patched)
            case Delete(target):
                self._written.get(job, {}).pop(Place(cluster, key_of(target)), None)

    def _edited(self, job: Job, place: Place, manifest: Manifest) -> None:
        """Several roots may edit one object, as a pipeline and its Stages do. It counts as the first one's."""
        self._written.setdefault(self._first_editor.setdefault(place, job), {})[place] = manifest

    def _placed(self, sync: Sync) -> Iterator[tuple[Place, Manifest]]:
        """Other roots' CRDs are not consulted, or the result would depend on which roots have run."""
        kinds = self._kinds.copy()
        kinds.learn(sync.manifests)
        for manifest in sync.manifests:
            namespace = key_of(manifest).namespace or sync.app.namespace or "default"
            manifest = with_metadata(manifest, namespace=namespace if kinds.is_namespaced(kind_of(manifest)) else None)
            name = key_of(manifest).name or dig(manifest, "metadata", "generateName", default="")
            yield Place(_name_of(sync.cluster), key_of(manifest)._replace(name=name)), manifest


def _name_of(cluster: Cluster | None) -> str:
    while isinstance(cluster, ClusterWrapper):
        cluster = cluster.inner
    return "" if cluster is None else str(getattr(cluster, "name", cluster.server))


def is_release_record(manifest: Manifest | None) -> bool:
    return bool(dig(manifest, "type") == "helm.sh/release.v1")


def portable(manifest: Manifest) -> Manifest:
    """Without what a server adds. A made-up UID in an owner reference would have the object collected, if applied."""
    root_uid, owners = annotation(manifest, ROOT_UID_ANNOTATION), []
    dropped = [LAST_APPLIED, *[ROOT_UID_ANNOTATION] * root_uid.startswith(INVENTED_UID)]
    for owner in maps_in(dig(manifest, "metadata", "ownerReferences")):
        if not str(owner.get("uid") or INVENTED_UID).startswith(INVENTED_UID):
            owners.append(owner)
        elif not root_uid or owner.get("uid") != root_uid:
            owners.append({name: value for name, value in owner.items() if name != "uid"})
    annotations = dig(manifest, "metadata", "annotations")
    if isinstance(annotations, dict):
        annotations = {name: value for name, value in annotations.items() if name not in dropped}
    body = {name: value for name, value in manifest.items() if name != "status"}
    return with_metadata(body, **dict.fromkeys(SERVER_FIELDS), annotations=annotations, ownerReferences=owners or None)


def printable(manifest: Manifest, sensitive: Paths = ()) -> Manifest:
    """No Secret value is left in it."""
    shown: Manifest = copy.deepcopy(mask_secret(portable(manifest)))
    for *parents, last in sensitive:
        parent: Any = dig(shown, *parents, default={})
        if last in parent:
            parent[last] = MASK
    return shown
