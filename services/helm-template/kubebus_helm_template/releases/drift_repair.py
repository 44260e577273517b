"""One release's drift check, and the account that is given of a repair."""

import time
from dataclasses import dataclass, field

from kubebus_engine import EngineError
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.helm import objects
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.metrics import DRIFT_REPAIRS
from kubebus_helm_template.releases.drift import Drift, Repairs, describe, find_drift
from kubebus_helm_template.releases.extras import not_drift
from kubebus_runtime import Emit, On, Patch, Steps

_SETTLED_SECONDS = 60  # a repair that has lasted this long counts as a success


@dataclass
class DriftRepair:
    cluster: ManagedCluster
    id: ReleaseId
    release: Release
    found: list[Drift] = field(default_factory=list)
    is_provisional: bool = False  # a repair is too young to count as a success

    def __post_init__(self) -> None:
        self.scope = self.cluster.scope
        self._repairs = Repairs.of(self.release)

    async def check(self) -> Steps:
        self.found = await self._find(self.release)
        lasting = self._repairs.only(self.found)
        if lasting != self._repairs and time.time() - self.release.started > _SETTLED_SECONDS:
            self._repairs = lasting
            yield self._store(self.release)
        elif lasting != self._repairs:
            self.is_provisional = True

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
        client = self.cluster.followed.as_manager(objects.HELM)
        try:
            return await find_drift(client, self.id, release.manifest, not_drift(self.scope.spec))
        except EngineError as error:
            raise EngineError(f"cannot check {self.id} for drift: {self.scope.redact(str(error))}") from None

    def _store(self, release: Release) -> On:
        return On(self.cluster.followed, Patch(release.secret, self._repairs.patch))


def _labels(drift: Drift, remains: bool) -> tuple[str, str, str]:
    """Only the top of the field's path, because names and map keys would make the series countless."""
    top, _, rest = drift.field.partition(".")
    below = rest.partition(".")[0].partition("[")[0] if top in ("spec", "metadata") else ""
    name = ".".join(filter(None, (top.partition("[")[0], below)))
    return drift.key.kind, name or "deleted", "remains" if remains else "repaired"
