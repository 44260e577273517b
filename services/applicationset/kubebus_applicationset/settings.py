from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_runtime import CommaList


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_APPLICATIONSET_", env_ignore_empty=True, frozen=True)

    beside_upstream: bool = Field(
        False, description="Leave status and finalizers of CDPipelines and Stages to the upstream operator."
    )
    create_namespaces: bool = Field(True, description="Create a missing Stage namespace on the local cluster.")
    allowed_system_namespaces: CommaList = Field(
        (), description="The kube-* and openshift-* namespaces that a Stage may name."
    )
    shared_namespaces: CommaList = Field((), description="Namespaces in which two Stages may install the same release.")
