"""The options of the three Deployments."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StrictInt, field_validator, model_validator

from kubebus_appserver.fields import versions
from kubebus_appserver.fields.common import Count, Port, SecretName
from kubebus_runtime import Model, matching

_Positive = Annotated[StrictInt, Field(ge=1, lt=2**31)]
_Cpu = Annotated[str, matching(r"(?=.*[1-9])(\d+m|\d+(\.\d+)?)", "an amount of CPU above zero, such as 500m or 2")]
_Share = Annotated[str, matching(r"(100|\d?\d)%|\d{1,9}", "a number of Pods, or a percentage such as 25%")]


class Autoscaling(Model):
    min_replicas: _Positive | None = None
    """The default is 2, and 1 for Sidekiq."""
    max_replicas: _Positive = 10
    """The most Pods that the autoscaler may run."""
    cpu: _Cpu | float | None = None
    """The average use to aim for. The default is 1 for appServer, 350m for sidekiq and 100m for shell."""

    @field_validator("cpu")
    @classmethod
    def _is_positive(cls, cpu: str | float | None) -> str | float | None:
        if isinstance(cpu, float) and cpu <= 0:
            raise ValueError("must be above zero")
        return cpu


class DisruptionBudget(Model):
    max_unavailable: Count | _Share = 1
    """A number of Pods, or a percentage."""


class Workload(Model):
    MIN_REPLICAS: ClassVar[int] = 2
    CPU_TARGET: ClassVar[str]

    replicas: Count | None = None
    """When absent, the count is left to kubectl or an autoscaler."""
    pod_template: dict[str, Any] = {}
    """A strategic merge patch for the Deployment's Pod template, applied after spec.podTemplate."""
    autoscaling: Autoscaling | None = None
    """Adds a HorizontalPodAutoscaler. It cannot go with replicas."""
    disruption_budget: DisruptionBudget | None = None
    """Adds a PodDisruptionBudget."""

    @model_validator(mode="after")
    def _has_one_way_to_scale(self) -> Self:
        if self.autoscaling and self.replicas is not None:
            raise ValueError("cannot have both replicas and autoscaling, which would undo each other")
        if self.autoscaling and (self.autoscaling.min_replicas or 1) > self.autoscaling.max_replicas:
            raise ValueError("must not have autoscaling.minReplicas above autoscaling.maxReplicas")
        return self


class AppServer(Workload):
    CPU_TARGET = "1"


class Sidekiq(Workload):
    MIN_REPLICAS = 1
    CPU_TARGET = "350m"

    concurrency: _Positive = 20
    """Threads in each Pod."""
    timeout_seconds: Annotated[StrictInt, Field(ge=1, le=86400)] = 25
    """How long running jobs get to finish when a Pod stops."""


class ShellService(Model):
    type: Literal["ClusterIP", "NodePort", "LoadBalancer"] = "ClusterIP"
    """The Service's type. An Ingress cannot carry SSH."""
    node_port: Port | None = None
    """Required with NodePort, because clone URLs show it."""
    annotations: dict[str, str] = {}
    """The Service's annotations."""

    @model_validator(mode="after")
    def _has_a_known_port(self) -> Self:
        if self.type == "NodePort" and self.node_port is None:
            raise ValueError("needs a nodePort, because GitLab shows it in clone URLs")
        if self.type == "ClusterIP" and self.node_port is not None:
            raise ValueError("can have a nodePort only with the type NodePort or LoadBalancer")
        return self


class Shell(Workload):
    CPU_TARGET = "100m"

    version: Annotated[str, matching(f"v?{versions.PATTERN}", "three numbers, such as 14.38.0")] | None = None
    """gitlab-shell's own version. It is required after GitLab 17.3."""
    host: Annotated[str, matching(r"[-.:\w]{1,253}", "a host name or an address")] | None = None
    """As clients see it. The default is that of externalUrl."""
    port: Port = 22
    """As clients see it."""
    service: ShellService = ShellService()
    host_keys: SecretName | None = None
    """A Secret with ssh_host_<type>_key. By default one is generated."""

    @property
    def public_port(self) -> int:
        return self.service.node_port or self.port if self.service.type == "NodePort" else self.port
