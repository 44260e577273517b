"""How a worker describes itself to the runtime."""

import hashlib
import re
import sys
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel

from kubebus_engine import GroupKind, InputError, Kind, Manifest, Selector
from kubebus_runtime.api.crds import crd_for, is_custom
from kubebus_runtime.api.models import Resource
from kubebus_runtime.api.outcome import Condition, Decision
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.bus.messages import RootFilter

R = TypeVar("R", bound=Resource)


@dataclass(frozen=True)
class Root(Generic[R]):
    """A kind that a worker reconciles.

    `reconcile` returns an Outcome or just the writes, or yields Steps. `finalize` runs on deletion, before the
    children go, until its outcome is ready; it gets the raw object, because deletion needs no valid spec.
    `status_fields` maps the condition and the previous status to a kind's own status fields.
    `parent` names the object, beside the root, whose labels KUBEBUS_SELECTOR is to go by.
    `in_scope` narrows KUBEBUS_SELECTOR further. An object that it rejects is left exactly as it is; a Halt says why.
    `group` gives the name under which the metric `kubebus_grouped_roots` counts an object.
    `may_delete` can spare a live child from pruning, such as one that another controller has taken over.
    `labels` and `annotations` are selectors. An object that does not match both gets no pass, and loses its children.
    `owns_status` says whether `Ready` and the inventory go in the root's status. By default they do only for a
    custom kind that has `status_fields`, or whose CRD has room for them.
    With `track_orphaning`, `finalize` is skipped after `--cascade=orphan`, even if the worker was down at the time.
    `finalize_orphaned` then runs in its place, as it does when nothing shows how the root was deleted.
    With `reconciles_deleted`, a deleted root still goes to `reconcile`, which serves finalizers that others add.
    With `remembers_inputs`, a pass for one change reads only that object, so it may briefly pair it with old ones.
    With `read_only`, the root's status and finalizers are left to another operator.
    """

    model: type[R]
    reconcile: Callable[[R, Reader], Decision]
    _: KW_ONLY
    finalize: Callable[[Manifest, Reader], Decision] | None = None
    finalizer: str | None = None
    status_fields: Callable[[Condition, Manifest], Mapping[str, Any]] | None = None
    parent: Callable[[Manifest], tuple[Kind, str]] | None = None
    in_scope: Callable[[Manifest, Reader], Awaitable[bool]] | None = None
    group: Callable[[Manifest], str] | None = None
    may_delete: Callable[[Manifest], bool] | None = None
    labels: str = ""
    annotations: str = ""
    owns_status: bool | None = None
    track_orphaning: bool = False
    finalize_orphaned: Callable[[Manifest, Reader], Decision] | None = None
    reconciles_deleted: bool = False
    remembers_inputs: bool = False
    read_only: bool = False

    def __post_init__(self) -> None:
        for selector in (self.labels, self.annotations):
            Selector.parse(selector)

    @property
    def is_filtered(self) -> bool:
        return bool(self.labels or self.annotations)

    @property
    def may_have_records(self) -> bool:
        """Whether it is known beforehand that its inventories are kept outside the roots."""
        return self.is_filtered or not (is_custom(self.model.KIND) if self.owns_status is None else self.owns_status)

    @property
    def is_writable(self) -> bool:
        return not self.read_only


@dataclass(frozen=True)
class Companion:
    """A second worker in the same process, with a queue and slots of its own, for work that must not delay the first.

    It is built and started once the ConfigMap has a key with `key_prefix`, and costs nothing until then.
    `render`, `plan` and the test kit leave it out.
    """

    build: Callable[[], "Worker"]
    config_map: str
    namespace: str
    key_prefix: str = ""


@dataclass(frozen=True)
class Worker:
    """A named set of roots.

    `inputs` are further models that need a CRD, and `stand_ins` are CRDs of other products, for the
    local stack. Every root runs again when `settings` change. `expand` gives what another
    controller would make of a written object, for `render --expand`.
    """

    name: str
    roots: Sequence[Root[Any]]
    _: KW_ONLY
    inputs: Sequence[type[Resource]] = ()
    stand_ins: Sequence[Manifest] = ()
    settings: BaseModel | None = None
    expand: Callable[[Manifest], Sequence[Manifest]] | None = None
    concurrency: int = 16
    companion: Companion | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?", self.name):
            raise InputError(f"the worker name {self.name!r} must be at most 40 lower-case letters, digits and dashes")

    def root_for(self, kind: GroupKind) -> Root[Any] | None:
        return next((root for root in self.roots if root.model.KIND.group_kind == kind), None)

    def finalizer_of(self, root: Root[Any]) -> str:
        return root.finalizer or f"kubebus.dev/{self.name}"

    def filter_of(self, root: Root[Any]) -> RootFilter:
        kind, finalizer = root.model.KIND.group_kind, self.finalizer_of(root)
        return RootFilter(kind=kind, labels=root.labels, annotations=root.annotations, finalizer=finalizer)

    def crds(self) -> list[Manifest]:
        """For the custom kinds among its roots and inputs, except those that are another product's."""
        foreign = {GroupKind(crd["spec"]["group"], crd["spec"]["names"]["kind"]) for crd in self.stand_ins}
        models = [(root.model, True) for root in self.roots] + [(model, False) for model in self.inputs]
        ours = [each for each in models if is_custom(each[0].KIND) and each[0].KIND.group_kind not in foreign]
        return [crd_for(model, is_root=is_root) for model, is_root in ours]

    def fingerprint(self, scope: str) -> str:
        """Changes with the code and the settings, either of which can change what a pass decides."""
        digest = hashlib.sha256(f"{version('kubebus')} {scope} {self.settings!r}".encode())
        digest.update(repr([(root.labels, root.annotations) for root in self.roots]).encode())
        functions = [function for root in self.roots for function in (root.reconcile, root.finalize) if function]
        # Reader and Kind stand for the runtime and the engine, which take part in every pass.
        packages = {_top_level_package(code) for code in (*functions, Reader, Kind)}
        for file in (file for package in sorted(packages) for file in _source_files(package)):
            digest.update(file.read_bytes())
        return digest.hexdigest()[:16]


def _top_level_package(code: Any) -> str:
    code = getattr(code, "func", code)  # through a functools.partial
    return str(code.__module__).partition(".")[0]


def _source_files(name: str) -> list[Path]:
    """The code and templates of a whole package, or the one file of a plain module."""
    module = sys.modules.get(name)
    if folders := getattr(module, "__path__", None):
        return sorted(file for folder in folders for kind in ("*.py", "*.tmpl") for file in Path(folder).rglob(kind))
    file = Path(getattr(module, "__file__", None) or "")
    return [file] if file.is_file() else []
