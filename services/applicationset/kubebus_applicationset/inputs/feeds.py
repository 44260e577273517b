"""Reads where a Stage's tags come from: a branch's stream, or the -verified stream of the Stage before it."""

from collections.abc import Collection
from typing import NamedTuple

from kubebus_applicationset.inputs.applications import branch_streams
from kubebus_applicationset.inputs.lookup import FEW
from kubebus_applicationset.models import CDPipeline, CodebaseImageStream, Stage, Tag
from kubebus_applicationset.promotions.automation import latest_of
from kubebus_applicationset.promotions.ledger import Ledger, StageOrder
from kubebus_applicationset.promotions.promotion import labels_of
from kubebus_engine import Selector, dig, key_of
from kubebus_runtime import Manifest, Reader, Stalled, Waiting


def tags_in(stream: Manifest | None) -> tuple[Tag, ...]:
    return CodebaseImageStream.parse(stream).spec.tags if stream else ()


def verified_name(stage: Stage, application: str) -> str:
    return f"{stage.spec.cd_pipeline}-{stage.spec.name}-{application}-verified"


def selector_of(stage: Stage) -> Selector:
    return Selector.of(labels_of(stage.spec.cd_pipeline, stage.spec.name))


class Feed(NamedTuple):
    """By application. `gap` is why the promoted applications have none."""

    streams: dict[str, Manifest]
    latest: dict[str, Tag]
    gap: Waiting | Stalled | None


class Feeds:
    """For one pass over one Stage. Its requests do not grow with the pipeline."""

    def __init__(self, stage: Stage, pipeline: CDPipeline, reader: Reader) -> None:
        self.stage, self.pipeline, self.reader = stage, pipeline, reader
        self._branches: dict[str, Manifest | None] = {}
        self._listed: dict[str, set[str]] = {}

    def is_promoted(self, application: str) -> bool:
        """Whether its tags must have passed the previous Stage."""
        return self.stage.spec.order != 0 and application in self.pipeline.spec.applications_to_promote

    async def previous(self) -> Stage:
        """Never the one before a gap, which may be a Stage that is invalid or not yet created."""
        order, pipeline = self.stage.spec.order - 1, self.pipeline.metadata.name
        names = [name for name, each in StageOrder.of(self.pipeline.metadata).stages.items() if each == order]
        if len(names) > 1:
            raise Stalled("PreviousStageAmbiguous", f"Stages {', '.join(names)} all have spec.order {order}; keep one")
        found = await self.reader.get(Stage, names[0]) if names else None
        if found is None or (found.spec.cd_pipeline, found.spec.order) != (pipeline, order):
            problem = f"no Stage of {pipeline} has spec.order {order}, so nothing can reach {self.stage.spec.name}"
            raise Waiting("PreviousStageMissing", f"{problem}; number the Stages from 0, in steps of 1")
        return found

    async def branches(self, applications: Collection[str]) -> dict[str, Manifest]:
        if unread := [name for name in applications if name not in self._branches]:
            self._branches |= dict.fromkeys(unread) | await branch_streams(unread, self.pipeline, self.reader)
        return {name: stream for name in applications if (stream := self._branches[name])}

    async def verified(self, stage: Stage, applications: Collection[str]) -> dict[str, Manifest]:
        """The streams of those applications that have passed `stage`."""
        # Upstream's streams lack our labels until their Stage has had a pass. Missed now, their tags would look new.
        by_name = len(applications) <= FEW or Ledger.of(self.stage.metadata).is_inherited
        if not by_name and stage.spec.name not in self._listed:
            listed = await self.reader.list(CodebaseImageStream.KIND, selector_of(stage))
            self._listed[stage.spec.name] = {key_of(each).name for each in listed}
        found = {}
        for application in applications:
            name = verified_name(stage, application)
            if by_name or name in self._listed[stage.spec.name]:
                stream = await self.reader.get(CodebaseImageStream.KIND, name)  # a listed one costs no request
                if stream and dig(stream, "spec", "codebase") == application:
                    found[application] = stream
        return found

    async def feed(self) -> Feed:
        applications = dict.fromkeys(self.pipeline.spec.applications)
        promoted = [name for name in applications if self.is_promoted(name)]
        streams = await self.branches([name for name in applications if name not in promoted])
        gap, before = None, Ledger()
        try:
            if promoted:
                previous = await self.previous()
                streams |= await self.verified(previous, promoted)
                before = Ledger.of(previous.metadata)
        except (Waiting, Stalled) as error:
            gap = error
        latest = {
            name: latest_of(
                tag for tag in tags_in(stream) if not (name in promoted and before.withdraws(name, tag.name))
            )
            for name, stream in streams.items()
        }
        return Feed(streams, {name: tag for name, tag in latest.items() if tag}, gap)
