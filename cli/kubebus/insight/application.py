"""What an Application deploys, and where. It comes from the Application alone, so it holds for any cluster."""

from typing import Self

from pydantic import BaseModel

from kubebus.insight.overview import About
from kubebus_application.inputs.clusters import IN_CLUSTER
from kubebus_engine import HealthStatus, Key, Manifest, SyncStatus, dig
from kubebus_engine.core.argo_cd import sources_of
from kubebus_helm_template.wanted.artifacts import shown_url

MAX_OBJECTS = 500


class Source(BaseModel):
    repository: str  # without a login or a query
    path: str
    chart: str
    target: str  # the branch, tag or version that the spec asks for
    revision: str  # what that stood for at the last comparison


class Resource(About):
    sync: str  # Synced, OutOfSync, Unknown, "to prune" or "hook"
    health: str
    message: str

    @classmethod
    def of(cls, entry: Manifest) -> Self:
        sync = "hook" if entry.get("hook") else "to prune" if entry.get("requiresPruning") else entry.get("status")
        return cls(
            object=Key(*(_text(entry, name) for name in Key._fields)),
            sync=sync or SyncStatus.UNKNOWN,
            health=_text(entry, "health", "status"),
            message=_text(entry, "health", "message"),
        )


class ApplicationView(BaseModel):
    sources: list[Source]
    cluster: str
    namespace: str
    elsewhere: bool  # its objects are not in the cluster that kubebus runs in
    sync: str
    health: str
    operation: str  # how the last sync went
    objects: list[Resource]  # those that are out of sync or unwell first
    more_objects: int

    @classmethod
    def of(cls, application: Manifest, server: str = "") -> Self:
        """`server` is where the worker found the destination, which the spec may give by a name."""
        spec, status = application.get("spec"), application.get("status")
        name, address = _text(spec, "destination", "name"), _text(spec, "destination", "server")
        server = server or address
        objects = sorted(map(Resource.of, dig(status, "resources", default=())), key=_worst_first)
        operation = (_text(status, "operationState", part) for part in ("phase", "message"))
        return cls(
            sources=_sources(spec, dig(status, "sync")),
            cluster=name or shown_url(address),
            namespace=_text(spec, "destination", "namespace"),
            elsewhere=server.rstrip("/") != IN_CLUSTER.text("server") if server else name != IN_CLUSTER.text("name"),
            sync=_text(status, "sync", "status") or SyncStatus.UNKNOWN,
            health=_text(status, "health", "status") or HealthStatus.UNKNOWN,
            operation=": ".join(filter(None, operation)),
            objects=objects[:MAX_OBJECTS],
            more_objects=len(objects[MAX_OBJECTS:]),
        )


def _sources(spec: Manifest | None, sync: Manifest | None) -> list[Source]:
    revisions = dict(enumerate(dig(sync, "revisions") or [_text(sync, "revision")]))
    return [
        Source(
            repository=shown_url(_text(source, "repoURL")),
            path=_text(source, "path"),
            chart=_text(source, "chart"),
            target=_text(source, "targetRevision") or "HEAD",
            revision=revisions.get(index, ""),
        )
        for index, source in enumerate(sources_of(spec))
    ]


def _worst_first(resource: Resource) -> tuple[bool, bool]:
    return resource.sync in (SyncStatus.SYNCED, "hook"), resource.health in ("", HealthStatus.HEALTHY)


def _text(fields: Manifest | None, *path: str) -> str:
    return str(dig(fields, *path, default=""))
