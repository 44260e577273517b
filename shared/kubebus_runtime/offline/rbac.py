"""The roles that a worker and the watcher need, from the requests that the worker sends to a cluster in memory.

The run goes from the first pass to each root's deletion. What the inputs never make the worker do is not seen.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from kubebus_engine import GroupKind, InputError, Kind, Manifest, kind_of
from kubebus_engine.manifests.files import Document
from kubebus_runtime.api.crds import is_custom
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.discovery import Kinds
from kubebus_runtime.offline.harness import Harness
from kubebus_runtime.offline.requests import Request
from kubebus_runtime.offline.run import OfflineRun
from kubebus_runtime.offline.scheduler import PROBLEMS
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.inventory import RECORD

_RBAC = "rbac.authorization.k8s.io"
_WATCHER = "kubebus-watcher"
# An object that is applied today may have to be changed or pruned tomorrow.
_KEEPING = ("get", "create", "patch", "delete")
_IMPLIED = {"apply": _KEEPING, "update": ("create", "update")}
_WATCH = ("get", "list", "watch")

# For `everywhere`, `home` (kubebus's namespace) and `watcher`: the verbs on each `group/resource [name...]`.
Rights = Mapping[str, Mapping[str, Sequence[str]]]


@dataclass
class Roles:
    """`problems` name the roots that stopped short, whose further reads and writes are missing from `objects`."""

    objects: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def roles_for(
    worker: Worker,
    documents: Sequence[Document],
    settings: WorkerSettings,
    namespace: str,
    known: Rights,
    *,
    workloads: bool = False,
) -> Roles:
    """`known` are rights that the worker is known to use, whatever the inputs."""
    harness = Harness(worker, *(each.manifest for each in documents), namespace=namespace, workloads=workloads)
    needs = _Needs(worker, harness.scheduler.home.kinds, settings.namespace, known)
    # A preview goes on where a real pass waits for another controller, such as for a Job to end.
    preview = OfflineRun([worker], may_download=workloads)
    harness.scheduler.on_request, preview.scheduler.on_request = needs.add_request, needs.add_write
    first = await harness.run_async()
    if not (first.conditions or known):
        kinds = " or ".join(root.model.KIND.kind for root in worker.roots)
        raise InputError(f"the input holds no {kinds} that {worker.name} would reconcile, so its needs cannot be seen")
    for key in first.conditions:
        with contextlib.suppress(InputError):  # it has gone with another root
            harness.delete(kind_of(first.objects[key]), key.name, key.namespace)
    await harness.run_async()
    await preview.add_all(documents, namespace)
    await preview.settle()
    # A preview runs no hook, and a sync lists or replaces a kind only once it has many objects or is told to.
    for synced in (each for each in preview.objects() if each.is_synced):
        for verb in ("apply", "list", "update"):
            needs.add_request(synced.cluster, Request(verb, synced.key))

    own, watch, home = f"kubebus-{worker.name}", f"kubebus-watch-{worker.name}", settings.namespace
    lease = {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
    election = [
        lease | {"verbs": ["create"]},
        lease | {"resourceNames": [f"{settings.installation}-watcher"], "verbs": ["get", "update"]},
    ]
    roles = Roles([Kind("v1", "ServiceAccount").manifest(own, home)])
    roles.objects += _granted("ClusterRole", own, needs.rules("everywhere"), own, home)
    roles.objects += _granted("Role", own, needs.rules("home"), own, home)
    roles.objects += _granted("ClusterRole", watch, needs.rules("watcher"), _WATCHER, home)
    roles.objects += _granted("Role", watch, election, _WATCHER, home)
    stopped = {key for key, each in first.conditions.items() if each.state in PROBLEMS}
    roles.problems = [
        f"{key}: {each.error}"
        for key, each in preview.roots().items()
        if each.error and (key in stopped or each.via or workloads)
    ]
    if any(rule["apiGroups"] == [_RBAC] and "create" in rule["verbs"] for rule in needs.rules("everywhere")):
        roles.notes.append("the worker writes roles or bindings, so it also needs every right that those grant")
    return roles


class _Needs:
    def __init__(self, worker: Worker, kinds: Kinds, home: str, known: Rights) -> None:
        self._kinds, self._home = kinds, home
        self._verbs: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._verbs |= {(scope, name): set(verbs) for scope, each in known.items() for name, verbs in each.items()}
        self._add("everywhere", GroupKind("", "Event"), "create")
        for root in worker.roots:
            kind = root.model.KIND
            self._add("everywhere", kind.group_kind, "get")
            self._add("watcher", kind.group_kind, *_WATCH)
            owns = is_custom(kind) if root.owns_status is None else root.owns_status
            if root.is_writable and (owns or root.status_fields):
                self._add("everywhere", kind.group_kind, "patch", subresource="status")
            if root.is_writable and root.finalize:
                self._add("everywhere", kind.group_kind, "patch")
            if root.may_have_records:
                self._add("home", RECORD.group_kind, *_KEEPING, "list")

    def add_request(self, cluster: str, request: Request) -> None:
        if cluster:  # another cluster is reached with its own credentials
            return
        kind, verbs = request.key.group_kind, _IMPLIED.get(request.verb, (request.verb,))
        is_at_home = kind == RECORD.group_kind and request.key.namespace == self._home
        self._add("home" if is_at_home else "everywhere", kind, *verbs, subresource=request.subresource)
        if request.verb in ("get", "list") and kind.kind != "*":
            self._add("watcher", kind, *_WATCH)

    def add_write(self, cluster: str, request: Request) -> None:
        """For a preview, which also reads what a live pass never would."""
        if request.verb not in ("get", "list"):
            self.add_request(cluster, request)
            self.add_request(cluster, Request("get", request.key))

    def rules(self, scope: str) -> list[Manifest]:
        return [_rule(name, verbs) for (each, name), verbs in sorted(self._verbs.items()) if each == scope]

    def _add(self, scope: str, kind: GroupKind, *verbs: str, subresource: str = "") -> None:
        plural = "*" if kind.kind == "*" else self._kinds.plural(kind)
        self._verbs[scope, f"{kind.group}/{plural}/{subresource}".rstrip("/")].update(verbs)


def _rule(name: str, verbs: set[str]) -> Manifest:
    path, *names = name.split()
    group, _, resource = path.partition("/")
    rule = {"apiGroups": [group], "resources": [resource], "verbs": sorted(verbs)}
    return rule | {"resourceNames": names} if names else rule


def _granted(kind: str, name: str, rules: list[Manifest], account: str, namespace: str) -> Iterator[Manifest]:
    """A role and its binding, unless it would be empty."""
    if rules:
        place = namespace if kind == "Role" else ""
        yield Kind(f"{_RBAC}/v1", kind).manifest(name, place) | {"rules": rules}
        yield Kind(f"{_RBAC}/v1", f"{kind}Binding").manifest(name, place) | {
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }
