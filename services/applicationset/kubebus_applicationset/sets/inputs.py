"""What a pipeline's set is decided from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from kubebus_applicationset.models import CDPipeline, Codebase, GitServer, Stage
from kubebus_applicationset.sets.elements import Slot
from kubebus_applicationset.sets.history import History
from kubebus_applicationset.settings import Settings
from kubebus_engine import Key
from kubebus_runtime import Condition, Manifest


@dataclass(frozen=True)
class Repository:
    codebase: Codebase
    server: GitServer

    @property
    def path(self) -> str:
        return self.codebase.spec.git_url_path.removeprefix("/")

    @property
    def url(self) -> str:
        return f"{self.server.url}/{self.path}"


@dataclass(frozen=True)
class Application:
    repository: Repository
    image: str


@dataclass(frozen=True)
class Inputs:
    pipeline: CDPipeline
    applications: Mapping[str, Application]
    values: Repository | None
    existing: Manifest | None
    history: History
    stages: Sequence[Stage]
    invalid_stages: Mapping[str, Condition]  # by the Stage's object name
    settings: Settings
    leaving_stages: Collection[str] = ()  # the stage names of deleted Stages whose own last pass is still to come
    last_deployed: Mapping[Slot, Manifest] = field(default_factory=dict)  # for an element that has to be made again
    rivals: Mapping[Key, Manifest] = field(default_factory=dict)  # other pipelines' sets, which may have what it wants
