"""Makes a plan: takes both sides from git, renders what may have changed, and compares."""

import asyncio
import contextlib
import gc
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import partial
from pathlib import Path

from kubebus.argo.applications import home
from kubebus.errors import CommandError
from kubebus.finding import read_inputs
from kubebus.output.console import warn
from kubebus.plan.comparison import Comparison, Wanted
from kubebus.plan.git.clone import Clone
from kubebus.plan.git.repositories import repositories
from kubebus.plan.git.side import Side, Texts, is_below
from kubebus.plan.git.trees import changed_paths, read_tree
from kubebus.plan.masking import Secrets
from kubebus.plan.mentions import ROOTS, worker_of
from kubebus.plan.plugins import trusted_plugins
from kubebus.plan.remarks import failures, remarks
from kubebus.plan.renames import with_refused_renames
from kubebus.plan.result import Plan
from kubebus.plan.roots.bootstrap import build_kustomizations
from kubebus.plan.roots.footprints import Footprints
from kubebus.plan.roots.inputs import Inputs
from kubebus.plan.roots.rendering import Rendering
from kubebus.plan.roots.selection import Selection
from kubebus.stack.programs import program
from kubebus.workers import offline_workers
from kubebus_engine import Sources, SourceSettings
from kubebus_engine.client.protocol import Capabilities
from kubebus_engine.core.wording import counted
from kubebus_engine.manifests.files import Document
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.settings import Checkout
from kubebus_runtime.offline.run import OfflineRun

Progress = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    """The flags of `kubebus plan`."""

    paths: Sequence[Path] = ()
    base: str | None = None
    head: str | None = None
    repos: Sequence[str] = ()
    extra: Sequence[str] = ()
    kube_version: str = ""
    api_versions: Sequence[str] = ()
    _: KW_ONLY
    everything: bool = False
    validate: bool = False
    context: int = 3


def make_plan(request: Request) -> Plan:
    if request.kube_version and not re.match(r"v?\d+(\.\d+)+", request.kube_version):
        raise CommandError(f"--kube-version must be a version such as 1.34, not {request.kube_version!r}")
    with _progress() as show, _fewer_collections(), _private_folder() as folder:
        show("Reading both sides from git")
        planner = _Planner(request, folder, show)
        plan, head, secrets = asyncio.run(planner.plan())
        if request.validate and any(each.after for each in plan.changes):
            from kubebus.plan.validation import api_server, validate

            show("Starting an API server")
            with api_server(folder / "server") as kubeconfig:
                show(f"Validating {counted(len(plan.changes), 'change')}")
                crds = planner.inputs.crds() + [each.manifest for each in head.objects]
                asyncio.run(validate(plan, crds, secrets, kubeconfig))
    return plan


class _Planner:
    def __init__(self, request: Request, folder: Path, show: Progress) -> None:
        self._request, self._show = request, show
        self._clone = clone = Clone.around(request.paths[0] if request.paths else Path())
        self._plugins = trusted_plugins(clone.top)
        self._urls, self._others = repositories(clone, request.repos, folder)
        followed = (clone.branch_name(each) for each in (clone.default_branch(), request.base) if each)
        self._branches = tuple(filter(None, followed)) or ("main", "master")
        commits = clone.merge_base(request.base, request.head or "HEAD"), request.head and clone.commit(request.head)
        texts = Texts()
        base, head = (
            Side(commit or None, read_tree(clone, commit or None, folder), folder / name, texts)
            for name, commit in zip(("base", "head"), commits, strict=True)
        )
        changed = changed_paths(base.tree, head.tree)
        folders = [self._inside(each, base, head) for each in request.paths]
        self.inputs = Inputs(base, head, changed, folders or [""], _extra(request.extra), home(None))

    async def plan(self) -> tuple[Plan, Wanted, Secrets]:
        inputs = self.inputs
        plan = Plan(base=inputs.base.commit, head=inputs.head.commit)
        if not (inputs.changed or self._request.everything):
            return plan, Wanted({}, [], {}, set()), Secrets()
        inputs.head.export()
        inputs.base.export(inputs.head)
        # Renderers wait for files and for each other less than they compute, so a few more than cores will do.
        sources = Sources(SourceSettings(command=True, fetch_program=program, max_processes=(os.cpu_count() or 2) + 2))
        names, needed = None, inputs.workers()
        while needed != names:
            names = needed
            renderings, selection, (base, head) = await self._render(names, sources)
            needed = names.union(
                filter(None, (worker_of(each) for side in (base, head) for each in side.home.values()))
            )
        self._show("Comparing")
        head = with_refused_renames(base, head)
        given = (each.manifest for side in (inputs.base, inputs.head) for each in side.documents)
        deployed = (each.manifest for side in (base, head) for each in side.objects)
        secrets = Secrets([*given, *(each.manifest for each in inputs.extra), *deployed])
        comparison = Comparison(base, head, secrets, inputs.unknown, self._request.context)
        plan.changes, plan.unread = list(comparison.changes()), selection.unread
        errors = failures(base, head, selection, inputs, [each.run for each in renderings])
        plan.errors = [each._replace(message=secrets.redact(each.message)) for each in errors]
        notes = [*remarks(base, head, selection, inputs), *comparison.notes, *renderings[1].run.cycles()]
        plan.notes = list(dict.fromkeys(map(secrets.hide_copies, notes)))
        return plan, head, secrets

    async def _render(self, names: set[str], sources: Sources) -> tuple[list[Rendering], Selection, list[Wanted]]:
        inputs, request, renderings = self.inputs, self._request, []
        inputs.read(names)
        for side in (inputs.base, inputs.head):
            own = Checkout(self._clone.top, side.commit or "", side.folder, self._branches)
            ours = sources.at(dict.fromkeys(self._urls, own) | self._others)
            workers = offline_workers([name for name in ROOTS if name in names], ours)
            run = OfflineRun(workers, capabilities=Capabilities(request.kube_version, tuple(request.api_versions)))
            footprints = Footprints(side, ours, self._urls, inputs.argo_cd_namespace, self._plugins)
            renderings.append(Rendering(run, footprints, inputs))
        before, after = renderings
        await build_kustomizations(inputs, [each.footprints for each in renderings])
        for each in renderings:
            await each.add_documents()
        selection = Selection(inputs.changed, [each.footprints for each in renderings], everything=request.everything)
        while True:
            await asyncio.gather(*(each.run.settle(selection.skips) for each in renderings))
            base, head = before.wanted(), after.wanted()
            while [
                await before.withdraw_raw_material(base, head, after, is_base=True),
                await after.withdraw_raw_material(head, base, before, is_base=False),
            ] != [False, False]:
                base, head = before.wanted(), after.wanted()
            if not await selection.widen(base, head):
                return renderings, selection, [base, head]
            self._show(f"Rendering {len(selection.chosen)} of {counted(len({*base.roots, *head.roots}), 'root')}")

    def _inside(self, path: Path, *sides: Side) -> str:
        """As a path from the repository's top."""
        if not path.resolve().is_relative_to(self._clone.top):
            raise CommandError(f"{path} is outside the repository {self._clone.top}; give it with --with")
        inner = "/".join(path.resolve().relative_to(self._clone.top).parts)
        if not any(is_below(file, [inner]) for side in sides for file in side.tree.files):
            raise CommandError(f"{path} is on neither side of the change; is it misspelt, or does git ignore it?")
        return inner


def _extra(paths: Sequence[str]) -> list[Document]:
    documents, broken = read_inputs(paths, lambda text: warn([text]))
    for error in broken.values():
        raise error
    return documents


@contextlib.contextmanager
def _private_folder() -> Iterator[Path]:
    with scratch() as folder, ThreadPoolExecutor() as threads:
        try:
            yield folder
        finally:  # for a large repository, removing its files is a good part of the work
            threads.map(partial(shutil.rmtree, ignore_errors=True), list(folder.iterdir()))


@contextlib.contextmanager
def _fewer_collections() -> Iterator[None]:
    """Nearly all that a plan makes stays to its end, and looking through it for garbage takes a fifth of the time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


@contextlib.contextmanager
def _progress() -> Iterator[Progress]:
    """One line on a terminal, which is gone at the end. Nothing anywhere else."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console

    with Console(stderr=True).status("") as status:
        yield status.update
