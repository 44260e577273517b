"""The Promotion: one attempt to put some tags in one Stage, which then stays as the record of it."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

from kubebus_applicationset.models import Name, QualityGate, Stage, Tag
from kubebus_engine import dig
from kubebus_engine.core.wording import listed
from kubebus_runtime import DnsName, Format, Kind, Manifest, Model, Resource, cel_rules, owner_reference

# The admission policy makes each of these annotations the name of the user who set it.
APPROVED_BY = "kubebus.dev/approved-by-"  # followed by the gate's index
REJECTED_BY = "kubebus.dev/rejected-by"
RESUMED_BY = "kubebus.dev/resumed-by"
# A finished Promotion's status, for a restore that drops status. Without it, old tags would be deployed again.
RECORD = "kubebus.dev/record"
PIPELINE_LABEL, STAGE_LABEL = "kubebus.dev/pipeline", "kubebus.dev/stage"


class Phase(StrEnum):
    PENDING = "Pending"
    DEPLOYING = "Deploying"
    VERIFYING = "Verifying"
    AWAITING_APPROVAL = "AwaitingApproval"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    SUPERSEDED = "Superseded"
    RECORDED = "Recorded"  # tags that someone wrote into the set, for which nothing has run

    @property
    def is_final(self) -> bool:
        return self in (Phase.SUCCEEDED, Phase.FAILED, Phase.SUPERSEDED, Phase.RECORDED)


class PromotionSpec(Model):
    pipeline: Name
    """The CDPipeline."""
    stage: Name
    """The Stage's spec.name, such as prod."""
    stage_object: DnsName | None = None
    """The Stage's metadata.name, if that is not <pipeline>-<stage>."""
    tags: Annotated[dict[str, str], Field(min_length=1)]
    """The image tag for each application. Other applications stay as they are."""
    digests: dict[str, str] = {}
    """The image digest for each application. The default is what the tag's stream says."""
    requested_by: str = ""
    """Your user name, as `kubectl auth whoami` prints it."""
    reason: str = ""
    """Why, for the record."""
    force: bool = False
    """Deploy tags that have not passed the previous Stage. It needs a reason."""
    rollback_to: str = ""
    """The earlier Promotion whose tags these are. A rollback skips the gates, and holds the Stage's automation."""
    trigger: Literal["Request", "Automation", "ByHand"] = "Request"
    """Only the worker may use the last two. ByHand records tags that someone wrote into the ApplicationSet."""


class PromotionStatus(Model):
    phase: Phase = Phase.PENDING
    reason: str = ""
    message: str = ""
    number: int = 0  # its place in the Stage's queue
    tags: dict[str, Tag] = {}  # those of the spec, and those taken over from a Promotion that this one superseded
    replaced: dict[str, Tag] = {}
    restoring: dict[str, Tag] = {}  # after a rejection or a failure, the replaced tags that are being put back
    is_written: bool = False  # whether the set has had the tags, or those being put back
    settled: dict[str, Tag] = {}  # after a success, the tag of every application as of its last success
    gates: tuple[QualityGate, ...] = ()
    gate: int = 0  # the index of the next one to pass
    approved_by: tuple[str, ...] = ()
    started: str = ""
    step_started: str = ""
    finished: str = ""


class Promotion(Resource):
    """One attempt to put some tags in one Stage, and afterwards the record of it."""

    KIND = Kind("kubebus.dev/v1alpha1", "Promotion")
    COLUMNS = {"Pipeline": ".spec.pipeline", "Stage": ".spec.stage", "Phase": ".status.phase"}
    FORMAT = Format(
        schema=[("spec", cel_rules({"self == oldSelf": "a Promotion's spec is immutable; make a new one"}))]
    )
    spec: PromotionSpec
    status: PromotionStatus = PromotionStatus()

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def stage_object(self) -> str:
        return self.spec.stage_object or f"{self.spec.pipeline}-{self.spec.stage}"

    def is_for(self, stage: Stage) -> bool:
        named = (self.stage_object, self.spec.pipeline, self.spec.stage)
        return named == (stage.metadata.name, stage.spec.cd_pipeline, stage.spec.name)

    @property
    def tags(self) -> dict[str, str]:
        return self.spec.tags | {application: tag.name for application, tag in self.status.tags.items()}

    @property
    def by(self) -> str:
        return {"Automation": "automation", "ByHand": "by hand"}.get(self.spec.trigger, self.spec.requested_by)


def labels_of(pipeline: str, stage: str) -> dict[str, str]:
    """By which a Stage finds its Promotions and its -verified streams."""
    return {PIPELINE_LABEL: pipeline, STAGE_LABEL: stage}


def new_promotion(stage: Manifest, suffix: str, tags: Mapping[str, Tag], **spec: object) -> Manifest:
    parsed = Stage.parse(stage)
    pipeline, name, stage_object = parsed.spec.cd_pipeline, parsed.spec.name, parsed.metadata.name
    fields = {
        "pipeline": pipeline,
        "stage": name,
        "stageObject": stage_object if stage_object != f"{pipeline}-{name}" else None,
        "tags": {application: tag.name for application, tag in tags.items()},
        "digests": {application: tag.digest for application, tag in tags.items() if tag.digest},
    }
    marks = {"labels": labels_of(pipeline, name), "ownerReferences": [owner_reference(stage)]}
    manifest = Promotion.KIND.manifest(f"{pipeline}-{name}-{suffix}", parsed.metadata.namespace, **marks)
    return manifest | {"spec": {field: value for field, value in (fields | spec).items() if value}}


def in_order(manifests: Iterable[Manifest]) -> list[Manifest]:
    """Oldest first. Those that have no number yet come last, in the order in which they were made."""

    def place(manifest: Manifest) -> tuple[float, str, int, str]:
        metadata = manifest["metadata"]
        version = metadata.get("resourceVersion", "")  # a creation time has whole seconds only
        number = dig(manifest, "status", "number") or float("inf")
        return number, metadata.get("creationTimestamp", ""), len(version), version

    return sorted(manifests, key=place)


def describe(tags: Mapping[str, str]) -> str:
    return listed([f"{application}={tag}" for application, tag in sorted(tags.items())], 6)
