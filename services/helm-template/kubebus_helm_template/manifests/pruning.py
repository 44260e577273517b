"""Lets go of the objects that a feature no longer wants: hands them over, leaves them, or deletes them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from kubebus_engine import Cause, Evidence, Key, Manifest, annotation, is_terminating, key_of
from kubebus_helm_template.helm.objects import reason_to_keep
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.applying import FOUNDATIONS, Action, Change
from kubebus_helm_template.manifests.heirs import Heir
from kubebus_helm_template.manifests.inventory import is_in_release, kind_name
from kubebus_helm_template.manifests.marks import Owner, Place
from kubebus_helm_template.models import NAMESPACE, ClusterSummary
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_helm_template.wording import warning
from kubebus_runtime import Delete, Outcome, Patch, Steps


@dataclass
class Pruning:
    """On one cluster. `wanted` is what any profile keeps there, and `gap` says why an object may be wanted too."""

    place: Place
    owner: Owner
    outgoing: list[Manifest]
    heirs: dict[Key, Heir]
    wanted: Collection[Key]
    gap: Callable[[Manifest], str]
    awaited: str | None = field(default=None, init=False)  # a hand-over that cannot happen yet
    doubt: str | None = field(default=None, init=False)  # why an object stays for now

    async def predict(self, live: Manifest) -> Change:
        if heir := self.heirs.get(key_of(live)):
            return Change(live, Action.NONE, f"{heir.owner.profile} would take it over")
        if reason := self.gap(live) or await self._reason_to_leave(live):
            return Change(live, Action.NONE, f"it would be left, because {reason}")
        return Change(live, Action.DELETE)

    async def remove(self, *, foundations: bool) -> Steps:
        """Namespaces and CRDs go last, and without `foundations` not yet."""
        left = []
        for live in sorted(self.outgoing, key=lambda each: key_of(each).group_kind in FOUNDATIONS):
            key = key_of(live)
            must_wait = key.group_kind in FOUNDATIONS and (self.awaited or self.doubt or not foundations)
            if must_wait or is_terminating(live):
                continue
            if gap := self.gap(live):
                self.doubt = self.doubt or f"{key} is not pruned, because {gap}"
            elif heir := self.heirs.get(key):
                yield self._hand_over(live, heir)
            elif reason := await self._reason_to_leave(live):
                left.append(f"{key} is left, because {reason}")
                yield self.place.on(Patch(live, marks.disowned(live), shown=False))
            else:
                yield self.place.on(Delete(live, self._evidence))
        yield Outcome(warning("ObjectsLeft", left))

    def leave(self) -> Outcome:
        return Outcome([self.place.on(Patch(live, marks.disowned(live), shown=False)) for live in self.outgoing])

    @property
    def _evidence(self) -> Evidence:
        def is_ours(live: Manifest) -> bool:  # what may still be wanted must not go with its Namespace either
            return self.owner.has_deployed(live, is_local=self.place.remote is None) and not self.gap(live)

        return Evidence(Cause.DROPPED, is_ours, self.wanted)

    async def _reason_to_leave(self, live: Manifest) -> str | None:
        if is_in_release(live):
            return "a Helm release has taken it over"
        if key_of(live).group_kind == NAMESPACE.group_kind and not annotation(live, marks.CREATED):
            return "nothing shows that this profile made it"
        return await reason_to_keep(self.place.view, live, self._evidence)

    async def _hand_over(self, live: Manifest, heir: Heir) -> Steps:
        key, feature = key_of(live), heir.desired.feature
        if heir.status is None:
            # A summary that is deleted under a profile that still wants the object is made again, and adopts it.
            if heir.owner.profile != self.owner.profile:
                self.awaited = f"waiting for {heir.owner.profile} to take over {key}"
            return
        # The heir records the kind first, so that the object is in somebody's inventory at every moment.
        status = await self._reread(heir.status)
        status.record_kinds(feature, [kind_name(heir.manifest)])
        yield status.save()
        changes = heir.owner.marks(heir.desired)["metadata"]
        patch = marks.disowned(live)["metadata"]
        patch |= {section: patch[section] | changes[section] for section in changes}
        yield self.place.on(Patch(live, {"metadata": patch}, shown=False))
        status = await self._reread(status)
        status.set_state("Provisioning", feature)
        yield status.save()

    async def _reread(self, status: SummaryStatus) -> SummaryStatus:
        key = key_of(status.summary)
        return SummaryStatus(await self.place.reader.require(ClusterSummary.KIND, key.name, key.namespace))
