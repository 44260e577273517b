"""An asynchronous Kubernetes client for any kind, on plain JSON data."""

import builtins
import contextlib
import copy
from collections.abc import AsyncGenerator, Callable, Iterator
from typing import Any, Self

from kubebus_engine.client.credentials import Credentials
from kubebus_engine.client.discovery import NOISY_GROUPS, ApiResource, Discovery, is_worth_following
from kubebus_engine.client.options import ConnectionOptions, Kubeconfig
from kubebus_engine.client.protocol import Capabilities, Listing, Propagation
from kubebus_engine.client.transport import JSON, Call, RequestRecord, Transport
from kubebus_engine.core.annotations import is_terminating, still_stored, with_metadata
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, Expired, NotFound, UnknownKind
from kubebus_engine.core.objects import GroupKind, Kind, Manifest, dig, key_of, kind_of
from kubebus_engine.core.redaction import redact
from kubebus_engine.core.secrets import secret_values, with_data_only
from kubebus_engine.core.selectors import Selector
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml

PAGE_SIZE = 500
# With the charset, the `kubernetes` package sends the body as it is given.
_APPLY = "application/apply-patch+yaml; charset=utf-8"
_METADATA = f"{JSON};as=PartialObjectMetadata;g=meta.k8s.io;v=v1,{JSON}"
_METADATA_LIST = f"{JSON};as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,{JSON}"


class Client:
    """A connection to one cluster: `async with Client() as client`.

    `kubeconfig` is a path, a parsed kubeconfig, or ConnectionOptions. Without one, KUBECONFIG, ~/.kube/config and the
    Pod's service account are tried in turn. `manager` owns the fields that this client writes. `timeout` bounds each
    request, unless the options have a `request_timeout`.
    """

    def __init__(
        self,
        kubeconfig: Kubeconfig | ConnectionOptions = None,
        *,
        manager: str = "kubebus",
        timeout: float = 30.0,
    ) -> None:
        self.manager = manager
        options = kubeconfig if isinstance(kubeconfig, ConnectionOptions) else ConnectionOptions(kubeconfig=kubeconfig)
        self._transport = Transport(
            Credentials(options), timeout if options.request_timeout is None else options.request_timeout
        )
        self.discovery = Discovery(self._transport)

    async def __aenter__(self) -> Self:
        await self._transport.credentials.current()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    @property
    def server(self) -> str:
        return self._transport.credentials.server

    @property
    def address(self) -> Manifest:
        """The `cluster` entry of a kubeconfig for this server, with which somebody else can log in to it."""
        return self._transport.credentials.address

    @property
    def namespace(self) -> str:
        """The namespace of the kubeconfig's context, or of the Pod."""
        return self._transport.credentials.namespace

    def as_manager(self, manager: str) -> Self:
        """A client on the same connection whose writes belong to another field manager. It needs no closing."""
        other = copy.copy(self)
        other.manager = manager
        return other

    def on_request(self, observer: Callable[[RequestRecord], None]) -> None:
        self._transport.observers.append(observer)

    async def version(self) -> str:
        return str((await self._transport.send(Call("GET", "/version", resource="version")))["gitVersion"])

    async def username(self) -> str:
        """The cluster's name for the caller."""
        review = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview", "metadata": {"name": "me"}}
        return str((await self.create(review))["status"]["userInfo"]["username"])

    async def capabilities(self) -> Capabilities:
        """It costs a request for each API group."""
        resources, silent = await self.discovery.every_version()
        names = {name for each in resources for name in (each.kind.api_version, "/".join(each.kind))}
        return Capabilities(await self.version(), tuple(sorted(names.union(silent))))

    async def is_namespaced(self, kind: Kind | GroupKind) -> bool:
        """Raises UnknownKind rather than guess."""
        return (await self.discovery.resource(kind)).namespaced

    async def has_status(self, kind: Kind | GroupKind) -> bool:
        """Whether the kind has the `status` subresource."""
        return "status" in (await self.discovery.resource(kind)).subresources

    async def served_kind(self, kind: GroupKind) -> Kind:
        """In the version that the server prefers. Raises UnknownKind if it serves none."""
        self.discovery.forget(kind)
        return (await self.discovery.resource(kind)).kind

    async def list_all(self, namespace: str = "") -> Listing:
        """Of one namespace, or of the cluster. It costs a request for each kind. Events and Leases are left out."""
        resources, silent = await self.discovery.all()
        gaps = {version: why for version, why in silent.items() if Kind(version, "").group not in NOISY_GROUPS}

        async def objects_of(resource: ApiResource) -> builtins.list[Manifest]:
            try:
                found = await self.list(resource.kind, namespace, metadata_only=True)
            except UnknownKind:
                return []
            except ApiError as error:
                gaps[str(resource.kind.group_kind)] = str(error)
                return []
            return [with_metadata(each, managedFields=None) for each in found]

        kinds = [each for each in resources if is_worth_following(each) and (each.namespaced or not namespace)]
        objects = [each for found in await concurrently(objects_of, kinds) for each in found]
        return Listing(objects, [f"cannot list {what}: {why}" for what, why in sorted(gaps.items())])

    async def get(
        self,
        kind: Kind | GroupKind,
        name: str,
        namespace: str = "",
        *,
        metadata_only: bool = False,
        cached: bool = False,
    ) -> Manifest | None:
        """The live object, or None. A `cached` one may be old. Raises UnknownKind where the whole kind is missing."""
        resource = await self.discovery.resource(kind)
        query, accept = {"resourceVersion": "0"} if cached else {}, _METADATA if metadata_only else JSON
        try:
            found = await self._send(resource, "get", namespace, name, query=query, accept=accept)
        except NotFound:
            return None
        return _with_kind(found, resource)

    async def list(
        self,
        kind: Kind | GroupKind,
        namespace: str = "",
        *,
        selector: Selector | str = "",
        metadata_only: bool = False,
        cached: bool = False,
    ) -> list[Manifest]:
        """One snapshot; an empty namespace means all. A `cached` one is cheap, but may be old."""
        resource = await self.discovery.resource(kind)
        query = {"labelSelector": str(selector)} if str(selector) else {}
        if cached:
            query["resourceVersion"] = "0"
        try:
            return [item async for page, _ in self.pages(resource, namespace, metadata_only, query) for item in page]
        except Expired:
            whole = self.pages(resource, namespace, metadata_only, query | {"limit": "0"})
            return [item async for page, _ in whole for item in page]

    async def create(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        """Raises Conflict if the name is taken."""
        return await self._write("create", manifest, manifest, self._options(dry_run, validate))

    async def apply(
        self, manifest: Manifest, *, force: bool = True, dry_run: bool = False, validate: bool = True
    ) -> Manifest:
        """Server-side apply. A `uid` or `resourceVersion` in the manifest is a precondition."""
        query = self._options(dry_run, validate) | {"force": str(force).lower()}
        # The server does not track who owns `stringData`, so a removed key would stay.
        return await self._write("patch", manifest, with_data_only(manifest), query, _APPLY)

    async def replace(self, manifest: Manifest, *, dry_run: bool = False, validate: bool = True) -> Manifest:
        """Raises Conflict unless the manifest's `resourceVersion` is still the live one."""
        return await self._write("update", manifest, manifest, self._options(dry_run, validate))

    async def patch(
        self, target: Manifest, patch: Manifest | Any, *, subresource: str = "", dry_run: bool = False
    ) -> Manifest:
        """A merge patch, or a JSON patch if it is a list. Fields that the kind lacks are dropped."""
        content_type = "application/merge-patch+json" if isinstance(patch, dict) else "application/json-patch+json"
        query = self._options(dry_run, validate=False)
        return await self._write("patch", target, patch, query, content_type, subresource)

    async def delete(
        self, live: Manifest, *, if_unchanged: bool = False, propagation: Propagation = "Background"
    ) -> Manifest | None:
        """Deletes the object with this UID. Raises Conflict if another object now has its name.

        Returns the object while finalizers hold it, and None once it is gone.
        """
        fields = ("uid", "resourceVersion") if if_unchanged else ("uid",)
        preconditions = {field: value for field in fields if (value := dig(live, "metadata", field))}
        options = {"propagationPolicy": propagation, "preconditions": preconditions}
        key = key_of(live)
        try:
            resource = await self.discovery.resource(kind_of(live))
            answer: Manifest = await self._send(resource, "delete", key.namespace, key.name, body=options)
        except (NotFound, UnknownKind):
            return None
        return still_stored(answer) if is_terminating(answer) else None

    async def pages(
        self, resource: ApiResource, namespace: str, metadata_only: bool, query: dict[str, str] | None = None
    ) -> AsyncGenerator[tuple[Any, str], None]:
        """The objects of each page of one list, with the list's resourceVersion."""
        query = {"limit": str(PAGE_SIZE)} | (query or {})
        accept = _METADATA_LIST if metadata_only else JSON
        while True:
            page = await self._send(resource, "list", namespace, None, query=query, accept=accept)
            items = [_with_kind(item, resource) for item in page.get("items") or ()]
            yield items, page["metadata"].get("resourceVersion", "")
            if not (token := page["metadata"].get("continue")):
                return
            query = {name: value for name, value in query.items() if name != "resourceVersion"} | {"continue": token}

    async def events(
        self,
        resource: ApiResource,
        namespace: str,
        metadata_only: bool,
        version: str,
        seconds: int,
        idle: float,
        query: dict[str, str] | None = None,
    ) -> AsyncGenerator[Manifest | None, None]:
        """One watch request: None once it is open, then raw events. `watch.follow` reconnects as needed."""
        query = (query or {}) | {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": version,
            "timeoutSeconds": str(seconds),
        }
        call = _call(resource, "watch", namespace, None, query=query, accept=_METADATA if metadata_only else JSON)
        with self._detect_unknown_kind(resource):
            async with contextlib.aclosing(self._transport.stream(call, idle)) as events:
                async for event in events:
                    if event is not None and event["type"] != "ERROR":
                        _with_kind(event["object"], resource)
                    yield event

    def _options(self, dry_run: bool, validate: bool) -> dict[str, str]:
        options = {"fieldManager": self.manager, "fieldValidation": "Strict" if validate else "Ignore"}
        return options | {"dryRun": "All"} if dry_run else options

    async def _write(
        self,
        verb: str,
        target: Manifest,
        body: Any,
        query: dict[str, str],
        content_type: str = JSON,
        subresource: str = "",
    ) -> Manifest:
        resource, key = await self.discovery.resource(kind_of(target)), key_of(target)
        name = None if verb == "create" else key.name
        try:
            written: Manifest = await self._send(
                resource,
                verb,
                key.namespace,
                name,
                subresource,
                query=query,
                body=dump_json_as_yaml(body).encode() if content_type == _APPLY else body,
                content_type=content_type,
            )
        except ApiError as error:
            # The server quotes the values that it refuses.
            sent = target | body if isinstance(body, dict) else target
            if values := secret_values(target) | secret_values(sent):
                raise type(error)(error.status, error.reason, redact(str(error), values)) from None
            raise
        return written

    async def _send(
        self,
        resource: ApiResource,
        verb: str,
        namespace: str,
        name: str | None,
        subresource: str = "",
        **rest: Any,
    ) -> Any:
        with self._detect_unknown_kind(resource):
            return await self._transport.send(_call(resource, verb, namespace, name, subresource, **rest))

    @contextlib.contextmanager
    def _detect_unknown_kind(self, resource: ApiResource) -> Iterator[None]:
        """A 404 that names no object means that the kind is no longer served."""
        try:
            yield
        except NotFound as error:
            if error.details.get("name"):
                raise
            self.discovery.forget(resource.kind.group_kind)
            raise UnknownKind(resource.kind) from None


def _call(
    resource: ApiResource, verb: str, namespace: str, name: str | None, subresource: str = "", **rest: Any
) -> Call:
    method = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}.get(verb, "GET")
    path = resource.path(namespace, name, subresource)
    return Call(method, path, verb=verb, resource=resource.plural, namespace=namespace, **rest)


def _with_kind(item: Manifest, resource: ApiResource) -> Manifest:
    # List items carry no kind, and metadata-only answers carry a different one.
    item["apiVersion"], item["kind"] = resource.kind
    return item
