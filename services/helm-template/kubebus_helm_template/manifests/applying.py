"""Decides what one object needs, and writes it through the engine's apply."""

import asyncio
import contextlib
import re
from dataclasses import dataclass, field
from enum import StrEnum

from kubebus_engine import (
    ApiError,
    ApplyOptions,
    Cluster,
    Conflict,
    DiffOptions,
    EngineError,
    Key,
    Manifest,
    NotFound,
    UnknownKind,
    annotation,
    apply_object,
    delete_permitted,
    drifted_fields,
    is_terminating,
    key_of,
    kind_of,
    merge_patch,
    server_diff,
    with_metadata,
)
from kubebus_helm_template.helm.crds import wait_until_established
from kubebus_helm_template.helm.drift import listed
from kubebus_helm_template.inputs.exclusions import ignore_rules
from kubebus_helm_template.inputs.objects import DesiredObject
from kubebus_helm_template.inputs.values import changed_paths
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.marks import Owner
from kubebus_runtime import CRD

FOUNDATIONS = (("", "Namespace"), (CRD.group, CRD.kind))  # other objects live in these, and go with them
_IMMUTABLE = re.compile(
    r"immutable|may not change|cannot change|updates to \w+ spec|pod updates may not", re.IGNORECASE
)
_ATTEMPTS = 5
_WAIT, _WAIT_SECONDS, _POLL_SECONDS = "1m", 60, 0.2


class Action(StrEnum):
    """In the words of a ClusterReport."""

    NONE = "No Action"
    CREATE = "Create"
    UPDATE = "Update"
    DELETE = "Delete"
    CONFLICT = "Conflict"
    ERROR = "Error"


@dataclass(frozen=True)
class Change:
    """Only the kind and the name of `identity` count. `loser` is the profile that the object is taken from."""

    identity: Manifest = field(repr=False)
    action: Action
    message: str = ""
    loser: tuple[str, str] | None = None

    @property
    def key(self) -> Key:
        return key_of(self.identity)


async def settled(cluster: Cluster, manifest: Manifest) -> Manifest:
    """With the namespace that the object has on this cluster. A kind that is not served yet counts as namespaced."""
    is_namespaced = True
    with contextlib.suppress(UnknownKind):
        is_namespaced = await cluster.is_namespaced(kind_of(manifest))
    return with_metadata(manifest, namespace=(key_of(manifest).namespace or "default") if is_namespaced else None)


@dataclass(frozen=True)
class Applier:
    """With `only_drift`, the manifests have been applied before, so only what someone has changed is put back."""

    cluster: Cluster
    owner: Owner
    only_drift: bool = False

    async def apply(self, desired: DesiredObject, *, dry_run: bool = False) -> Change:
        """Raises EngineError if the server refuses the object."""
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(Conflict):
                return await self._apply(desired, dry_run)
        return await self._apply(desired, dry_run)

    async def _apply(self, desired: DesiredObject, dry_run: bool) -> Change:
        manifest = await settled(self.cluster, desired.manifest)
        key, target = key_of(manifest), self.owner.marked(desired, manifest)
        if desired.is_local and (confined := self.owner.profile.namespace) and key.namespace != confined:
            raise EngineError(f"on the management cluster, a Profile may write only in its own namespace, {confined}")
        if self.only_drift and marks.IGNORE_DRIFT in target["metadata"]["annotations"]:
            return Change(target, Action.NONE)
        live = await self.cluster.get(kind_of(target), key.name, key.namespace)
        change = await self._decide(target, live, desired)
        if dry_run or change.action is Action.CONFLICT:
            return change
        if change.action is not Action.NONE:
            live = await self._write(desired, target, live)
        for name in desired.subresources:
            if name in manifest and merge_patch(live, {name: manifest[name]}) != live:
                live = await self.cluster.patch(target, {name: manifest[name]}, subresource=name)
        if key.group_kind == FOUNDATIONS[1] and not (self.only_drift and change.action is Action.NONE):
            await wait_until_established(self.cluster, [target], _WAIT)
        return change

    async def _decide(self, target: Manifest, live: Manifest | None, desired: DesiredObject) -> Change:
        if live is None:
            return Change(target, Action.CREATE)
        if is_terminating(live):
            raise EngineError("it is still being deleted")
        if (rival := marks.owner_of(live)) and not self.owner.is_named_by(live):
            if self.owner.outranks(live):
                return Change(target, Action.UPDATE, f"it is taken from {' '.join(rival)}", rival)
            return Change(target, Action.CONFLICT, f"{' '.join(rival)} is managing it")
        # Another hash is no reason to write. Nor is it that another cluster of this profile wants a Local object too.
        names = (marks.HASH, marks.CLUSTER) if desired.is_local else (marks.HASH,)
        kept = {name: text for name in names if (text := annotation(live, name))}
        compared, options = merge_patch(target, {"metadata": {"annotations": kept}}), self._options(target)
        try:
            if self.only_drift:
                paths = [each.name for each in await drifted_fields(self.cluster, compared, live, options.keep)]
            else:
                diff = await server_diff(self.cluster, compared, live, DiffOptions(options, options.keep))
                paths = changed_paths(diff.live, diff.predicted) or ["its content"] if diff.modified else []
        except ApiError as refusal:
            if not _must_recreate(desired, refusal):
                raise
            return Change(target, Action.UPDATE, "an immutable field changes, so it is deleted and made again")
        return (
            Change(target, Action.UPDATE, f"these fields change: {listed(paths)}")
            if paths
            else Change(target, Action.NONE)
        )

    async def _write(self, desired: DesiredObject, target: Manifest, live: Manifest | None) -> Manifest:
        if live is None:
            return await self._create(desired, target)
        try:
            return await apply_object(self.cluster, target, live, self._options(target), if_unchanged=True)
        except ApiError as refusal:
            if not _must_recreate(desired, refusal):
                raise
        await delete_permitted(self.cluster, live, None, if_unchanged=True)
        key = key_of(target)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while await self.cluster.get(kind_of(target), key.name, key.namespace):
                    await asyncio.sleep(_POLL_SECONDS)
            return await self._create(desired, target)
        raise EngineError(f"it was deleted to be made again, and is still there after {_WAIT}")

    async def _create(self, desired: DesiredObject, target: Manifest) -> Manifest:
        # The server ignores the version when it creates. If another profile was quicker, the version is a Conflict.
        target, options = with_metadata(target, resourceVersion="1"), self._options(target)
        try:
            return await apply_object(self.cluster, target, None, options)
        except NotFound:
            if desired.entry.skip_namespace_creation or not (namespace := key_of(target).namespace):
                raise
        with contextlib.suppress(Conflict):
            await self.cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        return await apply_object(self.cluster, target, None, options)

    def _options(self, target: Manifest) -> ApplyOptions:
        return ApplyOptions(keep=ignore_rules(target, "", self.owner.spec.drift_exclusions), validate=False)


def _must_recreate(desired: DesiredObject, refusal: ApiError) -> bool:
    """Only if every objection is to an immutable field, so that a typo deletes nothing."""
    is_forced = desired.entry.force or marks.FORCE in (desired.manifest["metadata"].get("annotations") or ())
    causes = [str(each.get("message")) for each in refusal.details.get("causes") or ()]
    is_immutable = refusal.status == 422 and bool(causes) and all(map(_IMMUTABLE.search, causes))
    return is_forced and is_immutable and key_of(desired.manifest).group_kind not in FOUNDATIONS
