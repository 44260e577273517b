"""Reads the Promotions that count for a Stage."""

from kubebus_applicationset.inputs.feeds import selector_of
from kubebus_applicationset.models import Stage
from kubebus_applicationset.promotions.promotion import RECORD, Promotion, in_order
from kubebus_engine import UnknownKind, is_terminating
from kubebus_runtime import Halt, Manifest, Reader


async def stage_promotions(stage: Stage, reader: Reader) -> list[tuple[Manifest, Promotion]] | None:
    """Oldest first. None if the cluster does not have the kind, as right after an upgrade."""
    try:
        found = await reader.list(Promotion.KIND, selector_of(stage))
    except UnknownKind:
        return None
    promotions = []
    for manifest in in_order(each for each in found if not is_terminating(each)):
        try:
            promotion = Promotion.parse(manifest)
        except Halt:
            continue  # its own pass refuses it
        # The admission policy has checked the right to promote the Stage that the spec names, and not the labels.
        is_ours = promotion.is_for(stage)
        if is_ours and (RECORD not in promotion.metadata.annotations or promotion.status.phase.is_final):
            promotions.append((manifest, promotion))
    return promotions
