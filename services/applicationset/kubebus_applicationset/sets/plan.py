"""Decides a pipeline's ApplicationSet from its inputs and from the set as it stands. No I/O."""

from collections.abc import Mapping

from kubebus_applicationset.models import CDPipeline
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, Slot, elements_of, slots_of_other_lists, with_elements
from kubebus_applicationset.sets.inputs import Application, Inputs
from kubebus_applicationset.sets.orphans import with_orphans
from kubebus_applicationset.sets.owners import names_pipeline, owners_of
from kubebus_applicationset.sets.placement import Placement
from kubebus_applicationset.sets.template import has_extended_template, template, values_patch
from kubebus_engine import dig
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime import Manifest, Stalled

_MISSING_KEY_ERROR = "missingkey=error"


def plan(inputs: Inputs, placement: Placement) -> Manifest:
    existing = elements_of(inputs.existing)
    for slot in sorted(slots_of_other_lists(inputs.existing) - existing.keys()):
        if slot.stage in placement.stages and slot.codebase in inputs.applications:
            message = f"{slot} is in a later list of the ApplicationSet; put the pipeline's list first"
            raise Stalled("SetConflict", message)
    extended = _needs_extended_shape(inputs, existing)
    elements = {
        slot: _element(
            slot,
            element if slot in existing else inputs.last_deployed.get(slot, {}) | element,
            inputs.applications[slot.codebase],
            extended,
        )
        for slot, element in placement.elements.items()
    }
    return with_orphans(with_elements(_set_without_elements(inputs, extended), elements), placement.orphans)


def _needs_extended_shape(inputs: Inputs, existing: Mapping[Slot, Manifest]) -> bool:
    codebases = [application.repository.codebase.spec for application in inputs.applications.values()]
    return (
        inputs.values is not None
        or len({codebase.git_server for codebase in codebases}) > 1
        or any(codebase.versioning.type == "semver" for codebase in codebases)
        or has_extended_template(dig(inputs.existing, "spec", default={}))
        or any("repoURL" in element for element in existing.values())
    )


def _element(slot: Slot, current: Manifest, application: Application, extended: bool) -> Manifest:
    """A deploy owns `imageTag`, `imageDigest` and `customValues`, so those are only filled in."""
    repository = application.repository
    defaults: Manifest = {"stage": slot.stage, "codebase": slot.codebase, "imageTag": NEVER_DEPLOYED}
    ours = {
        "imageRepository": application.image,
        "gitUrlPath": repository.path,
        "versionType": repository.codebase.spec.versioning.type,
    }
    if extended:
        ours["repoURL"] = repository.url
    element = defaults | current | ours
    return element | {"customValues": False, "imageDigest": ""} | element if extended else element


def _set_without_elements(inputs: Inputs, extended: bool) -> Manifest:
    meta = inputs.pipeline.metadata
    current = inputs.existing or APPLICATION_SET.manifest(meta.name, meta.namespace)
    spec = dig(current, "spec", default={})
    options = spec.get("goTemplateOptions") or []
    server_url = None if extended else next(iter(inputs.applications.values())).repository.server.url
    spec = spec | {
        "goTemplate": True,
        "goTemplateOptions": options if _MISSING_KEY_ERROR in options else [*options, _MISSING_KEY_ERROR],
        "generators": spec.get("generators"),
        "template": template(spec.get("template"), meta.name, meta.namespace, server_url),
    }
    if inputs.values:
        spec["templatePatch"] = values_patch(meta.name, inputs.values.url)
    return current | {"metadata": current["metadata"] | {"ownerReferences": _owners(inputs)}, "spec": spec}


def _owners(inputs: Inputs) -> list[Manifest]:
    meta, kind = inputs.pipeline.metadata, CDPipeline.KIND
    ours = {"apiVersion": kind.api_version, "kind": kind.kind, "name": meta.name} | (
        {"uid": meta.uid} if meta.uid else {}
    )
    owners = owners_of(inputs.existing)
    return [owner | ours if names_pipeline(owner, meta.name) else owner for owner in owners] or [ours]
