"""What an AppProject permits. The same rules bind a sync and a deletion."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from kubebus_engine.core.argo_cd import APP_PROJECT
from kubebus_engine.core.errors import InputError
from kubebus_engine.core.globs import compile_glob, matches
from kubebus_engine.core.objects import Key, Manifest, dig, key_of, kind_of

IN_CLUSTER_NAME = "in-cluster"
IN_CLUSTER_SERVER = "https://kubernetes.default.svc"


@dataclass(frozen=True)
class Destination:
    """The cluster as a project sees it: its URLs, its name, and the project that it belongs to, if any."""

    servers: tuple[str, ...]
    name: str = ""
    project: str = ""

    @classmethod
    def local(cls, server: str) -> Self:
        """The cluster that the engine is connected to also has the names that Argo CD gives its own."""
        return cls((server, IN_CLUSTER_SERVER), IN_CLUSTER_NAME)


class _Resources(NamedTuple):
    group: str
    kind: str
    name: str

    def cover(self, key: Key) -> bool:
        named = bool(key.namespace) or matches(self.name or "*", key.name)
        return named and matches(self.group, key.group) and matches(self.kind, key.kind)


class _Place(NamedTuple):
    server: str
    name: str
    namespace: str


_ANYTHING = [_Resources("*", "*", "")]


class Project:
    """Raises InputError for a malformed AppProject, since a glob that matches nothing would disable a deny."""

    def __init__(self, manifest: Manifest) -> None:
        self.name = key_of(manifest).name
        if kind_of(manifest).group_kind != APP_PROJECT.group_kind:
            raise InputError(f"{key_of(manifest)} is not an AppProject")
        try:
            spec = dig(manifest, "spec", default={})
            if not isinstance(spec, dict):
                raise InputError("spec must be a map")
            self._allowed, self._denied = (
                {scope: _resources(spec, f"{scope}Resource{colour}list") for scope in ("namespace", "cluster")}
                for colour in ("White", "Black")
            )
            self._places = [_Place(*texts) for texts in _entries(spec, "destinations", _Place._fields)]
            for glob in (glob for place in self._places for glob in place):
                compile_glob(glob.removeprefix("!"), braces=True)
        except InputError as error:
            raise InputError(f"AppProject {self.name}: {error}") from None
        if spec.get("namespaceResourceWhitelist") is None:
            self._allowed["namespace"] = _ANYTHING
        self._own_clusters_only = bool(spec.get("permitOnlyProjectScopedClusters"))

    def refusal(self, key: Key, destination: Destination) -> str | None:
        """Why the object is not permitted, or None if it is. An empty namespace means cluster-scoped."""
        scope, refuses = "namespace" if key.namespace else "cluster", f"project {self.name} does not permit"
        if any(entry.cover(key) for entry in self._denied[scope]):
            return f"{refuses} it: {key.group_kind} is in {scope}ResourceBlacklist"
        if not any(entry.cover(key) for entry in self._allowed[scope]):
            return f"{refuses} it: {key.group_kind} is not in {scope}ResourceWhitelist"
        return self.destination_refusal(destination, key.namespace) if key.namespace else None

    def destination_refusal(self, destination: Destination, namespace: str) -> str | None:
        """An app that names no namespace needs a destination that permits any, or names none either."""
        refuses, place = f"project {self.name} does not permit", next(iter(destination.servers), destination.name)
        if not self._permits(destination, namespace):
            return f"{refuses} namespace {namespace or '(none)'} on {place}"
        if self._own_clusters_only and destination.project != self.name:
            return f"{refuses} a cluster that is not its own"
        return None

    def _permits(self, destination: Destination, namespace: str) -> bool:
        permitted = False
        for place in self._places:
            name, server = _fits(place.name, destination.name), _fits(place.server, *destination.servers)
            is_veto = place.namespace.startswith("!")
            within = matches(place.namespace.removeprefix("!"), namespace, braces=True) != is_veto
            if (name or server) and within:
                permitted = True
            elif (
                (place.name.startswith("!") and not name)
                or (place.server.startswith("!") and not server and within)
                or (is_veto and not within and server)
            ):
                return False
        return permitted


def _fits(glob: str, *spellings: str) -> bool:
    found = [matches(glob.removeprefix("!"), text, braces=True) for text in spellings if text]
    return bool(found) and any(found) != glob.startswith("!")


def _resources(spec: Manifest, field: str) -> list[_Resources]:
    found = [_Resources(*texts) for texts in _entries(spec, field, _Resources._fields)]
    for glob in (glob for entry in found for glob in entry):
        compile_glob(glob)
    return found


def _entries(spec: Manifest, field: str, names: tuple[str, ...]) -> list[list[str]]:
    entries: Any = dig(spec, field, default=[])
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(f"{field} must be a list of maps")
    for entry in entries:
        if unknown := entry.keys() - set(names):
            raise InputError(f"an entry of {field} has no field {min(map(str, unknown))}")
        if not all(isinstance(value, str | None) for value in entry.values()):
            raise InputError(f"the values in {field} must be text; put them in quotes")
    return [[entry.get(name) or "" for name in names] for entry in entries]
