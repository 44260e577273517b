"""Everything that the passes need from the managed clusters, and its stand-in for `kubebus render`."""

from typing import Protocol

from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import Cluster
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.wanted import read_wanted
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.summaries.previews import manifests_preview, release_preview
from kubebus_runtime import Outcome, Reader, Steps


class Fleet(Protocol):
    """The managed clusters. `LiveFleet` is the real one."""

    @property
    def deploys_at_once(self) -> bool:
        """Whether a deployment takes no time and cannot fail, so that `maxUpdate` has nothing to limit."""

    def is_ready(self, cluster: Cluster) -> bool: ...

    def is_deployed(self, status: SummaryStatus | None) -> bool:
        """Whether all that a summary wants is on its cluster."""

    async def has_current_inputs(self, scope: Scope, status: SummaryStatus) -> bool:
        """Whether what a summary tried last is what its inputs give now. It connects to no managed cluster."""

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        """Raises Halt unless this summary can be acted on now."""

    def deploy(self, scope: Scope, status: SummaryStatus) -> Steps:
        """Brings the summary's releases and objects in line with its spec."""

    def predict(self, scope: Scope, status: SummaryStatus) -> Steps:
        """Says what `deploy` would do."""

    def withdraw(self, reader: Reader, scope: Scope | None, status: SummaryStatus) -> Steps:
        """Removes what the summary has deployed, or hands it over. There is no scope once the cluster is gone."""

    def leave(self, reader: Reader, scope: Scope | None, status: SummaryStatus) -> Steps:
        """Leaves it all in place, for any profile to take."""


class OfflineFleet:
    """Clusters that are always ready and need no credentials. Deploying something prints it."""

    deploys_at_once = True

    def __init__(self, clusters: ManagedClusters) -> None:
        self._clusters = clusters

    def is_ready(self, cluster: Cluster) -> bool:
        return True

    def is_deployed(self, status: SummaryStatus | None) -> bool:
        return True

    async def has_current_inputs(self, scope: Scope, status: SummaryStatus) -> bool:
        return True

    def require_deployable(self, cluster: Cluster, status: SummaryStatus) -> None:
        pass

    async def deploy(self, scope: Scope, status: SummaryStatus) -> Steps:
        features = [] if naming.UNMATCHED in status.annotations else status.features
        wanted = await read_wanted(scope, features, self._clusters.downloads, offline=True)
        wanted.require_complete()
        previews = [release_preview(scope, status.summary, each, self._clusters) for each in wanted.releases]
        for feature in filter(scope.spec.references, wanted.objects):
            previews.append(manifests_preview(scope, status.summary, feature, wanted, self._clusters))
        yield Outcome(previews)

    predict = deploy

    async def withdraw(self, reader: Reader, scope: Scope | None, status: SummaryStatus) -> Steps:
        yield Outcome()

    leave = withdraw
