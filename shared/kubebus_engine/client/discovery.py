"""Which kinds the cluster serves, and under which URLs. A missing kind is not cached, so a new CRD is seen."""

import asyncio
import urllib.parse
from dataclasses import dataclass

from kubebus_engine.client.transport import Call, Transport
from kubebus_engine.core.errors import EngineError, InputError, NotFound, UnknownKind
from kubebus_engine.core.objects import GroupKind, Kind, Manifest

_NOISY_KINDS = {("", "Event"), ("coordination.k8s.io", "Lease")}
NOISY_GROUPS = {"events.k8s.io", "metrics.k8s.io"}


@dataclass(frozen=True, slots=True)
class ApiResource:
    kind: Kind
    plural: str
    namespaced: bool
    verbs: frozenset[str]
    short_names: tuple[str, ...] = ()
    subresources: frozenset[str] = frozenset()

    def path(self, namespace: str = "", name: str | None = None, subresource: str = "") -> str:
        parts = [_prefix(self.kind.api_version)]
        if self.namespaced and namespace:
            parts += ["namespaces", _segment(namespace)]
        parts.append(self.plural)
        if name is not None:
            if self.namespaced and not namespace:
                raise InputError(f"{self.kind.kind} {name} needs a namespace")
            parts.append(_segment(name))
        return "/".join([*parts, subresource] if subresource else parts)


def is_worth_following(resource: ApiResource) -> bool:
    kind = resource.kind.group_kind
    return {"list", "watch"} <= resource.verbs and kind not in _NOISY_KINDS and kind.group not in NOISY_GROUPS


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._known: dict[Kind | GroupKind, ApiResource] = {}

    async def resource(self, kind: Kind | GroupKind) -> ApiResource:
        """How to reach a kind; a GroupKind gives its preferred version. Raises UnknownKind."""
        if found := self._known.get(kind):
            return found
        try:
            versions = [kind.api_version] if isinstance(kind, Kind) else await self._versions(kind.group)
        except NotFound:
            versions = []
        for version in versions:
            for resource in await self._resources(version):
                if resource.kind.kind == kind.kind:
                    self._known[kind] = resource
                    return resource
        raise UnknownKind(kind)

    def forget(self, kind: GroupKind) -> None:
        self._known = {key: resource for key, resource in self._known.items() if resource.kind.group_kind != kind}

    async def all(self) -> tuple[list[ApiResource], dict[str, str]]:
        """Each kind in its preferred version, and the error of each API version that did not answer."""
        resources, failures = await self.every_version()
        preferred: dict[GroupKind, ApiResource] = {}
        for resource in resources:
            preferred.setdefault(resource.kind.group_kind, resource)
        for kind, resource in preferred.items():
            self._known[kind] = resource
        return list(preferred.values()), failures

    async def every_version(self) -> tuple[list[ApiResource], dict[str, str]]:
        """As `all`, with each kind in all of its versions, the preferred one first."""
        groups = (await self._get("/apis"))["groups"]
        versions = ["v1", *(version for group in groups for version in _preferred_first(group))]
        answers = await asyncio.gather(*map(self._resources, versions), return_exceptions=True)
        resources: list[ApiResource] = []
        failures: dict[str, str] = {}
        for version, answer in zip(versions, answers, strict=True):
            if isinstance(answer, EngineError):
                failures[version] = str(answer)
            elif isinstance(answer, BaseException):
                raise answer
            else:
                resources += answer
        return resources, failures

    async def _versions(self, group: str) -> list[str]:
        return _preferred_first(await self._get(f"/apis/{_segment(group)}")) if group else ["v1"]

    async def _resources(self, api_version: str) -> list[ApiResource]:
        try:
            entries = (await self._get(_prefix(api_version))).get("resources") or []
        except NotFound:
            return []
        names = [entry["name"].partition("/") for entry in entries]
        resources = [
            ApiResource(
                Kind(api_version, entry["kind"]),
                entry["name"],
                entry["namespaced"],
                frozenset(entry.get("verbs") or ()),
                tuple(entry.get("shortNames") or ()),
                frozenset(child for parent, _, child in names if child and parent == entry["name"]),
            )
            for entry in entries
            if "/" not in entry["name"]
        ]
        for resource in resources:
            self._known[resource.kind] = resource
        return resources

    async def _get(self, path: str) -> Manifest:
        answer: Manifest = await self._transport.send(Call("GET", path, resource="discovery"))
        return answer


def _preferred_first(group: Manifest) -> list[str]:
    versions = [group["preferredVersion"], *group["versions"]]
    return list(dict.fromkeys(version["groupVersion"] for version in versions))


def _prefix(api_version: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"/apis/{_segment(group)}/{_segment(version)}" if group else f"/api/{_segment(version)}"


def _segment(text: str) -> str:
    # A name from a user's object must not be able to address anything but that object.
    if text in ("", ".", "..") or "/" in text or "%" in text:
        raise InputError(f"{text!r} cannot be the name of anything in Kubernetes")
    return urllib.parse.quote(text, safe=":@")
