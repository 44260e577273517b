"""Reads a kustomization file: what it refers to, and what a source's settings make of it."""

import contextlib
import re
import urllib.parse
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from kubebus_engine.core.errors import EngineError, SourceError, UnsupportedSource
from kubebus_engine.core.objects import Manifest, maps_in, scalars_in
from kubebus_engine.manifests.files import read_text
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.fetch.git_access import repository_id
from kubebus_engine.sources.render.tree import EVERYTHING, Inputs, Tree
from kubebus_engine.sources.spec import KUSTOMIZATION_FILES, Kustomize

_PLUGIN_FIELDS = ("generators", "transformers", "validators")
# kustomize keeps a kustomization's files within its folder, but follows these fields to any other folder.
FOLDER_FIELDS = ("resources", "bases", "components", *_PLUGIN_FIELDS)
_OTHER_FIELDS = "namePrefix nameSuffix namespace images replicas labels commonLabels commonAnnotations patches"
_SPELLINGS = {name.lower(): name for name in (*FOLDER_FIELDS, *_OTHER_FIELDS.split(), "helmCharts", "helmGlobals")}
_FILE_FIELDS = {  # and within each, the fields that name a file
    **dict.fromkeys(("configMapGenerator", "secretGenerator"), ("files", "envs", "env")),
    **dict.fromkeys(("patches", "patchesJson6902", "replacements", "openapi"), ("path",)),
    **dict.fromkeys(("crds", "configurations"), ()),
    "helmCharts": ("valuesFile", "additionalValuesFiles"),
}
_REMOTE = re.compile(r"(?:git::)?(?:[a-z]+://[^/]*/|[\w.-]+@[\w.-]+[:/]|github\.com[:/])", re.IGNORECASE)


class Kustomization(NamedTuple):
    file: str  # its name within the folder
    content: Manifest


class RemoteBase(NamedTuple):
    url: str
    path: str
    revision: str


def kustomization_in(tree: Tree, folder: str) -> Kustomization | None:
    """kustomize reads field names in any case. Here, those that matter to us have their usual one."""
    for name in KUSTOMIZATION_FILES:
        if (file := tree.root / (shown := tree.resolve(name, folder)[0])).is_file():
            if not isinstance(content := load_yaml(read_text(file, shown), shown) or {}, dict):
                raise SourceError(f"{shown} must hold a map")
            return Kustomization(name, {_SPELLINGS.get(key.lower()) or key: value for key, value in content.items()})
    return None


def top_kustomization(inputs: Inputs, folder: str, recipe: Kustomize) -> Kustomization:
    if (found := inputs.tree.once(kustomization_in, folder)) is None:
        raise SourceError("there is no kustomization.yaml")
    if not (found.content or recipe.components):  # kustomize would say so too, but not once it has been edited
        raise SourceError(f"its {found.file} is empty")
    if recipe.ignore_missing_components:
        present = [each for each in recipe.components if (inputs.tree.root / inputs.add(each, folder)).exists()]
        recipe = recipe.model_copy(update={"components": present})
    return found._replace(content=_edited(found.content, recipe))


def follow(inputs: Inputs, folder: str, top: Kustomization, *, unrestricted: bool) -> dict[str, Kustomization]:
    """Adds all that a build reads to `inputs`. Returns each kustomization, by its folder."""
    found, waiting = {folder: top}, [folder]
    while waiting:
        content = found[folder := waiting.pop()].content
        inputs.add(folder)
        for entry in entries_of(content):
            if _REMOTE.match(entry) and not (inputs.tree.root / folder / entry).exists():
                inputs.remote.append(entry)
            elif (path := inputs.add(entry, folder)) not in found and (
                base := inputs.tree.once(kustomization_in, path)
            ):
                found[path] = base
                waiting.append(path)
        for settings in maps_in([content.get("helmGlobals")]):
            inputs.add(str(_field(settings, "chartHome") or "."), folder)
        for chart in maps_in(content.get("helmCharts")):
            inputs.remote += [str(chart["repo"])] if chart.get("repo") and not chart.get("version") else []
        for text in _texts({key: value for key, value in content.items() if key not in FOLDER_FIELDS}):
            if text.startswith(("http://", "https://")):
                inputs.remote += [text] * text.endswith((".yaml", ".yml", ".json"))
            elif unrestricted and ".." in text:
                inputs.look_for(text, folder)
        for file in _files_named(content) if unrestricted else ():
            if "://" not in file:
                inputs.add(file, folder)  # refuses one outside the repository
        if unrestricted and any(map(content.get, _PLUGIN_FIELDS)) and inputs.tree.root.name:
            inputs.add(EVERYTHING)  # a plugin's own settings may name any file
    return found


def entries_of(content: Manifest) -> Iterator[str]:
    """The files, folders and URLs that it builds on."""
    lists = (value for name in FOLDER_FIELDS if isinstance(value := content.get(name), list))
    return (each for value in lists for each in value if isinstance(each, str) and "\n" not in each)


def remote_base(entry: str, source_url: str = "") -> RemoteBase | None:
    """By kustomize's rules. None for what is, or may well be, the URL of one file, which kustomize downloads."""
    address, _, query = entry.partition("?")
    if not (start := _REMOTE.match(address)):
        return None
    host, rest = start[0].removeprefix("git::"), address[start.end() :]
    host = "https://github.com/" if host.lower() in ("github.com/", "github.com:") else host
    marked = re.fullmatch(r"(.*?_git/[^/]+)/*(.*)", rest) or re.fullmatch(r"(.*?)//+(.*)", rest)
    marked = marked or re.fullmatch(r"(.*?\.git)(?:/(.*))?", rest)
    if host.startswith("http") and not entry.startswith("git::"):
        is_git_server = repository_id(host) in ("github.com", repository_id(source_url).partition("/")[0])
        if re.search(r"\.(ya?ml|json)\b|/(raw|releases/(latest/)?download)(/|$)", rest) or not (
            marked or is_git_server
        ):
            return None
    if not (parts := marked or re.fullmatch(r"([^/]+/[^/]+)/?(.*)", rest)):
        return None
    options = dict(urllib.parse.parse_qsl(query))
    return RemoteBase(host + parts[1], parts[2] or ".", options.get("ref") or options.get("version") or "")


def secret_texts(tree: Tree, found: Mapping[str, Kustomization]) -> Iterator[str]:
    """The inputs of each secretGenerator, which kustomize quotes in its errors."""
    for folder, (_, content) in found.items():
        for generator in maps_in(_field(content, "secretGenerator")):
            lines = _texts(_field(generator, "literals"), multiline=True)
            for name in _texts([_field(generator, "envs"), _field(generator, "env")]):
                with contextlib.suppress(EngineError, OSError):
                    lines += read_text(tree.root / tree.resolve(name, folder)[0], name).splitlines()
            yield from (each.partition("=")[2] or each for each in lines)


def _files_named(content: Manifest) -> Iterator[str]:
    for field, inner in _FILE_FIELDS.items():
        value = _field(content, field)
        items = maps_in(value if isinstance(value, list) else [value])
        for text in _texts([_field(item, name) for item in items for name in inner] if inner else value):
            yield text.partition("=")[2] or text  # a generator's key=file


def _field(content: Manifest, name: str) -> Any:
    return next((value for key, value in content.items() if key.lower() == name.lower()), None)


def _texts(value: Any, *, multiline: bool = False) -> list[str]:
    return [each for each in scalars_in(value) if isinstance(each, str) and (multiline or "\n" not in each)]


def _edited(original: Manifest, recipe: Kustomize) -> Manifest:
    """What Argo CD's series of `kustomize edit` commands would make of a kustomization."""
    texts = {"namePrefix": recipe.name_prefix, "nameSuffix": recipe.name_suffix, "namespace": recipe.namespace}
    result = original | {field: text for field, text in texts.items() if text}
    if recipe.images:
        images = {each.get("name"): each for each in maps_in(result.get("images"))}
        for image in map(_parse_image, recipe.images):
            before = images.get(image["name"], {})
            kept = {field: before.get(field) if value == "*" else value for field, value in image.items()}
            images[image["name"]] = {field: value for field, value in kept.items() if value}
        result["images"] = sorted(images.values(), key=lambda each: str(each.get("name")))
    if recipe.replicas:
        replicas = [*maps_in(result.get("replicas")), *(each.model_dump() for each in recipe.replicas)]
        result["replicas"] = list({each.get("name"): each for each in replicas}.values())
    if recipe.common_labels and recipe.label_without_selector:
        entry = {"pairs": recipe.common_labels, "includeTemplates": recipe.label_include_templates}
        result["labels"] = [*maps_in(result.get("labels")), entry]
    elif recipe.common_labels:
        _add(result, "commonLabels", recipe.common_labels, force=recipe.force_common_labels)
    if recipe.common_annotations:
        _add(result, "commonAnnotations", recipe.common_annotations, force=recipe.force_common_annotations)
    if recipe.patches:
        result["patches"] = [*(result.get("patches") or ()), *recipe.patches]
    if recipe.components:
        listed = list(result.get("components") or ())
        result["components"] = listed + [each for each in recipe.components if each not in listed]
    return result


def _parse_image(text: str) -> dict[str, str]:
    """`[name=]image[:tag][@digest]`, where `*` keeps what the kustomization has."""
    name, equals, image = text.rpartition("=")
    image, _, digest = image.partition("@")
    tag = ""
    if ":" in image.rpartition("/")[2]:
        image, _, tag = image.rpartition(":")
    if not image or not (equals or tag or digest):
        raise UnsupportedSource(f"the image {text} must be written as name:tag, name@digest or name=other")
    return {"name": name or image, "newName": image if equals else "", "newTag": tag, "digest": digest}


def _add(kustomization: Manifest, field: str, pairs: dict[str, str], *, force: bool) -> None:
    present = next(iter(maps_in([kustomization.get(field)])), {})
    if not force and (clashes := sorted(present.keys() & pairs.keys())):
        raise SourceError(f"its {field} has {clashes[0]} already; set force{field[0].upper()}{field[1:]} to replace it")
    kustomization[field] = present | pairs
