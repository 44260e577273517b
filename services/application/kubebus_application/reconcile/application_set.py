"""An ApplicationSet's pass. Its status lists its Applications before they are made, so that none is forgotten."""

import time
from functools import partial

from kubebus_application.inputs.home import has_only_files
from kubebus_application.inputs.parameters import NAME
from kubebus_application.models import PREFIX, Application, ApplicationSet, InvalidSpec
from kubebus_application.reconcile.deployment import entry_for
from kubebus_application.replica import Replica
from kubebus_application.sets.plan import PROVEN_SELECTORS, Plan, name_of, read_applications
from kubebus_application.sets.surroundings import Surroundings
from kubebus_engine import Manifest, SourceError, annotation, dig, finalizers_of, is_terminating, key_of
from kubebus_engine.core.argo_cd import RESOURCES_FINALIZER
from kubebus_engine.core.objects import epoch
from kubebus_engine.core.wording import counted
from kubebus_runtime import (
    Attempt,
    Condition,
    Delete,
    Emit,
    Halt,
    Outcome,
    Patch,
    Reader,
    State,
    Steps,
    Update,
    is_owned_by,
    timestamp,
)

_REFRESH = f"{PREFIX}application-set-refresh"
_RETRY_SECONDS = 30.0
_NEW_SECONDS = 60.0
_MOST_NAMED = 5


async def reconcile(_: ApplicationSet, reader: Reader, *, replica: Replica) -> Steps:
    manifest, settings, surroundings = reader.root_manifest, replica.settings, Surroundings(replica, reader)
    await replica.require_no_argo_cd(reader)
    known = await _known_applications(reader)
    try:
        options = await surroundings.options()
        if options.dry_run:
            mend = f"remove applicationsetcontroller.dryrun from {NAME}, or --dry-run from the set controller"
            raise Halt(Condition(State.PAUSED, "DryRun", f"no set changes anything; {mend}"))
        policy = options.policy_of(manifest)
        if is_terminating(manifest):
            applications = await read_applications(reader, known)
            yield _release(manifest, applications, may_delete=policy in ("sync", "create-delete"))
            return
        plan = Plan(surroundings, known, policy)
        longest_age = min(settings.poll_seconds, max(0, time.time() - reader.pushed_at))
        await plan.make(max_age=0 if annotation(manifest, _REFRESH) else longest_age)
        if plan.findings.polls and (plan.writes or (plan.strays and not plan.evidence.gaps)):
            await plan.make(max_age=0)  # another replica may have acted on a later commit than this one knows
    except (InvalidSpec, SourceError) as error:
        yield _status(reader, conditions=_conditions(manifest, str(error), generated=False))
        yield _annotated(reader, {_REFRESH: ""})
        retry = min(_RETRY_SECONDS, settings.poll_seconds)
        yield Outcome((), Condition.stalled("ErrorOccurred", str(error)), requeue_after=retry)
        return
    recorded = _recorded(manifest)
    if new := sorted({*map(name_of, plan.writes)} - {*recorded}):
        names = sorted({*known, *new})
        yield _status(reader, resources=[_resource(reader, name, plan.live.get(name)) for name in names])
    for application in plan.writes:
        yield Attempt(Update(application), partial(plan.refuse, name_of(application)))
    yield _delete_strays(plan, reader)
    live = await read_applications(reader, [*plan.live, *new])
    own = {name: each for name, each in live.items() if is_owned_by(each, manifest)}
    problem = _summary(plan)
    resources = [_resource(reader, name, each) for name, each in sorted(own.items())]
    yield _status(
        reader, resources=resources or None, resourcesCount=len(own) or None, conditions=_conditions(manifest, problem)
    )
    yield _annotated(reader, {_REFRESH: "", PROVEN_SELECTORS: plan.proven_selectors})
    ready = Condition.ready(f"it has {counted(len(own), 'Application')}")
    yield Outcome(
        (),
        Condition.stalled("ErrorOccurred", problem) if problem else ready,
        requeue_after=min(plan.findings.polls, default=None),
        children=list(map(key_of, own.values())),
        notes=list(dict.fromkeys([*plan.findings.notes, *plan.findings.complaints])) if has_only_files(reader) else (),
    )


def _recorded(manifest: Manifest) -> list[str]:
    return [each["name"] for each in dig(manifest, "status", "resources", default=())]


async def _known_applications(reader: Reader) -> list[str]:
    """Those in status. Where status was lost, or Argo CD has cut its list short, their owner references tell."""
    manifest = reader.root_manifest
    recorded, created = _recorded(manifest), dig(manifest, "metadata", "creationTimestamp")
    was_lost = not manifest.get("status") and not reader.is_preview and time.time() - epoch(created) > _NEW_SECONDS
    if was_lost or dig(manifest, "status", "resourcesCount", default=0) > len(recorded):
        return [name_of(each) for each in await reader.list(Application.KIND) if is_owned_by(each, manifest)]
    return recorded


async def _delete_strays(plan: Plan, reader: Reader) -> Steps:
    evidence = plan.evidence
    for stray in () if evidence.gaps else plan.strays:
        name, doomed = name_of(stray), stray
        if objection := evidence.objection(stray):
            plan.kept[name] = objection.reason
            continue
        others = [each for each in finalizers_of(stray) if "finalizer.argocd.argoproj.io" not in each]
        if others != finalizers_of(stray) and await plan.has_lost_its_cluster(stray):
            # Otherwise it would wait for the cluster, and delete its workloads the moment that the Secret is restored.
            yield Patch(stray, {"metadata": {"finalizers": others}}, shown=False)
            yield Emit("WorkloadsKept", f"the cluster of Application {name} is no longer registered; its objects stay")
            doomed = await reader.require(Application.KIND, name)
        yield Attempt(Delete(doomed, evidence), partial(plan.kept.__setitem__, name))


def _summary(plan: Plan) -> str:
    problems, gaps = plan.problems[:_MOST_NAMED], plan.evidence.gaps
    if more := len(plan.problems) - len(problems):
        problems.append(f"and {more} more")
    if gaps and plan.strays:
        names = ", ".join(map(name_of, plan.strays[:_MOST_NAMED])) + " and others" * (len(plan.strays) > _MOST_NAMED)
        problems = [*(problems or gaps[:_MOST_NAMED]), f"so nothing is deleted: mend that, or delete {names} yourself"]
    problems += [f"Application {name} stays: {why}" for name, why in list(plan.kept.items())[:_MOST_NAMED]]
    return "; ".join(problems)


def _release(manifest: Manifest, applications: dict[str, Manifest], *, may_delete: bool) -> Outcome:
    """The garbage collector deletes a set's Applications. With this finalizer, a policy can spare them."""
    patches = []
    if RESOURCES_FINALIZER in finalizers_of(manifest):
        for each in () if may_delete else applications.values():
            owners = dig(each, "metadata", "ownerReferences", default=())
            others = [owner for owner in owners if owner["uid"] != manifest["metadata"]["uid"]]
            patches.append(Patch(each, {"metadata": {"ownerReferences": others or None}}, shown=False))
        others = [name for name in finalizers_of(manifest) if name != RESOURCES_FINALIZER]
        patches.append(Patch(manifest, {"metadata": {"finalizers": others}}, shown=False))
    return Outcome(patches, Condition.progressing("Deleting", "its Applications go first"))


def _conditions(manifest: Manifest, error: str, *, generated: bool = True) -> list[Manifest]:
    """With Argo CD's types and reasons."""
    fine = "all Applications have been generated"
    reason = "ApplicationValidationError" if generated else "ApplicationGenerationFromParamsError"
    wanted = {
        "ErrorOccurred": (bool(error), reason if error else "ApplicationSetUpToDate", error or fine),
        "ParametersGenerated": (True, "ParametersGenerated", "") if generated else (False, "ErrorOccurred", error),
        "ResourcesUpToDate": (not error, "ErrorOccurred" if error else "ApplicationSetUpToDate", error or fine),
    }
    since = {
        (each["type"], each["status"]): each.get("lastTransitionTime")
        for each in dig(manifest, "status", "conditions", default=())
    }
    return [
        {"type": name, "status": str(is_true), "reason": reason, "message": message[:4000]}
        | {"lastTransitionTime": since.get((name, str(is_true))) or timestamp()}
        for name, (is_true, reason, message) in wanted.items()
    ]


def _resource(reader: Reader, name: str, live: Manifest | None) -> Manifest:
    sync, health = dig(live, "status", "sync", "status"), dig(live, "status", "health", "status")
    entry = entry_for(Application.KIND.key(name, reader.root.namespace), Application.KIND)
    return entry | ({"status": sync} if sync else {}) | ({"health": {"status": health}} if health else {})


def _status(reader: Reader, **fields: object) -> Patch:
    return Patch(reader.root_manifest, {"status": fields}, "status")


def _annotated(reader: Reader, wanted: dict[str, str]) -> Outcome:
    """An empty text removes the annotation."""
    manifest = reader.root_manifest
    changes = {name: text or None for name, text in wanted.items() if annotation(manifest, name) != text}
    return Outcome([Patch(manifest, {"metadata": {"annotations": changes}}, shown=False)] if changes else [])
