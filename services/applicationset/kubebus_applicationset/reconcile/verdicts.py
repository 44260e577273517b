"""What the pipeline's pass has decided about each Stage, which it leaves in an annotation on the pipeline.

A Stage's pass reads that, and neither the set nor the pipeline's inputs. So a deploy wakes only its own Stage.
"""

import hashlib
from collections.abc import Iterable, Mapping

from kubebus_applicationset.annotations import Annotation
from kubebus_applicationset.models import CDPipeline, Stage
from kubebus_applicationset.promotions.ledger import Deployed
from kubebus_runtime import Condition, Meta


class Verdicts(Annotation):
    NAME = "kubebus.dev/stage-verdicts"

    pipeline_uid: str = ""
    halted: Condition | None = None  # what stops the whole pipeline
    obstacle: Condition | None = None  # what keeps the set from reaching any workload
    stages: dict[str, str] = {}  # by object name, a digest of what the verdict was about
    problems: dict[str, Condition] = {}

    @classmethod
    def of(cls, pipeline: Meta) -> "Verdicts":
        verdicts = super().of(pipeline)
        return verdicts if verdicts.pipeline_uid == pipeline.uid else cls()

    @classmethod
    def about(cls, stages: Iterable[Stage], pipeline: CDPipeline, problems: Mapping[str, Condition]) -> "Verdicts":
        digests = {stage.metadata.name: _digest(stage, pipeline) for stage in stages}
        problems = {name: problems[name] for name in digests if name in problems}
        return cls(pipeline_uid=pipeline.metadata.uid, stages=digests, problems=problems)

    def covers(self, stage: Stage, pipeline: CDPipeline) -> bool:
        """False for a Stage that is new, or that has been edited since."""
        return self.stages.get(stage.metadata.name) == _digest(stage, pipeline)

    def lets_deliver(self, stage: Stage, pipeline: CDPipeline) -> bool:
        """A halted pipeline has no verdicts. What a Stage has deployed by then can still be rolled back."""
        if self.halted:
            return bool(Deployed.in_stage(stage))
        if problem := self.problems.get(stage.metadata.name):
            return problem.reason != "DuplicateStage" and bool(Deployed.in_stage(stage))
        return self.covers(stage, pipeline)


def _digest(stage: Stage, pipeline: CDPipeline) -> str:
    words = [stage.spec.name, *stage.destination, *sorted(set(pipeline.spec.applications))]
    return hashlib.blake2b(" ".join(words).encode(), digest_size=6).hexdigest()
