from pydantic import Field

from kubebus_runtime import DnsLabel, ServiceSettings


class WebhookSettings(ServiceSettings):
    webhook_port: int = Field(
        8081, ge=1, le=65535, description="Where push events are taken, on the host of KUBEBUS_HTTP_ADDRESS."
    )
    application_namespace: DnsLabel = Field(
        "argocd", description="Where Argo CD's projects, Secrets and ConfigMaps are."
    )
