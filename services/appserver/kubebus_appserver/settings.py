from typing import Annotated

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from kubebus_runtime import matching

_Repository = Annotated[
    str, matching(r"[-\w.]+(:\d+)?(/[-\w.]+)*/?", "like registry.example.com/gitlab, with no scheme")
]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KUBEBUS_APPSERVER_", env_ignore_empty=True, frozen=True)

    image_repository: _Repository = Field(
        "registry.gitlab.com/gitlab-org/build/cng", description="Where GitLab's images are pulled from."
    )
    wait_for_ingress: bool = Field(
        True, description="Report Ready only once the Ingress has an address. Turn off if none is ever published."
    )
