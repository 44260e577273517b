"""`policyRefs`: the manifests in a ConfigMap, a Secret, a Flux source or a download, rendered for one cluster."""

import asyncio
import contextlib
from pathlib import Path
from typing import NamedTuple

from kubebus_engine import InputError, Manifest, SourceError, key_of, load_yaml
from kubebus_engine.core.annotations import annotation_items
from kubebus_engine.manifests.files import decode_text, parse_manifests
from kubebus_engine.sources.fetch.archives import path_inside
from kubebus_helm_template.fields.manifests import PolicyRef
from kubebus_helm_template.inputs import lua
from kubebus_helm_template.inputs.documents import gather_patches, is_template, require_profile_type, texts_of
from kubebus_helm_template.inputs.fields import FLUX_KINDS
from kubebus_helm_template.inputs.scope import Rendered, Scope
from kubebus_helm_template.wanted import artifacts
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_helm_template.wanted.objects import DesiredObject, Origin, masked_object

_LUA, _SUBRESOURCES = "projectsveltos.io/lua", "projectsveltos.io/subresources"
_SUFFIXES = (".yaml", ".yml", ".json")


class _Source(NamedTuple):
    """`texts` are by the name that an error gives them."""

    origin: Origin
    texts: dict[str, str]
    is_template: bool
    is_lua: bool = False
    subresources: tuple[str, ...] = ()


async def policy_objects(scope: Scope, entry: PolicyRef, path: str, downloads: Downloads) -> list[DesiredObject]:
    if (source := await _read(scope, entry, path, downloads)) is None:
        return []
    if not source.texts:
        scope.empty_sources.add(str(source.origin))
    manifests: list[Manifest] = []
    public: list[Manifest] = []
    for place, text in source.texts.items():
        content = await _render(scope, source, text, place)
        manifests += (parsed := await asyncio.to_thread(_parsed, scope, content, place))
        with contextlib.suppress(InputError):
            public += _manifests_in(content.public) if content.is_secret else parsed
    patches, shown_patches = await gather_patches(scope)
    is_open = public == manifests and patches == shown_patches
    with artifacts.reading(scope, path):
        manifests = await downloads.sources.patched(manifests, patches, in_order=True)
    known = {key_of(each): each for each in public}
    objects = []
    for each in manifests:
        shown = masked_object(scope, each, each if is_open else known.get(key_of(each)))
        objects.append(DesiredObject(each, shown, "Resources", source.origin, entry, source.subresources))
    return objects


async def _read(scope: Scope, entry: PolicyRef, path: str, downloads: Downloads) -> _Source | None:
    if remote := entry.remote_url:
        artifact = await artifacts.remote_artifact(scope, remote, downloads, path, optional=entry.optional)
        if artifact is None:
            return None
        url = artifacts.shown_url(remote.url)
        texts = await _files(scope, artifact.folder, "", f"{path} ({url}", _SUFFIXES)
        return _Source(Origin("", "", url), texts, remote.template)
    if (found := await artifacts.source_of(scope, entry, path)) is None:
        return None
    key = key_of(found)
    if entry.kind in FLUX_KINDS:
        artifact = await artifacts.flux_artifact(scope, found, downloads, path)
        texts = await _files(scope, artifact.folder, await scope.word(entry.path, f"{path}.path"), f"{path} ({key}")
    else:
        require_profile_type(scope, found, path)
        texts = {f"{path} ({key}, key {each})": text for each, text in texts_of(scope, found, path).items()}
    subresources = tuple(annotation_items(found, _SUBRESOURCES))
    is_lua = _LUA in (found["metadata"].get("annotations") or ())
    return _Source(Origin(key.kind, key.namespace, key.name), texts, is_template(found), is_lua, subresources)


async def _files(scope: Scope, root: Path, below: str, place: str, suffixes: tuple[str, ...] = ("",)) -> dict[str, str]:
    """Hidden files are left out. `place` starts each file's name, and has an open bracket."""

    def read() -> dict[str, str]:
        top = path_inside(root, below.lstrip("/"))
        files = [
            file
            for file in ([top] if top.is_file() else sorted(top.rglob("*")))
            if file.is_file()
            and file.name.lower().endswith(suffixes)
            and not any(part.startswith(".") for part in file.relative_to(top).parts)
        ]
        if not files:  # more likely a typo than a wish to remove everything
            raise SourceError(f"there is no manifest file below {below or 'its top folder'}")
        names = {file: file.relative_to(root.resolve()).as_posix() for file in files}
        return {f"{place}, file {name})": decode_text(file.read_bytes(), name) for file, name in names.items()}

    with artifacts.reading(scope, f"{place})"):
        return await asyncio.to_thread(read)


async def _render(scope: Scope, source: _Source, text: str, place: str) -> Rendered:
    from_secret = source.origin.kind == "Secret"
    if source.is_template:
        content = await scope.render(text, place, from_secret=from_secret)
    elif source.is_lua:
        content = await lua.manifest_text(scope, text, place, from_secret=from_secret)
    else:
        content = Rendered(text, text)
    return Rendered(content.text, "") if from_secret else content


def _parsed(scope: Scope, content: Rendered, place: str) -> list[Manifest]:
    try:
        manifests = _manifests_in(content.text)
    except InputError as error:
        problem = "is not a valid manifest; the cause could quote a Secret" if content.is_secret else error.problem
        raise scope.invalid(f"{place}, line {error.line or 1}", problem, "InvalidSource") from None
    if nameless := next((each for each in manifests if not key_of(each).name), None):
        raise scope.invalid(place, f"a {nameless['kind']} has only generateName, and needs a name", "InvalidSource")
    return manifests


def _manifests_in(text: str) -> list[Manifest]:
    """A list of strings counts as several texts."""
    try:
        return parse_manifests(text)
    except InputError as error:
        with contextlib.suppress(InputError):
            if isinstance(items := load_yaml(text), list) and all(isinstance(each, str) for each in items):
                return [manifest for each in items for manifest in parse_manifests(each)]
        raise error from None
