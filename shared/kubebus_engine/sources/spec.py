"""An Argo CD `source` block, checked, with its override files and variables applied."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import ConfigDict, Field, ValidationError

from kubebus_engine.core.errors import UnsupportedSource
from kubebus_engine.core.objects import Manifest, merge_patch
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_engine.sources.plugins import Definition, Plugins, Section

KUSTOMIZATION_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
PLUGINS_SETTING = "KUBEBUS_APPLICATION_PLUGINS"
_TYPES = ("directory", "helm", "kustomize")
_NOT_OVERRIDDEN = ("repoURL", "path", "chart", "targetRevision", "tagPrefix", "ref")
_MODIFIERS = {  # alone, these leave a block as good as empty
    *("force_common_labels", "force_common_annotations", "common_annotations_envsubst"),
    *("label_without_selector", "label_include_templates"),
}
_VARIABLE = re.compile(r"\$(?:\{([^}]*)\}|([-*#$@!?0-9]|\w+))", re.ASCII)  # as Go's os.Expand


@dataclass(frozen=True)
class RenderContext:
    """The Application that a source belongs to, and the cluster that it is for."""

    name: str = ""
    instance_name: str = ""  # `<namespace>_<name>` outside Argo CD's namespace
    namespace: str = ""
    project: str = ""
    kube_version: str = ""
    api_versions: tuple[str, ...] = ()
    kustomize_options: str = ""
    helm_repositories: tuple[tuple[str, str], ...] = ()  # name and URL, for dependencies written as @name
    value_file_schemes: tuple[str, ...] = ("http", "https")
    remote_bases: bool = True  # whether a kustomization may build on a URL
    disabled: frozenset[str] = frozenset()  # which of helm, kustomize and jsonnet an administrator has switched off
    plugins: Plugins = field(default_factory=Plugins)


class _Block(Section):
    model_config = ConfigDict(extra="forbid", frozen=False)


class JsonnetVariable(_Block):
    name: str
    value: str = ""
    code: bool = False


class Jsonnet(_Block):
    ext_vars: list[JsonnetVariable] = []
    tlas: list[JsonnetVariable] = []
    libs: list[str] = []


class Directory(_Block):
    recurse: bool = False
    include: str = ""
    exclude: str = ""
    disable_extension_filter: bool = False
    jsonnet: Jsonnet = Field(default_factory=Jsonnet)


class Parameter(_Block):
    name: str
    value: str = ""
    force_string: bool = False


class FileParameter(_Block):
    name: str
    path: str


class Helm(_Block):
    value_files: list[str] = []
    values: str = ""
    values_object: Manifest | None = None
    parameters: list[Parameter] = []
    file_parameters: list[FileParameter] = []
    release_name: str = ""
    namespace: str = ""
    kube_version: str = ""
    api_versions: list[str] = []
    version: Literal["", "v3", "v4"] = ""
    pass_credentials: bool = False
    ignore_missing_value_files: bool = False
    skip_crds: bool = False
    skip_tests: bool = False
    skip_schema_validation: bool = False

    @property
    def files(self) -> list[str]:
        return [*self.value_files, *(each.path for each in self.file_parameters)]


class Replicas(_Block):
    name: str
    count: int


class Kustomize(_Block):
    name_prefix: str = ""
    name_suffix: str = ""
    images: list[str] = []
    replicas: list[Replicas] = []
    common_labels: dict[str, str] = {}
    force_common_labels: bool = False
    label_without_selector: bool = False
    label_include_templates: bool = False
    common_annotations: dict[str, str] = {}
    force_common_annotations: bool = False
    common_annotations_envsubst: bool = False
    namespace: str = ""
    patches: list[Manifest] = []
    components: list[str] = []
    ignore_missing_components: bool = False
    version: str = ""
    kube_version: str = ""
    api_versions: list[str] = []


class PluginVariable(_Block):
    name: str
    value: str = ""


class PluginParameter(_Block):
    name: str = ""
    string: str | None = None
    map: dict[str, str] | None = None
    array: list[str] | None = None


class PluginUse(_Block):
    name: str = ""
    env: list[PluginVariable] = []
    parameters: list[PluginParameter] = []


@dataclass(frozen=True)
class Plugin:
    """A plugin, with the variables that it gets for one source."""

    definition: Definition
    variables: tuple[tuple[str, str], ...]


class Source(_Block):
    repo_url: str = Field("", alias="repoURL")
    path: str = ""
    chart: str = ""
    target_revision: str = ""
    tag_prefix: str = ""
    ref: str = Field("", pattern=r"^[a-zA-Z0-9_-]*$")
    name: str = ""
    directory: Directory | None = None
    helm: Helm | None = None
    kustomize: Kustomize | None = None
    plugin: PluginUse | None = None

    @property
    def built_in_type(self) -> Directory | Helm | Kustomize | None:
        return self.directory or self.helm or self.kustomize


Recipe = Directory | Helm | Kustomize | Plugin


def parse_source(block: Mapping[str, Any], *, drop_empty: bool = True) -> Source:
    """As in Argo CD, a block of only defaults, such as `directory: {recurse: false}`, does not decide the type."""
    try:
        source = Source.model_validate(dict(block))
    except ValidationError as error:
        first = error.errors()[0]
        problem = " is not supported" if first["type"] == "extra_forbidden" else f": {first['msg']}"
        raise UnsupportedSource(f"source.{'.'.join(map(str, first['loc']))}{problem}") from None
    for name in _TYPES if drop_empty else ():
        if (given := getattr(source, name)) and not given.model_dump(exclude_defaults=True, exclude=_MODIFIERS):
            setattr(source, name, None)
    types = [name for name in (*_TYPES, "plugin") if getattr(source, name)]
    problems = {
        "source.kustomize.version is not supported": source.kustomize and source.kustomize.version,
        f"a source can be of one type only, but this has {' and '.join(types)}": len(types) > 1,
        "a source with a chart takes only helm's settings": source.chart and (source.kustomize or source.directory),
        "a source with a chart cannot have a ref": source.chart and source.ref,
        "source.repoURL: oci:// artifacts are not supported; for a chart, leave oci:// out and set source.chart": (
            source.repo_url.startswith("oci://") and not source.chart
        ),
    }
    if problem := next((text for text, applies in problems.items() if applies), ""):
        raise UnsupportedSource(problem)
    return source


def parse_sources(blocks: Sequence[Mapping[str, Any]]) -> list[Source]:
    """A source that has lost its path is refused, because its objects would be pruned."""
    sources = list(map(parse_source, blocks))
    if not sources:
        raise UnsupportedSource("there must be a source")
    renders_any = any(each.path or each.chart for each in sources)
    for number, each in enumerate(sources):
        only_lends_files = each.ref and renders_any and not (each.directory or each.kustomize or each.plugin)
        if not (each.path or each.chart or only_lends_files):
            name = f"sources[{number}]" if len(sources) > 1 else "a source"
            raise UnsupportedSource(f"{name} needs a path or a chart; the repository's top folder is the path .")
        if each.ref and any(other.ref == each.ref for other in sources[:number]):
            raise UnsupportedSource(f"two sources have ref: {each.ref}")
    return sources


def override_files(context: RenderContext) -> tuple[str, str]:
    return ".argocd-source.yaml", f".argocd-source-{context.instance_name or context.name}.yaml"


def with_overrides(source: Source, root: Path, folder: Path, context: RenderContext) -> Source:
    for name in override_files(context):
        if (folder / name).is_file():
            patch = load_yaml(read_text(path_inside(root, name, folder), name), name) or {}
            if not isinstance(patch, dict):
                raise UnsupportedSource(f"{name} must hold a map")
            patch = {k: v for k, v in _respelled(patch, Source).items() if k not in _NOT_OVERRIDDEN}
            try:
                merged = merge_patch(source.model_dump(by_alias=True, exclude_unset=True), patch)
                source = parse_source(merged, drop_empty=False)
            except UnsupportedSource as error:
                raise UnsupportedSource(f"{name}: {error}") from None
    return source


def _respelled(value: Any, annotation: Any) -> Any:
    """Go reads an override file's keys in any letter case, and a null there leaves the field as it was."""
    model = next((each for each in (annotation, *get_args(annotation)) if isinstance(each, type(_Block))), None)
    if model and isinstance(value, list):
        return [_respelled(each, model) for each in value]
    if not (model and isinstance(value, dict)):
        return value
    known = {str(each.alias).lower(): (each.alias, each.annotation) for each in model.model_fields.values()}
    named = ((*known.get(key.lower(), (key, None)), each) for key, each in value.items() if each is not None)
    return {name: _respelled(each, inner) for name, inner, each in named}


def type_of(folder: Path) -> type[Directory | Helm | Kustomize]:
    if any((folder / name).is_file() for name in KUSTOMIZATION_FILES):
        return Kustomize
    return Helm if (folder / "Chart.yaml").is_file() else Directory


def plain_version(kube_version: str) -> str:
    """Without a vendor's suffix. A chart's `>=1.25` would take `v1.30.4-eks-a737599` for a pre-release."""
    if not (found := re.match(r"\s*v?([0-9]+(?:\.[0-9]+)+)", kube_version)):
        raise UnsupportedSource(f"the Kubernetes version {kube_version} must be written as 1.30 or 1.30.4")
    return found[1]


def _build_environment(source: Source, revision: str, context: RenderContext) -> dict[str, str]:
    variables = {
        "NAME": context.instance_name or context.name,
        "NAMESPACE": context.namespace,
        "PROJECT_NAME": context.project,
        "REVISION": revision,
        "REVISION_SHORT": revision[:7],
        "REVISION_SHORT_8": revision[:8],
        "SOURCE_REPO_URL": source.repo_url,
        "SOURCE_PATH": source.path,
        "SOURCE_TARGET_REVISION": source.target_revision,
    }
    return {f"ARGOCD_APP_{name}": value for name, value in variables.items()}


def _expanded(text: str, variables: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: {**variables, "$": "$"}.get(found[1] or found[2], ""), text)


def plugin_recipe(definition: Definition, source: Source, revision: str, context: RenderContext) -> Plugin:
    """A source's own variables get a prefix, so that it cannot set PATH or its like."""
    known = _build_environment(source, revision, context) | {
        "KUBE_VERSION": context.kube_version and plain_version(context.kube_version),
        "KUBE_API_VERSIONS": ",".join(context.api_versions),
    }
    variables = dict(known)
    if use := source.plugin:
        variables |= {f"ARGOCD_ENV_{each.name}": _expanded(each.value, known) for each in use.env}
        given = [{"name": each.name} | each.model_dump(exclude_none=True) for each in use.parameters]
        variables["ARGOCD_APP_PARAMETERS"] = json.dumps(given or None, sort_keys=True, separators=(",", ":"))
        for each in use.parameters:
            parts = {f"_{key}": text for key, text in (*(each.map or {}).items(), *enumerate(each.array or ()))}
            for suffix, text in (parts | ({} if each.string is None else {"": each.string})).items():
                variables[re.sub("[^A-Z0-9_]", "_", f"PARAM_{each.name}{suffix}".upper())] = text
    return Plugin(definition, tuple(variables.items()))


def recipe_of(
    source: Source, folder: Path | None, revision: str, context: RenderContext
) -> Directory | Helm | Kustomize:
    """All that a built-in renderer needs to know. Applications with equal recipes share one rendering."""
    if source.plugin:
        raise UnsupportedSource(f"source.plugin: plugins are off; an administrator can add one to {PLUGINS_SETTING}")
    known = _build_environment(source, revision, context)
    given = source.built_in_type or (type_of(folder)() if folder else Helm())
    if (tool := type(given).__name__.lower()) in context.disabled:
        raise UnsupportedSource(f"it needs {tool}, and {tool}.enable in argocd-cm is false")

    def expand(text: str) -> str:
        return _expanded(text, known)

    def expand_path(text: str) -> str:
        ref, slash, rest = text.partition("/")
        return f"{ref}/{expand(rest)}" if slash and is_ref(ref) else expand(text)

    recipe = given.model_copy(deep=True)
    if isinstance(recipe, Directory):
        for variable in (*recipe.jsonnet.ext_vars, *recipe.jsonnet.tlas):
            variable.value = expand(variable.value)
        return recipe
    if isinstance(recipe, Helm):
        recipe.release_name = recipe.release_name or context.name
        recipe.namespace = recipe.namespace or context.namespace
        recipe.value_files = list(map(expand_path, recipe.value_files))
        for parameter in recipe.parameters:
            parameter.value = expand(parameter.value)
        for file in recipe.file_parameters:
            file.path = expand_path(file.path)
    else:
        recipe.images = list(map(expand, recipe.images))
        recipe.common_labels = {name: expand(value) for name, value in recipe.common_labels.items()}
        if recipe.common_annotations_envsubst:
            recipe.common_annotations = {name: expand(value) for name, value in recipe.common_annotations.items()}
    if isinstance(recipe, Helm) or "--enable-helm" in context.kustomize_options:
        recipe.kube_version = recipe.kube_version or context.kube_version
        recipe.api_versions = recipe.api_versions or list(context.api_versions)
    return recipe


def is_ref(first_part: str) -> bool:
    """Whether a path that starts so lies in another source, as `$values/prod.yaml` does."""
    return re.fullmatch(r"\$(?!ARGOCD_APP_)[\w-]+", first_part) is not None
