from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_engine import Key


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_HELM_TEMPLATE_", env_ignore_empty=True, frozen=True)

    helm: str = Field("helm", description="The helm 4 program: a name on PATH, or a path.")
    kubectl: str = Field("kubectl", description="The kubectl program. Only patches and kustomizations need it.")
    max_processes: int = Field(
        4,
        ge=1,
        le=256,
        description="helm processes at once in one replica; one cluster gets at most half. "
        "Raise it if many charts use `wait`.",
    )
    chart_cache_mib: int = Field(
        256, ge=1, description="Disk space under TMPDIR for one replica's charts, and as much for other sources."
    )
    recheck_seconds: float = Field(
        60,
        gt=0,
        description="Time between DryRun reports, and between drift checks of a cluster that cannot be watched. "
        "Also the longest between health checks.",
    )
    restore_grace_seconds: float = Field(
        600, ge=0, description="How long a restored summary waits for late objects before it changes a release."
    )
    shard_key: str = Field(
        "",
        description="Run [beside Sveltos](helm-template.md#moving-some-clusters), and deploy only to clusters with "
        "this sharding.projectsveltos.io/key.",
    )
    local: Literal["none", "cluster-profiles", "all"] = Field(
        "none",
        description="Which profiles may write to [the management cluster](profile-manifests.md#the-management-cluster)"
        ": none, cluster-profiles or all.",
    )
    source_controller: str = Field(
        "", description="Where to reach Flux's source-controller from outside its cluster, as host:port."
    )
    allow_unsafe_kubeconfigs: bool = Field(
        False,
        description="Accept kubeconfigs with `exec`, `auth-provider` or file paths. Whoever can write a kubeconfig "
        "Secret can then run commands in the worker.",
    )

    def allows_local(self, profile: Key) -> bool:
        return self.local == "all" or (self.local == "cluster-profiles" and not profile.namespace)
