"""What a tenant should have for its mode, written beside whatever serves its hosts now. Nothing is deleted here."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kubebus_engine import Key, Manifest, dig, key_of, kind_of, with_metadata
from kubebus_routes import manifests
from kubebus_routes.inputs.certificates import PEM_FIELDS, Certificates, read_certificates
from kubebus_routes.inputs.values import Values
from kubebus_routes.models import BACKEND_TLS_POLICY, HTTP_ROUTE, ROUTE, SECRET, Tenant
from kubebus_routes.ownership.children import marked_for, other_owner
from kubebus_routes.serving import gateway, rotation
from kubebus_routes.serving.routes import gateways_of, is_openshift, is_passthrough
from kubebus_routes.serving.survey import Survey, listed_in
from kubebus_routes.settings import Settings
from kubebus_runtime import ROOT_UID_ANNOTATION, Apply, Condition, Halt, Patch, Reader, Waiting, Write

# Added to the name of a route of ours that serves while the name itself is someone else's, or is needed by the chart.
BRIDGE = "-handover"

_FROM_SECRETS = [*(("spec", "tls", name) for name in PEM_FIELDS), ("data", gateway.CA_KEY)]
_NO_API = (
    f"the cluster does not serve {ROUTE}, so no host is exposed; install that CRD, "
    "or install Gateway API 1.5 and name a Gateway in KUBEBUS_ROUTES_GATEWAY"
)


@dataclass
class Plan:
    """`wanted` has our route for each host. `kept` are children that stay as they are.

    `obstacle` says why the mode cannot be reached yet. Unless `is_whole`, an input is missing and no route may go.
    """

    writes: list[Write] = field(default_factory=list)
    wanted: dict[str, Key] = field(default_factory=dict)
    kept: list[Key] = field(default_factory=list)
    polled: list[Key] = field(default_factory=list)  # only their coming and going is watched
    obstacle: Condition | None = None
    is_whole: bool = False
    unusable: Condition | None = None  # names a bad Secret that was copied all the same, for want of a better one
    gateway_status: Manifest | None = None


@dataclass
class Planner:
    tenant: Tenant
    values: Values
    application: Manifest | None
    survey: Survey
    reader: Reader
    settings: Settings
    own_namespace: str
    plan: Plan = field(default_factory=Plan)

    async def make(self) -> Plan:
        try:
            await self._fill()
            self.plan.is_whole = True
        except Halt as halt:
            self.plan.obstacle = halt.condition
        return self.plan

    async def _fill(self) -> None:
        tenant, settings, plan = self.tenant, self.settings, self.plan
        if not self.values.delegated:
            await self._require_api()
        certificates = await self._certificates()
        await self._give_chart_secrets(certificates)
        for route in self.survey.ours:
            is_here = key_of(route).namespace == tenant.spec.namespace
            if certificates and is_here and is_openshift(route) and not is_passthrough(route):
                # It may be on its way out, and an apply would take back the fields that a sync is taking over.
                plan.writes.append(Patch(route, {"spec": {"tls": manifests.pem_fields(certificates)}}, shown=False))
        found = await self._require_api()
        attachment = await gateway.attach(tenant, found, self.reader, settings) if found else None
        if attachment and found:
            lost = attachment.not_carried_over(self.own_namespace)
            plan.gateway_status = gateway.gateway_status(found) | {"notCarriedOver": lost}
            await self._support(attachment, certificates)
        if self.values.delegated:
            await self._make_way()
        elif certificates:
            routes = attachment.routes() if attachment else manifests.routes(tenant, certificates, settings)
            for host, route in zip(tenant.hosts, routes, strict=True):
                await self._serve(host, route)
        if not attachment and any(route["kind"] == HTTP_ROUTE.kind for route in self.survey.ours):
            # An HTTPRoute that is being left behind still needs its policy, CA and certificate.
            plan.kept += [key for key in self._inventory if key.namespace == tenant.spec.namespace]
        being_left = {key_of(route).namespace for route in self.survey.ours} - {tenant.spec.namespace}
        plan.kept += [key for key in self._inventory if key.namespace in being_left]

    @property
    def _inventory(self) -> list[Key]:
        return listed_in(self.reader.root_manifest, "inventory")

    async def _require_api(self) -> Manifest | None:
        """The Gateway, or None for Routes."""
        if self.settings.gateway:
            found = await gateway.read_gateway(self.reader, self.settings)
            self.plan.gateway_status = gateway.gateway_status(found)
            return found
        if not await self.reader.serves(ROUTE):
            raise Waiting("RoutesNotServed", _NO_API)
        return None

    async def _certificates(self) -> Certificates | None:
        """None if the chart brings its own, and we need none or have none."""
        is_optional = self.values.delegated and self.values.chart_manages_secrets
        if is_optional and not (self.survey.ours or self.settings.gateway):
            return None
        try:
            given = await read_certificates(self.tenant, self.reader, self.settings, self.own_namespace)
        except Halt:
            if is_optional:
                return None
            raise
        vetted = await rotation.vet(
            given, self.tenant, self.survey.ours, self.reader, self.settings, self.own_namespace
        )
        self.plan.obstacle, self.plan.unusable = vetted.held_back, vetted.unusable
        return vetted.certificates

    async def _give_chart_secrets(self, certificates: Certificates | None) -> None:
        """They also stay, after the switch is off, for as long as a route of the chart's may use them."""
        names = (self.settings.chart_ca_secret, self.settings.chart_tls_secret)
        keys = [SECRET.key(name, self.tenant.spec.namespace) for name in names]
        theirs = [route for host in self.tenant.hosts for route in self.survey.theirs_for(host)]
        are_in_use = not all(map(is_passthrough, theirs)) and any(key in self._inventory for key in keys)
        if certificates and not self.values.chart_manages_secrets and (self.values.delegated or are_in_use):
            await self._apply(manifests.chart_secrets(self.tenant, certificates, self.settings))
        elif are_in_use:
            self.plan.kept += keys

    async def _support(self, attachment: gateway.Attachment, certificates: Certificates | None) -> None:
        """What an HTTPRoute needs, ours or the chart's. Without the policy, a Gateway does not trust the Service."""
        if certificates is None:
            self.plan.kept += [key for key in self._inventory if key.kind != SECRET.kind]
            return
        policies = await self.reader.list(BACKEND_TLS_POLICY, "", self.tenant.spec.namespace)
        self.plan.polled = [key_of(policy) for policy in policies if gateway.is_restless(policy)]
        is_charts = self.values.delegated and self.values.chart_manages_secrets
        copies = [] if is_charts else attachment.listener_certificate(certificates)
        await self._apply([*copies, attachment.backend_ca(certificates)])
        ui_host = self.tenant.spec.ui_endpoint.host
        if self.values.delegated and not self.survey.ours_for(ui_host):
            synced = listed_in(self.application, "resources", status="Synced")
            is_needed = any(route["kind"] == HTTP_ROUTE.kind for route in self.survey.theirs_for(ui_host))
            if not is_needed or await gateway.chart_has_policy(
                policies, self.tenant, synced, self.reader, self.settings
            ):
                return
        await self._apply([attachment.backend_policy()])

    async def _serve(self, host: str, route: Manifest) -> None:
        live = await self._live(route)
        taken = self._taken(live)
        # Editing a route onto another Gateway would drop the host before DNS has followed.
        if live and (taken or gateways_of(live) != gateways_of(route)):
            self.plan.obstacle = self.plan.obstacle or taken
            if not (self.survey.theirs_for(host) or self.survey.ours_for(host)):
                return
            route = _as_bridge(route)
            live = await self._live(route)
        self.plan.writes = [each for each in self.plan.writes if not (isinstance(each, Patch) and each.target is live)]
        if live and is_openshift(route) and not self._taken(live) and (patch := manifests.stray_fields(route, live)):
            self.plan.writes.append(Patch(live, patch, shown=False))
        await self._apply([route])
        self.plan.wanted[host] = key_of(route)

    async def _make_way(self) -> None:
        """A sync that has failed on a route of ours needs its name, so a copy serves under another."""
        failed = listed_in(self.application, "operationState", "syncResult", "resources", status="SyncFailed")
        uid = dig(self.reader.root_manifest, "metadata", "uid", default="")
        for host in self.tenant.hosts:
            for route in self.survey.ours_for(host):
                if key_of(route) in failed:
                    await self._apply([bridge := _as_bridge(_copy_of(route))])
                    self.plan.wanted[host] = key_of(bridge)
                elif dig(route, "metadata", "annotations", ROOT_UID_ANNOTATION, default="") != uid:
                    await self._apply([_copy_of(route)], first=True)  # fleetshard-sync's, or from before a restore

    async def _apply(self, children: Sequence[Manifest], *, first: bool = False) -> None:
        """Raises Waiting, and adds none of them, if the name of one is taken."""
        for child in children:
            if taken := self._taken(await self._live(child)):
                raise Halt(taken)
        planned = {key_of(each.manifest) for each in self.plan.writes if isinstance(each, Apply)}
        new = [Apply(each, owner=False, adopt=True, sensitive=_FROM_SECRETS) for each in children]
        at = 0 if first else len(self.plan.writes)
        self.plan.writes[at:at] = [each for each in new if key_of(each.manifest) not in planned]

    async def _live(self, manifest: Manifest) -> Manifest | None:
        return await self.reader.get(kind_of(manifest), key_of(manifest).name, key_of(manifest).namespace)

    def _taken(self, live: Manifest | None) -> Condition | None:
        if live is None or (owner := other_owner(live, self.tenant.key, self.settings.managed_by)) is None:
            return None
        key = key_of(live)
        return Condition.waiting(f"{key.kind}Taken", f"{key} belongs to {owner}; ours follows once it is gone")


def ready_for_takeover(survey: Survey, settings: Settings, *, delegated: bool) -> list[Write]:
    """For a chart that has the name of our reencrypt Route. These writes come before the Application's."""
    key = ROUTE.key(settings.ui_route, survey.tenant.spec.namespace)
    if (route := survey.routes.get(key)) is None:
        return []
    if route in survey.ours:
        return [Patch(route, manifests.open_to_takeover(route), shown=False)] if delegated else []
    # A server-side apply leaves our certificates in. OpenShift refuses that, but under the CRD it drops the host.
    if marked_for(route) == survey.tenant.key.path and is_passthrough(route):
        return [Patch(route, {"spec": {"tls": dict.fromkeys(PEM_FIELDS)}}, shown=False)]
    return []


def _as_bridge(route: Manifest) -> Manifest:
    return with_metadata(route, name=route["metadata"]["name"] + BRIDGE)


def _copy_of(live: Manifest) -> Manifest:
    metadata = {name: live["metadata"][name] for name in ("name", "namespace", "labels") if name in live["metadata"]}
    annotations = dig(live, "metadata", "annotations", default={})
    metadata["annotations"] = {name: text for name, text in annotations.items() if not name.startswith("kubectl.")}
    return {name: live[name] for name in ("apiVersion", "kind", "spec")} | {"metadata": metadata}
