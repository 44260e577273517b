"""Decides how long NATS waits before it delivers a message again."""

import time
from collections import Counter

from nats.aio.msg import Msg

from kubebus_engine.core.backoff import backoff, jitter
from kubebus_runtime.api.outcome import Condition, State
from kubebus_runtime.bus.messages import now

# The first delay and the longest.
_BUSY = (0.02, 2.0)
_BY_STATE = {State.FAILED: (0.25, 120.0), State.WAITING: (15.0, 600.0)}
_RETRIES_PER_SECOND = 10
_EARLY_DELIVERIES = 3


class Retries:
    """NATS delivers a retry ahead of new work, so a replica schedules only a few retries for each second.

    Otherwise a few thousand roots that always fail would leave no room for the healthy ones.
    """

    def __init__(self) -> None:
        self._scheduled: Counter[int] = Counter()

    def after_busy(self, message: Msg) -> float:
        return _backoff(message, *_BUSY)

    def after_pass(self, message: Msg, condition: Condition, *, api_server_down: bool = False) -> float | None:
        if condition.state not in _BY_STATE:
            return None
        delay = _backoff(message, *_BY_STATE[condition.state])
        if api_server_down:
            return delay  # every root is failing, so there is nothing to leave room for
        # Early retries get a larger budget, so roots that always fail cannot crowd them out.
        is_early = message.metadata.num_delivered <= _EARLY_DELIVERIES
        return self.schedule(delay, _RETRIES_PER_SECOND * (2 if is_early else 1))

    def schedule(self, delay: float, per_second: int) -> float:
        """Returns `delay`, lengthened until it ends in a second that has fewer than `per_second` retries."""
        current = time.monotonic()
        for second in [second for second in self._scheduled if second < current - 1]:
            del self._scheduled[second]
        while self._scheduled[int(current + delay)] >= per_second:
            delay += 1
        self._scheduled[int(current + delay)] += 1
        return delay


def _backoff(message: Msg, first: float, limit: float) -> float:
    """Doubles with each delivery, up to half the message's age.

    Deliveries that found the lease held are counted too. Without that bound, they would lengthen the first real retry.
    """
    age = (now() - message.metadata.timestamp).total_seconds()
    return min(backoff(message.metadata.num_delivered, first, limit), jitter(max(first, age / 2)))
