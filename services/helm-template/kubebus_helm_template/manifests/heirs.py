"""Who else wants an object that a profile is about to remove."""

import contextlib
from dataclasses import dataclass

from kubebus_engine import Cluster, Key, Manifest, UnknownKind, key_of
from kubebus_helm_template.clusters.clusters import find_cluster
from kubebus_helm_template.helm.managed import ManagedClusters
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.manifests.applying import settled
from kubebus_helm_template.manifests.marks import Owner
from kubebus_helm_template.models import MANIFEST_FEATURES, ClusterSummary
from kubebus_helm_template.records.ownership import Ownership
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.wanted.objects import DesiredObject
from kubebus_helm_template.wanted.wanted import read_wanted
from kubebus_runtime import Halt, Reader


@dataclass(frozen=True)
class Heir:
    """`status` is None for a profile that matches the cluster, but has no summary that says so yet."""

    owner: Owner
    desired: DesiredObject
    manifest: Manifest
    status: SummaryStatus | None


@dataclass
class Heirs:
    reader: Reader
    own: SummaryStatus
    clusters: ManagedClusters

    async def on_managed_cluster(self, scope: Scope, cluster: Cluster) -> dict[Key, Heir]:
        ownership, found = Ownership(scope, self.own), dict[Key, Heir]()
        neighbours = [each for each in await ownership.all() if each.is_active]
        for each in sorted(neighbours, key=lambda each: (each.spec.tier, each.name)):
            its_scope = Scope(self.reader, each.profile, scope.cluster, each.spec)
            found = await self._wanted(its_scope, cluster, each, is_local=False) | found
        frozen = {each.profile for each in neighbours if each.spec.sync_mode == "OneTime"}
        for other in await ownership.profiles_for_this_cluster():
            if other.key not in frozen and (other.key != scope.profile or self.own.deleting):
                its_scope = Scope(self.reader, other.key, scope.cluster, other.spec)
                found = await self._wanted(its_scope, cluster, None, is_local=False) | found
        return found

    async def on_management_cluster(self, cluster: Cluster) -> dict[Key, Heir]:
        """Any summary may want a `Local` object, even this profile's for another cluster."""
        found: dict[Key, Heir] = {}
        others = await self.reader.list(ClusterSummary.KIND, namespace=self.own.profile.namespace, refresh=True)
        for each in sorted(map(SummaryStatus, others), key=lambda each: each.spec.tier):
            if each.uid == self.own.uid or not (each.is_active and each.spec.deploys_locally):
                continue
            if its_cluster := await find_cluster(self.reader, each.cluster):
                its_scope = Scope(self.reader, each.profile, its_cluster, each.spec)
                found = await self._wanted(its_scope, cluster, each, is_local=True) | found
        return found

    async def _wanted(
        self, scope: Scope, cluster: Cluster, status: SummaryStatus | None, *, is_local: bool
    ) -> dict[Key, Heir]:
        """A profile that cannot be rendered wants nothing, so that it blocks no removal."""
        found, features = {}, list(filter(scope.spec.references, MANIFEST_FEATURES))
        owner, downloads = Owner(scope.profile, scope.cluster.id, scope.spec), self.clusters.downloads
        with contextlib.suppress(Halt, UnknownKind):
            for desired in (await read_wanted(scope, features, downloads)).all_objects if features else ():
                if desired.is_local == is_local:
                    manifest = await settled(cluster, desired.manifest)
                    found[key_of(manifest)] = Heir(owner, desired, manifest, status)
        return found
