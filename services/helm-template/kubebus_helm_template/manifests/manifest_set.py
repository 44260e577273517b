"""One feature's plain manifests, on the managed cluster and on the management cluster: the writes and their order."""

from dataclasses import dataclass, field

from kubebus_engine import Cluster, ConnectionFailed, EngineError, Key, Manifest, UnknownKind, key_of
from kubebus_helm_template.clusters import naming
from kubebus_helm_template.inputs.objects import DesiredObject
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.inputs.wanted import Wanted
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.applying import FOUNDATIONS, Action, Applier, Change, settled
from kubebus_helm_template.manifests.heirs import Heir, Heirs
from kubebus_helm_template.manifests.inventory import deployed_objects, kind_name
from kubebus_helm_template.manifests.marks import Owner
from kubebus_helm_template.manifests.pruning import Pruning
from kubebus_helm_template.models import Feature
from kubebus_helm_template.records.ownership import Ownership
from kubebus_runtime import Drive, Steps

_LONGEST_ERROR = 600
_Outgoing = tuple[Pruning, list[Manifest]]


@dataclass
class ManifestSet:
    """`scope` and `remote` are None once the managed cluster is gone. Only `Local` objects are left then."""

    feature: Feature
    wanted: Wanted
    heirs: Heirs
    scope: Scope | None
    remote: Cluster | None
    includes_local: bool
    changes: list[tuple[DesiredObject, Change]] = field(default_factory=list, init=False)
    awaited: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.status = status = self.heirs.own
        self._owner = Owner(naming.profile_of(status.summary), naming.cluster_of(status.summary), status.spec)
        self._objects = self.wanted.objects.get(self.feature, [])

    def with_action(self, action: Action) -> list[str]:
        return [f"{each.key}: {each.message}".removesuffix(": ") for _, each in self.changes if each.action is action]

    async def apply(self, *, only_drift: bool) -> Steps:
        """What happens to each object is in `changes` afterwards."""
        # Before the first write, so that whatever part gets applied can be found again.
        if self.status.record_kinds(self.feature, (kind_name(each.manifest) for each in self._objects)):
            yield self.status.save()

        async def run(own: Cluster, remote: Cluster) -> None:
            for is_local, cluster in ((True, own.as_manager(marks.MANAGER)), (False, remote)):
                await self._apply_to(cluster, is_local=is_local, only_drift=only_drift)

        if self._objects:
            description = f"Apply {len(self._objects)} objects for {self._owner.cluster}"
            yield Drive(description, run, cluster=self.remote, manager=marks.MANAGER)
        losers = {each.loser for _, each in self.changes if each.loser}
        for other in await Ownership(self.scope, self.status).all() if losers and self.scope else ():
            if (profile := naming.profile_of(other.summary)) and (profile.kind, profile.name) in losers:
                for feature in set(other.features) - {"Helm"}:
                    other.set_state("Provisioning", feature)
                yield other.save()

    async def predict(self) -> list[Change]:
        """What `apply` and `prune` would do on the managed cluster. Makes only dry runs."""
        if self.remote is None:
            return []
        self.changes.clear()
        cluster = self.remote.as_manager(marks.MANAGER)
        await self._apply_to(cluster, is_local=False, dry_run=True)
        pruning, outgoing = await self._outgoing(cluster, is_local=False)
        predicted, self.changes = [each for _, each in self.changes], []
        return predicted + list(map(pruning.predict, outgoing))

    async def prune(self, *, foundations: bool = True) -> Steps:
        """Without `foundations`, Namespaces and CRDs stay for now."""
        found: list[_Outgoing] = []
        yield self._survey(found)
        for pruning, outgoing in found:
            if outgoing and (unread := self.wanted.problems.keys() - {"Helm"}):
                self.awaited = f"{key_of(outgoing[0])} stays until {min(unread)} can be read, which may want it"
                continue
            outgoing = [each for each in outgoing if foundations or key_of(each).group_kind not in FOUNDATIONS]
            async for step in pruning.remove(outgoing):
                yield step
            self.awaited = self.awaited or pruning.awaited

    async def leave(self) -> Steps:
        found: list[_Outgoing] = []
        yield self._survey(found, find_heirs=False)
        for pruning, outgoing in found:
            for live in outgoing:
                yield pruning.disown(live, "stopMatchingBehavior is LeavePolicies")

    async def remaining(self) -> list[Manifest]:
        """On the managed cluster."""
        return (await self._outgoing(self.remote, is_local=False, find_heirs=False))[1] if self.remote else []

    async def _apply_to(
        self, cluster: Cluster, *, is_local: bool, only_drift: bool = False, dry_run: bool = False
    ) -> None:
        applier, spec = Applier(cluster, self._owner, only_drift), self._owner.spec
        objects = [each for each in self._objects if each.is_local == is_local]
        winners = _winners(await self._by_key(cluster, is_local))
        for desired in sorted(objects, key=lambda each: key_of(each.manifest).group_kind not in FOUNDATIONS):
            stops = {Action.ERROR: not spec.continue_on_error, Action.CONFLICT: not spec.continue_on_conflict}
            if not dry_run and self.changes and stops.get(self.changes[-1][1].action):
                return
            manifest = await settled(cluster, desired.manifest)
            winner = winners.get(key_of(manifest), desired)
            if winner is desired:
                self.changes.append((desired, await self._attempt(applier, desired, manifest, dry_run)))
            elif winner.entry is not desired.entry and winner.entry.tier == desired.entry.tier:
                message = f"both {winner.origin} and {desired.origin} have it; give one of them a lower tier"
                self.changes.append((desired, Change(manifest, Action.CONFLICT, message)))

    async def _attempt(self, applier: Applier, desired: DesiredObject, manifest: Manifest, dry_run: bool) -> Change:
        try:
            return await applier.apply(desired, dry_run=dry_run)
        except ConnectionFailed:
            raise
        except EngineError as error:
            if dry_run and isinstance(error, UnknownKind):
                return Change(manifest, Action.CREATE, "the cluster does not serve its kind yet")
            message = self.scope.redact(str(error)) if self.scope else ""
            return Change(manifest, Action.ERROR, message[:_LONGEST_ERROR])

    def _survey(self, found: list[_Outgoing], *, find_heirs: bool = True) -> Drive:
        """Only a Drive can read the management cluster as the engine does. It leaves its findings in `found`."""

        async def run(own: Cluster, _: Cluster) -> None:
            if self.includes_local:
                found.append(await self._outgoing(own, is_local=True, find_heirs=find_heirs))
            if self.remote:
                found.append(await self._outgoing(self.remote, is_local=False, find_heirs=find_heirs))

        return Drive(f"Look for objects to prune for {self._owner.cluster}", run)

    async def _outgoing(self, cluster: Cluster, *, is_local: bool, find_heirs: bool = True) -> _Outgoing:
        staying = await self._by_key(cluster, is_local)
        kinds = self.status.kinds(self.feature)
        deployed = await deployed_objects(cluster, self._owner, self.feature, kinds, is_local=is_local)
        outgoing = [each for each in deployed if key_of(each) not in staying]
        heirs: dict[Key, Heir] = {}
        namespaces: list[str] = []
        if outgoing and find_heirs and is_local:
            heirs = await self.heirs.on_management_cluster(cluster)
        elif outgoing and find_heirs and self.scope:
            heirs = await self.heirs.on_managed_cluster(self.scope, cluster)
            summaries = [self.status, *await Ownership(self.scope, self.status).all()]
            namespaces = [release.namespace for each in summaries for release in each.entries]
            namespaces += [each.id.namespace for each in self.wanted.releases]
        pruning = Pruning(self.heirs.reader, self._owner, None if is_local else cluster, heirs, staying, namespaces)
        return pruning, outgoing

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
