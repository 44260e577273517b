"""Lets a pass be written from top to bottom: it yields each write, and resumes once that is made."""

from collections.abc import AsyncIterator
from functools import partial

from kubebus_helm_template.clusters.connections import StillConnecting
from kubebus_helm_template.reconcile.ledger import Ledger
from kubebus_runtime import Condition, Halt, Outcome, Write

Steps = AsyncIterator[Write]


class Later(Halt):
    """Ends the pass, and asks for another after some time."""

    def __init__(self, condition: Condition, seconds: float | None) -> None:
        super().__init__(condition)
        self.seconds = seconds


async def carry_out(steps: Steps, ledger: Ledger) -> Outcome:
    """Steps that run out mean ready. Any other end is raised as a Halt."""
    condition, again_after = Condition.ready(), None
    try:
        if (write := await anext(steps, None)) is not None:
            return Outcome([write], status=dict(ledger.fields), then=partial(carry_out, steps, ledger))
    except Halt as halt:
        condition, again_after = halt.condition, halt.seconds if isinstance(halt, Later) else None
    except StillConnecting:
        condition, again_after = Condition.progressing("Connecting", "waiting for the cluster to answer"), 1.0
    return Outcome((), condition, status=dict(ledger.fields), again_after=again_after)
