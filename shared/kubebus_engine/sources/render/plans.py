"""How one source is to be rendered, and which files that takes. Only files are read to find out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubebus_engine.core.errors import SourceError
from kubebus_engine.manifests.files import Document
from kubebus_engine.sources.render.directory import directory_inputs, render_directory
from kubebus_engine.sources.render.helm import helm_inputs, render_helm
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.render.kustomize import kustomize_inputs, render_kustomize
from kubebus_engine.sources.render.plugin import render_plugin
from kubebus_engine.sources.render.tree import EVERYTHING, Inputs, Tree
from kubebus_engine.sources.spec import (
    Directory,
    Helm,
    Kustomize,
    Plugin,
    Recipe,
    RenderContext,
    Source,
    override_files,
    recipe_of,
    with_overrides,
)


@dataclass(frozen=True)
class Plan:
    sources: Sequence[Source]
    number: int
    path: str  # the real path of its folder
    recipe: Recipe
    inputs: Inputs | None  # None for a chart from a repository
    refs: Mapping[int, Inputs]  # of the other sources that it takes files from, by their number
    names_revision: bool  # through $ARGOCD_APP_REVISION, so that each commit changes it

    @property
    def source(self) -> Source:
        return self.sources[self.number]

    @property
    def remote(self) -> list[str]:
        """What it fetches that may change while its files do not."""
        files = self.recipe.files if isinstance(self.recipe, Helm) else []
        return [each for each in files if "://" in each] + (self.inputs.remote if self.inputs else [])

    def reads(self) -> list[tuple[str, set[str]]]:
        own = [(self.number, self.inputs)] if self.inputs else []
        found = [
            (self.sources[number].repo_url, each.paths | each.listed) for number, each in (*own, *self.refs.items())
        ]
        return found + [(self.source.repo_url, {EVERYTHING})] * (self.names_revision and bool(own))

    def content(self) -> tuple[str, ...]:
        """Digests of the files that it reads."""
        own = [self.inputs.tree.digest(self.inputs.paths)] if self.inputs else []
        return *own, *(self.sources[number].ref + each.tree.digest(each.paths) for number, each in self.refs.items())


def located(source: Source, tree: Tree, context: RenderContext) -> tuple[Source, str, set[str]]:
    """The source with its override files applied, the real path of its folder, and what was looked at on the way."""
    path = (way := Inputs(tree)).reach(source.path)
    if not (folder := tree.root / path).is_dir():
        raise SourceError(f"the path {source.path} does not exist, or is not a folder")
    if path != EVERYTHING and not any(folder.iterdir()):  # git has no empty folders
        raise SourceError(f"the path {source.path} is empty; is it a submodule that was not fetched?")
    for name in override_files(context):
        way.add(name, path)
    return with_overrides(source, tree.root, folder, context), path, way.paths


def plugin_plan(sources: Sequence[Source], number: int, tree: Tree, path: str, recipe: Plugin) -> Plan:
    """A plugin may read any file of its repository, and is told the revision."""
    return Plan(sources, number, path, recipe, None if sources[number].chart else Inputs(tree, {EVERYTHING}), {}, True)


def plan_for(
    sources: Sequence[Source], number: int, trees: Mapping[int, Tree], revision: str, context: RenderContext
) -> Plan:
    """For a built-in renderer. `trees` has the files of the sources in git, by their number."""
    source, tree, path, folder, looked_at = sources[number], trees.get(number), EVERYTHING, None, set[str]()
    if tree:
        source, path, looked_at = located(source, tree, context)
        folder = tree.root / path
    recipe = recipe_of(source, folder, revision, context)
    refs = {f"${each.ref}": Inputs(trees[n]) for n, each in enumerate(sources) if each.ref and n in trees}
    if isinstance(recipe, Helm):
        inputs = helm_inputs(tree, path, recipe, refs)
    elif isinstance(recipe, Directory):
        inputs = directory_inputs(trees[number], path, recipe)
    else:
        inputs = kustomize_inputs(trees[number], path, recipe, context)
    if inputs:
        inputs.listed |= looked_at  # the recipe shows what they change
    used = {n: found for n, each in enumerate(sources) if (found := refs.get(f"${each.ref}")) and found.paths}
    names_revision = "ARGOCD_APP_REVISION" in source.model_dump_json()
    return Plan(sources, number, path, recipe, inputs, used, names_revision)


async def render_recipe(job: Job, recipe: Recipe) -> list[Document]:
    if isinstance(recipe, Plugin):
        return await render_plugin(job, recipe)
    if isinstance(recipe, Helm):
        return await render_helm(job, recipe)
    return await render_kustomize(job, recipe) if isinstance(recipe, Kustomize) else await render_directory(job, recipe)
