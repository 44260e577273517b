"""One pass over a Tenant: claim its names, write the Application and the new routes, retire the old, and report."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from kubebus_engine import Cause, Evidence, Key, Manifest, dig, key_of
from kubebus_routes import manifests
from kubebus_routes.inputs.values import CHART_MANAGES_SECRETS, SWITCH, GitopsConfig, Values
from kubebus_routes.models import APPLICATION, HTTP_ROUTE, NAMESPACE, Tenant
from kubebus_routes.ownership import claims, hosts, namespaces
from kubebus_routes.ownership.children import may_delete
from kubebus_routes.reconcile.admission import admission_condition
from kubebus_routes.reconcile.handover import HandOver, hand_over
from kubebus_routes.reconcile.plan import Planner, ready_for_takeover
from kubebus_routes.serving.survey import find_routes, survey
from kubebus_routes.settings import Settings
from kubebus_runtime import Apply, Delete, Halt, Outcome, Patch, Reader, Steps


async def reconcile(
    tenant: Tenant,
    reader: Reader,
    *,
    config: GitopsConfig,
    settings: Settings,
    own_namespace: str,
    watched: Sequence[str],
) -> Steps:
    namespaces.refuse_if_reserved(tenant.spec.namespace, settings)
    values = await config.values_for(tenant, reader)
    application = await reader.get(APPLICATION, tenant.spec.namespace, settings.argocd_namespace)
    namespace = await reader.get(NAMESPACE, tenant.spec.namespace)
    keys = await find_routes(tenant, application, reader, settings)
    found = await survey(tenant, keys, reader, settings)
    given = Values(dig(application, "spec", "source", "helm", "valuesObject", default={}))
    held_before = claims.held_by(reader.root_manifest)
    is_direct = not (values.delegated or given.delegated)
    refuse_if_in_use = partial(
        hosts.refuse_if_in_use, survey=found, reader=reader, settings=settings, namespaces=watched, direct=is_direct
    )
    async for step in claims.acquire(tenant, application, reader, settings.argocd_namespace, refuse_if_in_use):
        yield step

    # The Application is written before any wait, because the CA's Secret appears only after its first sync.
    # On the way back its switch stays on for now, or Argo CD would prune the chart's routes before ours can serve.
    if application is None and not reader.offline:
        await reader.require(NAMESPACE, settings.argocd_namespace)
    is_held = given.delegated and not values.delegated and any(map(found.theirs_for, tenant.hosts))
    still_on = Values(values.merged | {SWITCH: True, CHART_MANAGES_SECRETS: given.chart_manages_secrets})
    before = dig(reader.root_manifest, "status", "mode", default=values.mode)
    first = namespaces.writes(tenant, reader.root_manifest, namespace, settings)
    first += ready_for_takeover(found, settings, delegated=values.delegated)
    yield Outcome(
        [*first, _application(tenant, still_on if is_held else values, application, settings)],
        notes=[f"flips from {before} to {values.mode}"] if before != values.mode else [],
    )
    application = await reader.require(APPLICATION, tenant.spec.namespace, settings.argocd_namespace)
    yield Outcome([claims.index_on(application, tenant)], status={"mode": (still_on if is_held else values).mode})

    found = await survey(tenant, keys, reader, settings)
    plan = await Planner(tenant, values, application, found, reader, settings, own_namespace).make()
    # Someone else may have taken a host since it was claimed, while the Tenant waited for a Secret.
    await refuse_if_in_use([host for host in plan.wanted if claims.host_claim(host) in held_before], direct=False)
    yield Outcome(plan.writes, status={"gateway": plan.gateway_status}, children=plan.kept)

    keys |= set(plan.wanted.values())
    progress = _argocd_progress(application)

    async def decide() -> HandOver:
        return hand_over(
            await survey(tenant, keys, reader, settings),
            plan.wanted,
            dig(reader.root_manifest, "status", default={}),
            delegated=values.delegated,
            chart_is_on=is_held,
            argocd_progress=progress,
            now=datetime.now(UTC),
            dns_seconds=settings.dns_seconds,
        )

    handover, needs_pass = await decide(), False
    if plan.is_whole and handover.spent:
        # The record comes first, so that status.routes stays even if this pass ends here.
        yield Patch(reader.root_manifest, {"status": {"handOver": handover.status["handOver"]}}, "status")
        evidence = Evidence(Cause.DROPPED, partial(may_delete, managed_by=settings.managed_by))
        yield Outcome([Delete(route, evidence) for route in handover.spent])
        # A further pass prunes what only they needed, such as a policy. A router's answer brings one anyway.
        needs_pass = any(
            route["kind"] == HTTP_ROUTE.kind or key_of(route).namespace != tenant.spec.namespace
            for route in handover.spent
        )
        handover = await decide()
    if is_held and plan.is_whole and not any(key_of(route) in handover.waits for route in found.theirs):
        yield Outcome([_application(tenant, values, application, settings)])
        yield Outcome(status={"mode": values.mode})
        is_held = False
        handover = await decide()
    yield Outcome(status=handover.status, children=_own(handover, found.ours))
    if is_held and plan.unusable:
        raise Halt(plan.unusable)
    if plan.obstacle and not (is_held and plan.is_whole and plan.obstacle.reason.endswith("RouteTaken")):
        raise Halt(plan.obstacle, handover.requeue_after)

    found = await survey(tenant, keys, reader, settings)
    admission = admission_condition(tenant.hosts, list(found.routes.values()), progress, found.gateways)
    condition = next(iter(handover.waits.values()), admission)
    released = Outcome() if handover.waits else claims.release_unused(tenant, reader.root_manifest)
    condition = replace(condition, message=reader.redact(condition.message))
    yield replace(released, condition=condition, requeue_after=0 if needs_pass else handover.requeue_after)


def _application(tenant: Tenant, values: Values, live: Manifest | None, settings: Settings) -> Apply:
    from_fleetshard = manifests.HASH_LABEL in dig(live, "metadata", "labels", default={})
    return Apply(manifests.application(tenant, values, settings), owner=False, adopt=from_fleetshard)


def _own(handover: HandOver, ours: Sequence[Manifest]) -> list[Key]:
    return [key for key in map(key_of, ours) if key in handover.waits]


def _argocd_progress(application: Manifest) -> str:
    # Argo CD's own message is left out, because it can quote a whole Route with its private key.
    key, conditions = key_of(application), dig(application, "status", "conditions", default=())
    if errors := sorted(
        {each["type"] for each in conditions if each.get("type", "").endswith("Error")} - {"SyncError"}
    ):
        return f"{key} cannot sync: see its condition {errors[0]}"
    if dig(application, "status", "operationState", "phase") in ("Failed", "Error"):
        return f"the last sync of {key} failed, so sync it again in Argo CD"
    return f"waiting for Argo CD to sync {key}"
