"""The Tenant, and the other kinds that the worker touches."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, StrictBool, model_validator

from kubebus_routes import coverage
from kubebus_runtime import DnsLabel, DnsName, Kind, Model, Resource, is_dns_label, matching

CONFIG_MAP = Kind("v1", "ConfigMap")
NAMESPACE = Kind("v1", "Namespace")
ROUTE = Kind("route.openshift.io/v1", "Route")
SECRET = Kind("v1", "Secret")
SERVICE = Kind("v1", "Service")

GATEWAY = Kind("gateway.networking.k8s.io/v1", "Gateway")
BACKEND_TLS_POLICY = Kind(GATEWAY.api_version, "BackendTLSPolicy")
GRPC_ROUTE = Kind(GATEWAY.api_version, "GRPCRoute")
HTTP_ROUTE = Kind(GATEWAY.api_version, "HTTPRoute")
REFERENCE_GRANT = Kind(f"{GATEWAY.group}/v1beta1", "ReferenceGrant")
TLS_ROUTE = Kind(GATEWAY.api_version, "TLSRoute")

_LONGEST_HOST = 253
_LONGEST_LABEL = 63
_RFC_3339 = r"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d))?"
_A_TIME = "a time such as 2027-01-31T12:00:00Z"


def _host(host: str) -> str:
    labels = host.split(".")
    if not host:
        raise ValueError("must not be empty, or OpenShift would invent a host")
    if len(host) > _LONGEST_HOST:
        raise ValueError(f"has {len(host)} characters, and a host may have {_LONGEST_HOST}")
    if (longest := max(map(len, labels))) > _LONGEST_LABEL:
        raise ValueError(f"has a label of {longest} characters, and a DNS label may have {_LONGEST_LABEL}")
    if not all(map(is_dns_label, labels)):
        raise ValueError("must be a DNS name of lower-case letters, digits, dashes and dots, with no scheme or port")
    return host


def _real_time(text: str) -> str:
    try:
        if text:
            datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"must be {_A_TIME}") from None
    return text


Host = Annotated[str, AfterValidator(_host)]
Time = Annotated[str, matching(_RFC_3339, _A_TIME), AfterValidator(_real_time)]
# Templates paste these into YAML unescaped, where a line break could start a key of the customer's choosing.
Line = Annotated[str, matching("[^\x00-\x1f\x7f-\x9f\u2028\u2029]{0,1024}", "one line of at most 1024 characters")]


class Organization(Model):
    id: Line = ""
    """The template field .OrganizationID and the Helm value organizationId."""
    name: Line = ""
    """The template field .OrganizationName and the Helm value organizationName."""


class Owner(Model):
    name: Line = ""
    """The template field .Owner."""
    account_id: Line = ""
    """The template field .OwnerAccountID."""
    user_id: Line = ""
    """The template field .OwnerUserID."""


class Endpoint(Model):
    host: Host
    """The public host name."""


class UiEndpoint(Endpoint):
    tls_secret_name: DnsName | None = None
    """A kubernetes.io/tls Secret in the worker's namespace. With none, the router serves its own certificate."""


class TenantSpec(Model):
    namespace: DnsLabel
    """Holds the tenant's Routes and Secrets, and names its Application. It is created if it is absent."""
    ui_endpoint: UiEndpoint
    """Served by a reencrypt Route."""
    data_endpoint: Endpoint
    """Served by a passthrough Route."""
    instance_name: Line = ""
    """The template field .Name and the Helm value instanceName. The default is the Tenant's name."""
    instance_type: Line = ""
    """The template field .InstanceType and the Helm value instanceType."""
    organization: Organization = Organization()
    owner: Owner = Owner()
    region: Line = ""
    """The template field .Region."""
    cluster_id: Line = ""
    """The template field .ClusterID, which clusterIds match. The default is the worker's setting."""
    cloud_provider: Line = ""
    """The template field .CloudProvider."""
    cloud_account_id: Line = ""
    """The template field .CloudAccountID."""
    subscription_id: Line = ""
    """The template field .SubscriptionID."""
    base_domain: Line = ""
    """The template field .Host. The default is the UI host without its first label."""
    internal: StrictBool = False
    """The template field .IsInternal and the Helm value isInternal."""
    expired_at: Time = ""
    """The Helm value expiredAt, in RFC 3339."""
    delete_namespace: StrictBool = False
    """Whether deleting the Tenant deletes its namespace too, with everything in it."""

    @model_validator(mode="after")
    def _has_two_hosts(self) -> Self:
        if self.ui_endpoint.host == self.data_endpoint.host:
            raise ValueError("must have different hosts in uiEndpoint and dataEndpoint")
        return self


class Tenant(Resource):
    """One instance of a product, exposed on two hosts. Its name is the instance id."""

    KIND = Kind("kubebus.dev/v1alpha1", "Tenant")
    FORMAT = coverage.TENANT
    NAMESPACED = False
    COLUMNS = {"Mode": ".status.mode", "UI Host": ".spec.uiEndpoint.host", "Data Host": ".spec.dataEndpoint.host"}
    spec: TenantSpec

    @property
    def instance_name(self) -> str:
        return self.spec.instance_name or self.metadata.name

    @property
    def hosts(self) -> tuple[str, str]:
        return self.spec.ui_endpoint.host, self.spec.data_endpoint.host

    def template_fields(self, cluster_id: str) -> dict[str, str | bool]:
        spec = self.spec
        return {
            "ID": self.metadata.name,
            "Name": self.instance_name,
            "Namespace": spec.namespace,
            "Region": spec.region,
            "ClusterID": spec.cluster_id or cluster_id,
            "CloudProvider": spec.cloud_provider,
            "CloudAccountID": spec.cloud_account_id,
            "SubscriptionID": spec.subscription_id,
            "Owner": spec.owner.name,
            "OwnerAccountID": spec.owner.account_id,
            "OwnerUserID": spec.owner.user_id,
            "Host": spec.base_domain or spec.ui_endpoint.host.partition(".")[2],
            "OrganizationID": spec.organization.id,
            "OrganizationName": spec.organization.name,
            "InstanceType": spec.instance_type,
            "IsInternal": spec.internal,
        }
