"""helm's `lookup`, without giving helm a cluster.

helm asks a stand-in API server on loopback, which knows only the answers that the caller has fetched. Any other
question is noted and finds nothing. The caller then fetches those, and renders again. So a render depends only on its
files and its answers, which are both in its cache key. Every read is the caller's own, with its limits and its watches.
"""

import contextlib
import hashlib
import json
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from kubebus_engine.core.objects import Kind, Manifest
from kubebus_engine.core.secrets import secret_values


class Question(NamedTuple):
    """With no name, it is for a list. The namespace is as the chart gave it, even for a kind that has none."""

    kind: Kind
    namespace: str
    name: str


class Answer(NamedTuple):
    objects: tuple[Manifest, ...] = ()
    refusal: str = ""


LookUp = Callable[[Question], Awaitable[Answer]]


@dataclass
class Lookups:
    """For one render: what helm may be told, and what it has asked."""

    answers: Mapping[Question, Answer]
    asked: set[Question] = field(default_factory=set)

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(json.dumps(sorted(self.answers.items()), sort_keys=True).encode()).digest()

    @property
    def is_complete(self) -> bool:
        return self.asked <= self.answers.keys()

    @property
    def secrets(self) -> set[str]:
        return {value for answer in self.answers.values() for each in answer.objects for value in secret_values(each)}


class _StandIn:
    """It calls every kind namespaced, and by its name in lower case. The caller knows their real scope."""

    def __init__(self, lookups: Lookups, kube_version: str, api_versions: Iterable[str]) -> None:
        self._lookups, self._kube_version = lookups, kube_version
        self._kinds: dict[str, dict[str, str]] = {"v1": {}}
        for each in api_versions:
            version, _, kind = each.rpartition("/")
            if version and kind[:1].isupper():
                self._kinds.setdefault(version, {})[kind.lower()] = kind
            else:
                self._kinds.setdefault(each, {})

    def answer(self, path: list[str]) -> tuple[int, Manifest]:
        match path:
            case ["version"]:
                major, minor, *_ = self._kube_version.split(".")
                return 200, {"major": major, "minor": minor, "gitVersion": f"v{self._kube_version}"}
            case ["api"]:
                return 200, {"kind": "APIVersions", "versions": ["v1"]}
            case ["apis"]:
                return 200, {"kind": "APIGroupList", "apiVersion": "v1", "groups": self._groups()}
            case ["api", "v1", *rest]:
                return self._in_version("v1", rest)
            case ["apis", group, version, *rest] if f"{group}/{version}" in self._kinds:
                return self._in_version(f"{group}/{version}", rest)
        return _failure(404, "NotFound", "the cluster does not serve it")

    def _groups(self) -> list[Manifest]:
        groups: dict[str, list[Manifest]] = {}
        for group, _, version in (each.partition("/") for each in self._kinds if "/" in each):
            groups.setdefault(group, []).append({"groupVersion": f"{group}/{version}", "version": version})
        return [{"name": name, "versions": each, "preferredVersion": each[0]} for name, each in groups.items()]

    def _in_version(self, version: str, path: list[str]) -> tuple[int, Manifest]:
        kinds = self._kinds[version]
        if not path:
            common = {"namespaced": True, "verbs": ["get", "list"]}
            resources = [common | {"name": name, "kind": kind} for name, kind in kinds.items()]
            return 200, {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version, "resources": resources}
        namespace, path = (path[1], path[2:]) if path[0] == "namespaces" and len(path) > 2 else ("", path)
        if path[0] not in kinds:
            return _failure(404, "NotFound", "the cluster does not serve it")
        self._lookups.asked.add(question := Question(Kind(version, kinds[path[0]]), namespace, "/".join(path[1:])))
        objects, refusal = self._lookups.answers.get(question, Answer())
        if refusal:
            return _failure(403, "Forbidden", refusal)
        if not question.name:
            return 200, {"apiVersion": version, "kind": f"{question.kind.kind}List", "metadata": {}, "items": objects}
        return (200, objects[0]) if objects else _failure(404, "NotFound", "it does not exist")


def _failure(code: int, reason: str, message: str) -> tuple[int, Manifest]:
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure"}
    return code, status | {"code": code, "reason": reason, "message": message}


@contextlib.asynccontextmanager
async def serving(lookups: Lookups, kube_version: str, api_versions: Iterable[str]) -> AsyncIterator[Manifest]:
    """Gives a kubeconfig. Its URL holds a password, since helm sends no token over plain HTTP."""
    from aiohttp import web  # slow to load, and most commands look nothing up

    from kubebus_engine.core.serving import listening

    stand_in, password = _StandIn(lookups, kube_version, api_versions), secrets.token_hex(16)

    async def handle(request: web.BaseRequest) -> web.Response:
        given, *path = request.path.strip("/").split("/")
        is_helm = secrets.compare_digest(given.encode(), password.encode()) and request.method == "GET"
        status, body = stand_in.answer(path) if is_helm else _failure(403, "Forbidden", "this is for helm")
        return web.json_response(body, status=status)

    async with listening([web.route("*", "/{path:.*}", handle)], "127.0.0.1:0") as address:
        clusters = [{"name": "it", "cluster": {"server": f"http://{address}/{password}"}}]
        yield {
            "clusters": clusters,
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        }
