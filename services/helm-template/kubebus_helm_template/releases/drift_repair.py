"""One release's drift check, and the account that is given of a repair."""

import time
from dataclasses import dataclass, field
from functools import partial

from kubebus_engine import Client, EngineError
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.drift import Drift, Repairs, describe, find_drift
from kubebus_helm_template.helm.extras import not_drift
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.metrics import DRIFT_REPAIRS
from kubebus_runtime import Effect, Emit, Steps

_SETTLED_SECONDS = 60  # a repair that has lasted this long counts as a success


@dataclass
class DriftRepair:
    scope: Scope
    cluster: ManagedCluster
    id: ReleaseId
    release: Release
    found: list[Drift] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._repairs = Repairs.of(self.release)

    async def check(self) -> Steps:
        self.found = await self._find(self.release)
        lasting = self._repairs.only(self.found)
        if lasting != self._repairs and time.time() - self.release.started > _SETTLED_SECONDS:
            self._repairs = lasting
            yield self._store(self.release)
        elif lasting != self._repairs:
            self.cluster.clusters.watches.recheck(self.scope.reader.root)

    @property
    def is_needed(self) -> bool:
        return not all(map(self._repairs.is_futile, self.found))

    @property
    def complaint(self) -> str | None:
        futile = [drift for drift in self.found if self._repairs.is_futile(drift)]
        if not futile:
            return None
        return self.scope.redact(
            f"an upgrade does not remove this drift, so it is left: {describe(futile)}; "
            "stop what causes it, or list it in driftExclusions"
        )

    async def after_upgrade(self) -> Steps:
        release = await self.cluster.release(self.id)
        if release is None or release.secret["metadata"]["uid"] == self.release.secret["metadata"]["uid"]:
            return  # the worker's own dry run
        attempted = [drift for drift in self.found if not self._repairs.is_futile(drift)]
        remaining = await self._find(release)
        self._repairs = self._repairs.after_upgrade(attempted, remaining)
        self.found = remaining
        yield self._store(release)
        for _, *labels in {(drift.key, *_labels(drift, drift in remaining)) for drift in attempted}:
            DRIFT_REPAIRS.labels(*labels).inc()
        if repaired := [drift for drift in attempted if drift not in remaining]:
            yield Emit("DriftRepaired", self.scope.redact(f"release {self.id}: put back {describe(repaired)}"))

    async def _find(self, release: Release) -> list[Drift]:
        async with self.cluster.client_as_helm() as client:
            try:
                await self._follow(client, release)
                return await find_drift(client, self.id, release.manifest, not_drift(self.scope.spec))
            except EngineError as error:
                raise EngineError(f"cannot check {self.id} for drift: {self.scope.redact(str(error))}") from None

    async def _follow(self, client: Client, release: Release) -> None:
        keys = await objects.keys_of(client, await objects.parse(release.manifest), self.id)
        await self.cluster.clusters.watches.follow(self.scope.reader.root, self.cluster.kubeconfig, keys)

    def _store(self, release: Release) -> Effect:
        async def store(repairs: Repairs) -> None:
            async with self.cluster.client() as client:
                await repairs.store(client, release)

        description = f"Record drift repairs: the release {self.id} on {self.scope.cluster.id}"
        return Effect(description, partial(store, self._repairs))


def _labels(drift: Drift, remains: bool) -> tuple[str, str, str]:
    """Only the top of the field's path, because names and map keys would make the series countless."""
    top, _, rest = drift.field.partition(".")
    below = rest.partition(".")[0].partition("[")[0] if top in ("spec", "metadata") else ""
    name = ".".join(filter(None, (top.partition("[")[0], below)))
    return drift.key.kind, name or "deleted", "remains" if remains else "repaired"
