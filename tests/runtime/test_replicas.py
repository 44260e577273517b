"""The process around the passes: replicas, leases, scope, dry runs, probes and stopping."""

import itertools
import os
import signal
from collections import defaultdict

import pytest

from kubebus_engine import key_of
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Change, Event, Registration, key_id
from kubebus_runtime.process.settings import ServiceSettings
from tests.runtime.mirror import Mirror
from tests.support.mirrors import ENV, WORKER, config_map, copied, mirror
from tests.support.services import kubebus, log_lines, metric, on_bus, running, wait_until_quiet, writes
from tests.support.waiting import condition, eventually, live

pytestmark = pytest.mark.usefixtures("mirror_crd")


def test_an_event_with_a_delay_lets_a_later_one_go_first(stack, cluster, namespace):
    with running(stack, WORKER, ENV) as replicas:
        first, second = cluster.apply(mirror(namespace, "first"), mirror(namespace, "second"))
        for root in (first, second):
            condition(cluster, root, "Reconciled")
        wait_until_quiet(replicas)

        def pushed():
            return [line["root"] for line in log_lines(*replicas) if "pushed" in str(line.get("cause"))]

        async def push(bus):
            for key, delay in ((key_of(first), 3), (key_of(second), 0)):
                await bus.enqueue("mirror", Event(root=key, cause=Change(object=key, type="pushed"), delay=delay))

        on_bus(stack, push)
        eventually(lambda: len(set(pushed())) == 2)
        assert [each.rpartition("/")[2] for each in dict.fromkeys(pushed())] == ["second", "first"]


def test_three_replicas_never_run_one_key_at_once(stack, cluster, namespace, tmp_path):
    journal = tmp_path / "journal"
    with running(stack, WORKER, ENV, replicas=3) as replicas:
        roots = cluster.apply(*(mirror(namespace, name, journal=str(journal)) for name in "abc"))

        async def flood(bus):
            # Straight onto the queue: the watcher would hold these back while a pass runs.
            for key in map(key_of, roots):
                await bus.enqueue("mirror", Event(root=key, cause=Change(object=key, type="requested")))

        def contended():
            on_bus(stack, flood)
            return journal.exists() and len(journal.read_text().splitlines()) > 60

        eventually(contended)
        wait_until_quiet(replicas)
        assert metric(replicas, "kubebus_messages_set_aside_total", reason="busy") > 0
    runs, pids = defaultdict(list), set()
    for name, pid, start, end in map(str.split, journal.read_text().splitlines()):
        runs[name].append((float(start), float(end)))
        pids.add(pid)
    assert len(pids) == 3
    for spans in runs.values():
        assert all(earlier[1] <= later[0] for earlier, later in itertools.pairwise(sorted(spans)))


def test_another_replica_takes_over_from_one_that_is_killed(stack, cluster, namespace, tmp_path):
    gate = tmp_path / "gate"
    with running(stack, WORKER, ENV, replicas=2) as replicas:
        (root,) = cluster.apply(mirror(namespace, gate=str(gate)))
        entered = gate.with_suffix(".entered")
        pid = int(eventually(lambda: entered.exists() and entered.read_text()))
        stack.supervisor.stop(*(each for each in replicas if each.pid == pid), sig=signal.SIGKILL)
        gate.touch()
        condition(cluster, root)


def test_sigterm_lets_a_running_pass_finish(stack, cluster, namespace, tmp_path):
    gate = tmp_path / "gate"
    with running(stack, WORKER, ENV) as (replica,):
        (root,) = cluster.apply(mirror(namespace, gate=str(gate)))
        eventually(gate.with_suffix(".entered").exists)
        first = replica.popen
        os.kill(first.pid, signal.SIGTERM)
        eventually(lambda: not replica.is_ready())
        gate.touch()
        assert first.wait(30) == 0
        lines = log_lines(replica)
        condition(cluster, root)
    ours = [line for line in lines if line.get("root") == f"Mirror {namespace}/m"]
    assert [line["event"] for line in ours] == ["wrote", "wrote", "pass finished"]
    assert len({line["pass_id"] for line in ours}) == 1
    assert "stopped" in [line["event"] for line in lines]


def test_roots_outside_the_scope_are_left_as_they_are(stack, cluster, namespace):
    scope = {"KUBEBUS_NAMESPACES": f"other,{namespace}", "KUBEBUS_SELECTOR": "adopt=yes"}
    chosen = {"labels": {"adopt": "yes"}}
    with running(stack, WORKER, ENV | scope) as replicas:
        outside = cluster.apply(mirror(namespace, "unlabelled"), mirror("default", namespace, chosen))
        (root,) = cluster.apply(mirror(namespace, metadata=chosen, copies=["a"]))
        condition(cluster, root)
        cluster.apply(mirror(namespace, copies=["b"]))
        eventually(
            lambda: (
                sum(line.get("reason") == "OutOfScope" and namespace in line["root"] for line in log_lines(*replicas))
                >= 3
            )
        )
        assert [copied(cluster, namespace, name) for name in ("m-a", "m-b")] == [{}, None]
        assert all("status" not in live(cluster, each) for each in outside)
    # The settings have changed, so every root runs again with no edit.
    with running(stack, WORKER, ENV):
        for each in (*outside, root):
            condition(cluster, each)


def test_a_dry_run_logs_its_writes_and_makes_none(stack, cluster, namespace):
    with running(stack, WORKER, ENV | {"KUBEBUS_DRY_RUN": "true"}) as replicas:
        _, root = cluster.apply(config_map(namespace, "input", a="b"), mirror(namespace, source="input"))
        wanted = {"event": "would write", "verb": "apply", "object": f"ConfigMap {namespace}/m-copy"}
        eventually(lambda: any(wanted.items() <= line.items() for line in log_lines(*replicas)))
        wait_until_quiet(replicas)
        assert writes(replicas) == 0
    assert copied(cluster, namespace) is None
    assert "status" not in live(cluster, root)


def test_a_malformed_message_is_dropped_and_its_key_still_runs(stack, cluster, namespace):
    with running(stack, WORKER, ENV) as replicas:
        condition(cluster, *cluster.apply(mirror(namespace)))
        wait_until_quiet(replicas)

        async def publish(bus):
            await bus.js.publish(f"kubebus.work.{key_id('mirror', Mirror.KIND.key('m', namespace))}", b"\xff{")
            await bus.js.publish("kubebus.work.mirror.nobody", b'{"root": 1}')

        on_bus(stack, publish)
        eventually(lambda: metric(replicas, "kubebus_messages_set_aside_total", reason="malformed") == 2)
        eventually(lambda: any(line.get("cause") == f"Mirror {namespace}/m resync" for line in log_lines(*replicas)))


@pytest.mark.parametrize(
    ("arguments", "env", "message"),
    [
        (["watcher"], {}, "no kubeconfig at /nonexistent/kubeconfig"),
        (["nobody"], {}, "there is no worker 'nobody'"),
        (["json:loads.x"], {}, "is not a Worker"),
        (["applicationset"], {"KUBEBUS_SELECTOR": "a in b"}, "KUBEBUS_SELECTOR: 'a in b' is not a label selector"),
        (["applicationset"], {"KUBEBUS_DRY_RUN": "perhaps"}, "KUBEBUS_DRY_RUN"),
    ],
)
def test_a_bad_start_names_its_cause(arguments, env, message):
    result = kubebus("run", *arguments, env=env)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert message in result.stderr


@pytest.mark.parametrize("password", ["Ab3x/9Zq", "Ab3x,9Zq", "Ab3x@9Zq"])
async def test_no_part_of_the_nats_password_is_shown(password):
    bus = Bus(ServiceSettings(nats_url=f"nats://user:{password}@127.0.0.1:1"), "test")
    message = str(bus.failure("no answer"))
    assert message.startswith("cannot use NATS at 127.0.0.1:1: no answer")
    assert "Ab3x" not in message
    assert "9Zq" not in message


def test_a_service_keeps_the_lease_bucket_from_falling_empty_where_nats_needs_that(stack):
    async def work(bus):
        await bus.register(registration := Registration(service="test", replica="marker"))
        await bus.deregister(registration)
        version = bus.nats.connected_server_version
        return (version.major, version.minor), [entry.key async for entry in bus.entries(bus.leases)]

    version, keys = on_bus(stack, work)
    assert ("barrier" in keys) == (version < (2, 10))
