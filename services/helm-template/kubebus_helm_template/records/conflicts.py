"""Repeats a write to a record that other profiles write too, without ending the pass."""

import contextlib
from collections.abc import Callable

from kubebus_engine import Conflict
from kubebus_runtime import Steps


async def retry_on_conflict(write: Callable[[], Steps], attempts: int, problem: str) -> Steps:
    """`write` has to read the record afresh each time, and yield its writes as `Attempt`s."""
    for _ in range(attempts):
        with contextlib.suppress(Conflict):
            yield write()
            return
    raise Conflict(409, "Conflict", problem)
