"""The roles that a worker and the watcher need, from what the worker reads and writes in a simulated run.

The run goes from the first pass to each root's deletion. What the inputs never make the worker do is not seen.
"""

import contextlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from kubebus_engine import GroupKind, InputError, Key, Manifest, dig, key_of, kind_of
from kubebus_engine.core.annotations import annotation, finalizers_of
from kubebus_runtime.api.crds import CRD, is_custom, plural_of
from kubebus_runtime.api.outcome import Apply, Create, Delete, Patch, Sync, Update, Write
from kubebus_runtime.api.worker import Worker
from kubebus_runtime.offline.harness import Harness, Run
from kubebus_runtime.offline.render import PROBLEMS
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.inventory import RECORD
from kubebus_runtime.reconcile.orphaning import MARKED

_RBAC = "rbac.authorization.k8s.io"
_WATCHER = "kubebus-watcher"
_EVENT, _LEASE = GroupKind("", "Event"), GroupKind("coordination.k8s.io", "Lease")
# A child that is applied today may have to be changed or pruned tomorrow.
_CHILD = ("get", "create", "patch", "delete")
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

    def rules(self, plurals: dict[GroupKind, str]) -> list[Manifest]:
        return [
            {
                "apiGroups": [kind.group],
                "resources": [f"{plurals.get(kind) or plural_of(kind.kind)}/{subresource}".rstrip("/")],
                "verbs": sorted(verbs),
            }
            for (kind, subresource), verbs in sorted(self.verbs.items())
        ]


async def roles_for(worker: Worker, manifests: Sequence[Manifest], settings: WorkerSettings, namespace: str) -> Roles:
    harness, needs = Harness(worker, *manifests, namespace=namespace), _Needs(worker)
    first = await harness.run_async()
    if not first.conditions:
        kinds = " or ".join(root.model.KIND.kind for root in worker.roots)
        raise InputError(f"the input holds no {kinds} that {worker.name} would reconcile, so its needs cannot be seen")
    needs.add(first)
    for key in first.conditions:
        with contextlib.suppress(InputError):  # it has gone with another root
            harness.delete(kind_of(first.objects[key]), key.name, key.namespace)
    needs.add(await harness.run_async())
    plurals = _plurals(worker, manifests)
    own, watch, home = f"kubebus-{worker.name}", f"kubebus-watch-{worker.name}", settings.namespace
    lease = {"apiGroups": [_LEASE.group], "resources": ["leases"]}
    election = [
        lease | {"verbs": ["create"]},
        lease | {"resourceNames": [f"{settings.installation}-watcher"], "verbs": ["get", "update"]},
    ]
    roles = Roles([{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": own, "namespace": home}}])
    roles.objects += _granted("ClusterRole", own, needs.everywhere.rules(plurals), own, home)
    roles.objects += _granted("Role", own, needs.at_home.rules(plurals), own, home)
    roles.objects += _granted("ClusterRole", watch, needs.watcher.rules(plurals), _WATCHER, home)
    roles.objects += _granted("Role", watch, election, _WATCHER, home)
    roles.problems = [f"{key}: {each.message}" for key, each in first.conditions.items() if each.state in PROBLEMS]
    if any(kind.group == _RBAC and "create" in verbs for (kind, _), verbs in needs.everywhere.verbs.items()):
        roles.notes.append("the worker writes roles or bindings, so it also needs every right that those grant")
    return roles


class _Needs:
    def __init__(self, worker: Worker) -> None:
        self.everywhere, self.at_home, self.watcher = _Rights(), _Rights(), _Rights()
        self._worker = worker
        self.everywhere.add(_EVENT, "create")
        for root in worker.roots:
            kind = root.model.KIND
            self._reads(kind.group_kind, "get")
            owns = is_custom(kind) if root.owns_status is None else root.owns_status
            if root.is_writable and (owns or root.status_fields):
                self.everywhere.add(kind.group_kind, "patch", subresource="status")
            if root.is_writable and root.finalize:
                self.everywhere.add(kind.group_kind, "patch")
            if root.may_have_records:
                self.at_home.add(RECORD.group_kind, *_CHILD, "list")

    def add(self, run: Run) -> None:
        for key in run.reads:
            self.watcher.add(key.group_kind, *_WATCH)
            if not (key.group_kind == RECORD.group_kind and key.name.startswith("kubebus-")):  # an orphan marker
                self.everywhere.add(key.group_kind, "get")
        for call in run.lists:
            self._reads(call.kind, "list")
        for write in run.writes:
            self._writes(write)
        for key in run.conditions:
            self._bookkeeping(key, run.objects[key])

    def _reads(self, kind: GroupKind, verb: str) -> None:
        self.everywhere.add(kind, verb)
        self.watcher.add(kind, *_WATCH)

    def _writes(self, write: Write) -> None:
        match write:
            case Apply(manifest):
                self.everywhere.add(key_of(manifest).group_kind, *_CHILD)
            case Create(manifest):
                self.everywhere.add(key_of(manifest).group_kind, "create")
            case Update(manifest):
                self.everywhere.add(key_of(manifest).group_kind, "create", "update")
            case Patch(target, _, subresource):
                self.everywhere.add(key_of(target).group_kind, "patch", subresource=subresource)
            case Delete(target):
                self.everywhere.add(key_of(target).group_kind, "delete")
            case Sync(manifests, cluster=None):
                for kind in {key_of(manifest).group_kind for manifest in manifests}:
                    self._reads(kind, "list")
                    self.everywhere.add(kind, *_CHILD, "update")

    def _bookkeeping(self, key: Key, root: Manifest) -> None:
        if any(self._worker.finalizer_of(each) in finalizers_of(root) for each in self._worker.roots):
            self.everywhere.add(key.group_kind, "patch")
        if annotation(root, MARKED):
            (self.everywhere if key.namespace else self.at_home).add(RECORD.group_kind, "get", "create", "delete")


def _plurals(worker: Worker, manifests: Iterable[Manifest]) -> dict[GroupKind, str]:
    specs = [dig(each, "spec") for each in (*worker.crds(), *worker.stand_ins, *manifests) if kind_of(each) == CRD]
    return {GroupKind(dig(spec, "group"), dig(spec, "names", "kind")): dig(spec, "names", "plural") for spec in specs}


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
