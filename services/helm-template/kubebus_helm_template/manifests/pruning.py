"""Lets go of the objects that a feature no longer wants: hands them over, leaves them, or deletes them."""

import contextlib
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field
from functools import partial

from kubebus_engine import Cluster, Key, Manifest, NotFound, delete_permitted, is_terminating, key_of
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.applying import FOUNDATIONS, Action, Change
from kubebus_helm_template.manifests.heirs import Heir
from kubebus_helm_template.manifests.inventory import is_in_release, kind_name
from kubebus_helm_template.manifests.marks import Owner
from kubebus_helm_template.models import ClusterSummary
from kubebus_helm_template.records.summary_status import SummaryStatus
from kubebus_runtime import Drive, Reader, Steps

_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")


@dataclass
class Pruning:
    """`staying` are the objects that the profile keeps on the cluster, and `namespaces` those of its releases."""

    reader: Reader
    owner: Owner
    remote: Cluster | None  # None for the management cluster
    heirs: dict[Key, Heir]
    staying: Collection[Key] = ()
    namespaces: Collection[str] = ()
    awaited: str | None = field(default=None, init=False)  # a hand-over that cannot happen yet

    def predict(self, live: Manifest) -> Change:
        if heir := self.heirs.get(key_of(live)):
            return Change(live, Action.NONE, f"{heir.owner.profile} would take it over")
        reason = self._reason_to_leave(live)
        return (
            Change(live, Action.NONE, f"it would be left, because {reason}") if reason else Change(live, Action.DELETE)
        )

    async def remove(self, outgoing: list[Manifest]) -> Steps:
        """Namespaces and CRDs go last."""
        for live in sorted(outgoing, key=lambda each: key_of(each).group_kind in FOUNDATIONS):
            key = key_of(live)
            if is_terminating(live):
                continue
            if heir := self.heirs.get(key):
                async for step in self._hand_over(live, heir):
                    yield step
            elif reason := self._reason_to_leave(live):
                yield self.disown(live, reason)
            elif not (self.awaited and key.group_kind in FOUNDATIONS):
                yield self._step(f"Delete {key}", partial(delete_permitted, live=live, if_unchanged=True))

    def disown(self, live: Manifest, reason: str) -> Drive:
        return self._patch(f"Leave {key_of(live)}, because {reason}", live, marks.disowned(live))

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
        yield self._patch(f"Hand {key} over to {heir.owner.profile}", live, {"metadata": patch})
        status = await self._reread(status)
        status.set_state("Provisioning", feature)
        yield status.save()

    def _reason_to_leave(self, live: Manifest) -> str | None:
        key, remaining = key_of(live), [*self.staying, *self.heirs]
        if key.group_kind == FOUNDATIONS[0]:
            if key.name in _SYSTEM_NAMESPACES:
                return "it is one of Kubernetes's own"
            if key.name in self.namespaces or any(each.namespace == key.name for each in remaining):
                return "a profile still has something in it"
        if key.group_kind == FOUNDATIONS[1]:
            plural, _, group = key.name.partition(".")
            if any(each.group == group and plural.startswith(each.kind.lower()[:-1]) for each in remaining):
                return "a profile still has objects of its kind"
        return "a Helm release has taken it over" if is_in_release(live) else None

    async def _reread(self, status: SummaryStatus) -> SummaryStatus:
        key = key_of(status.summary)
        return SummaryStatus(await self.reader.require(ClusterSummary.KIND, key.name, key.namespace))

    def _patch(self, description: str, live: Manifest, patch: Manifest) -> Drive:
        conditional = {"metadata": patch["metadata"] | {"resourceVersion": live["metadata"]["resourceVersion"]}}
        return self._step(description, lambda cluster: cluster.patch(live, conditional))

    def _step(self, description: str, write: Callable[[Cluster], Awaitable[object]]) -> Drive:
        async def run(_: Cluster, cluster: Cluster) -> None:
            with contextlib.suppress(NotFound):
                await write(cluster)

        return Drive(description, run, cluster=self.remote, manager=marks.MANAGER)
