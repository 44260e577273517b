"""Everything that the passes need from the managed clusters, and its stand-in for `kubebus render`."""

from typing import Protocol

from kubebus_engine import Access
from kubebus_helm_template.clusters.clusters import Cluster
from kubebus_helm_template.inputs.desired import Desired
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import HelmChart
from kubebus_helm_template.reconcile.report import preview
from kubebus_helm_template.reconcile.summary_status import SummaryStatus
from kubebus_runtime import Outcome, Steps


class Fleet(Protocol):
    """The managed clusters, and helm on them. `LiveFleet` is the real one."""

    @property
    def deploys_at_once(self) -> bool:
        """Whether a deployment takes no time and cannot fail, so that `maxUpdate` has nothing to limit."""

    def is_ready(self, cluster: Cluster) -> bool: ...

    def is_deployed(self, status: SummaryStatus | None) -> bool:
        """Whether a summary's charts are on its cluster."""

    async def has_current_inputs(self, scope: Scope, status: SummaryStatus) -> bool:
        """Whether what a summary tried last is what its inputs give now. It connects to no managed cluster."""

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        """Raises Halt unless this summary can be acted on now."""

    async def read_access(self, scope: Scope, chart: HelmChart, url: str, path: str) -> Access:
        """The credentials for a chart's repository."""

    def deploy(self, scope: Scope, status: SummaryStatus, wanted: list[Desired]) -> Steps:
        """Brings the summary's releases in line with `wanted`."""

    def predict(self, scope: Scope, status: SummaryStatus, wanted: list[Desired]) -> Steps:
        """Says what `deploy` would do."""

    def withdraw(self, scope: Scope, status: SummaryStatus) -> Steps:
        """Uninstalls the summary's releases, or hands them over."""


class OfflineFleet:
    """Clusters that are always ready and need no credentials. Deploying a release prints it."""

    deploys_at_once = True

    def is_ready(self, cluster: Cluster) -> bool:
        return True

    def is_deployed(self, status: SummaryStatus | None) -> bool:
        return True

    async def has_current_inputs(self, scope: Scope, status: SummaryStatus) -> bool:
        return True

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        pass

    async def read_access(self, scope: Scope, chart: HelmChart, url: str, path: str) -> Access:
        return Access()

    async def deploy(self, scope: Scope, status: SummaryStatus, wanted: list[Desired]) -> Steps:
        yield Outcome([preview(scope, status.summary, desired) for desired in wanted])

    predict = deploy

    def withdraw(self, scope: Scope, status: SummaryStatus) -> Steps:
        return self.deploy(scope, status, [])
