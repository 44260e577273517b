"""What delivery keeps on a pipeline and on its Stages."""

from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import BaseModel

from kubebus_applicationset.annotations import Annotation
from kubebus_applicationset.models import Stage, Tag
from kubebus_runtime import Manifest

_STABLE = "app.edp.epam.com/"


class StageOrder(Annotation):
    """On the pipeline, so that a Stage finds the one before it, and is not woken by all the others."""

    NAME = "kubebus.dev/stage-order"
    stages: dict[str, int] = {}  # by object name

    @classmethod
    def among(cls, stages: Iterable[Stage]) -> Self:
        return cls(stages=dict(sorted((stage.metadata.name, stage.spec.order) for stage in stages)))


class Deployed(Annotation):
    """On a Stage: the pipeline's copy of the keys that only the set has. A lost set is made again from it."""

    NAME = "kubebus.dev/deployed"
    of_stage: str = ""  # a Stage that is renamed or moved starts with nothing deployed
    elements: dict[str, Manifest] = {}  # by application

    @classmethod
    def about(cls, stage: Stage, elements: Mapping[str, Manifest]) -> Self:
        return cls(of_stage=_identity(stage), elements=dict(sorted(elements.items())))

    @classmethod
    def in_stage(cls, stage: Stage) -> dict[str, Manifest]:
        found = cls.of(stage.metadata)
        return found.elements if found.of_stage == _identity(stage) else {}


class Hold(BaseModel):
    """A rollback has stopped the Stage's automation."""

    promotion: str
    tags: dict[str, Tag]  # those that were rolled back


class Ledger(Annotation):
    """On a Stage: what its automation goes by. Each map's keys are applications."""

    NAME = "kubebus.dev/delivery"
    seen: dict[str, Tag] = {}  # the newest tag that has been dealt with; only a newer one starts a Promotion
    shunned: dict[str, str] = {}  # a tag that failed or was rolled back, which automation never brings along
    recorded: dict[str, str] = {}  # the tag in the set that some Promotion accounts for
    hold: Hold | None = None
    number: int = 0  # the highest that a finished Promotion has had, should a restore bring those back late
    is_inherited: bool = False  # the Stage is older than its ledger, and the tags that it found are not in `seen` yet
    has_trigger_labels: bool = False
    uid: str = ""  # the Stage's own, until a restore changes that
    guarded: str = ""  # a digest of what was deployed when each Application was last seen to outlive the set

    def withdraws(self, application: str, tag: str) -> bool:
        """Whether the tag has been taken back, though it may have passed the Stage earlier."""
        rolled_back = self.hold.tags.get(application) if self.hold else None
        return tag in (self.shunned.get(application), rolled_back and rolled_back.name)


def stable_tag(stage: Stage, application: str) -> str | None:
    """The last tag that passed the Stage, in upstream's annotation."""
    return stage.metadata.annotations.get(_STABLE + application) or None


def stable_annotations(tags: Mapping[str, Tag]) -> Manifest:
    return {_STABLE + application: tag.name for application, tag in tags.items()}


def _identity(stage: Stage) -> str:
    return f"{stage.spec.cd_pipeline}/{stage.spec.name}"
