"""Polling, in place of sleeps."""

import asyncio
import inspect
import time

from kubebus_engine import dig, key_of, kind_of
from kubebus_runtime.reconcile.status import ready_condition

PATIENCE = 45


def eventually(check, seconds=PATIENCE, every=0.025):
    """The first true answer of `check`. It may also assert; its last failure is raised at the deadline."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            answer = check()
            assert answer, f"never became true: {_source(check)} gave {answer!r}"
            return answer
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(every)


async def until(check, seconds=PATIENCE):
    """As `eventually`, for tests with an event loop."""
    deadline = time.monotonic() + seconds
    while True:
        answer = check()
        if answer := await answer if inspect.isawaitable(answer) else answer:
            return answer
        assert time.monotonic() < deadline, f"never became true: {_source(check)}"
        await asyncio.sleep(0.01)


def live(cluster, manifest):
    key = key_of(manifest)
    return cluster.get(kind_of(manifest), key.name, key.namespace)


def condition(cluster, manifest, reason="Reconciled"):
    """Waits until the root's Ready condition has this reason for its present generation, and returns it."""

    def check():
        root = live(cluster, manifest)
        ready = ready_condition(root)
        assert dig(ready, "reason") == reason, ready
        assert ready["observedGeneration"] == root["metadata"]["generation"], ready
        return ready

    return eventually(check)


def _source(check):
    try:
        return inspect.getsource(check).strip()
    except (OSError, TypeError):
        return repr(check)
