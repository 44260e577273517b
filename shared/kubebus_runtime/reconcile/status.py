"""A root's status, written only when it changes, and the Kubernetes Events that go with it."""

import uuid
from collections.abc import Mapping
from typing import Any

from cachetools import LRUCache, TTLCache

from kubebus_engine import ApiError, Cluster, Conflict, EngineError, GroupKind, Kind, Manifest, NotFound, dig, key_of
from kubebus_engine.health.status import conditions_of
from kubebus_runtime.api.crds import is_custom
from kubebus_runtime.api.outcome import Condition, Emit, State
from kubebus_runtime.api.worker import Root
from kubebus_runtime.bus.messages import now
from kubebus_runtime.process.logs import log
from kubebus_runtime.reconcile.children import owner_reference
from kubebus_runtime.reconcile.writer import Writer

MAX_MESSAGE = 4000
_STANDARD_FIELDS = {"conditions", "observedGeneration"}
_MAX_EVENT_MESSAGE = 1000
_REMEMBERED_EVENTS = 20_000
_PROBE = [{"apiVersion": "v1", "kind": "ConfigMap", "name": "probe"}]
_PROBE_AGAIN_SECONDS = 300
_TROUBLE = (State.WAITING, State.STALLED, State.FAILED)


def timestamp() -> str:
    """Now, as Kubernetes writes it."""
    return now().strftime("%Y-%m-%dT%H:%M:%SZ")


def ready_condition(manifest: Manifest | None) -> Manifest | None:
    return next((each for each in conditions_of(manifest or {}) if each.get("type") == "Ready"), None)


def standard_fields(root: Manifest, condition: Condition) -> Manifest:
    """`Ready` and `observedGeneration`. Other conditions stay as they are."""
    generation = dig(root, "metadata", "generation", default=0)
    previous = ready_condition(root) or {}
    status = "True" if condition.state is State.READY else "False"
    ready = {
        "type": "Ready",
        "status": status,
        "reason": condition.reason,
        "message": condition.message,
        "observedGeneration": generation,
        "lastTransitionTime": (previous.get("status") == status and previous.get("lastTransitionTime")) or timestamp(),
    }
    conditions = [ready if each.get("type") == "Ready" else each for each in conditions_of(root)]
    return {"conditions": conditions if previous else [*conditions, ready], "observedGeneration": generation}


class StatusWriter:
    """Lives as long as the process, to remember which fields each kind's CRD throws away."""

    def __init__(self, client: Cluster | None, component: str) -> None:
        self._client = client
        self._component = component
        self._dropped: dict[GroupKind, set[str]] = {}
        self._owned: set[GroupKind] = set()
        self._not_owned: TTLCache[GroupKind, bool] = TTLCache(256, _PROBE_AGAIN_SECONDS)
        self._needs_own_fields: set[GroupKind] = set()
        self._announced: LRUCache[str, Condition] = LRUCache(_REMEMBERED_EVENTS)

    def is_known_to_own(self, root: Root[Any]) -> bool:
        if root.owns_status is not None:
            return root.owns_status
        kind = root.model.KIND
        return is_custom(kind) and (root.status_fields is not None or kind.group_kind in self._owned)

    async def owns(self, root: Root[Any], manifest: Manifest) -> bool:
        """Whether the status of this kind is the worker's, and not another controller's.

        Another product's CRD lists its status fields, and our inventory is not among them. A dry run shows that,
        and needs no right to read CRDs.
        """
        kind = root.model.KIND
        if root.owns_status is not None or not is_custom(kind) or self.is_known_to_own(root):
            return self.is_known_to_own(root)
        if self._client is None or isinstance(dig(manifest, "status", "inventory"), list):
            return True
        if kind.group_kind in self._not_owned or not await self._client.has_status(kind):
            return False
        try:
            answer = await self._client.patch(
                manifest, {"status": {"inventory": _PROBE}}, subresource="status", dry_run=True
            )
            has_room = dig(answer, "status", "inventory") == _PROBE
        except NotFound as error:
            raise Conflict(409, "Conflict", f"{key_of(manifest)} was deleted while the pass ran") from error
        except ApiError as error:
            if error.status not in (400, 403, 422):
                raise
            has_room = False
        if has_room:
            self._owned.add(kind.group_kind)
        else:
            self._not_owned[kind.group_kind] = True
        return bool(has_room)

    async def write(self, writer: Writer, root: Manifest, fields: Mapping[str, Any]) -> bool:
        """Returns whether the stored status changed."""
        kind, before = key_of(root).group_kind, dig(root, "status", default={})
        changed = {name: value for name, value in fields.items() if before.get(name) != value}
        dropped = self._dropped.setdefault(kind, set())
        if not changed.keys() - (dropped - before.keys()):
            return False
        # A CRD can require fields of its own, and then refuses a first status that has only the standard ones.
        is_bare = not before and changed.keys() <= _STANDARD_FIELDS
        if is_bare and kind in self._needs_own_fields:
            return False
        try:
            await writer.patch(root, {"status": _replacing(before, changed)}, "status")
        except ApiError as error:
            if not (is_bare and _lacks_required_field(error)):
                raise
            self._needs_own_fields.add(kind)
            return False
        after = dig(await writer.live(root), "status", default={})
        dropped.update(name for name, value in changed.items() if value is not None)
        dropped.difference_update(after)
        return bool(after != before)

    async def announce(self, before: Manifest, after: Manifest, condition: Condition, changed: bool | None) -> None:
        """Emits an Event for new trouble, for a recovery, and for what status has no room to say.

        `changed` is None when status is not ours, and then only this process's memory stops repeats.
        """
        previous = ready_condition(before)
        if changed is None:
            uid = before["metadata"].get("uid", "")
            last, self._announced[uid] = self._announced.get(uid), condition
            news = last != condition and (condition.state in _TROUBLE or (last is not None and last.state in _TROUBLE))
        elif ready_condition(after) is None:
            news = changed and condition.state is not State.PROGRESSING
        elif condition.state is State.READY:
            news = previous is not None and previous.get("status") != "True"
        else:
            same = (dig(previous, "reason"), dig(previous, "message")) == (condition.reason, condition.message)
            news = not same and condition.state is not State.PROGRESSING
        if news:
            await self.emit(after, Emit(condition.reason, condition.message, condition.state in _TROUBLE))

    async def emit(self, root: Manifest, event: Emit) -> None:
        if self._client:
            try:
                await self._client.create(self._event(root, event))
            except EngineError as error:
                log.info("could not emit an Event", error=str(error))

    def _event(self, root: Manifest, event: Emit) -> Manifest:
        key, time = key_of(root), timestamp()
        name = f"{key.name[:200].rstrip('-.')}.{uuid.uuid4().hex[:16]}"
        return Kind("v1", "Event").manifest(name, key.namespace or "default") | {
            "involvedObject": owner_reference(root) | {"namespace": key.namespace},
            "type": "Warning" if event.warning else "Normal",
            "reason": event.reason,
            "message": event.message[:_MAX_EVENT_MESSAGE] or event.reason,
            "source": {"component": self._component},
            "reportingComponent": self._component,
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        }


def _lacks_required_field(error: ApiError) -> bool:
    return any(
        cause.get("reason") == "FieldValueRequired" and cause.get("field", "").rpartition(".")[0] == "status"
        for cause in error.details.get("causes") or ()
    )


def _replacing(old: Manifest, new: Manifest) -> Manifest:
    """A merge patch after which each field of `new` has exactly that value."""
    return {
        name: dict.fromkeys(old[name]) | _replacing(old[name], value)
        if isinstance(value, dict) and isinstance(old.get(name), dict)
        else value
        for name, value in new.items()
    }
