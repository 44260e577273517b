"""Lists the metadata of every kind once, for a command that ends too soon to need watches."""

from collections.abc import Collection
from dataclasses import dataclass, field

from kubebus_engine.cache.store import SERVICE_ACCOUNT_TOKEN, STATEFUL_SET, Entry
from kubebus_engine.client.client import Client
from kubebus_engine.client.discovery import ApiResource, is_worth_following
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.core.errors import ApiError, EngineError, UnknownKind
from kubebus_engine.core.objects import GroupKind, Key


@dataclass
class ClusterSnapshot:
    """Nothing is known of the kinds in `failed`, nor of the API versions in `silent`, whose discovery failed.

    A `partial` snapshot holds chosen objects only, so it cannot show that anything else is absent.
    """

    entries: dict[Key, Entry] = field(default_factory=dict)
    listed: set[tuple[GroupKind, str]] = field(default_factory=set)
    failed: dict[GroupKind, EngineError] = field(default_factory=dict)
    silent: dict[str, str] = field(default_factory=dict)
    partial: bool = False

    def covers(self, key: Key) -> bool:
        """Whether having no entry means being absent."""
        return (key.group_kind, "") in self.listed or (key.group_kind, key.namespace) in self.listed

    @property
    def faults(self) -> list[str]:
        """Why the snapshot has gaps, other than for lack of permission."""
        errors = {str(kind): str(error) for kind, error in self.failed.items() if not is_forbidden(error)}
        return [f"cannot list {what}: {why}" for what, why in sorted((errors | self.silent).items())]

    @property
    def warnings(self) -> list[str]:
        forbidden = sorted(kind.kind for kind, error in self.failed.items() if is_forbidden(error))
        more = f" and {len(forbidden) - 3} more kinds" if forbidden[3:] else ""
        return self.faults + ([f"not allowed to list {', '.join(forbidden[:3])}{more}"] if forbidden else [])


def is_forbidden(error: Exception) -> bool:
    return isinstance(error, ApiError) and error.status == 403


async def take_snapshot(client: Client, *, only: str = "", fallback: Collection[str] = ()) -> ClusterSnapshot:
    """Of one namespace, or of the cluster. A kind that may not be listed everywhere is listed in `fallback`."""
    resources, silent = await client.discovery.all()
    snapshot = ClusterSnapshot(silent=silent)

    async def add(resource: ApiResource, namespace: str = only) -> None:
        try:
            entries = await _entries(client, resource, namespace)
        except UnknownKind:
            return
        except ApiError as error:
            if is_forbidden(error) and resource.namespaced and fallback and not namespace:
                for each in fallback:
                    await add(resource, each)
            else:
                snapshot.failed[resource.kind.group_kind] = error
        else:
            snapshot.entries |= {entry.key: entry for entry in entries}
            snapshot.listed.add((resource.kind.group_kind, namespace))

    await concurrently(add, [each for each in resources if is_worth_following(each) and (each.namespaced or not only)])
    return snapshot


async def _entries(client: Client, resource: ApiResource, namespace: str) -> list[Entry]:
    # Two of the synthetic owners depend on more than metadata.
    kind = resource.kind.group_kind
    objects = await client.list(resource.kind, namespace, metadata_only=kind != STATEFUL_SET)
    if kind == ("", "Secret") and objects:
        pages = client.pages(resource, namespace, True, {"fieldSelector": f"type={SERVICE_ACCOUNT_TOKEN}"})
        tokens = {token["metadata"]["uid"] async for page, _ in pages for token in page}
        objects = [
            each | {"type": SERVICE_ACCOUNT_TOKEN} if each["metadata"]["uid"] in tokens else each for each in objects
        ]
    return [Entry.of(each) for each in objects]
