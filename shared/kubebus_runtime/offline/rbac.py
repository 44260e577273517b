"""The roles that a worker and the watcher need, from the requests that the worker sends to a cluster in memory.

The run goes from the first pass to each root's deletion. What the inputs never make the worker do is not seen.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kubebus_engine import GroupKind, InputError, Manifest, kind_of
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
_EVENT, _LEASE = GroupKind("", "Event"), GroupKind("coordination.k8s.io", "Lease")
# A child that is applied today may have to be changed or pruned tomorrow.
_KEEPING = ("get", "create", "patch", "delete")
_IMPLIED = {"apply": _KEEPING, "update": ("create", "update")}
_WATCH = ("get", "list", "watch")


@dataclass
class Roles:
    """`problems` name the roots that stopped short, whose further reads and writes are missing from `objects`."""

    objects: list[Manifest] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Rights:
    def __init__(self) -> None:
        self.verbs: dict[tuple[GroupKind, str], set[str]] = defaultdict(set)

    def add(self, kind: GroupKind, *verbs: str, subresource: str = "") -> None:
        self.verbs[kind, subresource].update(verbs)

    def rules(self, kinds: Kinds) -> list[Manifest]:
        return [
            {
                "apiGroups": [kind.group],
                "resources": [f"{'*' if kind.kind == '*' else kinds.plural(kind)}/{subresource}".rstrip("/")],
                "verbs": sorted(verbs),
            }
            for (kind, subresource), verbs in sorted(self.verbs.items())
        ]


async def roles_for(
    worker: Worker, manifests: Sequence[Manifest], settings: WorkerSettings, namespace: str, *, workloads: bool = False
) -> Roles:
    harness, needs = (
        Harness(worker, *manifests, namespace=namespace, workloads=workloads),
        _Needs(worker, settings.namespace),
    )
    harness.scheduler.on_request = needs.add_request
    first = await harness.run_async()
    if not first.conditions:
        kinds = " or ".join(root.model.KIND.kind for root in worker.roots)
        raise InputError(f"the input holds no {kinds} that {worker.name} would reconcile, so its needs cannot be seen")
    for key in first.conditions:
        with contextlib.suppress(InputError):  # it has gone with another root
            harness.delete(kind_of(first.objects[key]), key.name, key.namespace)
    await harness.run_async()
    # A preview goes on where a real pass waits for another controller, such as for a Job to end.
    preview = OfflineRun([worker], may_download=workloads)
    preview.scheduler.on_request = needs.add_request
    await preview.add_all([Document(each, "", 0) for each in manifests], namespace)
    await preview.settle()
    known = harness.scheduler.home.kinds
    own, watch, home = f"kubebus-{worker.name}", f"kubebus-watch-{worker.name}", settings.namespace
    lease = {"apiGroups": [_LEASE.group], "resources": ["leases"]}
    election = [
        lease | {"verbs": ["create"]},
        lease | {"resourceNames": [f"{settings.installation}-watcher"], "verbs": ["get", "update"]},
    ]
    roles = Roles([{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": own, "namespace": home}}])
    roles.objects += _granted("ClusterRole", own, needs.everywhere.rules(known), own, home)
    roles.objects += _granted("Role", own, needs.at_home.rules(known), own, home)
    roles.objects += _granted("ClusterRole", watch, needs.watcher.rules(known), _WATCHER, home)
    roles.objects += _granted("Role", watch, election, _WATCHER, home)
    roles.problems = [f"{key}: {each.message}" for key, each in first.conditions.items() if each.state in PROBLEMS]
    if any(kind.group == _RBAC and "create" in verbs for (kind, _), verbs in needs.everywhere.verbs.items()):
        roles.notes.append("the worker writes roles or bindings, so it also needs every right that those grant")
    return roles


class _Needs:
    def __init__(self, worker: Worker, home: str) -> None:
        self.everywhere, self.at_home, self.watcher = _Rights(), _Rights(), _Rights()
        self._home = home
        self.everywhere.add(_EVENT, "create")
        for root in worker.roots:
            kind = root.model.KIND
            self.everywhere.add(kind.group_kind, "get")
            self.watcher.add(kind.group_kind, *_WATCH)
            owns = is_custom(kind) if root.owns_status is None else root.owns_status
            if root.is_writable and (owns or root.status_fields):
                self.everywhere.add(kind.group_kind, "patch", subresource="status")
            if root.is_writable and root.finalize:
                self.everywhere.add(kind.group_kind, "patch")
            if root.may_have_records:
                self.at_home.add(RECORD.group_kind, *_KEEPING, "list")

    def add_request(self, cluster: str, request: Request) -> None:
        """Another cluster is reached with its own credentials."""
        kind, verbs = request.key.group_kind, _IMPLIED.get(request.verb, (request.verb,))
        is_at_home = kind == RECORD.group_kind and request.key.namespace == self._home
        if not cluster:
            (self.at_home if is_at_home else self.everywhere).add(kind, *verbs, subresource=request.subresource)
        if not cluster and request.verb in ("get", "list") and kind.kind != "*":
            self.watcher.add(kind, *_WATCH)


def _granted(kind: str, name: str, rules: list[Manifest], account: str, namespace: str) -> Iterator[Manifest]:
    """A role and its binding, unless it would be empty."""
    if rules:
        metadata = {"name": name} | ({"namespace": namespace} if kind == "Role" else {})
        yield {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": rules}
        yield {
            "apiVersion": f"{_RBAC}/v1",
            "kind": f"{kind}Binding",
            "metadata": dict(metadata),
            "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": name},
            "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
        }
