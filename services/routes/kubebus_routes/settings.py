from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_runtime import DNS_NAME, CommaList, DnsLabel, DnsName, matching

LABEL_VALUE = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"

_LabelValue = Annotated[str, matching(LABEL_VALUE, "a label value")]
_Duration = Annotated[str, matching(r"[1-9]\d*(us|ms|s|m|h|d)", "a duration such as 10m")]
_Gateway = Annotated[str, matching(f"([a-z0-9][-a-z0-9]{{0,62}}/{DNS_NAME})?", "NAMESPACE/NAME, such as infra/public")]
_Hostname = Annotated[
    str, matching(r"([-a-z0-9.]|\{service\}|\{namespace\})+", "a name such as central.{namespace}.svc")
]
_MUST_DIFFER = {
    "data_route": ["ui_route"],
    "chart_tls_secret": ["chart_ca_secret"],
    "ca_secret": ["chart_ca_secret", "chart_tls_secret"],
}


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_ROUTES_", env_ignore_empty=True, frozen=True)

    config_map: DnsName = Field("gitops-config", description="The ConfigMap, in KUBEBUS_NAMESPACE, with config.yaml.")
    cluster_id: str = Field("", description="What clusterIds match, for a Tenant with no spec.clusterId.")
    cluster_name: str = Field("", description="The Helm value clusterName.")
    environment: str = Field("", description="The Helm value environment.")

    service: DnsLabel = Field("central", description="The Service that both Routes lead to.")
    port: DnsLabel = Field("https", description="That Service's port name, or the Pods' port number.")
    ui_route: DnsName = Field("managed-central-reencrypt", description="The name of the reencrypt Route.")
    data_route: DnsName = Field("managed-central-passthrough", description="The name of the passthrough Route.")
    chart_ca_secret: DnsName = Field("managed-central-ca", description="The Secret that gives the chart the CA.")
    chart_tls_secret: DnsName = Field(
        "managed-central-reencrypt", description="The Secret that gives the chart the public certificate and key."
    )
    ca_secret: DnsName = Field("central-tls", description="The Secret in a tenant's namespace with the Service's CA.")
    ca_key: str = Field("ca.pem", description="The CA's key in that Secret.")
    managed_by: _LabelValue = Field(
        "rhacs-fleetshard",
        description="The app.kubernetes.io/managed-by label that marks an object as the worker's. "
        "Choose it before the first Tenant.",
    )
    label_prefix: DnsName = Field(
        "rhacs.redhat.com", description="Prefix of a namespace's labels tenant, org-id and instance-type."
    )
    allowed_system_namespaces: CommaList = Field(
        (), description="The kube-* and openshift-* namespaces that a Tenant may name."
    )

    gateway: _Gateway = Field("", description="NAMESPACE/NAME of a Gateway that serves Tenants in place of Routes.")
    backend_hostname: _Hostname = Field(
        "{service}.{namespace}.svc", description="The name that a Gateway expects in the Service's certificate."
    )
    dns_seconds: NonNegativeInt = Field(
        600,
        description="How long the old route stays when a host moves to another address. "
        "Make it longer than the DNS records' TTL.",
    )

    timeout: _Duration = Field("10m", description="The router's timeout on the reencrypt Route.")
    enable_throttling: bool = Field(True, description="Whether the router applies the next three limits.")
    concurrent_tcp_connections: PositiveInt = Field(131072, description="Open connections for each client address.")
    http_request_rate: PositiveInt = Field(131072, description="Requests in 10 s for each client address.")
    tcp_new_connection_rate: PositiveInt = Field(131072, description="New connections in 3 s for each client address.")

    argocd_namespace: DnsLabel = Field("openshift-gitops", description="Where Applications are written.")
    argocd_project: DnsName = Field("default", description="The Applications' AppProject.")
    source_repo_url: str = Field(
        "https://github.com/stackrox/acscs-manifests.git", description="The git repository with the tenant chart."
    )
    source_path: str = Field("tenant-resources", description="The chart's folder in that repository.")
    source_target_revision: str = Field("HEAD", description="The branch, tag or commit to deploy.")

    @field_validator(*_MUST_DIFFER)
    @classmethod
    def _names_another_object(cls, name: str, info: ValidationInfo) -> str:
        for other in _MUST_DIFFER[str(info.field_name)]:
            if name == info.data.get(other):
                raise ValueError(f"must differ from KUBEBUS_ROUTES_{other.upper()}")
        return name
