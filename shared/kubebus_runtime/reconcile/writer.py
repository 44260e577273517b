"""Makes one pass's writes. Each rests on a live read and carries it as a precondition. No-ops are not sent."""

import contextlib
from collections.abc import Awaitable, Callable
from functools import partial

from kubebus_engine import (
    Cluster,
    Conflict,
    Evidence,
    Key,
    Manifest,
    NotFound,
    delete_permitted,
    dig,
    key_of,
    kind_of,
    merge_patch,
)
from kubebus_engine.core.annotations import is_terminating, still_stored, with_metadata
from kubebus_engine.ssa.apply import apply_object
from kubebus_engine.ssa.deletion import Fate
from kubebus_engine.ssa.ownership import is_applied
from kubebus_runtime.api.outcome import Create, Delete, Effect, On, Patch, Put, Waiting
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.remote import RemoteCluster
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.process.logs import log
from kubebus_runtime.reconcile.fights import Damped, Fights
from kubebus_runtime.reconcile.wrappers import Fenced, Observed

# As a precondition, this means "only if absent": no object has this version, and an apply that creates ignores it.
_NO_OBJECTS_VERSION = "1"


class DeletionRefused(Waiting):
    def __init__(self, key: Key, reason: str) -> None:
        super().__init__("DeletionRefused", f"{key} is not deleted: {reason}")


class Writer:
    """Workers never hold one. `fence` raises once the pass has lost its lease."""

    def __init__(
        self,
        reader: Reader,
        cluster: Cluster,
        state: PassState,
        fence: Callable[[], None] = lambda: None,
        fights: Fights | None = None,
    ) -> None:
        self.state = state
        self._fence = fence
        self._fights = fights
        self._undamped = Fenced(cluster, fence)
        self.cluster = self.damped(self._undamped)
        self._reader = reader
        self._presumed_absent: Key | None = None

    def damped(self, cluster: Cluster) -> Cluster:
        """Holds back the writes that another controller keeps undoing."""
        return Damped(cluster, self._fights) if self._fights else cluster

    def presume_absent(self, manifest: Manifest) -> None:
        """Saves reading a new root's first child. If it does exist, applying it raises Conflict and changes nothing."""
        if (key := key_of(manifest)) not in self.state.seen:
            self._presumed_absent = key

    async def live(self, manifest: Manifest) -> Manifest | None:
        if (key := key_of(manifest)) == self._presumed_absent:
            return None
        return await self._reader.get(kind_of(manifest), key.name, key.namespace)

    async def placed(self, manifest: Manifest) -> Manifest:
        """With the root's namespace if it needs one and has none, and with none if its kind has none."""
        metadata = dict(manifest.get("metadata") or {})
        namespace = metadata.pop("namespace", None) or self._reader.root.namespace
        if await self.cluster.is_namespaced(kind_of(manifest)) and namespace:
            metadata["namespace"] = namespace
        return manifest | {"metadata": metadata}

    async def apply(self, manifest: Manifest) -> None:
        live = await self.live(manifest)
        if key_of(manifest) == self._presumed_absent:
            manifest, self._presumed_absent = with_metadata(manifest, resourceVersion=_NO_OBJECTS_VERSION), None
        if live is None or not is_applied(manifest, live, self.cluster.manager):
            await self._confirm_new_owners(manifest, live)
            await self._write("apply", manifest, live, apply_object(self.cluster, manifest, live, if_unchanged=True))

    async def dry_run(self, manifest: Manifest) -> None:
        live = await self.live(manifest)
        if live is None or not is_applied(manifest, live, self.cluster.manager):
            with contextlib.suppress(NotFound):  # its namespace may be among the writes
                await apply_object(self.cluster, manifest, live, dry_run=True)

    async def create(self, manifest: Manifest) -> None:
        if await self.live(manifest) is None:
            await self._write("create", manifest, None, self.cluster.create(manifest))

    async def update(self, manifest: Manifest, *, as_status: bool = False) -> None:
        live = await self.live(manifest)
        if as_status:  # which is never held back, and never brings back a root that has gone
            await self._write("update", manifest, manifest, self._undamped.replace(manifest, validate=False))
        elif live is None:
            await self._write("create", manifest, None, self.cluster.create(manifest))
        elif live != manifest:
            await self._confirm_new_owners(manifest, live)
            body = manifest | {"metadata": _version_of(live) | manifest["metadata"]}
            await self._write("update", manifest, live, self.cluster.replace(body))

    async def patch(self, target: Manifest, patch: Manifest, subresource: str = "") -> None:
        live = await self.live(target)
        if live is not None and merge_patch(live, patch) != live:
            body = patch | {"metadata": patch.get("metadata", {}) | _version_of(live)}
            await self._confirm_new_owners(patch, live)
            verb = f"patch {subresource}".strip()
            await self._write(verb, target, live, self.cluster.patch(live, body, subresource=subresource))

    async def delete(self, target: Manifest, evidence: Evidence | None = None) -> None:
        live = await self.live(target)
        if live is None or is_terminating(live):
            return
        self._require_live_reads()
        await self._write("delete", target, live, _send(self.cluster, Delete(live, evidence)))

    async def on(self, placed: On) -> Manifest | None:
        write = placed.write
        target = write.manifest if isinstance(write, Put | Create) else write.target
        self.state.keep_secret(target)
        cluster = self.destination(placed.cluster, placed.manager, key_of(target))
        return still_stored(await _send(cluster, write)) if cluster else None

    def destination(self, cluster: Cluster | None, manager: str, what: Key | str) -> Cluster | None:
        """The cluster for a write that names one, with its writes fenced and logged. None in a dry run."""
        self._require_live_reads()
        if self.state.mode is Mode.DRY_RUN:
            self.log("sync", what)
            return None
        if cluster and self.state.other_cluster and not isinstance(cluster, RemoteCluster):
            cluster = self.state.other_cluster(cluster.server, {})  # offline, a worker's own client is never used
        if cluster:
            observed = Observed(Fenced(cluster, self._fence), self._note_elsewhere)
        else:
            observed = Observed(self._undamped, partial(self._note, "sync"))
        return observed.as_manager(manager) if manager else observed

    async def run(self, effect: Effect) -> None:
        self._require_live_reads()
        self._fence()
        self.state.has_acted = True
        if self.state.mode is Mode.LIVE:
            await effect.run()
            self.state.changes += 1
        self.log("effect", effect.description)

    def log(self, verb: str, what: Key | str) -> None:
        if event := {Mode.LIVE: "wrote", Mode.DRY_RUN: "would write"}.get(self.state.mode):
            log.info(event, verb=verb, object=str(what))

    def _require_live_reads(self) -> None:
        """Before whatever cannot be undone. The next attempt reads everything."""
        if self.state.has_old_reads:
            raise Conflict(409, "Conflict", "some inputs were remembered, and have to be read again")

    async def _confirm_new_owners(self, change: Manifest, live: Manifest | None) -> None:
        """Reads each owner again that an existing object is about to gain.

        The object may lack the reference because `--cascade=orphan` has just removed it. Putting it back would have
        the garbage collector delete the object after all.
        """
        present = {each.get("uid") for each in dig(live, "metadata", "ownerReferences", default=())}
        for owner in dig(change, "metadata", "ownerReferences", default=()) if live else ():
            if owner.get("uid") in present or self.state.mode is not Mode.LIVE:
                continue
            kind = kind_of(owner)
            key = kind.key(
                owner["name"], key_of(live or {}).namespace if await self.cluster.is_namespaced(kind) else ""
            )
            if (seen := self.state.seen.get(key, {}).get(kind.api_version)) and not is_terminating(seen):
                current = await self.cluster.get(kind, key.name, key.namespace)
                if dig(current, "metadata", "uid") != seen["metadata"]["uid"] or is_terminating(current):
                    raise Conflict(409, "Conflict", f"{key} was deleted while the pass ran")

    async def _write(
        self, verb: str, target: Manifest, live: Manifest | None, request: Awaitable[Manifest | None]
    ) -> None:
        key = key_of(target)
        self.state.keep_secret(target)
        try:
            answer = await request
        except NotFound as error:
            if live is None:
                raise
            raise Conflict(409, "Conflict", f"{key} was deleted while the pass ran") from error
        if answer is None or answer is not live:  # otherwise nothing had to be sent
            self._note(verb, target, answer)

    def _note_elsewhere(self, target: Manifest, _: Manifest | None) -> None:
        self.state.written_elsewhere.add(key := key_of(target))
        self.log("sync", key)

    def _note(self, verb: str, target: Manifest, answer: Manifest | None) -> None:
        key = key_of(target)
        self.state.seen.pop(key, None)  # in every API version
        self.state.remember(kind_of(target), key, still_stored(answer))
        self.log(verb, key)


async def _send(cluster: Cluster, write: Put | Create | Patch | Delete) -> Manifest | None:
    match write:
        case Put(manifest, live, options):
            if live is None and not options.replace:
                manifest = with_metadata(manifest, resourceVersion=_NO_OBJECTS_VERSION)
            return await apply_object(cluster, manifest, live, options, if_unchanged=True)
        case Create(manifest):
            return await cluster.create(manifest)
        case Patch(target, patch, subresource):
            body = patch | {"metadata": patch.get("metadata", {}) | _version_of(target)}
            return await cluster.patch(target, body, subresource=subresource)
        case Delete(target, evidence):
            removal = await delete_permitted(cluster, target, evidence or Evidence.naming(target), if_unchanged=True)
            if removal.fate in (Fate.KEPT, Fate.UNCONFIRMED):
                raise DeletionRefused(removal.key, removal.reason)
            return removal.live


def _version_of(live: Manifest) -> Manifest:
    """The metadata that makes a write conditional. An object from a file has none."""
    version = dig(live, "metadata", "resourceVersion")
    return {"resourceVersion": version} if version else {}
