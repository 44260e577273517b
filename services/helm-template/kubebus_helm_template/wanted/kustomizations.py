"""`kustomizationRefs`: a kustomization built from an archive, with one cluster's variables filled in."""

from functools import partial
from typing import Any

from kubebus_engine import Manifest, with_metadata
from kubebus_engine.manifests.generated import further_renders
from kubebus_engine.sources.fetch.artifacts import Artifact
from kubebus_helm_template.fields.manifests import KustomizationRef
from kubebus_helm_template.inputs.documents import gather_variables
from kubebus_helm_template.inputs.fields import FLUX_KINDS
from kubebus_helm_template.inputs.scope import Scope
from kubebus_helm_template.wanted import artifacts
from kubebus_helm_template.wanted.downloads import Downloads
from kubebus_helm_template.wanted.objects import DesiredObject, Origin, masked_object
from kubebus_templates import Functions, TemplateError, render_isolated


async def kustomized_objects(
    scope: Scope, entry: KustomizationRef, path: str, downloads: Downloads
) -> list[DesiredObject]:
    if (artifact := await _artifact(scope, entry, path, downloads)) is None:
        return []
    folder = (await scope.word(entry.path, f"{path}.path")).lstrip("/")
    components = [await scope.word(each, f"{path}.components") for each in entry.components]
    variables = await gather_variables(scope, entry, path)
    real, public = ({name: each[side] for name, each in variables.items()} for side in (0, 1))
    with artifacts.reading(scope, path):
        built = await downloads.kustomize(artifact, folder, components)
    # As Sveltos writes it: not rendered, and empty where the entry is.
    origin = Origin(entry.kind, scope.profile.namespace or entry.namespace, entry.name)
    if entry.remote_url:
        origin = Origin("", "", artifacts.shown_url(entry.remote_url.url))
    scope.repeats = max(scope.repeats, further_renders(str(built)) if variables else 0)
    objects = []
    for each in built:
        each = with_metadata(each, namespace=entry.target_namespace) if entry.target_namespace else each
        try:
            manifest = await _filled(each, real, scope.variant) if variables else each
        except TemplateError as error:
            place = f"{path} ({each['kind']} {each['metadata']['name']})"
            raise scope.invalid(place, error.problem, "TemplateError") from None
        known = None if entry.kind == "Secret" else manifest if real == public else await _public(each, public)
        objects.append(DesiredObject(manifest, masked_object(scope, manifest, known), "Kustomize", origin, entry))
    return objects


async def _artifact(scope: Scope, entry: KustomizationRef, path: str, downloads: Downloads) -> Artifact | None:
    if entry.remote_url:
        return await artifacts.remote_artifact(scope, entry.remote_url, downloads, path, optional=entry.optional)
    if (found := await artifacts.source_of(scope, entry, path)) is None:
        return None
    read = artifacts.flux_artifact if entry.kind in FLUX_KINDS else artifacts.stored_artifact
    return await read(scope, found, downloads, path)


async def _filled(value: Any, variables: dict[str, str], variant: int = 0) -> Any:
    """Each string is a template of its own, so no variable can change the shape of an object."""
    fill = partial(_filled, variables=variables, variant=variant)
    if isinstance(value, dict):
        return {await fill(name): await fill(each) for name, each in value.items()}
    if isinstance(value, list):
        return [await fill(each) for each in value]
    if isinstance(value, str):
        return await render_isolated(value, variables, functions=Functions.SPRIG, variant=variant)
    return value


async def _public(manifest: Manifest, variables: dict[str, str]) -> Manifest | None:
    try:
        return dict(await _filled(manifest, variables))
    except TemplateError:
        return None
