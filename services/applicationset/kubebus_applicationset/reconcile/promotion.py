"""A Promotion's own pass only brings it to its Stage, whose pass does the work, or refuses it if there is none."""

from pydantic import ValidationError

from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_applicationset.promotions.promotion import RECORD, Phase, Promotion, PromotionStatus, labels_of
from kubebus_applicationset.sets.owners import owners_of
from kubebus_applicationset.settings import Settings
from kubebus_engine import dig
from kubebus_runtime import (
    Condition,
    Kind,
    Manifest,
    Outcome,
    Patch,
    Reader,
    Stalled,
    Waiting,
    owner_reference,
    timestamp,
)

UPSTREAM_DRIVES = "kubebus runs beside the upstream pipeline operator here, and deploys nothing; use EDP's portal"


async def reconcile(promotion: Promotion, reader: Reader, settings: Settings) -> Outcome:
    manifest, spec, status = reader.root_manifest, promotion.spec, promotion.status
    # A Promotion that has failed is history, and not trouble that someone has yet to mend.
    condition = Condition.ready(status.message, status.phase.value)
    if status.number or status.phase.is_final:
        return Outcome(condition=condition)
    if record := promotion.metadata.annotations.get(RECORD):
        return Outcome([Patch(manifest, {"status": _restored(record)}, "status")], condition)
    if spec.trigger != "Request" and owners_of(manifest):  # its Stage's pass has made it
        return Outcome(condition=condition)
    metadata: Manifest = {"labels": labels_of(spec.pipeline, spec.stage)}
    try:
        if settings.beside_upstream:
            raise Stalled("UpstreamDrives", UPSTREAM_DRIVES)
        await reader.require(CDPipeline, spec.pipeline)
        stage = await reader.require(Stage, promotion.stage_object)
        if not promotion.is_for(stage):
            raise Stalled("StageMissing", f"{stage.key} is not the Stage {spec.stage} of {spec.pipeline}")
    except (Waiting, Stalled) as refusal:
        ended = _failure(refusal.condition.reason, refusal.condition.message)
        return Outcome(
            [Patch(manifest, {"metadata": metadata}, shown=False), Patch(manifest, {"status": ended}, "status")]
        )
    if not owners_of(manifest):
        metadata["ownerReferences"] = [owner_reference(await reader.require(Stage.KIND, promotion.stage_object))]
    return Outcome([Patch(manifest, {"metadata": metadata}, shown=False)], condition)


def pipeline_of(promotion: Manifest) -> tuple[Kind, str]:
    return CDPipeline.KIND, str(dig(promotion, "spec", "pipeline", default=""))


def _restored(record: str) -> Manifest:
    try:
        status = PromotionStatus.model_validate_json(record)
    except ValidationError:
        status = PromotionStatus()
    if not status.phase.is_final:
        return _failure("InvalidSpec", f"the annotation {RECORD} is not a finished Promotion's status")
    return status.model_dump(mode="json", by_alias=True, exclude_defaults=True)


def _failure(reason: str, message: str) -> Manifest:
    return {"phase": Phase.FAILED.value, "reason": reason, "message": message, "finished": timestamp()}
