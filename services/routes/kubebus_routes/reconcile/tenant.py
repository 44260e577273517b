"""One pass over a Tenant: claim its names, write the Application, serve or delegate the hosts, and report."""

from dataclasses import replace

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes import manifests
from kubebus_routes.inputs.certificates import read_certificates
from kubebus_routes.inputs.values import GitopsConfig, Values
from kubebus_routes.models import APPLICATION, NAMESPACE, ROUTE, SECRET, Tenant
from kubebus_routes.ownership import claims, namespaces
from kubebus_routes.reconcile.admission import admission_condition, admitted_routes
from kubebus_routes.reconcile.handover import Plan, delegate, serve_directly
from kubebus_routes.settings import Settings
from kubebus_runtime import Apply, Condition, Halt, Outcome, Reader, Steps

_NOT_SERVED = Condition.waiting("RoutesNotServed", f"the cluster does not serve {ROUTE}, so no host is exposed")


async def reconcile(
    tenant: Tenant, reader: Reader, *, config: GitopsConfig, settings: Settings, own_namespace: str
) -> Steps:
    namespaces.refuse_if_reserved(tenant.spec.namespace, settings)
    values = await config.values_for(tenant, reader)
    application = await reader.get(APPLICATION, tenant.spec.namespace, settings.argocd_namespace)
    async for step in claims.acquire(tenant, application, reader):
        yield step

    # The Application is written before any wait, because the CA's Secret appears only after its first sync.
    if application is None and not reader.offline:
        await reader.require(NAMESPACE, settings.argocd_namespace)
    from_fleetshard = manifests.HASH_LABEL in dig(application, "metadata", "labels", default={})
    wanted = Apply(manifests.application(tenant, values, settings), owner=False, adopt=from_fleetshard)
    before = dig(reader.root_manifest, "status", "mode", default=values.mode)
    notes = [f"flips from {before} to {values.mode}"] if before != values.mode else []
    namespace = await reader.get(NAMESPACE, tenant.spec.namespace)
    yield Outcome([*namespaces.writes(tenant, reader.root_manifest, namespace, settings), wanted], notes=notes)
    yield Outcome(status={"mode": values.mode})

    if not await reader.serves(ROUTE):
        yield Outcome(condition=_NOT_SERVED, status={"routes": None})
        return
    listed = {key_of(route): route for route in await reader.list(ROUTE, "", tenant.spec.namespace)}
    try:
        plan = await _plan(tenant, values, listed, reader, settings, own_namespace)
    except Halt as halt:
        plan = Plan(obstacle=halt.condition)  # status should still say which hosts the existing Routes serve
    yield Outcome(plan.writes)

    routes = await _routes_after(plan, set(listed), reader)
    yield Outcome(status={"routes": admitted_routes(tenant.hosts, routes)})
    if plan.obstacle:
        raise Halt(plan.obstacle)
    condition = admission_condition(tenant.hosts, routes, _argocd_progress(key_of(wanted.manifest), application))
    released = claims.release_unused(tenant, reader.root_manifest)
    yield replace(released, condition=replace(condition, message=reader.redact(condition.message)))


async def _plan(
    tenant: Tenant, values: Values, routes: dict[Key, Manifest], reader: Reader, settings: Settings, own_namespace: str
) -> Plan:
    if values.delegated and values.chart_manages_secrets:
        return delegate(tenant, [], routes, settings)
    certificates = await read_certificates(tenant, reader, settings, own_namespace)
    if not values.delegated:
        return serve_directly(tenant, manifests.routes(tenant, certificates, settings), routes, settings)
    secrets = manifests.chart_secrets(tenant, certificates, settings)
    live = {key: await reader.get(SECRET, key.name, key.namespace) for key in map(key_of, secrets)}
    return delegate(tenant, secrets, {**routes, **live}, settings)


async def _routes_after(plan: Plan, listed: set[Key], reader: Reader) -> list[Manifest]:
    """The namespace's Routes as the plan's writes left them. The reader has them all, so this sends no request."""
    written = {key_of(write.manifest) for write in plan.writes if isinstance(write, Apply)}
    keys = sorted(key for key in listed | written if key.group_kind == ROUTE.group_kind)
    return [route for key in keys if (route := await reader.get(ROUTE, key.name, key.namespace))]


def _argocd_progress(key: Key, application: Manifest | None) -> str:
    # Argo CD's own message is left out, because it can quote a whole Route with its private key.
    if dig(application, "status", "operationState", "phase") in ("Failed", "Error"):
        return f"the last sync of {key} failed, so sync it again in Argo CD"
    return f"waiting for Argo CD to sync {key}"
