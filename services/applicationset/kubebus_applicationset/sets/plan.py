"""Decides a pipeline's ApplicationSet from its inputs and from the set as it stands. No I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kubebus_applicationset.models import APPLICATION_SET, CDPipeline, Codebase, GitServer, Stage
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, Slot, elements_of, slots_of_other_lists, with_elements
from kubebus_applicationset.sets.template import has_extended_template, template, values_patch
from kubebus_engine import dig, kind_of
from kubebus_runtime import Condition, Manifest, Stalled

_MISSING_KEY_ERROR = "missingkey=error"


@dataclass(frozen=True)
class Repository:
    codebase: Codebase
    server: GitServer

    @property
    def path(self) -> str:
        return self.codebase.spec.git_url_path.removeprefix("/")

    @property
    def url(self) -> str:
        return f"{self.server.url}/{self.path}"


@dataclass(frozen=True)
class Application:
    repository: Repository
    image: str


@dataclass(frozen=True)
class Inputs:
    pipeline: CDPipeline
    applications: Mapping[str, Application]
    stages: Sequence[Stage]
    existing: Manifest | None = None
    values: Repository | None = None
    invalid_stages: Mapping[str, Condition] = field(default_factory=dict)  # by the Stage's object name
    taken_names: Mapping[str, str] = field(default_factory=dict)  # Application name to another pipeline


@dataclass(frozen=True)
class Plan:
    application_set: Manifest
    problems: Mapping[str, Condition]  # by the Stage's object name; the other Stages carry on


def plan(inputs: Inputs) -> Plan:
    existing = elements_of(inputs.existing)
    extended = _needs_extended_shape(inputs, existing)
    stages, problems = _one_stage_per_name(inputs.stages, existing)
    problems |= inputs.invalid_stages
    for slot in sorted(slots_of_other_lists(inputs.existing) - existing.keys()):
        if slot.stage in stages and slot.codebase in inputs.applications:
            message = f"{_describe(slot)} is in a later list of the ApplicationSet; put the pipeline's list first"
            raise Stalled("SetConflict", message)
    # The name of an invalid Stage cannot be trusted, so any stage that looks gone may be that one.
    elements = {
        slot: element
        for slot, element in existing.items()
        if slot.codebase in inputs.applications and (slot.stage in stages or inputs.invalid_stages)
    }
    pipeline = inputs.pipeline.metadata.name
    holders = {name: f"CDPipeline {other}" for name, other in inputs.taken_names.items()}
    holders |= {slot.application_name(pipeline): _describe(slot) for slot in elements}
    for slot in sorted(Slot(stage, codebase) for stage in stages for codebase in inputs.applications):
        name = slot.application_name(pipeline)
        if slot not in elements and name in holders:
            message = f"{_describe(slot)} would be the Application {name}, which {holders[name]} has; rename one"
            problems[stages[slot.stage].metadata.name] = Condition.waiting("NameCollision", message)
            continue
        holders[name] = _describe(slot)
        stage = stages[slot.stage]
        place = {"cluster": stage.spec.cluster_name, "namespace": stage.target_namespace}
        elements[slot] = elements.get(slot, {}) | place
    complete = {
        slot: _element(slot, element, inputs.applications[slot.codebase], extended)
        for slot, element in elements.items()
    }
    return Plan(with_elements(_set_without_elements(inputs, extended), complete), problems)


def _needs_extended_shape(inputs: Inputs, existing: Mapping[Slot, Manifest]) -> bool:
    codebases = [application.repository.codebase.spec for application in inputs.applications.values()]
    return (
        inputs.values is not None
        or len({codebase.git_server for codebase in codebases}) > 1
        or any(codebase.versioning.type == "semver" for codebase in codebases)
        or has_extended_template(dig(inputs.existing, "spec", default={}))
        or any("repoURL" in element for element in existing.values())
    )


def _one_stage_per_name(
    stages: Sequence[Stage], existing: Mapping[Slot, Manifest]
) -> tuple[dict[str, Stage], dict[str, Condition]]:
    """Of two Stages with one `spec.name`, the one that is deployed keeps it, or else the older."""
    deployed = [(slot.stage, element.get("cluster"), element.get("namespace")) for slot, element in existing.items()]

    def precedence(stage: Stage) -> tuple[bool, str, str]:
        place = (stage.spec.name, stage.spec.cluster_name, stage.target_namespace)
        return place not in deployed, stage.metadata.creation_timestamp, stage.metadata.name

    chosen: dict[str, Stage] = {}
    problems = {}
    for stage in sorted(stages, key=precedence):
        first = chosen.setdefault(stage.spec.name, stage)
        if first is not stage:
            message = f"{stage.key}: spec.name {stage.spec.name} is taken by Stage {first.metadata.name}"
            problems[stage.metadata.name] = Condition.stalled("DuplicateStage", message)
    return chosen, problems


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
    current = inputs.existing or {
        "apiVersion": APPLICATION_SET.api_version,
        "kind": APPLICATION_SET.kind,
        "metadata": {"name": meta.name, "namespace": meta.namespace},
    }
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
    owners = dig(inputs.existing, "metadata", "ownerReferences", default=[])
    return [owner | ours if names_pipeline(owner, meta.name) else owner for owner in owners] or [ours]


def names_pipeline(owner: Manifest, name: str | None = None) -> bool:
    return kind_of(owner).group_kind == CDPipeline.KIND.group_kind and name in (None, owner.get("name"))


def _describe(slot: Slot) -> str:
    return f"{slot.codebase} in stage {slot.stage}"
