import pytest

from kubebus_appserver import build_worker
from kubebus_appserver.models import GitLab
from kubebus_runtime import State
from kubebus_runtime.offline.rounds import Job
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.settings import WorkerSettings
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
async def test_the_condition_follows_health(monkeypatch, wait_for_ingress, statuses, state, reason):
    monkeypatch.setenv("KUBEBUS_APPSERVER_WAIT_FOR_INGRESS", wait_for_ingress)
    worker, cluster = build_worker(), Simulation()
    for each in inputs():
        cluster.put(each)

    async def one_pass():
        result, _reads = await Job(worker, worker.roots[0], GitLab.KIND.key("forge", "code")).run(
            cluster, WorkerSettings()
        )
        return result

    for write in (await one_pass()).writes:
        if status := statuses.get(write.manifest["kind"]):
            await cluster.patch(write.manifest, {"status": status})
    condition = (await one_pass()).condition
    assert (condition.state, condition.reason) == (state, reason)
