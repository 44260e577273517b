"""One feature's plain manifests, on the managed cluster and on the management cluster: the writes and their order."""

from dataclasses import dataclass, field

from kubebus_engine import Cluster, ConnectionFailed, EngineError, Key, Manifest, UnknownKind, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.helm.managed import ManagedCluster
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.applying import FOUNDATIONS, Action, Applier, Change, settled
from kubebus_helm_template.manifests.heirs import Heir, Heirs
from kubebus_helm_template.manifests.inventory import deployed_objects, kind_name
from kubebus_helm_template.manifests.marks import Owner, Place
from kubebus_helm_template.manifests.pruning import Pruning
from kubebus_helm_template.models import Feature
from kubebus_helm_template.records.conflicts import retry_on_conflict
from kubebus_helm_template.records.ownership import Ownership
from kubebus_helm_template.wanted.objects import DesiredObject
from kubebus_helm_template.wanted.wanted import Wanted
from kubebus_runtime import Attempt, Steps

_LONGEST_ERROR = 600
_ATTEMPTS = 5


@dataclass
class ManifestSet:
    """`cluster` is None once the managed cluster is gone. Only `Local` objects are left then."""

    feature: Feature
    wanted: Wanted
    heirs: Heirs
    cluster: ManagedCluster | None
    changes: list[tuple[DesiredObject, Change]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        self.status, self.reader = status, reader = self.heirs.own, self.heirs.reader
        self._owner = Owner(status.profile, status.cluster, status.spec)
        self._objects = self.wanted.objects.get(self.feature, [])
        self._remote = [Place(reader, self.cluster.followed)] if self.cluster else []
        is_allowed = self.heirs.clusters.settings.allows_local(self._owner.profile)
        self._places = [Place(reader, None)] * is_allowed + self._remote

    def with_action(self, action: Action) -> list[str]:
        return [f"{each.key}: {each.message}".removesuffix(": ") for _, each in self.changes if each.action is action]

    async def apply(self, *, only_drift: bool) -> Steps:
        """What happens to each object is in `changes` afterwards."""
        # Before the first write, so that whatever part gets applied can be found again.
        if self.status.record_kinds(self.feature, (kind_name(each.manifest) for each in self._objects)):
            yield self.status.save()
        for place in self._places:
            yield self._apply_to(Applier(place, self._owner, only_drift), dry_run=False)
        if (cluster := self.cluster) and (losers := {each.loser for _, each in self.changes if each.loser}):
            # A conflict must not end the pass: the next one would find the objects ours, and know of no loser.
            problem = "the summary of a profile that has lost an object keeps changing"
            yield retry_on_conflict(lambda: self._tell(losers, cluster), _ATTEMPTS, problem)

    async def _tell(self, losers: set[tuple[str, str]], cluster: ManagedCluster) -> Steps:
        for other in await Ownership(cluster.scope, self.status).all():
            if (other.profile.kind, other.profile.name) in losers:
                for feature in set(other.features) - {"Helm"}:
                    other.set_state("Provisioning", feature)
                yield Attempt(other.save())

    async def predict(self) -> list[Change]:
        """What `apply` and pruning would do on the managed cluster. Makes only dry runs."""
        (place,) = self._remote
        await anext(self._apply_to(Applier(place, self._owner), dry_run=True), None)  # it has no write to yield
        predicted, self.changes = [each for _, each in self.changes], []
        pruning = await self._pruning(place)
        return predicted + [await pruning.predict(each) for each in pruning.outgoing]

    async def prunings(self, *, find_heirs: bool = True) -> list[Pruning]:
        """One for each cluster."""
        return [await self._pruning(each, find_heirs) for each in self._places if not self.wanted.is_partial]

    async def _apply_to(self, applier: Applier, *, dry_run: bool) -> Steps:
        spec, is_local = self._owner.spec, applier.place.remote is None
        objects = [each for each in self._objects if each.is_local == is_local]
        winners = _winners(await self._by_key(applier.cluster, is_local))
        await applier.relate(objects)
        stops = {Action.ERROR: not spec.continue_on_error, Action.CONFLICT: not spec.continue_on_conflict}
        for desired in sorted(objects, key=lambda each: key_of(each.manifest).group_kind not in FOUNDATIONS):
            if not dry_run and self.changes and stops.get(self.changes[-1][1].action):
                return
            manifest, changes = await settled(applier.cluster, desired.manifest), list[Change]()
            winner = winners.get(key_of(manifest), desired)
            try:
                if winner is desired and dry_run:
                    await anext(applier.apply(desired, changes.append, dry_run=True), None)
                elif winner is desired:
                    yield applier.apply(desired, changes.append, dry_run=False)
                elif winner.entry is not desired.entry and winner.entry.tier == desired.entry.tier:
                    message = f"both {winner.origin} and {desired.origin} have it; give one of them a lower tier"
                    changes.append(Change(manifest, Action.CONFLICT, message))
            except ConnectionFailed:
                raise
            except EngineError as error:
                message = self.cluster.scope.redact(str(error))[:_LONGEST_ERROR] if self.cluster else ""
                changes.append(Change(manifest, Action.ERROR, message))
                if dry_run and isinstance(error, UnknownKind):
                    changes = [Change(manifest, Action.CREATE, "the cluster does not serve its kind yet")]
            self.changes += [(desired, each) for each in changes]

    async def _pruning(self, place: Place, find_heirs: bool = True) -> Pruning:
        cluster, is_local, heirs = place.view, place.remote is None, dict[Key, Heir]()
        staying, kinds = await self._by_key(cluster, is_local), self.status.kinds(self.feature)
        deployed = await deployed_objects(cluster, self._owner, self.feature, kinds, is_local=is_local)
        outgoing = [each for each in deployed if key_of(each) not in staying]
        if outgoing and find_heirs and is_local:
            heirs = await self.heirs.on_management_cluster(cluster)
        elif outgoing and find_heirs and self.cluster:
            heirs = await self.heirs.on_managed_cluster(self.cluster.scope, cluster)
        known_absent = self.status.annotations.get(naming.ABSENT_SOURCES, "").split(",")

        def gap(live: Manifest) -> str:
            return self.wanted.gap(marks.origin_of(live), known_absent)

        return Pruning(place, self._owner, outgoing, heirs, {*staying, *heirs}, gap)

    async def _by_key(self, cluster: Cluster, is_local: bool) -> dict[Key, list[DesiredObject]]:
        """What all of the profile's features want on this cluster."""
        found: dict[Key, list[DesiredObject]] = {}
        for desired in self.wanted.all_objects:
            if desired.is_local == is_local:
                found.setdefault(key_of(await settled(cluster, desired.manifest)), []).append(desired)
        return found


def _winners(rivals: dict[Key, list[DesiredObject]]) -> dict[Key, DesiredObject]:
    """The first reference of the lowest tier wins. Within it the last copy does, as with kubectl."""
    winners = {}
    for key, copies in rivals.items():
        entry = min(copies, key=lambda each: each.entry.tier).entry
        winners[key] = [each for each in copies if each.entry is entry][-1]
    return winners
