import pytest

from kubebus_appserver import build_worker
from kubebus_runtime import State
from kubebus_runtime.testing import Harness
from tests.appserver.gitlabs import inputs

ROLLED_OUT = {"replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
TOO_SLOW = {"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}]}
COMPLETE = {"conditions": [{"type": "Complete", "status": "True"}]}


@pytest.mark.parametrize(
    ("wait_for_ingress", "statuses", "state", "reason"),
    [
        ("true", {"Job": COMPLETE, "Deployment": ROLLED_OUT}, State.PROGRESSING, "IngressPending"),
        ("false", {"Job": COMPLETE, "Deployment": ROLLED_OUT}, State.READY, "Reconciled"),
        ("true", {"Job": COMPLETE, "Deployment": TOO_SLOW}, State.STALLED, "RolloutFailed"),
        # A long migration holds the Pods past their deadline, and that is no failure.
        ("true", {"Deployment": TOO_SLOW}, State.PROGRESSING, "Migrating"),
    ],
)
def test_the_condition_follows_health(monkeypatch, wait_for_ingress, statuses, state, reason):
    monkeypatch.setenv("KUBEBUS_APPSERVER_WAIT_FOR_INGRESS", wait_for_ingress)
    harness = Harness(build_worker(), *inputs())
    for key, child in harness.run().objects.items():
        if status := statuses.get(key.kind):
            harness.apply(child | {"status": status | {"observedGeneration": 1}})
    condition = harness.run().condition
    assert (condition.state, condition.reason) == (state, reason)
