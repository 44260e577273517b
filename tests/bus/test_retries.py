from collections import Counter

from kubebus_runtime.controller import retries


def test_retries_are_spread_out_and_leave_room_for_a_first_failure(monkeypatch):
    monkeypatch.setattr(retries.time, "monotonic", lambda: 100.0)
    calendar = retries.Retries()
    delays = [calendar.schedule(0.5, per_second=10) for _ in range(2000)]
    assert Counter(delays) == {second + 0.5: 10 for second in range(200)}
    assert calendar.schedule(0.5, per_second=20) == 0.5
