"""An Application with a working copy of its status, in the form that Argo CD and its command line read."""

import copy
import time
from collections.abc import Iterable, Mapping, Sequence

from kubebus_application.inputs.setup import Setup
from kubebus_application.models import epoch
from kubebus_application.reconcile.deployment import REFRESH, entry_for, inventory_of, place_of
from kubebus_engine import (
    Cluster,
    Comparison,
    HealthOverrides,
    HealthStatus,
    Key,
    Kind,
    Manifest,
    Pair,
    Rendered,
    SyncStatus,
    app_health,
    dig,
    finalizers_of,
    health_of,
    key_of,
    kind_of,
    wave_of,
)
from kubebus_runtime import timestamp

COMPARISON_CONDITIONS = (
    "InvalidSpecError",
    "ComparisonError",
    "UnknownError",
    "SyncError",
    "SharedResourceWarning",
    "RepeatedResourceWarning",
    "ExcludedResourceWarning",
)
_MOST_CONDITIONS, _LONGEST_MESSAGE = 20, 4000


class Draft:
    """Clients edit the same object, and it has no status subresource. So it is written whole, by compare-and-set."""

    def __init__(self, stored: Manifest) -> None:
        self.stored = stored
        self.manifest = copy.deepcopy(stored)

    @property
    def status(self) -> Manifest:
        status: Manifest = self.manifest.setdefault("status", {})
        return status

    async def store(self, cluster: Cluster) -> None:
        """Raises Conflict if someone else has changed the Application. What callers hold of the draft stays valid."""
        if self.manifest != self.stored:
            answer = await cluster.replace(self.manifest, validate=False)
            self.manifest["metadata"] = answer["metadata"]
            self.stored = copy.deepcopy(self.manifest)

    def set_conditions(self, messages: Mapping[str, Sequence[str]], among: Iterable[str] = ()) -> None:
        """Replaces those of the given types, and removes those of the types in `among`."""
        old, replaced = self.status.get("conditions") or [], {*messages, *among}
        since = {(each["type"], each["message"]): each.get("lastTransitionTime") for each in old}
        new = [
            {"type": name, "message": text, "lastTransitionTime": since.get((name, text)) or timestamp()}
            for name, texts in messages.items()
            for text in (each[:_LONGEST_MESSAGE] for each in texts[:_MOST_CONDITIONS])
        ]
        conditions = [each for each in old if each["type"] not in replaced] + new
        self.put("conditions", sorted(conditions, key=lambda each: (each["type"], each["message"])))

    def set_health(self, health: HealthStatus) -> None:
        if dig(self.status, "health", "status") != health:
            self.status["health"] = {"status": str(health), "lastTransitionTime": timestamp()}

    def set_finalizers(self, *, add: Iterable[str] = (), remove: Iterable[str] = ()) -> None:
        removed = set(remove)
        wanted = [name for name in dict.fromkeys([*finalizers_of(self.manifest), *add]) if name not in removed]
        if wanted != finalizers_of(self.manifest):
            self.manifest["metadata"]["finalizers"] = wanted

    def put(self, name: str, value: object) -> None:
        if value:
            self.status[name] = value
        else:
            self.status.pop(name, None)

    def list_objects(self, objects: Mapping[Key, Kind], **fields: object) -> None:
        """Adds objects that are about to be written, so that a crash cannot leave one unrecorded."""
        listed = {place_of(each)[0] for each in self.status.get("resources", ())}
        new = [_given(entry_for(key, kind) | fields) for key, kind in objects.items() if key not in listed]
        self.put("resources", [*self.status.get("resources", ()), *new])

    def set_compared(self, setup: Setup, rendered: Rendered, comparison: Comparison, home: str) -> None:
        spec, status = setup.spec, comparison.status
        if status == SyncStatus.SYNCED and has_new_namespace_metadata(self.manifest):
            status = SyncStatus.OUT_OF_SYNC
        compared = {
            "destination": self.manifest["spec"]["destination"],
            "ignoreDifferences": [*spec.ignore_differences],
        }
        self.status["sync"] = {"status": str(status), "comparedTo": _given(compared) | spec.source_fields()}
        self.status["sync"] |= spec.revision_fields(rendered.revisions)
        self.put("sourceTypes", rendered.types if spec.sources else None)
        self.put("sourceType", None if spec.sources else rendered.types[0])
        self.put("resourceHealthSource", None)  # with Argo CD's default, its command line would look in Redis
        self.status["controllerNamespace"] = home
        entries = {pair.key: _resource(pair, comparison) for pair in comparison.pairs}
        entries |= {
            key_of(hook): _given(entry_for(key_of(hook), kind_of(hook)) | {"hook": True})
            for hook in comparison.live_hooks
        }
        # An object that could not be read may still be there.
        unread = comparison.inventory.snapshot.failed
        kept = {
            key: each for each in self.status.get("resources", ()) if (key := place_of(each)[0]).group_kind in unread
        }
        self.put("resources", [each for _, each in sorted((kept | entries).items())])
        self.set_health(comparison.health)

    def set_unknown(self, condition: str, message: str) -> None:
        """After a failure to compare. The list of resources stays, because nothing else records them."""
        self.set_conditions({condition: [message]}, among=COMPARISON_CONDITIONS)
        self.status["sync"] = {"status": str(SyncStatus.UNKNOWN)}
        for entry in self.status.get("resources", ()):
            if "status" in entry:
                entry["status"] = str(SyncStatus.UNKNOWN)
            entry.pop("requiresPruning", None)

    def set_live_health(self, setup: Setup, lives: Mapping[Key, Manifest | None]) -> None:
        """For an Application whose manifests are not to be had."""
        for entry in self.status.get("resources", ()):
            if (key := place_of(entry)[0]) in lives and not entry.get("hook"):
                entry.pop("health", None)
                entry |= _given({"health": _health(lives[key], setup.app.health)})
        found = [(None, live) for live in lives.values() if live]
        self.set_health(app_health(found, setup.app.health) if found else HealthStatus.UNKNOWN)

    def conclude(self, every: float) -> None:
        """Stamps the end of a pass. One that changed nothing does so only `every` so many seconds."""
        dig(self.manifest, "metadata", "annotations", default={}).pop(REFRESH, None)
        if self.manifest != self.stored or time.time() - epoch(self.status.get("reconciledAt")) >= every:
            self.status["reconciledAt"] = timestamp()

    @property
    def children(self) -> list[Key]:
        return list(inventory_of({"status": {"resources": self.status.get("resources")}}))


def has_new_namespace_metadata(application: Manifest) -> bool:
    wanted = dig(application, "spec", "syncPolicy", "managedNamespaceMetadata")
    last = dig(application, "status", "operationState", "syncResult")
    return wanted is not None and last is not None and wanted != last.get("managedNamespaceMetadata")


def _resource(pair: Pair, comparison: Comparison) -> Manifest:
    manifest = pair.target or pair.live or {}
    fields = {
        "status": str(pair.status),
        "health": None if pair.problem else _health(pair.live, comparison.app.health),
        "requiresPruning": pair.target is None,
        "syncWave": wave_of(manifest),
    }
    return _given(entry_for(pair.key, kind_of(manifest)) | fields)


def _health(live: Manifest | None, overrides: HealthOverrides) -> Manifest | None:
    if live is None:
        return {"status": str(HealthStatus.MISSING)}
    health = health_of(live, overrides)
    return _given({"status": str(health.status), "message": health.message}) if health else None


def _given(fields: Manifest) -> Manifest:
    return {name: value for name, value in fields.items() if value}
