"""An ApplicationSet's pass. Its status lists its Applications before they are made, and only those can be deleted."""

from collections.abc import Sequence
from functools import partial

from kubebus_application.inputs.clusters import RegisteredCluster, find_cluster, registered_clusters
from kubebus_application.inputs.config import read_config
from kubebus_application.inputs.secrets import read_secrets
from kubebus_application.models import (
    PREFIX,
    RESOURCES_FINALIZER,
    Application,
    ApplicationSet,
    ApplicationSetSpec,
    ApplicationSpec,
    AppProject,
    InvalidSpec,
)
from kubebus_application.reconcile.deployment import entry_for
from kubebus_application.replica import Replica
from kubebus_application.sets.applications import generate, updated
from kubebus_engine import Manifest, SourceError, annotation, dig, finalizers_of, is_terminating, key_of
from kubebus_runtime import Attempt, Condition, Delete, Outcome, Patch, Reader, Steps, Update, is_owned_by, timestamp

_REFRESH = f"{PREFIX}application-set-refresh"
_RETRY_SECONDS = 30.0
_WORTH_A_LIST = 20


async def reconcile(_: ApplicationSet, reader: Reader, *, replica: Replica) -> Steps:
    manifest, settings = reader.root_manifest, replica.settings
    await replica.require_no_argo_cd(reader)
    recorded = [each["name"] for each in dig(manifest, "status", "resources", default=())]
    policy = settings.set_policy or dig(manifest, "spec", "syncPolicy", "applicationsSync") or "sync"
    if is_terminating(manifest):
        yield _release(manifest, await _read(reader, recorded), may_delete=policy in ("sync", "create-delete"))
        return
    try:
        plan = _Plan(replica, reader, recorded, policy)
        await plan.make(max_age=0 if annotation(manifest, _REFRESH) else settings.poll_seconds)
        if plan.poll and (plan.writes or plan.deletions):
            await plan.make(max_age=0)  # another replica may have acted on a later commit than this one knows
    except (InvalidSpec, SourceError) as error:
        yield _status(reader, conditions=_conditions(manifest, str(error), generated=False))
        yield _without_refresh(reader)
        retry = min(_RETRY_SECONDS, settings.poll_seconds)
        yield Outcome((), Condition.stalled("ErrorOccurred", str(error)), requeue_after=retry)
        return
    if new := [name for name in map(_name, plan.writes) if name not in recorded]:
        yield _status(reader, resources=[_resource(reader, name, plan.live.get(name)) for name in [*recorded, *new]])
    for application in plan.writes:
        yield Attempt(Update(application), partial(plan.refuse, _name(application)))
    for application in plan.deletions:
        yield Delete(application)
    own = {
        name: each for name, each in (await _read(reader, [*plan.live, *new])).items() if is_owned_by(each, manifest)
    }
    problem = "; ".join(plan.problems[:5])
    resources = [_resource(reader, name, each) for name, each in sorted(own.items())]
    yield _status(
        reader, resources=resources or None, resourcesCount=len(own) or None, conditions=_conditions(manifest, problem)
    )
    yield _without_refresh(reader)
    ready = Condition.ready(f"it has {len(own)} Application{'s' * (len(own) != 1)}")
    condition = Condition.stalled("ErrorOccurred", problem) if problem else ready
    yield Outcome((), condition, requeue_after=plan.poll, children=list(map(key_of, own.values())))


class _Plan:
    def __init__(self, replica: Replica, reader: Reader, recorded: list[str], policy: str) -> None:
        self.writes: list[Manifest] = []
        self.deletions: list[Manifest] = []
        self.problems: list[str] = []
        self.live: dict[str, Manifest] = {}
        self.poll: float | None = None
        self._clusters: list[RegisteredCluster] | None = None
        self._replica, self._reader, self._recorded, self._policy = replica, reader, recorded, policy

    async def make(self, *, max_age: float) -> None:
        manifest = self._reader.root_manifest
        spec = ApplicationSetSpec.of(manifest, "spec")
        applications, self.poll = await generate(manifest, self._replica, self._reader, max_age=max_age)
        self.live = await _read(self._reader, [*self._recorded, *map(_name, applications)])
        self.writes, self.problems, wanted = [], [], set[str]()
        for application in applications:
            name, live = _name(application), self.live.get(_name(application))
            try:
                if name in wanted or not name:
                    raise InvalidSpec("the set gives this name twice" if name else "the template gives no name")
                wanted.add(name)
                _require_ours(live, manifest)
                stored = updated(application, live, manifest, spec)
                if live is None or (
                    stored != live and self._policy in ("sync", "create-update") and not is_terminating(live)
                ):
                    await self._require_valid(application)
                    self.writes.append(stored)
            except InvalidSpec as error:
                self.refuse(name, str(error))
        strays = (each for name, each in self.live.items() if name not in wanted and is_owned_by(each, manifest))
        may_delete = self._policy in ("sync", "create-delete") and all(map(_name, applications))
        self.deletions = [each for each in strays if may_delete and not is_terminating(each)]

    def refuse(self, name: str, problem: str) -> None:
        self.problems.append(f"Application {name}: {problem}")

    async def _require_valid(self, application: Manifest) -> None:
        settings, reader, spec = self._replica.settings, self._reader, ApplicationSpec.of(application, "spec")
        if await reader.get(AppProject.KIND, spec.project_name, settings.namespace) is None:
            raise InvalidSpec(f"there is no AppProject {spec.project_name}")
        if self._clusters is None:
            self._clusters = registered_clusters(
                await read_secrets(reader, settings), await read_config(reader, settings)
            )
        find_cluster(spec.destination, self._clusters)


def _require_ours(live: Manifest | None, application_set: Manifest) -> None:
    """One that has no controller is adopted, as it has to be after a restore."""
    for owner in dig(live, "metadata", "ownerReferences", default=()):
        if owner.get("controller") and (owner["kind"], owner["name"]) != ("ApplicationSet", _name(application_set)):
            raise InvalidSpec(f"it belongs to {owner['kind']} {owner['name']}")


async def _read(reader: Reader, names: Sequence[str]) -> dict[str, Manifest]:
    wanted = set(filter(None, names))
    if len(wanted) >= _WORTH_A_LIST:
        return {_name(each): each for each in await reader.list(Application.KIND) if _name(each) in wanted}
    return {name: each for name in sorted(wanted) if (each := await reader.get(Application.KIND, name))}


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


def _without_refresh(reader: Reader) -> Outcome:
    manifest = reader.root_manifest
    patch = Patch(manifest, {"metadata": {"annotations": {_REFRESH: None}}}, shown=False)
    return Outcome([patch] if annotation(manifest, _REFRESH) else [])


def _name(manifest: Manifest) -> str:
    return key_of(manifest).name
