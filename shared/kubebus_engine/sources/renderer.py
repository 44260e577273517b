"""Carries out a plan, unless a source with the same settings and the same files has been rendered already."""

import asyncio
import contextlib
import copy
import hashlib
import json
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache, TTLCache

from kubebus_engine.core.errors import InputError, OverLimit, RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.objects import Manifest
from kubebus_engine.core.redaction import redact
from kubebus_engine.core.urls import without_login
from kubebus_engine.sources.access import Access, AccessFor, anonymous, split_login
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_engine.sources.fetch.git import related_remote
from kubebus_engine.sources.fetch.git_access import Remote, normalize_git_url
from kubebus_engine.sources.fetch.repositories import Pinned, Repositories
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.lookups import Answer, LookUp, Lookups, Question
from kubebus_engine.sources.render.patches import patched
from kubebus_engine.sources.render.plans import Plan, located, plugin_plan, render_recipe
from kubebus_engine.sources.render.plugin import is_discovered
from kubebus_engine.sources.render.tree import Tree
from kubebus_engine.sources.rendered import Output, output_of
from kubebus_engine.sources.settings import Checkout, Programs
from kubebus_engine.sources.sharing import SlowWork
from kubebus_engine.sources.spec import PLUGINS_SETTING, Helm, Kustomize, Plugin, RenderContext, Source, plugin_recipe

_RENDERED_BYTES = 64 * 2**20
_OVER_LIMIT_SECONDS = 3600
_REMOTE_SECONDS = 600
_MOST_LOOKUPS, _MOST_LOOKUP_ROUNDS = 500, 13
_RENDER_PATIENCE = 4  # times that for a fetch


class Request(NamedTuple):
    """What holds for all sources of one render. `pinned` has the files of each."""

    pinned: Sequence[Pinned]
    context: RenderContext
    access_for: AccessFor = anonymous
    refresh: bool = False
    look_up: LookUp | None = None


class Renderer:
    def __init__(self, programs: Programs, repositories: Repositories) -> None:
        self.repositories = repositories
        self.programs, self.settings = programs, programs.settings
        self._trees: LRUCache[tuple[Path, str], Tree] = LRUCache(32)
        self._outputs: LRUCache[Hashable, Output] = LRUCache(_RENDERED_BYTES, _size_of)
        self._over_limit: TTLCache[Hashable, str] = TTLCache(1024, _OVER_LIMIT_SECONDS)
        self._discovered: LRUCache[Hashable, bool] = LRUCache(2**14)
        self._renders = SlowWork(self.settings.patience and self.settings.patience * _RENDER_PATIENCE)

    def at(self, checkouts: Mapping[str, Path | Checkout]) -> "Renderer":
        other = copy.copy(self)
        other.repositories = self.repositories.at(checkouts)
        return other

    async def tree(self, pinned: Pinned, stack: contextlib.AsyncExitStack, *, again: bool = False) -> Tree:
        root = await self.repositories.root(pinned, stack, again=again)
        if isinstance(pinned.origin, ChartRef) or not pinned.revision:
            return Tree(root)
        if again or (root, pinned.revision) not in self._trees:
            self._trees[root, pinned.revision] = Tree(root)
        return self._trees[root, pinned.revision]

    async def patched(self, objects: list[Manifest], patches: list[Manifest], in_order: bool) -> list[Manifest]:
        key = hashlib.sha256(json.dumps([objects, patches, in_order]).encode()).digest()

        async def build() -> Output:
            self._outputs[key] = Output(json=json.dumps(await patched(self.programs, objects, patches, in_order)))
            return self._outputs[key]

        return list(json.loads((self._outputs.get(key) or await self._renders.run(key, build)).json))

    async def plugin_plan(
        self, sources: Sequence[Source], number: int, pinned: Pinned, context: RenderContext
    ) -> Plan | None:
        """None if the source is for a built-in renderer. As in Argo CD, a plugin's `discover` comes before those."""
        source = sources[number]
        is_plain_chart = source.chart and not (source.plugin or context.plugins.discoverable)
        if not context.plugins.definitions or source.built_in_type or is_plain_chart:
            return None
        source = source.model_copy(update={"path": ""}) if source.chart else source
        async with contextlib.AsyncExitStack() as stack:
            tree = await self.tree(pinned, stack)
            source, path, _ = await asyncio.to_thread(located, source, tree, context)
        name = source.plugin.name if source.plugin else ""
        named = [each for each in context.plugins.definitions if each.name == name]
        if name and not named:
            known = ", ".join(each.name for each in context.plugins.definitions)
            raise UnsupportedSource(f"source.plugin.name: {PLUGINS_SETTING} has no plugin {name}, only {known}")
        for each in () if source.built_in_type else named or context.plugins.discoverable:
            recipe = plugin_recipe(each, source, pinned.revision, context)
            if not each.discover.is_defined or await self._discovers(recipe, pinned, path, context):
                return plugin_plan(sources, number, tree, path, recipe)
        if source.plugin:
            whose = f"the discover of the plugin {name} does not match" if name else "no plugin's discover matches"
            raise SourceError(f"{source.chart or source.path}: {whose} it")
        return None

    async def _discovers(self, recipe: Plugin, pinned: Pinned, path: str, context: RenderContext) -> bool:
        key = (pinned, path, hashlib.sha256(repr(recipe).encode()).digest())

        async def look() -> bool:
            async with contextlib.AsyncExitStack() as stack:
                tree = await self.tree(pinned, stack)
                job = Job(self.programs, self.repositories.charts, tree, path, context, lambda _: None)
                found = self._discovered[key] = await is_discovered(job, recipe)
            return found

        is_known = pinned.revision and key in self._discovered  # a folder with no revision may have changed
        return self._discovered[key] if is_known else await self._renders.run(key, look)

    async def output(self, plan: Plan, request: Request) -> Output:
        """With `look_up`, a chart is rendered until it asks nothing new. Each of those renders is cached."""
        if not (request.look_up and isinstance(plan.recipe, Helm)):
            return await self._output(plan, request, None)
        answers: dict[Question, Answer] = {}
        for _ in range(_MOST_LOOKUP_ROUNDS):
            output = await self._output(plan, request, Lookups(answers))
            if not output.unanswered:
                return output
            if len(answers) + len(output.unanswered) > _MOST_LOOKUPS:
                break
            answers = answers | {each: await request.look_up(each) for each in output.unanswered}
        limits = f"{_MOST_LOOKUPS} lookups, or {_MOST_LOOKUP_ROUNDS - 1} that each depend on the one before"
        raise SourceError(f"{plan.source.chart or plan.source.path}: the chart makes more than {limits}")

    async def _output(self, plan: Plan, request: Request, lookups: Lookups | None) -> Output:
        pinned, context, access_for, refresh, _ = request
        used = [(plan.sources[number].repo_url, pinned[number]) for number in (plan.number, *plan.refs)]
        revisions: dict[str, str] = {}
        for url, each in used:
            if revisions.setdefault(normalize_git_url(url), each.revision) != each.revision:
                raise SourceError(f"a source refers to {without_login(url)} at two commits")
        commits: list[Hashable] = [pinned[plan.number]] * bool(plan.source.chart)
        is_plugin = isinstance(plan.recipe, Plugin)
        # What it downloads may move, so it is fetched for each commit, and at times that all replicas agree on.
        if plan.remote or is_plugin:
            commits = [*used, 0 if self.settings.command else time.time() // _REMOTE_SECONDS]
        if lookups:
            commits += [lookups.digest, context.api_versions]
        options = replace(
            context, name="", instance_name="", namespace="", project="", kube_version="", api_versions=()
        )
        parameters = hashlib.sha256(repr(plan.recipe).encode()).digest()
        key = (await asyncio.to_thread(plan.content), plan.path, parameters, options, *commits)
        output = None if refresh else self._outputs.get(key)
        if not refresh and (problem := self._over_limit.get(key)):
            raise OverLimit(problem)

        async def render() -> Output:
            try:
                with _naming(plan.source.chart or plan.source.path):
                    fresh = self._outputs[key] = await self._run(plan, request, lookups)
            except OverLimit as error:
                may_download = isinstance(plan.recipe, Kustomize) and (plan.remote or context.kustomize_options)
                if not (may_download or is_plugin):  # a slow server may be quick the next time
                    self._over_limit[key] = f"{error}; it runs again after an edit or a hard refresh, or in an hour"
                raise OverLimit(self._over_limit.get(key, str(error))) from None
            self._over_limit.pop(key, None)
            return fresh

        output = output or await self._renders.run((key, refresh, context.project), render)
        if (ours := tuple((url, access_for(url)) for url, _ in output.accesses)) != output.accesses:
            return await self._renders.run((key, ours), render)
        return output

    async def _run(self, plan: Plan, request: Request, lookups: Lookups | None) -> Output:
        """It opens the files again, because it may outlast its caller."""
        pinned, context, access_for, refresh, _ = request
        notes: list[str] = []
        accesses: dict[str, Access] = {}
        async with contextlib.AsyncExitStack() as stack:

            async def fetch_base(url: str, revision: str) -> Tree:
                """As in Argo CD it gets the source's credentials, but only on the source's own server."""
                base = related_remote(Remote(*split_login(plan.source.repo_url, access_for(plan.source.repo_url))), url)
                found = await self.repositories.pin(Source(repoURL=base.url), revision, base.access, 0)
                return await self.tree(found, stack)

            tree = await self.tree(pinned[plan.number], stack, again=refresh and bool(plan.source.chart))
            refs = {f"${plan.sources[n].ref}": await self.tree(pinned[n], stack) for n in plan.refs}
            job = Job(
                self.programs,
                self.repositories.charts,
                tree,
                plan.path,
                context,
                notes.append,
                access_for=lambda url: accesses.setdefault(url, access_for(url)),
                refs=refs,
                url=plan.source.repo_url,
                fetch_base=fetch_base,
                refresh=refresh,
                lookups=lookups,
            )
            try:
                renders = [await render_recipe(job, plan.recipe), *job.repeats]
            except (RunFailed, InputError) as error:
                if not lookups:
                    raise
                if lookups.is_complete:  # or else it may have failed only for lack of an answer
                    failure = OverLimit if isinstance(error, OverLimit) else RunFailed
                    raise failure(redact(str(error), lookups.secrets)) from None
        if lookups and not lookups.is_complete:
            unanswered = tuple(sorted(lookups.asked - lookups.answers.keys()))
            return Output(unanswered=unanswered, accesses=tuple(accesses.items()))
        output = await asyncio.to_thread(output_of, type(plan.recipe).__name__, renders, job.values, notes)
        return output._replace(accesses=tuple(accesses.items()), withheld=tuple(job.withheld.items()))


def _size_of(output: Output) -> int:
    return min(_RENDERED_BYTES, len(output.json) + 1024)


@contextlib.contextmanager
def _naming(source: str) -> Iterator[None]:
    try:
        yield
    except SourceError as error:
        raise type(error)(f"{source}: {error}") from None
