"""An Application with a working copy of its status, in the form that Argo CD and its command line read."""

import copy
import time
from collections.abc import Iterable, Mapping, Sequence

from kubebus_application.inputs.setup import Setup
from kubebus_application.reconcile.automation import has_new_namespace_metadata
from kubebus_application.reconcile.deployment import REFRESH, Deployment, entry_for, inventory_of, place_of
from kubebus_engine import (
    Comparison,
    HealthStatus,
    Key,
    Kind,
    Manifest,
    SyncStatus,
    dig,
    finalizers_of,
    health_of,
    key_of,
    kind_of,
)
from kubebus_engine.core.hooks import is_hook, wave_of
from kubebus_engine.core.objects import epoch
from kubebus_engine.gitops.comparison import Pair
from kubebus_engine.health import HealthOverrides, app_health
from kubebus_engine.sources.rendered import Rendered
from kubebus_runtime import Reader, Steps, Update, timestamp

COMPARISON_CONDITIONS = (
    "InvalidSpecError",
    "ComparisonError",
    "UnknownError",
    "SyncError",
    "SharedResourceWarning",
    "RepeatedResourceWarning",
    "ExcludedResourceWarning",
    "KeptResourceWarning",
)
_RESTAMP_SECONDS = 1800
_MOST_CONDITIONS, _LONGEST_MESSAGE, _MOST_WITH_MESSAGES = 20, 4000, 500
# Argo CD and kubebus both write this field only together with a whole list of the objects.
_LISTS_ALL = "controllerNamespace"


class Draft:
    """Clients edit the same object, and it has no status subresource. So it is written whole, by compare-and-set."""

    def __init__(self, reader: Reader) -> None:
        self._reader = reader
        self._stored = reader.root_manifest
        self.manifest = copy.deepcopy(self._stored)
        created = dig(self.manifest, "metadata", "creationTimestamp")
        if epoch(dig(self.manifest, "status", "reconciledAt")) < epoch(created):
            self.status.pop(_LISTS_ALL, None)  # the status is from a backup

    @property
    def status(self) -> Manifest:
        status: Manifest = self.manifest.setdefault("status", {})
        return status

    @property
    def may_lack_objects(self) -> bool:
        """Whether the Application is new or restored, so that objects with its marks may be missing from its status."""
        return _LISTS_ALL not in self.status

    @property
    def unrecorded_until(self) -> float:
        """No object that status lacks was made after this time."""
        metadata = self.manifest["metadata"]
        return epoch(metadata.get("creationTimestamp")) if metadata.get("generation") == 1 else time.time()

    async def save(self) -> Steps:
        """The pass starts again if someone else has changed the Application. What callers hold of it stays valid."""
        if self.manifest != self._stored:
            self._fit()
            self._stored = copy.deepcopy(self.manifest)
            yield Update(self._stored, as_status=True)
            key = self._reader.root
            if written := await self._reader.get(kind_of(self.manifest), key.name):
                self._stored = self._stored | {"metadata": written["metadata"]}
                self.manifest["metadata"] = copy.deepcopy(written["metadata"])

    def _fit(self) -> None:
        """With thousands of objects, their messages would take the room that the list itself needs."""
        resources = self.status.get("resources", ())
        for entry in resources[_MOST_WITH_MESSAGES:]:
            dig(entry, "health", default={}).pop("message", None)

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

    def list_upcoming(self, upcoming: Sequence[Manifest]) -> None:
        for hook in (False, True):
            self.list_objects({key_of(each): kind_of(each) for each in upcoming if is_hook(each) == hook}, hook=hook)

    def list_found(self, objects: Mapping[Key, Kind], home: str) -> None:
        """After a search by marks."""
        self.list_objects(objects)
        self.status[_LISTS_ALL] = home

    def set_compared(self, deployment: Deployment, rendered: Rendered, comparison: Comparison, home: str) -> None:
        spec, status = deployment.setup.spec, comparison.status
        self._set_findings(deployment, rendered, comparison)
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
        self.status[_LISTS_ALL] = home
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

    def _set_findings(self, deployment: Deployment, rendered: Rendered, comparison: Comparison) -> None:
        pairs, excluded = comparison.pairs, sorted(filter(deployment.setup.excludes, map(key_of, rendered.manifests)))
        messages = {
            "ComparisonError": [f"{pair.key}: {pair.problem}" for pair in pairs if pair.problem],
            "SharedResourceWarning": [
                f"{pair.key} is also part of the app {pair.shared_with}" for pair in pairs if pair.shared_with
            ],
            "RepeatedResourceWarning": rendered.repeated,
            "ExcludedResourceWarning": [f"{key} is excluded by argocd-cm" for key in excluded],
            "KeptResourceWarning": [
                f"{pair.key} has left the source, and stays: {pair.kept}" for pair in pairs if pair.kept
            ],
        }
        self.set_conditions(messages, among=set(COMPARISON_CONDITIONS) - {"SyncError"})

    def set_unknown(self, condition: str = "", message: str = "") -> None:
        """When there is nothing to compare with. The list of resources stays, so that none is forgotten."""
        self.set_conditions({condition: [message]} if condition else {}, among=COMPARISON_CONDITIONS)
        self.status["sync"] = {"status": str(SyncStatus.UNKNOWN)}
        for entry in self.status.get("resources", ()):
            if "status" in entry:
                entry["status"] = str(SyncStatus.UNKNOWN)
            entry.pop("requiresPruning", None)

    def set_live_health(self, setup: Setup, lives: Mapping[Key, Manifest | None], *, is_placeholder: bool) -> None:
        """For an Application whose manifests are not to be had."""
        for entry in self.status.get("resources", ()):
            if (key := place_of(entry)[0]) in lives and not entry.get("hook"):
                entry.pop("health", None)
                entry |= _given({"health": _health(lives[key], setup.app.health)})
        found = [(None, live) for live in lives.values() if live]
        otherwise = HealthStatus.MISSING if is_placeholder else HealthStatus.UNKNOWN
        self.set_health(app_health(found, setup.app.health) if found else otherwise)

    def conclude(self) -> None:
        """Stamps the end of a pass. One that changed nothing does so only rarely, so that polls write nothing."""
        dig(self.manifest, "metadata", "annotations", default={}).pop(REFRESH, None)
        if self.manifest != self._stored or time.time() - epoch(self.status.get("reconciledAt")) >= _RESTAMP_SECONDS:
            self.status["reconciledAt"] = timestamp()

    @property
    def children(self) -> list[Key]:
        return list(inventory_of({"status": {"resources": self.status.get("resources")}}))


def _resource(pair: Pair, comparison: Comparison) -> Manifest:
    manifest = pair.target or pair.live or {}
    fields = {
        "status": str(pair.status),
        "health": None if pair.problem else _health(pair.live, comparison.app.health),
        "requiresPruning": not (pair.target or pair.kept),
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
