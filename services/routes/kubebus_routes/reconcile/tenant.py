"""One pass over a Tenant: claim, write the Application, hand the hosts over or take them back, report."""

from dataclasses import dataclass, replace

from kubebus_engine import Key, Manifest, dig, key_of
from kubebus_routes import manifests
from kubebus_routes.inputs.certificates import read_certificates
from kubebus_routes.inputs.values import GitopsConfig, Values
from kubebus_routes.models import APPLICATION, NAMESPACE, ROUTE, SECRET, Tenant
from kubebus_routes.ownership import claims
from kubebus_routes.ownership.children import INSTANCE, MANAGED_BY, marked_for
from kubebus_routes.reconcile.admission import admission_condition, admitted_routes
from kubebus_routes.reconcile.handover import Plan, delegate, serve_directly
from kubebus_routes.settings import Settings
from kubebus_runtime import Apply, Condition, Create, Halt, Outcome, Patch, Reader, Waiting, Write

_NOT_SERVED = Condition.waiting("RoutesNotServed", f"the cluster does not serve {ROUTE}, so no host is exposed")


async def reconcile(
    tenant: Tenant, reader: Reader, *, config: GitopsConfig, settings: Settings, own_namespace: str
) -> Outcome:
    values = await config.values_for(tenant, reader)
    application = await reader.get(APPLICATION, tenant.spec.namespace, settings.argocd_namespace)
    # A restore from backup drops status, and the claims with it, but this mark still shows who came first.
    holder = (marked_for(application) or "").removeprefix(Tenant.KIND.key("").path)
    if holder not in ("", tenant.metadata.name) and await reader.get(Tenant.KIND, holder):
        return Outcome(condition=claims.taken(claims.namespace_claim(tenant.spec.namespace), holder))
    steps = _Steps(tenant, values, application, reader, settings, own_namespace)
    return await claims.holding(tenant, reader, steps.deploy)


@dataclass(frozen=True)
class _Steps:
    tenant: Tenant
    values: Values
    application: Manifest | None  # as it was before this pass
    reader: Reader
    settings: Settings
    own_namespace: str

    async def deploy(self) -> Outcome:
        """The Application comes before any wait: the CA's Secret appears only after its first sync."""
        if self.application is None and not self.reader.offline:
            await self.reader.require(NAMESPACE, self.settings.argocd_namespace)
        wanted = manifests.application(self.tenant, self.values, self.settings)
        from_fleetshard = manifests.HASH_LABEL in dig(self.application, "metadata", "labels", default={})
        writes = [await self._namespace(), Apply(wanted, owner=False, adopt=from_fleetshard)]
        before = dig(await self._stored(), "status", "mode", default=self.values.mode)
        notes = [f"flips from {before} to {self.values.mode}"] if before != self.values.mode else []
        return Outcome(writes, notes=notes, then=self._expose)

    async def _stored(self) -> Manifest:
        return await self.reader.require(Tenant.KIND, self.tenant.metadata.name)

    async def _namespace(self) -> Write:
        wanted = manifests.namespace(self.tenant, self.settings)
        live = await self.reader.get(NAMESPACE, self.tenant.spec.namespace)
        if live is None:
            return Create(wanted)
        if dig(live, "metadata", "deletionTimestamp"):
            raise Waiting("NamespaceTerminating", f"{key_of(live)} is being deleted; it is made again once it is gone")
        labels, present = wanted["metadata"]["labels"], dig(live, "metadata", "labels", default={})
        if present.get(MANAGED_BY) != self.settings.managed_by:
            # Someone else made it. It gets what it lacks, and nothing that says it is ours.
            labels = {name: value for name, value in labels.items() if name not in (MANAGED_BY, INSTANCE, *present)}
        return Patch(live, {"metadata": {"labels": labels}})

    async def _expose(self) -> Outcome:
        status = {"mode": self.values.mode}
        if not await self.reader.serves(ROUTE):
            return Outcome(condition=_NOT_SERVED, status=status | {"routes": None})
        routes = {key_of(route): route for route in await self.reader.list(ROUTE, "", self.tenant.spec.namespace)}
        try:
            plan = await self._plan(routes)
        except Halt as halt:
            plan = Plan(obstacle=halt.condition)
        return Outcome(plan.writes, status=status, then=lambda: self._report(set(routes), plan))

    async def _plan(self, routes: dict[Key, Manifest]) -> Plan:
        tenant, settings = self.tenant, self.settings
        if self.values.delegated and self.values.chart_manages_secrets:
            return delegate(tenant, [], routes, settings)
        certificates = await read_certificates(tenant, self.reader, settings, self.own_namespace)
        if not self.values.delegated:
            return serve_directly(tenant, manifests.routes(tenant, certificates, settings), routes, settings)
        secrets = manifests.chart_secrets(tenant, certificates, settings)
        live = {key: await self.reader.get(SECRET, key.name, key.namespace) for key in map(key_of, secrets)}
        return delegate(tenant, secrets, {**routes, **live}, settings)

    async def _report(self, listed: set[Key], plan: Plan) -> Outcome:
        written = {key_of(write.manifest) for write in plan.writes if isinstance(write, Apply)}
        keys = sorted(key for key in listed | written if key.group_kind == ROUTE.group_kind)
        # These cost no request: the reader answers with what the writes left.
        routes = [route for key in keys if (route := await self.reader.get(ROUTE, key.name, key.namespace))]
        status = {"routes": admitted_routes(self.tenant.hosts, routes)}
        if plan.obstacle:
            return Outcome(condition=plan.obstacle, status=status)
        condition = admission_condition(self.tenant.hosts, routes, self._argocd_progress())
        # What the tenant had before an edit is pruned now, so others may have it.
        in_use = sorted(claims.wanted_by(self.tenant))
        return Outcome(
            [claims.relabel(await self._stored(), in_use)],
            replace(condition, message=self.reader.redact(condition.message)),
            status=status | {"claims": in_use},
        )

    def _argocd_progress(self) -> str:
        key = APPLICATION.key(self.tenant.spec.namespace, self.settings.argocd_namespace)
        # Its message is left out, because it can quote a whole Route.
        if dig(self.application, "status", "operationState", "phase") in ("Failed", "Error"):
            return f"the last sync of {key} failed, so sync it again in Argo CD"
        return f"waiting for Argo CD to sync {key}"
