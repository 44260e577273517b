"""Values and patches, gathered from a profile and from the ConfigMaps and Secrets that it names."""

import base64
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from pydantic import ValidationError

from kubebus_engine import InputError, Manifest, dig, dump_yaml, key_of, load_yaml
from kubebus_engine.manifests.files import decode_text
from kubebus_helm_template.coverage import PATCH
from kubebus_helm_template.fields.charts import HelmChart
from kubebus_helm_template.fields.common import DataRef
from kubebus_helm_template.fields.manifests import KustomizationRef, KustomizePatch
from kubebus_helm_template.inputs.fields import patch_body
from kubebus_helm_template.inputs.scope import Rendered, Scope
from kubebus_helm_template.inputs.values import hidden, masked, merged
from kubebus_runtime import Kind, Stalled, describe_errors

Patches = tuple[list[Manifest], list[Manifest]]

_TEMPLATE = "projectsveltos.io/template"
_SECRET_TYPE = "addons.projectsveltos.io/cluster-profile"


class _Document(NamedTuple):
    path: str
    content: Rendered
    templated: bool = False
    key: str = ""


def secret_data(secret: Manifest) -> dict[str, bytes]:
    try:
        return {key: base64.b64decode(value) for key, value in sorted(dig(secret, "data", default={}).items())}
    except (ValueError, TypeError):
        raise Stalled("InvalidInput", f"{key_of(secret)}: data is not base64") from None


def is_template(source: Manifest) -> bool:
    return _TEMPLATE in dig(source, "metadata", "annotations", default={})


def require_profile_type(scope: Scope, source: Manifest, path: str) -> None:
    """A Secret has to opt in, so that a profile cannot copy out just any."""
    if source["kind"] == "Secret" and source.get("type") != _SECRET_TYPE:
        raise scope.invalid(path, f"{key_of(source)} must have the type {_SECRET_TYPE}")


async def gather_variables(scope: Scope, entry: KustomizationRef, path: str) -> dict[str, Rendered]:
    """A plain object is stronger than a template here, which is the reverse of a chart's values."""
    variables = {name: await scope.render(text, f"{path}.values.{name}") for name, text in entry.values.items()}
    referenced = await _referenced(scope, entry.values_from, f"{path}.valuesFrom")
    variables |= {each.key: each.content for each in sorted(referenced, key=lambda each: not each.templated)}
    scope.keep_secret(*(each.text for each in variables.values() if each.is_secret))
    return variables


async def gather_values(scope: Scope, chart: HelmChart, path: str) -> tuple[Manifest, Manifest]:
    """The merged values, and the same with whatever came from a Secret masked."""
    inline = _Document(f"{path}.values", await scope.render(chart.values, f"{path}.values"))
    referenced = await _referenced(scope, chart.values_from, f"{path}.valuesFrom")
    values: Manifest = {}
    shown: Manifest = {}
    for document in (inline, *sorted(referenced, key=lambda each: each.templated)):
        real, public = _parsed(scope, document)
        if not isinstance(real, dict | None):
            raise scope.invalid(document.path, "must be a YAML map")
        values, shown = merged(values, real or {}), merged(shown, public if real else {})
    return values, shown


async def gather_patches(scope: Scope) -> Patches:
    """As a kustomization lists them, and the same with whatever came from a Secret masked."""
    patches = []
    for index, patch in enumerate(scope.spec.patches):
        path = f"spec.patches[{index}].patch"
        patches.append(_patch(scope, patch, _Document(path, await scope.render(patch.patch, path))))
    for document in await _referenced(scope, scope.spec.patches_from, "spec.patchesFrom"):
        real, public = _parsed(scope, document)
        try:
            patch = KustomizePatch.model_validate(real, by_name=False)
        except ValidationError as error:
            raise scope.invalid(document.path, describe_errors(error)) from None
        if unknown := PATCH.refusals(real):
            raise scope.invalid(document.path, unknown[0])
        content = Rendered(patch.patch, dig(public, "patch", default=""))
        patches.append(_patch(scope, patch, _Document(document.path, content)))
    return [real for real, _ in patches], [shown for _, shown in patches]


def _patch(scope: Scope, patch: KustomizePatch, document: _Document) -> tuple[Manifest, Manifest]:
    body, public = _parsed(scope, document)
    target = patch.target.model_dump(by_alias=True, exclude_defaults=True) if patch.target else None
    with scope.checking(document.path):
        patch_body(body, has_target=target is not None)
    if target is None:
        # Without a target kustomize fails on each chart that lacks the object.
        named = {"kind": body.get("kind")} | {part: body["metadata"].get(part) for part in ("name", "namespace")}
        target = {part: value for part, value in named.items() if value}
    real = {"patch": document.content.text, "target": target}
    return real, {"patch": dump_yaml(public)} if document.content.is_secret else real


def _parsed(scope: Scope, document: _Document) -> tuple[Any, Any]:
    content = document.content
    try:
        real = load_yaml(content.text)
        json.dumps(real, allow_nan=False)
    except InputError as error:
        problem = "is not valid YAML" if content.is_secret else f"is not valid YAML: {error.problem}"
        raise scope.invalid(f"{document.path}, line {error.line or 1}", problem) from None
    except ValueError:
        raise scope.invalid(document.path, "holds .inf or .nan, which helm cannot store") from None
    if not content.is_secret:
        return real, real
    try:
        public = masked(real, load_yaml(content.public))
    except InputError:
        public = masked(real)
    scope.keep_secret(*hidden(real, public))
    return real, public


async def _referenced(scope: Scope, references: Sequence[DataRef], path: str) -> list[_Document]:
    documents = []
    for index, reference in enumerate(references):
        place = f"{path}[{index}]"
        name = await scope.word(reference.name, f"{place}.name")
        namespace = await scope.word(reference.namespace, f"{place}.namespace")
        found = await scope.fetch(Kind("v1", reference.kind), name, namespace, optional=reference.optional)
        if found is None:
            continue
        require_profile_type(scope, found, place)
        secret, templated = reference.kind == "Secret", is_template(found)
        for key, text in texts_of(scope, found, place).items():
            where = f"{place} ({key_of(found)}, key {key})"
            content = await scope.render(text, where, from_secret=secret) if templated else Rendered(text, text)
            documents.append(_Document(where, Rendered(content.text, "") if secret else content, templated, key))
    return documents


def texts_of(scope: Scope, found: Manifest, place: str) -> dict[str, str]:
    if found["kind"] == "ConfigMap":
        if found.get("binaryData"):
            raise scope.invalid(place, f"{key_of(found)} has binaryData; save the file as UTF-8")
        return {key: str(text or "") for key, text in sorted(dig(found, "data", default={}).items())}
    try:
        return {key: decode_text(value, key) for key, value in secret_data(found).items()}
    except InputError:
        raise scope.invalid(place, f"{key_of(found)} holds something other than UTF-8 text") from None
