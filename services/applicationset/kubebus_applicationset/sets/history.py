"""Tells an object that was deleted from one that a restore has not brought back yet.

Both are simply absent. So the pipeline keeps an annotation that lists what its passes have seen, with its own UID
and its set's. A restore changes those. Everything on the list is then awaited until it has been seen again.
"""

from collections.abc import Collection, Mapping
from typing import Self

from kubebus_applicationset.annotations import Annotation
from kubebus_applicationset.models import CDPipeline
from kubebus_applicationset.sets.elements import deployed_keys, elements_of
from kubebus_engine import Key, dig
from kubebus_runtime import Manifest

START_AFRESH = "kubebus.dev/start-afresh"


class History(Annotation):
    """Each map's keys are stage names, as in `spec.name` and in the elements."""

    NAME = "kubebus.dev/history"

    pipeline_uid: str = ""
    set_uid: str = ""  # empty while the first set is being made
    stages: dict[str, str] = {}  # the Stage object that has the name
    awaited_stages: dict[str, str] = {}
    rivals: dict[str, Key] = {}  # another pipeline's set, which has something that the stage was refused
    awaited_rivals: dict[str, Key] = {}
    awaits_set: bool = False

    @classmethod
    def beside(cls, pipeline: CDPipeline, application_set: Manifest | None) -> Self:
        if (history := cls.find(pipeline.metadata)) is None:
            return cls()
        set_uid = history.set_uid and dig(application_set, "metadata", "uid", default=history.set_uid)
        if pipeline.metadata.uid and (history.pipeline_uid, history.set_uid) != (pipeline.metadata.uid, set_uid):
            history = cls(
                awaited_stages=history.awaited_stages | history.stages,
                awaited_rivals=history.awaited_rivals | history.rivals,
                awaits_set=application_set is None and bool(history.set_uid),
            )
        if pipeline.metadata.annotations.get(START_AFRESH) == "true":
            return cls(stages=history.stages, rivals=history.rivals)
        return history

    def holders(self, application_set: Manifest | None) -> dict[str, str]:
        """By the Stage's object name, the stage under which it has deployed something."""
        deployed = {slot.stage for slot, element in elements_of(application_set).items() if deployed_keys(element)}
        return {stage: name for name, stage in (self.awaited_stages | self.stages).items() if name in deployed}

    def having(self, seen: Mapping[str, str]) -> "History":
        """With the Stages that a pass has `seen`.

        This is stored before the set is written, or a pass that ended there would leave elements of no known Stage.
        """
        return self.model_copy(update={"stages": dict(sorted((self.stages | dict(seen)).items()))})

    def after(
        self,
        *,
        seen: Mapping[str, str],
        in_set: Collection[str],
        rivals: Mapping[str, Key],
        other_sets: Collection[Key],
    ) -> "History":
        """With the Stages that a pass has `seen`, and of the others only those that are `in_set` afterwards.

        A rival is awaited until it is among the `other_sets` that a pass has read, even if its loser is not back yet.
        """
        stages = {name: stage for name, stage in self.having(seen).stages.items() if name in in_set or name in seen}
        awaited = {name: stage for name, stage in self.awaited_stages.items() if name in in_set and name not in stages}
        return History(
            stages=stages,
            awaited_stages=awaited,
            rivals=dict(sorted(rivals.items())),
            awaited_rivals={name: rival for name, rival in self.awaited_rivals.items() if rival not in other_sets},
        )

    def stamped(self, pipeline: CDPipeline, application_set: Manifest | None) -> Manifest:
        # A lost set's UID stays until another is made, so that its restore is still noticed.
        set_uid = dig(application_set, "metadata", "uid", default=self.set_uid)
        return self.model_copy(update={"pipeline_uid": pipeline.metadata.uid, "set_uid": set_uid}).annotations()
