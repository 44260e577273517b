"""What is deployed where, and how it got there. `kubebus pipeline` and the status page both show this."""

import asyncio
import heapq
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, TypeVar

from kubebus.errors import CommandError
from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_applicationset.promotions.gates import title
from kubebus_applicationset.promotions.ledger import Ledger, stable_tag
from kubebus_applicationset.promotions.promotion import Phase, Promotion, in_order
from kubebus_applicationset.promotions.syncing import parameters_of
from kubebus_applicationset.sets.elements import NEVER_DEPLOYED, Slot, elements_of, tag_of
from kubebus_applicationset.sets.template import PIPELINE_LABEL
from kubebus_engine import Client, Key, Kind, Manifest, UnknownKind, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION, APPLICATION_SET
from kubebus_runtime import Resource, Stalled

Json = dict[str, Any]
R = TypeVar("R", bound=Resource)


async def read_pipelines(client: Client, namespace: str, only: str | None = None) -> list[Json]:
    """Each pipeline with its Stages in order, and each Stage with its applications and its last Promotion."""

    async def listed(kind: Kind, selector: str = "") -> list[Manifest]:
        with suppress(UnknownKind):
            return await client.list(kind, namespace, selector=selector)
        return []

    pipelines = [each for each in await listed(CDPipeline.KIND) if only in (None, key_of(each).name)]
    if not pipelines:
        return []
    stages, promotions, sets, applications = await asyncio.gather(
        listed(Stage.KIND),
        listed(Promotion.KIND),
        listed(APPLICATION_SET),
        listed(APPLICATION, f"{PIPELINE_LABEL}={only}" if only else PIPELINE_LABEL),
    )
    found = {key_of(each): each for each in (*stages, *sets, *applications)}
    histories, members = defaultdict(list), defaultdict(list)
    for promotion in valid(Promotion, in_order(promotions)):
        histories[Stage.KIND.key(promotion.stage_object, promotion.metadata.namespace)].append(promotion)
    for stage in sorted(valid(Stage, stages), key=lambda each: (each.spec.order, each.spec.name)):
        members[CDPipeline.KIND.key(stage.spec.cd_pipeline, stage.metadata.namespace)].append(stage)
    views = []
    for pipeline in sorted(pipelines, key=key_of):
        key, names = key_of(pipeline), list(dict.fromkeys(dig(pipeline, "spec", "applications", default=())))
        elements = elements_of(found.get(APPLICATION_SET.key(key.name, key.namespace)))
        view = {"namespace": key.namespace, "name": key.name, "applications": names, "problem": problem_of(pipeline)}
        columns = [_stage(each, names, elements, histories[each.key], found) for each in members[key]]
        views.append(view | {"stages": columns})
    return views


async def read_history(client: Client, namespace: str, pipeline: str, stage: str | None) -> list[Json]:
    """Newest first."""
    stages = [each.spec for each in valid(Stage, await client.list(Stage.KIND, namespace))]
    order = {each.name: each.order for each in stages if each.cd_pipeline == pipeline}
    promotions = valid(Promotion, in_order(await client.list(Promotion.KIND, namespace)))
    ours = [each for each in promotions if each.spec.pipeline == pipeline and stage in (None, each.spec.stage)]
    if not ours and not await client.get(CDPipeline.KIND, pipeline, namespace):
        raise CommandError(f"there is no CDPipeline {pipeline} in the namespace {namespace}; check -n")
    if not ours and stage not in (None, *order):
        raise CommandError(f"CDPipeline {pipeline} has no Stage {stage}; it has {', '.join(order)}")
    # Each Stage's queue keeps its order. Times have whole seconds, and within one a tag moves on to later Stages.
    queues = [[each for each in ours if each.spec.stage == name] for name in {each.spec.stage for each in ours}]
    merged = heapq.merge(*queues, key=lambda each: (_time_of(each), order.get(each.spec.stage, 0), each.spec.stage))
    return [history_entry(each) for each in merged][::-1]


def _time_of(promotion: Promotion) -> str:
    return promotion.status.started or promotion.status.finished or promotion.metadata.creation_timestamp


def valid(model: type[R], manifests: Iterable[Manifest]) -> list[R]:
    """An invalid one is named in its own status, and in its pipeline's."""
    found = []
    for manifest in manifests:
        with suppress(Stalled):
            found.append(model.parse(manifest))
    return found


def problem_of(root: Manifest | None) -> str | None:
    """From upstream's status fields, which are there under either CRD."""
    is_failed = dig(root, "status", "result") == "error"
    return dig(root, "status", "detailed_message") if is_failed else None


def history_entry(promotion: Promotion) -> Json:
    spec, status = promotion.spec, promotion.status
    return {
        "name": promotion.name,
        "pipeline": spec.pipeline,
        "stage": spec.stage,
        "tags": promotion.tags,
        "phase": status.phase.value,
        "by": promotion.by,
        "approvedBy": ", ".join(dict.fromkeys(status.approved_by)) or None,
        "started": status.started or None,
        "finished": status.finished or None,
        "replaced": {name: None if tag.name == NEVER_DEPLOYED else tag.name for name, tag in status.replaced.items()},
        "reason": spec.reason or None,
        "forced": spec.force,
        "rollbackTo": spec.rollback_to or None,
        "gates": [{"name": title(gate), "passed": index < status.gate} for index, gate in enumerate(status.gates)],
        "message": status.message,
    }


def _stage(
    stage: Stage, names: list[str], elements: dict[Slot, Manifest], history: list[Promotion], found: dict[Key, Manifest]
) -> Json:
    unfinished = [each for each in history if not each.status.phase.is_final]
    started = [each for each in history if each.status.started]
    current = unfinished[0] if unfinished else started[-1] if started else None
    hold = Ledger.of(stage.metadata).hold if stage.spec.trigger_type != "Manual" else None
    cells = []
    for slot in (Slot(stage.spec.name, name) for name in names):
        key = APPLICATION.key(slot.application_name(stage.spec.cd_pipeline), stage.metadata.namespace)
        cells.append(_cell(stage, slot, tag_of(elements.get(slot, {})).name, started, found.get(key)))
    return {
        "name": stage.spec.name,
        "object": stage.metadata.name,
        "triggerType": stage.spec.trigger_type,
        "heldBy": hold.promotion if hold else None,
        "problem": problem_of(found[stage.key]),
        "promotion": history_entry(current) if current else None,
        "queued": len(unfinished[1:]),
        "applications": cells,
    }


def _cell(stage: Stage, slot: Slot, tag: str, started: list[Promotion], application: Manifest | None) -> Json:
    cell = {"pipeline": stage.spec.cd_pipeline, "stage": slot.stage, "application": slot.codebase}
    if tag == NEVER_DEPLOYED:
        return cell | {"tag": None, "verified": False} | dict.fromkeys(("health", "sync", "since", "by"))
    bringers = [each for each in started if each.tags.get(slot.codebase) == tag]
    last = next(reversed([each for each in bringers if each.status.phase is not Phase.SUPERSEDED] or bringers), None)
    status = dig(application, "status")
    is_compared = parameters_of(dig(status, "sync", "comparedTo")).get("image.tag") == tag
    return cell | {
        "tag": tag,
        "verified": stable_tag(stage, slot.codebase) == tag,
        "health": dig(status, "health", "status", default="Unknown"),
        "sync": dig(status, "sync", "status") if is_compared else "Unknown",
        "since": last.status.started if last else None,
        "by": last.by if last else None,
    }
