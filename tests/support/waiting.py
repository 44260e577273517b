"""Polling, in place of sleeps."""

import asyncio
import inspect
import time

from kubebus_engine import dig, key_of, kind_of
from kubebus_runtime.reconcile.status import ready_condition

PATIENCE = 45
_LONGEST_PAUSE = 0.2


def eventually(check, seconds=PATIENCE, every=0.025):
    """The first true answer of `check`. It may also assert; its last failure is raised at the deadline."""
    started = time.monotonic()
    deadline = started + seconds
    while True:
        try:
            answer = check()
            assert answer, f"never became true: {_source(check)} gave {answer!r}"
            return answer
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(_pause(started, every))


async def until(check, seconds=PATIENCE):
    """As `eventually`, for tests with an event loop."""
    started = time.monotonic()
    deadline = started + seconds
    while True:
        answer = check()
        if answer := await answer if inspect.isawaitable(answer) else answer:
            return answer
        assert time.monotonic() < deadline, f"never became true: {_source(check)}"
        await asyncio.sleep(_pause(started, 0.01))


def finished_lines(path):
    """The lines of a file that a process is still writing. A reader can see half of a single write."""
    return [line.decode() for line in path.read_bytes().split(b"\n")[:-1]]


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


def _pause(started, shortest):
    """A tenth of the time waited so far. Polling a long wait fast would take CPU from what is awaited."""
    return max(shortest, min(_LONGEST_PAUSE, (time.monotonic() - started) / 10))


def _source(check):
    try:
        return inspect.getsource(check).strip()
    except (OSError, TypeError):
        return repr(check)
