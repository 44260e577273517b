"""Lets a pass read only what has changed, for a root with `remembers_inputs`.

A replica keeps the bodies that it has seen. It uses one only if that is the version in the root's last report, and the
event does not name it. So no replica goes back behind the last pass. If the object has changed all the same, the new
report shows the old version, and the watcher asks for another pass, as it does for a change during a pass.
"""

import builtins
import contextlib
import zlib
from collections.abc import Awaitable, Callable

import orjson
from cachetools import LRUCache

from kubebus_engine import Cluster, Key, Kind, Manifest, Selector, key_of, kind_of
from kubebus_engine.client.wrapper import Answer, ClusterWrapper
from kubebus_engine.core.secrets import is_secret
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.messages import Event, Report

_REMEMBERED_BYTES = 12 * 2**20
_BYTES_PER_ENTRY = 400


class Bodies:
    """The latest body of each object that this replica has read or written, compressed. Secrets are left out."""

    def __init__(self) -> None:
        self._bodies: LRUCache[Key, tuple[str, str, bytes]] = LRUCache(
            _REMEMBERED_BYTES, lambda entry: len(entry[2]) + _BYTES_PER_ENTRY
        )

    def put(self, manifest: Manifest | None) -> None:
        if manifest and not is_secret(manifest):
            text = zlib.compress(orjson.dumps(manifest), 1)
            with contextlib.suppress(ValueError):  # too large to keep
                self._bodies[key_of(manifest)] = (kind_of(manifest).api_version, version_of(manifest), text)

    def get(self, kind: Kind, key: Key, version: str) -> Manifest | None:
        entry = self._bodies.get(key)
        is_it = entry and entry[:2] == (kind.api_version, version)
        return dict(orjson.loads(zlib.decompress(entry[2]))) if entry and is_it else None


class Remembering(ClusterWrapper):
    """Answers from memory until the pass's first write or claim. With no `report`, it only fills the memory."""

    def __init__(self, inner: Cluster, bodies: Bodies, state: PassState, event: Event, report: Report | None) -> None:
        super().__init__(inner)
        self._bodies = bodies
        self._state = state
        self._event = event
        self._root_has_changed = False
        if report and report.finished_at >= event.cause.seen_at:
            report = None  # this change came before the last pass ended, and so may others
        self._versions = dict(report.objects) if report else {}
        self._members = (
            {(each.kind, each.namespace, each.selector): each.members for each in report.lists} if report else {}
        )

    async def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        key = kind.key(name, namespace)
        version = self._versions.pop(key, None)  # whoever asks twice wants to be sure
        if version and self._may_recall(key) and (body := self._bodies.get(kind, key, version)):
            self._state.has_old_reads = True
            return body
        self._bodies.put(found := await self.inner.get(kind, name, namespace))
        if key == self._event.root and version_of(found) != version:
            self._root_has_changed = True  # an edited root may have been meant to go with edits of its inputs
        return found

    async def list(
        self, kind: Kind, namespace: str = "", *, selector: Selector = Selector(), **options: bool
    ) -> builtins.list[Manifest]:
        members = self._members.pop((kind.group_kind, namespace, str(selector)), None)
        cause = self._event.cause
        # An edit may have moved the named object into a selector's reach or out of it.
        is_named = cause.object.group_kind == kind.group_kind and (selector.requirements or cause.type != "modified")
        wants_names = options.get("cached") and options.get("metadata_only")
        if wants_names and members is not None and not (is_named or self._is_over):
            self._state.has_old_reads = True
            return [kind.manifest(name, place) for place, name in members]
        found = await self.inner.list(kind, namespace, selector=selector, **options)
        for each in () if options.get("metadata_only") else found:
            self._bodies.put(each)
        return found

    async def around_write(self, target: Manifest, send: Callable[[], Awaitable[Answer]]) -> Answer:
        self._bodies.put(answer := await send())
        return answer

    @property
    def _is_over(self) -> bool:
        return self._root_has_changed or self._state.has_acted

    def _may_recall(self, key: Key) -> bool:
        return key not in (self._event.root, self._event.cause.object) and not self._is_over
