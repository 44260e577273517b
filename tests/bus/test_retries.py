from collections import Counter
from datetime import timedelta
from types import SimpleNamespace

import pytest

from kubebus_runtime import Condition
from kubebus_runtime.bus.messages import now
from kubebus_runtime.controller import retries


def test_retries_are_spread_out_and_leave_room_for_a_first_failure(monkeypatch):
    monkeypatch.setattr(retries.time, "monotonic", lambda: 100.0)
    calendar = retries.Retries()
    delays = [calendar.schedule(0.5, per_second=10) for _ in range(2000)]
    assert Counter(delays) == {second + 0.5: 10 for second in range(200)}
    assert calendar.schedule(0.5, per_second=20) == 0.5


@pytest.mark.parametrize(("api_server_down", "seconds"), [(False, 10), (True, 1)])
def test_only_an_outage_of_our_own_api_server_lifts_the_budget(monkeypatch, api_server_down, seconds):
    monkeypatch.setattr(retries.time, "monotonic", lambda: 100.0)
    message = SimpleNamespace(metadata=SimpleNamespace(num_delivered=1, timestamp=now() - timedelta(seconds=1)))
    calendar, failed = retries.Retries(), Condition.failed("ConnectionFailed", "no answer")
    delays = [calendar.after_pass(message, failed, api_server_down=api_server_down) for _ in range(200)]
    assert len({int(delay) for delay in delays}) == seconds
