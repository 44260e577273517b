"""Clears the way for helm, between its rendering a chart and applying it.

helm applies server-side and gives up at the first refusal. What a sync does about a refusal is done here beforehand,
by the same functions of the engine.
"""

import contextlib
import itertools
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from kubebus_engine import (
    ApiError,
    ApplyOptions,
    Cluster,
    Conflict,
    GroupKind,
    IgnoreRule,
    Key,
    Manifest,
    delete_permitted,
    dig,
    key_of,
    merge_patch,
)
from kubebus_engine.core.concurrency import concurrently
from kubebus_engine.manifests.volatile import CONFIG_DIGEST, find_volatile
from kubebus_engine.ssa.apply import apply_object, prepare_apply
from kubebus_engine.ssa.diff import writable
from kubebus_engine.ssa.holders import find_holders
from kubebus_engine.ssa.ignore import with_live_values
from kubebus_engine.ssa.takeover import take_over
from kubebus_helm_template.fields.charts import ReleaseId
from kubebus_helm_template.fields.manifests import DriftExclusion
from kubebus_helm_template.helm import objects, releases
from kubebus_helm_template.helm.objects import HELM, Located
from kubebus_helm_template.helm.releases import Release
from kubebus_helm_template.inputs.exclusions import ignore_rules
from kubebus_helm_template.wanted.desired import Desired

_ATTEMPTS = 5
_MAY_BE_KEPT = re.compile(r"kind\W+(Namespace|CustomResourceDefinition)\b|/sync-options")
_HOLD_DATA = ("PersistentVolumeClaim", "PersistentVolume", "Secret", "Namespace")
_HOLD_ADDRESSES = (GroupKind("", "Service"), GroupKind("networking.k8s.io", "Ingress"))


@dataclass(frozen=True)
class Deployment:
    """What to install or upgrade. `predecessors` are the profile's releases that go once this one is deployed."""

    desired: Desired
    release: Release | None
    exclusions: Sequence[DriftExclusion] = ()
    predecessors: Collection[ReleaseId] = ()

    @property
    def installs(self) -> bool:
        return self.release is None or self.release.needs_install

    @property
    def replaces(self) -> bool:
        return self.desired.options.upgrade_options.force and not self.installs

    def may_write(self, live: Manifest) -> bool:
        options = self.desired.options
        takes_any = (options.install_options if self.installs else options.upgrade_options).take_ownership
        return takes_any or objects.release_of(live) in (self.desired.id, *self.predecessors)

    def with_excluded_fields(self, located: Located) -> Manifest:
        """The rendered object, with the live value of each field that `driftExclusions` names."""
        if not (located.live and (rules := self.rules_for(located))):
            return located.rendered
        kept = with_live_values(writable(located.target), located.live, rules)
        return _as_rendered(kept, located)

    def rules_for(self, located: Located) -> tuple[IgnoreRule, ...]:
        return ignore_rules(located.rendered, self.desired.id.namespace, self.exclusions)


@dataclass
class Preparation:
    """For one helm run. `client` writes as helm. `repeats` are further renderings, if the chart may generate values."""

    client: Cluster
    deployment: Deployment
    repeats: Sequence[Sequence[Manifest]] = ()
    notes: list[str] = field(default_factory=list)  # on what stays although the chart has dropped it
    adopted: set[Key] = field(default_factory=set)  # what was there before this release
    _taken: dict[ReleaseId, list[Located]] = field(default_factory=dict)

    async def prepare(self, rendered: list[Manifest]) -> list[Manifest]:
        """Returns the objects for helm to apply."""
        release, rendered = self.deployment.desired.id, await self.keeping_generated(rendered)
        located = await objects.locate(self.client, [each for each in rendered if not objects.is_hook(each)], release)
        self.adopted = {each.key for each in located if each.live and objects.release_of(each.live) != release}
        await self._prune_early(located)
        prepared = iter(await concurrently(self._prepare_with_retries, located))
        return [each if objects.is_hook(each) else next(prepared) for each in rendered]

    async def keeping_generated(self, rendered: list[Manifest]) -> list[Manifest]:
        """With the live value of each field that differs between the renderings. Writes nothing."""
        desired, release = self.deployment.desired, self.deployment.release
        if not (self.repeats and release and (chart := desired.chart)):
            return rendered
        if not (volatile := find_volatile([rendered, *self.repeats], chart.values)[1]).fields:
            return rendered
        # A Secret that was deleted gets its old password back, which its users still have.
        stored = {each.key: each.target for each in await self._objects_of(desired.id)}
        # A new checksum restarts Pods. With no digest of their configuration yet, any real change has to count.
        digest = {"metadata": {"annotations": {CONFIG_DIGEST: ""} if release.fingerprint != chart.fingerprint else {}}}

        async def before(manifest: Manifest) -> Manifest | None:
            found = await objects.locate(self.client, [manifest] if volatile.paths(manifest) else [], desired.id)
            return merge_patch(digest, old) if found and (old := found[0].live or stored.get(found[0].key)) else None

        pairs = list(zip(rendered, await concurrently(before, rendered), strict=True))
        return list(itertools.starmap(volatile.among(pairs).keep, pairs))

    async def give_back(self) -> None:
        """After a failure: restores the objects that were taken from predecessors, which are still in service."""
        for predecessor, taken in self._taken.items():
            keys = {each.key for each in taken}
            for each in await self._objects_of(predecessor):
                if each.key in keys and each.live:
                    await apply_object(self.client, each.target, each.live, ApplyOptions(validate=False))

    async def _prepare_with_retries(self, located: Located) -> Manifest:
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(Conflict):
                return await self._prepare(located)
            (located,) = await objects.locate(self.client, [located.rendered], self.deployment.desired.id)
        return await self._prepare(located)

    async def _prepare(self, located: Located) -> Manifest:
        deployment, live = self.deployment, located.live
        rendered = deployment.with_excluded_fields(located)
        if live is None or not deployment.may_write(live):
            return rendered
        if (owner := objects.release_of(live)) and owner in deployment.predecessors:
            self._taken.setdefault(owner, []).append(located)
            live = await self.client.patch(live, {"metadata": objects.marks_of(deployment.desired.id)})
        if deployment.replaces:
            return rendered
        target = objects.as_applied(rendered, deployment.desired.id, located.key.namespace)
        options = ApplyOptions(keep=deployment.rules_for(located), validate=False)
        try:
            live = await take_over(self.client, live, _earlier_managers(located.live or live))
            prepared = await prepare_apply(self.client, target, live, options, manager=HELM)
        except Conflict:
            raise
        except ApiError:
            return rendered  # a hook may yet remove the cause, and otherwise helm reports it
        return rendered if prepared == target else _as_rendered(prepared, located)

    async def _prune_early(self, wanted: list[Located]) -> None:
        """Deletes the outgoing objects that helm would delete too late or never, and shields what the gate keeps."""
        deployment, keys = self.deployment, {each.key for each in wanted}
        previous, evidence = deployment.release, objects.evidence_of(deployment.desired.id, keys)
        if previous and previous.never_deployed:
            # A second install does not look at what the first one made.
            for live in _outgoing(await self._objects_of(deployment.desired.id, previous), keys):
                if live["kind"] not in _HOLD_DATA and not await objects.reason_to_keep(self.client, live, evidence):
                    await delete_permitted(self.client, live, evidence)
        elif previous and (previous.status != "deployed" or _MAY_BE_KEPT.search(previous.manifest)):
            for live in _outgoing(await self._objects_of(deployment.desired.id), keys):
                if reason := await objects.reason_to_keep(self.client, live, evidence):
                    await self.client.patch(live, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
                    self.notes.append(f"{key_of(live)} is left, because {reason}")
        # helm creates before it deletes, so a renamed Service would find its node port taken.
        arriving = [each for each in wanted if each.live is None and each.key.group_kind in _HOLD_ADDRESSES]
        for release in (deployment.desired.id, *deployment.predecessors) if arriving else ():
            leaving, proof = _outgoing(await self._objects_of(release), keys), objects.evidence_of(release, keys)
            for each in arriving:
                with contextlib.suppress(ApiError):
                    for holder in await find_holders(self.client, each.target, None, leaving):
                        if not await objects.reason_to_keep(self.client, holder, proof):
                            await delete_permitted(self.client, holder, proof)

    async def _objects_of(self, release: ReleaseId, revision: Release | None = None) -> list[Located]:
        revision = revision or await releases.last_deployed(self.client, release)
        return await objects.locate_stored(self.client, revision.manifest if revision else "", release)


def _outgoing(previous: list[Located], wanted: Collection[object]) -> list[Manifest]:
    """The live objects that the release still owns, and no longer wants."""
    gone = (each for each in previous if each.key not in wanted)
    return [
        each.live for each in gone if each.live and objects.release_of(each.live) == objects.release_of(each.target)
    ]


def _earlier_managers(live: Manifest) -> list[str]:
    """The tools that deployed this object before helm did. A field of theirs would outlast its removal from a chart."""
    entries = dig(live, "metadata", "managedFields", default=())
    earlier = ["argocd-controller"]
    if not any(entry["manager"] == HELM for entry in entries):
        earlier.append("kubectl-client-side-apply")
    # Sveltos and Flux run helm under their own names. Only helm, or a person with kubectl, writes this annotation.
    for entry in entries:
        marks = dig(entry, "fieldsV1", "f:metadata", "f:annotations", f"f:{objects.RELEASE_NAME}")
        if marks is not None and entry["manager"] != HELM and not entry["manager"].startswith("kubectl"):
            earlier.append(entry["manager"])
    return earlier


def _as_rendered(target: Manifest, located: Located) -> Manifest:
    """With the annotation by which helm remembers the object's template."""
    template = dig(located.rendered, "metadata", "annotations", objects.TEMPLATE_FILE)
    annotations = dig(target, "metadata", "annotations", default={})
    annotations = annotations if template is None else annotations | {objects.TEMPLATE_FILE: template}
    return target | {"metadata": target["metadata"] | {"annotations": annotations}}
