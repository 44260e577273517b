"""Delivery's metrics: how often, how fast, and how often it fails."""

import time

from prometheus_client import Counter, Histogram

from kubebus_applicationset.promotions.promotion import Phase, Promotion

_STAGE = ("namespace", "pipeline", "stage")
INFO, INFO_LABELS = "kubebus_promotion_info", (*_STAGE, "promotion", "phase")
PROMOTIONS = Counter("kubebus_promotions", "Promotions that have ended.", (*_STAGE, "trigger", "phase"))
LEAD_TIME = Histogram(
    "kubebus_promotion_lead_seconds",
    "From a tag's build until it has passed a Stage.",
    _STAGE,
    buckets=(10, 60, 300, 900, 3600, 4 * 3600, 86400, 3 * 86400, 7 * 86400, 30 * 86400),
)


def count_start(promotion: Promotion) -> None:
    """Prometheus sees no increase in a series' first sample, so the series must be there at 0 before."""
    for phase in (Phase.SUCCEEDED, Phase.FAILED):
        PROMOTIONS.labels(*_stage_of(promotion), _trigger_of(promotion), phase)
    LEAD_TIME.labels(*_stage_of(promotion))


def count_end(promotion: Promotion) -> None:
    status = promotion.status
    PROMOTIONS.labels(
        *_stage_of(promotion), _trigger_of(promotion), status.phase if status.started else "Refused"
    ).inc()
    if status.phase is Phase.SUCCEEDED and not promotion.spec.rollback_to:
        for name, tag in status.tags.items():
            if tag.time and status.replaced.get(name, tag).name != tag.name:
                LEAD_TIME.labels(*_stage_of(promotion)).observe(max(0.0, time.time() - tag.time))


def promotion_info(promotion: Promotion) -> dict[str, dict[str, str]]:
    """For `Outcome.info`, while a Promotion is under way."""
    values = (*_stage_of(promotion), promotion.name, promotion.status.phase.value)
    return {INFO: dict(zip(INFO_LABELS, values, strict=True))}


def _stage_of(promotion: Promotion) -> tuple[str, str, str]:
    return promotion.metadata.namespace, promotion.spec.pipeline, promotion.spec.stage


def _trigger_of(promotion: Promotion) -> str:
    return "Rollback" if promotion.spec.rollback_to else promotion.spec.trigger
