"""Makes one pass's writes. Each rests on a live read, carries it as a precondition, and is skipped if idle."""

import contextlib
from collections.abc import Awaitable, Callable
from typing import Any

from kubebus_engine import (
    Client,
    Conflict,
    DeletionRules,
    Key,
    Manifest,
    NotFound,
    delete_permitted,
    dig,
    key_of,
    kind_of,
)
from kubebus_engine.core.objects import merge_patch
from kubebus_engine.core.secrets import secret_values
from kubebus_engine.ssa.ownership import is_applied
from kubebus_runtime.api.outcome import Effect
from kubebus_runtime.api.reader import Cluster, Reader
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.logs import log

# No object has this version, and an apply that creates one ignores it.
_ONLY_IF_ABSENT = {"resourceVersion": "1"}


class Writer:
    """The reader's other half, which workers never hold. `fence` raises once the pass has lost its lease."""

    def __init__(self, reader: Reader, cluster: Cluster, fence: Callable[[], None] = lambda: None) -> None:
        self.reads = reader._reads
        self.changes = 0
        self.simulated = isinstance(cluster, Simulation)
        self._reader = reader
        self._cluster = cluster
        self._fence = fence
        self._presumed_absent: Key | None = None

    def presume_absent(self, manifest: Manifest) -> None:
        """Saves reading a new root's first child. If it does exist, applying it raises Conflict and changes nothing."""
        if (key := key_of(manifest)) not in self._reader._seen:
            self._presumed_absent = key
            self._reader._ahead.take((kind_of(manifest), key.name, key.namespace))  # the next pass will read it

    async def live(self, manifest: Manifest) -> Manifest | None:
        if (key := key_of(manifest)) == self._presumed_absent:
            return None
        return await self._reader.get(kind_of(manifest), key.name, key.namespace)

    async def placed(self, manifest: Manifest) -> Manifest:
        """With the root's namespace if it needs one and has none, and with none if its kind has none."""
        metadata = dict(manifest.get("metadata") or {})
        if namespace := await self._reader._namespace(kind_of(manifest), metadata.pop("namespace", None) or None):
            metadata["namespace"] = namespace
        return manifest | {"metadata": metadata}

    async def has_status(self, manifest: Manifest) -> bool:
        if isinstance(self._cluster, Simulation):
            return True
        return "status" in (await self._cluster.discovery.resource(kind_of(manifest))).subresources

    async def apply(self, manifest: Manifest) -> None:
        live = await self.live(manifest)
        if live is None or not is_applied(manifest, live, self._cluster.manager):
            preconditions = _preconditions(live, "uid", "resourceVersion")
            if key_of(manifest) == self._presumed_absent:
                preconditions, self._presumed_absent = _ONLY_IF_ABSENT, None
            body = manifest | {"metadata": manifest["metadata"] | preconditions}
            await self._write("apply", manifest, live, lambda: self._cluster.apply(body))

    async def dry_run(self, manifest: Manifest) -> None:
        live = await self.live(manifest)
        if isinstance(self._cluster, Client) and (
            live is None or not is_applied(manifest, live, self._cluster.manager)
        ):
            with contextlib.suppress(NotFound):  # its namespace may be among the writes
                await self._cluster.apply(manifest, dry_run=True)

    async def create(self, manifest: Manifest) -> None:
        if await self.live(manifest) is None:
            await self._write("create", manifest, None, lambda: self._cluster.create(manifest))

    async def update(self, manifest: Manifest) -> None:
        live = await self.live(manifest)
        if live is None:
            await self._write("create", manifest, None, lambda: self._cluster.create(manifest))
        elif live != manifest:
            body = manifest | {"metadata": _preconditions(live, "resourceVersion") | manifest["metadata"]}
            await self._write("update", manifest, live, lambda: self._cluster.replace(body))

    async def patch(self, target: Manifest, patch: Manifest, subresource: str = "") -> None:
        live = await self.live(target)
        if live is not None and merge_patch(live, patch) != live:
            metadata = patch.get("metadata", {}) | _preconditions(live, "resourceVersion")
            body = patch | {"metadata": metadata}
            verb = f"patch {subresource}".strip()
            await self._write(verb, target, live, lambda: self._cluster.patch(live, body, subresource=subresource))

    async def delete(self, target: Manifest, rules: DeletionRules | None = None) -> None:
        live = await self.live(target)
        if live is None or dig(live, "metadata", "deletionTimestamp"):
            return

        async def send() -> Manifest | None:
            return (await delete_permitted(self._cluster, live, rules, if_unchanged=True)).live

        await self._write("delete", target, live, send)

    async def run(self, effect: Effect) -> None:
        self._before_writing()
        if not self.simulated:
            await effect.run()
            self.changes += 1
        self._log("effect", effect.description)

    def keep_secret(self, value: Any) -> None:
        if isinstance(value, str):
            self._reader._secrets.add(value)

    async def _write(
        self,
        verb: str,
        target: Manifest,
        live: Manifest | None,
        send: Callable[[], Awaitable[Manifest | None]],
    ) -> None:
        key = key_of(target)
        self._reader._secrets |= secret_values(target)
        self._before_writing()
        try:
            result = await send()
        except NotFound as error:
            if live is None:
                raise
            raise Conflict(409, "Conflict", f"{key} was deleted while the pass ran") from error
        if dig(result, "metadata", "deletionTimestamp") and verb != "delete" and not _is_held(result):
            result = None  # that was its last finalizer
        self._reader._seen.pop(key, None)
        self._reader._remember(kind_of(target), key, result)
        if not self.simulated:
            self.reads.wrote(key, live, result)
            self.changes += version_of(live) != version_of(result)
        self._log(verb, key)

    def _before_writing(self) -> None:
        self._fence()
        self._reader._ahead.end()

    def _log(self, verb: str, what: Key | str) -> None:
        if not self._reader.offline:
            log.info("would write" if self.simulated else "wrote", verb=verb, object=str(what))


def _preconditions(live: Manifest | None, *fields: str) -> Manifest:
    return {field: value for field in fields if (value := dig(live, "metadata", field))}


def _is_held(manifest: Manifest | None) -> bool:
    return bool(dig(manifest, "metadata", "finalizers") or dig(manifest, "metadata", "deletionGracePeriodSeconds"))
