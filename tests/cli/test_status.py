import asyncio
import json

import pytest

from kubebus.insight.records import read_replicas
from kubebus_runtime.bus.messages import Registration
from tests.support import mirrors
from tests.support.in_process import kubebus
from tests.support.mirrors import config_map, mirror
from tests.support.services import on_bus, running
from tests.support.waiting import condition, eventually


def status(stack):
    return json.loads(kubebus("status", "-o", "json", env=stack.env).stdout)


def states(overview, namespace):
    roots = [root for root in overview["roots"] if root["object"]["namespace"] == namespace]
    return [(root["object"]["name"], root["state"]) for root in roots]


def row(text, start):
    return next(line for line in text.splitlines() if line.startswith(start)).split()


def worker_in(overview):
    return next(each for each in overview["workers"] if each["name"] == "mirror")


def test_it_shows_roots_in_trouble_then_the_queue_of_a_worker_that_has_stopped(stack, cluster, namespace):
    mirrors.install(cluster)
    with running(stack, mirrors.WORKER, mirrors.ENV, replicas=2):
        cluster.apply(
            config_map(namespace, "there"),
            mirror(namespace, "fine", source="there"),
            mirror(namespace, "needy", source="missing"),
            mirror(namespace, "resting", metadata={"annotations": {"kubebus.dev/paused": "true"}}),
            # The API server lists this kind, but has no watch for it.
            mirror(namespace, "odd", otherKind=["v1", "ComponentStatus"]),
        )
        worst_first = [("needy", "waiting"), ("resting", "paused"), ("fine", "ready"), ("odd", "ready")]

        def settled():
            overview = status(stack)
            errors = {each["kind"]: each["error"] for each in overview["watcher"]["kinds"]}
            assert states(overview, namespace) == worst_first
            assert errors.get("ComponentStatus")
            assert errors["ConfigMap"] is None
            return overview

        overview = eventually(settled)
        assert len(worker_in(overview)["replicas"]) >= 2
        assert overview["watcher"]["active"]
        text = kubebus("status", env=stack.env).stdout
        assert f"{namespace}/fine" not in text
        assert "cannot be watched:" in " ".join(row(text, "ComponentStatus"))
        assert row(text, "ConfigMap")[-1] == "watched"
        text = kubebus("status", "--all", env=stack.env).stdout
        assert row(text, f"Mirror {namespace}/needy")[2:6] == ["mirror", "waiting", "ConfigMapMissing", "ConfigMap"]
        assert row(text, f"Mirror {namespace}/resting")[3] == "paused"
        assert row(text, f"Mirror {namespace}/fine")[3] == "ready"
        condition(cluster, mirror(namespace, "fine"))

    cluster.apply(mirror(namespace, "late"))

    def queued():
        worker = worker_in(status(stack))
        return not worker["replicas"] and worker["queued"] > 0 and worker["oldest_wait_seconds"] > 0

    eventually(queued)
    assert "No replica of mirror is active." in kubebus("status", env=stack.env).stdout
    assert "No replica of mirror is running" in kubebus("explain", "mirror/late", "-n", namespace, env=stack.env).stdout
    asked = kubebus("reconcile", "mirror/fine", "-n", namespace, env=stack.env)
    assert (asked.returncode, "queued, but no replica of mirror" in asked.stderr) == (1, True)


@pytest.mark.parametrize(
    ("env", "complaint"),
    [
        ({"KUBEBUS_INSTALLATION": "other"}, "holds nothing of the installation 'other'"),
        ({"KUBEBUS_NATS_URL": "nats://user:hunter2@127.0.0.1:{port}"}, "check KUBEBUS_NATS_URL"),
    ],
)
def test_the_wrong_bus_is_named(stack, env, complaint):
    env = {name: value.format(port=stack.state.port("unused")) for name, value in env.items()}
    result = kubebus("status", env=stack.env | env)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr


def test_a_record_that_is_replaced_while_it_is_read_is_not_missed(stack):
    registrations = [Registration(service="busy", replica=str(number)) for number in range(50)]

    async def replace_for_ever(bus):
        while True:
            for each in registrations:
                await bus.register(each)

    async def counts(bus):
        await bus.ensure_shared()
        await asyncio.gather(*map(bus.register, registrations))
        replacing = asyncio.create_task(replace_for_ever(bus))
        try:
            return {len(await read_replicas(bus)) for _ in range(40)}
        finally:
            replacing.cancel()

    assert on_bus(stack, counts, installation="churn") == {50}
