"""What a `Sync` keeps in its root's status, so that any replica can take the next step.

The record also lists what was applied. Pruning goes by that list, so nothing else in the cluster is listed.
"""

from dataclasses import dataclass, field
from typing import Any, Self

from kubebus_engine.core.errors import InputError
from kubebus_engine.core.objects import Key, Kind
from kubebus_engine.gitops.sync.state import SyncState


@dataclass(frozen=True)
class SyncRecord:
    """`state` is that of the last operation, and `digest` stands for the manifests that it synced.

    After `failures` failed operations in a row, the next one starts at `retry_at`, in Unix time.
    """

    digest: str = ""
    state: SyncState | None = None
    inventory: dict[Key, Kind] = field(default_factory=dict)
    failures: int = 0
    retry_at: int = 0

    def as_json(self) -> dict[str, Any]:
        objects = [
            {"apiVersion": kind.api_version, "kind": kind.kind, "namespace": key.namespace, "name": key.name}
            for key, kind in sorted(self.inventory.items())
        ]
        stored = {"digest": self.digest, "inventory": objects, "failures": self.failures, "retryAt": self.retry_at}
        return stored | ({"operation": self.state.as_json()} if self.state else {})

    @classmethod
    def from_json(cls, data: Any) -> Self:
        if not data:
            return cls()
        try:
            kinds = [(Kind(each["apiVersion"], each["kind"]), each) for each in data["inventory"]]
            inventory = {kind.key(each["name"], each["namespace"]): kind for kind, each in kinds}
            state = SyncState.from_json(data["operation"]) if "operation" in data else None
            return cls(data["digest"], state, inventory, data["failures"], data["retryAt"])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"the stored progress of the sync is damaged: {error!r}") from None
