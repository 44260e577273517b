"""One pass over a Tenant: claim its names, write the Application and the new routes, retire the old, and report."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from kubebus_engine import Cause, Evidence, Key, Manifest, dig, key_of
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_routes import manifests
from kubebus_routes.inputs.values import CHART_MANAGES_SECRETS, SWITCH, GitopsConfig, Values
from kubebus_routes.models import HTTP_ROUTE, NAMESPACE, Tenant
from kubebus_routes.ownership import claims, hosts, namespaces
from kubebus_routes.ownership.children import may_delete
from kubebus_routes.reconcile.admission import admission_condition
from kubebus_routes.reconcile.handover import Chart, HandOver, hand_over
from kubebus_routes.reconcile.plan import Plan, Planner, ready_for_takeover
from kubebus_routes.serving.survey import Survey, find_routes, survey
from kubebus_routes.settings import Settings
from kubebus_runtime import Apply, Delete, Halt, Outcome, Patch, Reader, Steps

_POLL_SECONDS = 600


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
    found = await survey(tenant, await find_routes(tenant, application, reader, settings), reader, settings)
    given = Values(dig(application, "spec", "source", "helm", "valuesObject", default={}))

    async def refuse_if_in_use(wanted: Iterable[str]) -> None:
        is_direct = not (values.delegated or given.delegated)
        await hosts.refuse_if_in_use(wanted, found, reader, settings, watched, direct=is_direct)

    held_before = claims.held_by(reader.root_manifest)
    yield claims.acquire(tenant, application, reader, settings.argocd_namespace, refuse_if_in_use)

    # The Application is written before any wait, because the CA's Secret appears only after its first sync.
    # On the way back its switch stays on for now, or Argo CD would prune the chart's routes before ours can serve.
    if application is None and not reader.offline:
        await reader.require(NAMESPACE, settings.argocd_namespace)
    is_held = given.delegated and not values.delegated and any(map(found.theirs_for, tenant.hosts))
    still_on = Values(values.merged | {SWITCH: True, CHART_MANAGES_SECRETS: given.chart_manages_secrets})
    for_now = still_on if is_held else values
    before = dig(reader.root_manifest, "status", "mode", default=values.mode)
    writes = namespaces.writes(tenant, reader.root_manifest, namespace, settings)
    writes += ready_for_takeover(found, settings, delegated=values.delegated)
    writes.append(_application(tenant, for_now, application, settings))
    yield Outcome(writes, notes=[f"flips from {before} to {values.mode}"] if before != values.mode else [])
    application = await reader.require(APPLICATION, tenant.spec.namespace, settings.argocd_namespace)
    yield Outcome([claims.index_on(application, tenant)], status={"mode": for_now.mode})

    found = await survey(tenant, found.routes, reader, settings)
    plan = await Planner(tenant, values, application, found, reader, settings, own_namespace).make()
    # Someone else may have taken a host since it was claimed, while the Tenant waited for a Secret.
    unserved = [host for host in plan.wanted if not found.theirs_for(host)]
    await refuse_if_in_use(host for host in unserved if claims.host_claim(host) in held_before)
    yield Outcome(plan.writes, status={"gateway": plan.gateway_status}, children=plan.kept)
    yield _Finish(values, application, plan, found, reader, settings, is_held).steps()


@dataclass
class _Finish:
    """Once the new routes are written: lets go of the old ones that are no longer needed, and reports."""

    values: Values
    application: Manifest
    plan: Plan
    found: Survey
    reader: Reader
    settings: Settings
    is_held: bool

    async def steps(self) -> Steps:
        tenant, plan, reader = self.found.tenant, self.plan, self.reader
        handover = await self._look_again()
        spent = handover.spent if plan.is_whole else []
        if spent:
            # The record comes first, so that status.routes stays even if this pass ends here.
            yield Patch(reader.root_manifest, {"status": {"handOver": handover.status["handOver"]}}, "status")
            evidence = Evidence(Cause.DROPPED, partial(may_delete, managed_by=self.settings.managed_by))
            yield Outcome([Delete(route, evidence) for route in spent])
            handover = await self._look_again()
        if self.is_held and plan.is_whole and not _waiting(self.found.theirs, handover):
            yield _application(tenant, self.values, self.application, self.settings)
            yield Outcome(status={"mode": self.values.mode})
            self.is_held = False
        yield Outcome(status=handover.status, children=_waiting(self.found.ours, handover))

        for key in plan.polled:
            reader.stop_watching(key)
        requeue_after = handover.requeue_after or (_POLL_SECONDS if plan.polled else None)
        if self.is_held and plan.unusable:
            raise Halt(plan.unusable, requeue_after)
        # While the switch is held on, the chart is expected to have our names.
        if plan.obstacle and not (self.is_held and plan.is_whole and plan.obstacle.reason.endswith("RouteTaken")):
            raise Halt(plan.obstacle, requeue_after)
        routes, progress = list(self.found.routes.values()), _argocd_progress(self.application)
        admission = admission_condition(tenant.hosts, routes, progress, self.found.gateways)
        left_behind = await hosts.held_by_former_chart(tenant, reader)
        condition = left_behind or next(iter(handover.waits.values()), admission)
        # One more pass prunes what only the deleted routes needed: a policy, or Secrets in the old namespace.
        again = any(
            each["kind"] == HTTP_ROUTE.kind or key_of(each).namespace != tenant.spec.namespace for each in spent
        )
        yield replace(
            Outcome() if handover.waits or left_behind else claims.release_unused(tenant, reader.root_manifest),
            condition=replace(condition, message=reader.redact(condition.message)),
            requeue_after=0 if again else requeue_after,
        )

    async def _look_again(self) -> HandOver:
        keys = {*self.found.routes, *self.plan.wanted.values()}
        self.found = await survey(self.found.tenant, keys, self.reader, self.settings)
        return hand_over(
            self.found,
            self.plan.wanted,
            dig(self.reader.root_manifest, "status", default={}),
            self._chart(),
            argocd_progress=_argocd_progress(self.application),
            now=datetime.now(UTC),
            dns_seconds=self.settings.dns_seconds,
        )

    def _chart(self) -> Chart:
        if not self.values.delegated:
            return Chart.HELD_ON if self.is_held else Chart.OFF
        sync = dig(self.application, "status", "operationState", default={})
        synced_with = dig(sync, "syncResult", "source", "helm", "valuesObject", SWITCH)
        return Chart.PRUNING if sync.get("phase") == "Running" and synced_with is False else Chart.ON


def _application(tenant: Tenant, values: Values, live: Manifest | None, settings: Settings) -> Apply:
    from_fleetshard = manifests.HASH_LABEL in dig(live, "metadata", "labels", default={})
    return Apply(manifests.application(tenant, values, settings), owner=False, adopt=from_fleetshard)


def _waiting(routes: Sequence[Manifest], handover: HandOver) -> list[Key]:
    return [key for key in map(key_of, routes) if key in handover.waits]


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
