"""Builds a kustomization, after making the changes that the source asks for in a private copy."""

import asyncio
import os
import shlex
import shutil
from pathlib import Path

from kubebus_engine.core.errors import RunFailed, SourceError, UnsupportedSource
from kubebus_engine.core.objects import Manifest, dig, maps_in
from kubebus_engine.manifests.files import Document, read_text
from kubebus_engine.manifests.yaml_dump import dump_json_as_yaml
from kubebus_engine.manifests.yaml_load import load_yaml
from kubebus_engine.sources.confinement import can_confine_files
from kubebus_engine.sources.fetch.archives import editable_copy, path_inside
from kubebus_engine.sources.fetch.charts import helm_environment
from kubebus_engine.sources.processes import scratch
from kubebus_engine.sources.render.job import Job
from kubebus_engine.sources.settings import locate
from kubebus_engine.sources.spec import KUSTOMIZATION_FILES, Kustomize

_UNRESTRICTED = "--load-restrictor=LoadRestrictionsNone"
_OPTIONS = (
    "--enable-helm",
    _UNRESTRICTED,
    "--load-restrictor=LoadRestrictionsRootOnly",
    "--reorder=legacy",
    "--reorder=none",
)
# kustomize keeps a kustomization's files within its folder, but follows these fields to any other folder.
_FOLDER_FIELDS = ("resources", "bases", "components", "generators", "transformers", "validators")
# kustomize before 5.8.1 insists that `helm version` says 3, although it works with Helm 4.
_HELM_WRAPPER = '#!/bin/sh\n[ "$1" = version ] && exec echo v3.19.0\nexec {helm} "$@"\n'


async def render_kustomize(job: Job, recipe: Kustomize) -> list[Document]:
    settings, options = job.programs.settings, _build_options(job)
    has_kubectl = shutil.which(settings.kubectl) or not shutil.which("kustomize")
    command = [locate(settings.kubectl), "kustomize"] if has_kubectl else [locate("kustomize"), "build"]
    with scratch() as folder:
        env, reads = helm_environment(folder), [job.root]
        if settings.trusted:
            env = dict(os.environ)  # private remote bases need the user's own git settings
        else:
            env |= {"GIT_ALLOW_PROTOCOL": "http:https", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        if "--enable-helm" in options:
            reads.append(Path(locate(settings.helm)).resolve())
            (folder / "helm").write_text(_HELM_WRAPPER.format(helm=shlex.quote(locate(settings.helm))))
            (folder / "helm").chmod(0o700)
            options += [f"--helm-command={folder / 'helm'}", *(f"--helm-api-versions={v}" for v in recipe.api_versions)]
            options += [f"--helm-kube-version={recipe.kube_version}"] * bool(recipe.kube_version)
        target = await asyncio.to_thread(_prepare, job, recipe, folder / "copy", "--enable-helm" in options)
        try:
            output = await job.programs.render([*command, *options, "--", str(target)], folder, env, reads)
        except RunFailed as error:
            raise job.failure("kustomize", error) from None
        return await asyncio.to_thread(job.parse_output, "kustomize", output)


def _build_options(job: Job) -> list[str]:
    text = " ".join(job.context.kustomize_options.split()).replace("--enable-helm=true", "--enable-helm")
    options = text.replace("--load-restrictor ", "--load-restrictor=").replace("--reorder ", "--reorder=").split()
    if refused := [each for each in options if each not in _OPTIONS]:
        raise UnsupportedSource(f"the kustomize option {refused[0]} is not supported")
    if _UNRESTRICTED in options and not (job.programs.settings.trusted or can_confine_files()):
        raise UnsupportedSource(f"the kustomize option {_UNRESTRICTED} needs a kernel with Landlock (Linux 5.13)")
    return options


def _prepare(job: Job, recipe: Kustomize, copy: Path, with_helm: bool) -> Path:
    """Returns the folder to build."""
    if (found := _kustomization_in(job, job.folder)) is None:
        raise SourceError("there is no kustomization.yaml")
    name, original = found
    if recipe.ignore_missing_components:
        present = [each for each in recipe.components if path_inside(job.root, each, job.folder).exists()]
        recipe = recipe.model_copy(update={"components": present})
    changed, trusted = edited(original, recipe), job.programs.settings.trusted
    if not trusted:
        referenced_folders(job, changed)
    if with_helm and not trusted:  # kustomize saves charts beside any kustomization that names them
        target = editable_copy(job.root, job.root, copy) / job.folder.relative_to(job.root)
    elif changed != original:
        target = editable_copy(job.root, job.folder, copy)
    else:
        return job.folder
    (target / name).unlink()
    (target / name).write_text(dump_json_as_yaml(changed), encoding="utf-8")
    return target


def _kustomization_in(job: Job, folder: Path) -> tuple[str, Manifest] | None:
    for name in KUSTOMIZATION_FILES:
        if (file := path_inside(job.root, name, folder)).is_file():
            content = load_yaml(read_text(file, job.name_of(file)), job.name_of(file)) or {}
            if not isinstance(content, dict):
                raise SourceError(f"{job.name_of(file)} must hold a map")
            return name, content
    return None


def referenced_folders(job: Job, top: Manifest | None = None) -> set[Path]:
    """Those of the kustomization and its bases. Raises SourceError for one that is outside the root."""
    waiting, seen = [(job.folder, top or (_kustomization_in(job, job.folder) or ("", {}))[1])], {job.folder}
    while waiting:
        folder, content = waiting.pop()
        # kustomize reads field names in any case.
        fields = [value for key, value in content.items() if key.lower() in _FOLDER_FIELDS and isinstance(value, list)]
        for entry in (dig(content, "helmGlobals", "chartHome"), *(each for value in fields for each in value)):
            if not isinstance(entry, str) or "\n" in entry:
                continue
            if not job.context.remote_bases and ("://" in entry or not path_inside(job.root, entry, folder).exists()):
                raise UnsupportedSource(f"{entry} is not among the source's files, and remote bases are not supported")
            if "://" not in entry:
                path = path_inside(job.root, entry, folder)
                if path not in seen and path.is_dir() and (found := _kustomization_in(job, path)):
                    seen.add(path)
                    waiting.append((path, found[1]))
    return seen


def edited(original: Manifest, recipe: Kustomize) -> Manifest:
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
