"""An Application's finalizers, which are Argo CD's own: delete hooks before and after, and the objects between."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace

from kubebus_application.inputs.clusters import IN_CLUSTER, RegisteredCluster, UnknownCluster
from kubebus_application.models import InvalidSpec
from kubebus_application.reconcile.deployment import FIELD_MANAGER, Deployment, with_approval
from kubebus_application.reconcile.status import Draft
from kubebus_engine import (
    ApiError,
    Cause,
    Conflict,
    Deletion,
    Evidence,
    InputError,
    Manifest,
    SourceError,
    SyncState,
    dig,
    finalizers_of,
    key_of,
    kind_of,
)
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER
from kubebus_engine.core.hooks import SyncPhase, hook_phases
from kubebus_engine.core.objects import epoch
from kubebus_engine.core.wording import listed
from kubebus_runtime import (
    Attempt,
    Cascade,
    Create,
    Delete,
    Emit,
    Journal,
    On,
    Reader,
    Steps,
    Undeploy,
    cascade_of,
    is_owned_by,
    orphan_marker,
)

_HOOK_FINALIZERS = {
    phase: (f"{name}.argocd.argoproj.io", f"{name}.argocd.argoproj.io/cleanup")
    for phase, name in (
        (SyncPhase.PRE_DELETE, "pre-delete-finalizer"),
        (SyncPhase.POST_DELETE, "post-delete-finalizer"),
    )
}
_RESOURCE_FINALIZERS = tuple(RESOURCES_FINALIZER + suffix for suffix in ("", "/foreground", "/background"))
FINALIZERS = (*_RESOURCE_FINALIZERS, *(name for names in _HOOK_FINALIZERS.values() for name in names))
_MOST_NAMED = 5
# Once the orphan marker is made, this status field has the Application's creation time, which a restore changes.
# Argo CD's CRD has the field, and nothing else writes it. An annotation would be taken off by other set controllers.
_MARKED = "observedAt"
_MAY_BE_ORPHANED = (
    "nothing was deleted: this Application was deleted before its first pass, so nothing shows whether that was with "
    "--cascade=orphan; run `kubebus app delete {name} -n {namespace}` to delete its objects, "
    "or add --cascade=false to leave them"
)


def is_held(application: Manifest, *finalizers: str) -> bool:
    return any(name in finalizers for name in finalizers_of(application))


def follow_delete_hooks(draft: Draft, manifests: Sequence[Manifest]) -> None:
    """An Application has a hook finalizer for as long as it renders such a hook."""
    phases = {phase for each in manifests for phase in hook_phases(each)}
    for phase, names in _HOOK_FINALIZERS.items():
        draft.set_finalizers(add=names if phase in phases else (), remove=() if phase in phases else names)


async def ensure_orphan_marker(draft: Draft, reader: Reader) -> Steps:
    """It lets a later pass see `--cascade=orphan`, which shows on the Application itself only for a moment.

    One with no finalizer gets it too, because people add the finalizer just before they delete. The draft is saved by
    compare-and-set, so its record proves that the marker came before any deletion.
    """
    if reader.is_preview or (_is_marked(draft) and not is_held(draft.manifest, *FINALIZERS)):
        return
    is_new = not draft.status  # which saves it a read
    draft.put(_MARKED, _created(draft))
    if is_new or not await _marker(draft.manifest, reader):
        with contextlib.suppress(Conflict):  # an earlier pass has made it
            yield Attempt(On(None, Create(orphan_marker(draft.manifest))))


async def read_cascade(draft: Draft, reader: Reader) -> Cascade:
    """How the Application was deleted. A foreground deletion shows only for a moment too, so the draft records it."""
    cascade = cascade_of(draft.manifest, await _marker(draft.manifest, reader), came_first=_is_marked(draft))
    if cascade is Cascade.DELETE:
        draft.put(_MARKED, _created(draft))
    return cascade


def _is_marked(draft: Draft) -> bool:
    return bool(draft.status.get(_MARKED) == _created(draft))


def _created(draft: Draft) -> object:
    return dig(draft.manifest, "metadata", "creationTimestamp", default="1970-01-01T00:00:00Z")  # a file has none


async def release(draft: Draft, reader: Reader) -> Steps:
    """Lets the Application go, and leaves its objects."""
    marker = await _marker(draft.manifest, reader)
    draft.set_finalizers(remove=FINALIZERS)
    yield draft.save()
    if marker and not is_owned_by(marker, draft.manifest):
        yield Delete(marker, Evidence.naming(marker, Cause.SPENT))


async def without_cluster(draft: Draft, error: Exception) -> Steps:
    """For a deleted Application whose project or cluster is not to be had."""
    owners = dig(draft.manifest, "metadata", "ownerReferences", default=())
    if isinstance(error, UnknownCluster) and any(each["kind"] == "ApplicationSet" for each in owners):
        # A set drops the Applications of a cluster whose Secret goes. Were they held, its return would delete them.
        yield Emit("ResourcesKept", f"its objects stay in their cluster: {error}", warning=True)
        draft.set_finalizers(remove=FINALIZERS)
    else:
        advice = "mend that, or remove the Application's finalizers to leave its objects where they are"
        draft.set_conditions({"DeletionError": [f"nothing was deleted: {error}; {advice}"]})


async def undeploy(deployment: Deployment, draft: Draft, report: Deletion, reader: Reader) -> Steps:
    """One step. Afterwards `report` says what it waits for, or what went wrong."""
    application, setup = draft.manifest, deployment.setup
    report.hooks_due = {phase for phase, names in _HOOK_FINALIZERS.items() if is_held(application, names[0])}
    since, deletes = application["metadata"]["deletionTimestamp"], is_held(application, *_RESOURCE_FINALIZERS)

    async def save(upcoming: Sequence[Manifest]) -> Steps:
        draft.list_upcoming(upcoming)
        for phase in _HOOK_FINALIZERS.keys() - report.hooks_due:
            draft.set_finalizers(remove=_HOOK_FINALIZERS[phase])
        if is_held(draft.manifest, *FINALIZERS):
            yield draft.save()

    try:
        if deletes:
            found, report.warnings = await deployment.find_by_marks(since=epoch(since))
            draft.list_objects(found)
        options = setup.sync_options()
        propagation = "background" if is_held(application, f"{RESOURCES_FINALIZER}/background") else "foreground"
        settings = {**options.settings, "PrunePropagationPolicy": propagation}
        options = replace(options, timeout=math.inf, wave_delay=0, settings=settings)
        # An Application can be among its own objects.
        app = replace(
            setup.app, is_managed=lambda entry: deletes and entry.key != setup.key and setup.app.manages(entry)
        )
        state = SyncState("deleted", started=int(epoch(since)), id=application["metadata"]["uid"][:12])
        journal = Journal(state, deployment.objects, save)
        manifests = await _manifests(deployment, report)
        is_in_doubt = await read_cascade(draft, reader) is Cascade.UNKNOWN
        if is_in_doubt and (report.hooks_due or await _has_objects(deployment, manifests)):
            raise InvalidSpec(_MAY_BE_ORPHANED.format(name=setup.key.name, namespace=setup.key.namespace))
        options = with_approval(options, application, since)
        yield Undeploy(manifests, app, options, report, journal, cluster=deployment.remote, manager=FIELD_MANAGER)
        if journal.error:
            raise journal.error
    except (InvalidSpec, InputError, ApiError) as error:
        report.errors.append(str(error))
    draft.set_conditions({"DeletionError": ["; ".join(report.errors)] * bool(report.errors)})
    if report.complete:
        left = [f"{key} stays: {reason}" for key, reason in report.kept.items()] if deletes else []
        left += [f"more may stay: {warning}" for warning in report.warnings[:1]]
        if left:
            yield Emit("ResourcesKept", listed(left, _MOST_NAMED, "; "), warning=True)
        draft.set_finalizers(remove=FINALIZERS)


def left_by_move(draft: Draft, cluster: RegisteredCluster) -> Emit | None:
    """A new destination may be a typo, so, as in Argo CD, nothing is deleted in the cluster that it had before."""
    before = dig(draft.status, "sync", "comparedTo", "destination", default={})
    name, server = before.get("name", ""), before.get("server", "").rstrip("/")
    is_same = (
        name == cluster.name or (name == IN_CLUSTER.text("name") and cluster.is_ours)
        if name
        else server == cluster.server
    )
    if is_same or not (name or server) or not (count := len(draft.status.get("resources", ()))):
        return None
    advice = "to delete them, point it back and delete it"
    return Emit(
        "ResourcesKept",
        f"it has moved, and its {count} objects stay in the cluster {name or server}; {advice}",
        warning=True,
    )


async def _manifests(deployment: Deployment, report: Deletion) -> list[Manifest]:
    """They supply the hooks. They also name objects that a search with gaps may have missed."""
    if not (report.hooks_due or report.warnings):
        return []
    try:
        rendered = await deployment.render_spec()
        await deployment.compare(rendered)  # reads each of them
    except (InvalidSpec, SourceError) as error:
        if report.hooks_due:
            raise InvalidSpec(f"its delete hooks cannot be rendered: {error}") from None
        if not deployment.inventory:
            problem = f"its objects cannot be found, from its source ({error}) or by their marks"
            raise InvalidSpec(f"{problem} ({report.warnings[0]})") from None
        return []
    return await deployment.targets(rendered)


async def _has_objects(deployment: Deployment, manifests: Sequence[Manifest]) -> bool:
    """`manifests` are there only if the search by marks had gaps."""
    if deployment.inventory or not manifests:
        return bool(deployment.inventory)
    return any(pair.live for pair in (await deployment.compare(await deployment.render_spec())).pairs)


async def _marker(application: Manifest, reader: Reader) -> Manifest | None:
    marker = orphan_marker(application)
    return await reader.get(kind_of(marker), key_of(marker).name)
