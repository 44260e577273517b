"""Who manages a release when several profiles want it.

The summaries' status is the record. It changes only under the release's lease, and whoever takes or
gives a release also writes the other side, so an owner at rest need not watch its neighbours.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from kubebus_engine import Conflict, Key, Selector, dig, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.clusters.clusters import ClusterId
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.models import AnyProfile, ClusterProfile, ClusterSummary, Profile, ProfileSpec
from kubebus_helm_template.records.dependencies import find_cycle
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.wanted.desired import known_releases
from kubebus_runtime import Reader, Stalled, version_of


async def claim_releases(reader: Reader, cluster: ClusterId, releases: Iterable[ReleaseId]) -> None:
    for release in sorted(releases):  # a fixed order, so that two passes cannot block each other
        await reader.claim("/".join(("helm", *cluster, *release)))


@dataclass
class Ownership:
    """Answers questions about releases from the other summaries of the same cluster."""

    scope: Scope
    own: SummaryStatus
    _listed: list[SummaryStatus] | None = None

    async def claim(self, *releases: ReleaseId) -> None:
        await claim_releases(self.scope.reader, self.scope.cluster.id, releases)
        self._listed = None
        await self.all()

    async def all(self) -> list[SummaryStatus]:
        if self._listed is None:
            reader, name = self.scope.reader, self.own.name
            before = version_of(await reader.get(ClusterSummary.KIND, name))
            selector = Selector.of(naming.cluster_labels(self.scope.cluster.id))
            listed = await reader.list(ClusterSummary.KIND, selector, refresh=True)
            if version_of(await reader.get(ClusterSummary.KIND, name)) != before:
                raise Conflict(409, "Conflict", f"{reader.root} changed while the pass ran")
            self._listed = [SummaryStatus(each) for each in listed if key_of(each).name != name]
        return self._listed

    async def unrecorded(self, releases: Sequence[ReleaseId]) -> list[ReleaseId]:
        """Those that no neighbour manages or waits for."""
        recorded = {release for each in await self.all() for release in each.entries}
        return [release for release in releases if release not in recorded]

    async def managers(self, release: ReleaseId) -> list[SummaryStatus]:
        return [each for each in await self.all() if each.manages(release)]

    async def blocking_owner(self, release: ReleaseId) -> SummaryStatus | None:
        """The summary that keeps this release from us. Only a strictly lower tier takes one over."""
        ours = (self.own.spec.tier, not self.own.manages(release), self.own.name)
        return next((each for each in await self.managers(release) if (each.spec.tier, False, each.name) < ours), None)

    async def next_owner(self, release: ReleaseId) -> SummaryStatus | None:
        """The summary that gets this release when we relinquish it."""
        for each in sorted(await self.all(), key=lambda each: (not each.manages(release), each.spec.tier, each.name)):
            if each.manages(release):
                return each
            if each.is_active and (release in each.entries or await self._wants(each.profile, each.spec, release)):
                return each
        return None

    async def expected(self, release: ReleaseId) -> list[Key]:
        """The profiles that want this release here, although their summaries do not say so yet."""
        frozen = {each.profile for each in await self.all() if each.spec.sync_mode == "OneTime"}
        return [
            profile.key
            for profile in await self.profiles_for_this_cluster()
            if not (profile.key in frozen and profile.spec.sync_mode == "OneTime")
            and await self._wants(profile.key, profile.spec, release)
        ]

    async def _wants(self, profile: Key, spec: ProfileSpec, release: ReleaseId) -> bool:
        return release in await known_releases(Scope(self.scope.reader, profile, self.scope.cluster, spec))

    async def profiles_for_this_cluster(self) -> list[AnyProfile]:
        reader, active = self.scope.reader, dict[Key, AnyProfile]()
        for model in (ClusterProfile, Profile):
            for manifest in await reader.list(model.KIND) if await reader.serves(model) else ():
                paused = naming.PROFILE_PAUSED in dig(manifest, "metadata", "annotations", default={})
                try:
                    profile = model.parse(manifest)
                except Stalled:
                    continue
                if not (paused or profile.metadata.deletion_timestamp or profile.spec.sync_mode == "DryRun"):
                    active[profile.key] = profile
        chosen = [active.pop(key) for key in list(active) if self.scope.cluster.is_chosen_by(key, active[key].spec)]
        for each in chosen:
            if each.spec.depends_on and not await find_cycle(reader, each.key):
                prerequisites = (each.key._replace(name=name) for name in each.spec.depends_on)
                chosen += [active.pop(key) for key in prerequisites if key in active]
        return chosen
