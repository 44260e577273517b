"""Decides what one object needs, and writes it through the engine's apply."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from enum import StrEnum

from kubebus_engine import (
    ApiError,
    ApplyOptions,
    Cause,
    Cluster,
    Conflict,
    EngineError,
    Evidence,
    Key,
    Manifest,
    UnknownKind,
    annotation,
    dig,
    is_terminating,
    key_of,
    kind_of,
    merge_patch,
    with_metadata,
)
from kubebus_engine.client.protocol import read_live
from kubebus_engine.core.secrets import is_secret
from kubebus_engine.core.wording import listed
from kubebus_engine.manifests.volatile import Volatile
from kubebus_engine.ssa.deletion import judge_deletion
from kubebus_engine.ssa.diff import DiffOptions, server_diff
from kubebus_engine.ssa.drift import drifted_fields
from kubebus_helm_template.clusters.naming import IGNORE_DRIFT
from kubebus_helm_template.helm.crds import wait_until_established
from kubebus_helm_template.inputs.exclusions import ignore_rules
from kubebus_helm_template.inputs.values import changed_paths
from kubebus_helm_template.manifests import marks
from kubebus_helm_template.manifests.marks import Owner, Place
from kubebus_helm_template.models import NAMESPACE
from kubebus_helm_template.wanted.objects import DesiredObject
from kubebus_runtime import CRD, Attempt, Create, Delete, Patch, Put, Steps

FOUNDATIONS = (NAMESPACE.group_kind, CRD.group_kind)  # other objects live in these, and go with them
_IMMUTABLE = re.compile(
    r"immutable|may not change|cannot change|updates to \w+ spec|pod updates may not", re.IGNORECASE
)
_ATTEMPTS = 5
_WAIT_SECONDS, _POLL_SECONDS = 60, 0.2
_RECREATED = "an immutable field changes, so it is deleted and made again"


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
    """`identity` is the object as it is to be, or was. `loser` is the profile that the object is taken from."""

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


@dataclass
class Applier:
    """With `only_drift`, the manifests have been applied before, so only what someone has changed is put back."""

    place: Place
    owner: Owner
    only_drift: bool = False

    def __post_init__(self) -> None:
        self.cluster = self.place.view

    async def relate(self, objects: list[DesiredObject]) -> None:
        """Call it first. Generated values belong together, such as a password and a new copy of it."""
        pairs = []
        for desired in (each for each in objects if each.volatile.paths(each.manifest)):
            with contextlib.suppress(UnknownKind):
                manifest = await settled(self.cluster, desired.manifest)
                pairs.append((manifest, await read_live(self.cluster, manifest)))
        self._volatile = objects[0].volatile.among(pairs) if pairs else Volatile()

    async def apply(self, desired: DesiredObject, report: Callable[[Change], object], *, dry_run: bool) -> Steps:
        """Raises EngineError if the object is refused."""
        for attempts_left in reversed(range(_ATTEMPTS)):
            try:
                change, live = await self._plan(desired)
                if not (dry_run or change.action is Action.CONFLICT):
                    yield self._write(desired, change, live)
            except Conflict:
                if not attempts_left:
                    raise
            else:
                report(change)
                return

    async def _plan(self, desired: DesiredObject) -> tuple[Change, Manifest | None]:
        # What a preview deploys is printed. Whoever prints it masks the Secrets, but knows of no copies.
        is_preview = self.place.reader.is_preview
        is_masked = is_preview and not is_secret(desired.manifest) and desired.shown != desired.manifest
        manifest = await settled(self.cluster, desired.shown if is_masked else desired.manifest)
        key, volatile = key_of(manifest), self._volatile
        if desired.is_local and (confined := self.owner.profile.namespace) and key.namespace != confined:
            raise EngineError(f"on the management cluster, a Profile may write only in its own namespace, {confined}")
        annotations = {*dig(manifest, "metadata", "annotations", default=()), *self.owner.spec.extra_annotations}
        if self.only_drift and IGNORE_DRIFT in annotations:
            return Change(manifest, Action.NONE), None
        live = await read_live(self.cluster, manifest)
        if is_masked and live and desired.is_local:
            return Change(manifest, Action.NONE), None  # a diff would show the live value beside the mask
        if not is_masked:
            manifest = volatile.hide(manifest) if is_preview and not live else volatile.keep(manifest, live)
        target = self.owner.marked(desired, manifest, with_hash=not is_preview)
        if key.group_kind == NAMESPACE.group_kind and (live is None or annotation(live, marks.CREATED)):
            target = merge_patch(target, {"metadata": {"annotations": {marks.CREATED: "true"}}})
        return await self._decide(target, live, desired), live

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
            if kept_by_gate := await judge_deletion(self.cluster, live, _recreation(target, live)):
                raise EngineError(f"an immutable field changes, and it is not deleted: {kept_by_gate.reason}") from None
            return Change(target, Action.UPDATE, _RECREATED)
        if paths:
            return Change(target, Action.UPDATE, f"these fields change: {listed(paths)}")
        return Change(target, Action.NONE)

    async def _write(self, desired: DesiredObject, change: Change, live: Manifest | None) -> Steps:
        target, on = change.identity, self.place.on
        if live and change.message == _RECREATED:
            if (yield Attempt(on(Delete(live, _recreation(target, live))))):
                await self._wait_until_gone(live)
            live = None
        if change.action is not Action.NONE:
            try:
                live = yield (put := Attempt(on(Put(target, live, self._options(target)))))
            except ApiError as refusal:
                if live or desired.entry.skip_namespace_creation or not refusal.missing_namespace:
                    raise
                with contextlib.suppress(Conflict):  # another profile was quicker
                    yield Attempt(on(Create(NAMESPACE.manifest(refusal.missing_namespace))))
                live = yield put
        for name in desired.subresources:
            if live and name in desired.manifest and merge_patch(live, part := {name: desired.manifest[name]}) != live:
                live = yield Attempt(on(Patch(live, part, name, shown=False)))
        if change.key.group_kind == CRD.group_kind and not (self.only_drift and change.action is Action.NONE):
            await wait_until_established(self.cluster, [target], f"{_WAIT_SECONDS}s")

    async def _wait_until_gone(self, live: Manifest) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_SECONDS):
                while await read_live(self.cluster, live):
                    await asyncio.sleep(_POLL_SECONDS)
            return
        raise EngineError(f"it was deleted to be made again, and is still there after {_WAIT_SECONDS} s")

    def _options(self, target: Manifest) -> ApplyOptions:
        return ApplyOptions(keep=ignore_rules(target, "", self.owner.spec.drift_exclusions), validate=False)


def _must_recreate(desired: DesiredObject, refusal: ApiError) -> bool:
    """Only if every objection is to an immutable field, so that a typo deletes nothing."""
    is_forced = desired.entry.force or marks.FORCE in (desired.manifest["metadata"].get("annotations") or ())
    causes = [str(each.get("message")) for each in refusal.details.get("causes") or ()]
    is_immutable = refusal.status == 422 and bool(causes) and all(map(_IMMUTABLE.search, causes))
    return is_forced and is_immutable


def _recreation(target: Manifest, live: Manifest) -> Evidence:
    """`force` on an entry covers many objects. Only the annotation on a claim itself gives up its data."""
    with_data = marks.FORCE in target["metadata"]["annotations"]
    return replace(Evidence.naming(live, Cause.RECREATED, with_data=with_data), successor=target)
