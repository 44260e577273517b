"""When a message comes back."""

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
    """NATS delivers a retry ahead of new work, so a replica books only so many into each second.

    Otherwise a few thousand keys that always fail would leave no room for the healthy ones.
    """

    def __init__(self) -> None:
        self._booked: Counter[int] = Counter()

    def after_busy(self, message: Msg) -> float:
        return _backoff(message, *_BUSY)

    def after_pass(self, message: Msg, condition: Condition) -> float | None:
        if condition.state not in _BY_STATE:
            return None
        delay = _backoff(message, *_BY_STATE[condition.state])
        if condition.reason == "ConnectionFailed":
            return delay  # no other key can get anything done either
        # A first stumble gets room that keys which keep failing cannot fill.
        return self.book(delay, _RETRIES_PER_SECOND * (2 if message.metadata.num_delivered <= _EARLY_DELIVERIES else 1))

    def book(self, delay: float, per_second: int) -> float:
        """`delay`, or the shortest longer one that ends in a second with room."""
        current = time.monotonic()
        for second in [second for second in self._booked if second < current - 1]:
            del self._booked[second]
        while self._booked[int(current + delay)] >= per_second:
            delay += 1
        self._booked[int(current + delay)] += 1
        return delay


def _backoff(message: Msg, first: float, limit: float) -> float:
    """Doubles with each delivery, but to no more than half the message's age: finding a key busy is a delivery too."""
    age = (now() - message.metadata.timestamp).total_seconds()
    return min(backoff(message.metadata.num_delivered, first, limit), jitter(max(first, age / 2)))
