from kubebus_runtime.controller import service


def test_a_problem_fails_readiness_at_once_and_liveness_when_it_lasts(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr(service.time, "monotonic", lambda: clock[0])
    probes = service.Probes()
    probes.report("consumer", "no answer")
    assert (probes.unready(), probes.unhealthy()) == (["consumer: no answer"], [])
    clock[0] += 121
    probes.report("consumer", "still no answer")
    assert probes.unhealthy() == ["consumer: still no answer"]
    probes.report("consumer", None)
    probes.report("watches", "crashed", fatal=True)
    assert probes.unready() == probes.unhealthy() == ["watches: crashed"]


def test_a_problem_that_a_restart_cannot_help_never_fails_liveness(monkeypatch):
    probes = service.Probes()
    probes.report("storage", "full", restart_helps=False)
    monkeypatch.setattr(service.time, "monotonic", lambda: 1e12)
    assert (probes.unready(), probes.unhealthy()) == (["storage: full"], [])
