from typing import Literal

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_engine import Key


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_HELM_TEMPLATE_", env_ignore_empty=True, frozen=True)

    helm: str = Field("helm", description="The helm 4 program: a name on PATH, or a path.")
    kubectl: str = Field("kubectl", description="The kubectl program, for its built-in kustomize.")
    max_processes: int = Field(
        4, ge=1, le=256, description="helm processes at once in one replica. One cluster gets at most half of them."
    )
    chart_cache_mib: int = Field(
        256, ge=1, description="Disk space for downloaded charts in one replica, and as much for other sources."
    )
    recheck_seconds: float = Field(
        60, gt=0, description="Time between drift checks and DryRun reports, and the longest between health checks."
    )
    restore_grace_seconds: float = Field(
        600, ge=0, description="How long a restored summary waits for late objects before it changes a release."
    )
    shard_key: str = Field(
        "", description="Run beside Sveltos, and deploy only to clusters with this sharding.projectsveltos.io/key."
    )
    local: Literal["none", "cluster-profiles", "all"] = Field(
        "none", description="Which profiles may write to the management cluster, with deploymentType: Local."
    )
    source_controller: str = Field("", description="A host and port that replace those in a Flux artifact's URL.")
    allow_unsafe_kubeconfigs: bool = Field(
        False, description="Accept kubeconfigs that run a command or name a file on the worker."
    )

    def allows_local(self, profile: Key) -> bool:
        return self.local == "all" or (self.local == "cluster-profiles" and not profile.namespace)
