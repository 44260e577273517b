from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_runtime import CommaList


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_APPLICATIONSET_", env_ignore_empty=True, frozen=True)

    beside_upstream: bool = Field(
        False,
        description="Leave status and finalizers of CDPipelines and Stages to the upstream operator. "
        "Trouble then shows in Events.",
    )
    create_namespaces: bool = Field(
        True, description="Create a missing Stage namespace on the local cluster. When off, the Stage waits for it."
    )
    allowed_system_namespaces: CommaList = Field(
        (), description="The kube-* and openshift-* namespaces that a Stage may name."
    )
    shared_namespaces: CommaList = Field((), description="Namespaces in which two Stages may install the same release.")
    promotion_seconds: float = Field(900, gt=0, description="How long a deploy, or one gate's Job, may take.")
    approval_seconds: float = Field(7 * 86400, gt=0, description="How long a manual gate waits for an approval.")
    tenant_admin: bool = Field(
        False,
        description="Bind the ClusterRole `admin` in each Stage's namespace, for EDP's groups "
        "`<namespace>-oidc-admins` and `<namespace>-oidc-developers`.",
    )
    copy_pull_secret: bool = Field(False, description="Keep a copy of the Secret regcred in each Stage's namespace.")
