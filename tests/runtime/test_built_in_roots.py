"""Roots of Kubernetes' own kinds, and filters, with a real watcher."""

import contextlib
import uuid

from kubebus_engine import Kind, dig
from kubebus_runtime.reconcile.inventory import RECORD, RECORD_OF
from tests.runtime.on_built_in_kinds import DEPLOYMENT, NAMESPACE, QUOTA, deployment
from tests.support.services import log_lines, wait_until_quiet
from tests.support.waiting import eventually

CONFIG_MAP = Kind("v1", "ConfigMap")
DESCRIBE = {"example.com/describe": "yes"}


@contextlib.contextmanager
def on_an_empty_bus(stack, *workers):
    """A new installation has no reports, as after NATS is wiped."""
    env = {"KUBEBUS_INSTALLATION": f"i{uuid.uuid4().hex[:8]}"}
    names = ["watcher", *(f"tests.runtime.on_built_in_kinds:{name}" for name in workers)]
    processes = [stack.service(name, env) for name in names]
    try:
        stack.supervisor.start(*processes)
        yield processes[1:]
    finally:
        stack.supervisor.stop(*processes)


def test_filters_cost_nothing_and_children_are_pruned_after_a_wipe(stack, cluster, namespace):
    def about(name):
        return cluster.get(CONFIG_MAP, f"{name}-about", namespace)

    def edit(name, **metadata):
        cluster.patch(DEPLOYMENT, name, namespace, {"metadata": metadata})

    def finalizers():
        return dig(cluster.get(DEPLOYMENT, "stamped", namespace), "metadata", "finalizers")

    cluster.patch(NAMESPACE, namespace, "", {"metadata": {"labels": {"tier": "small"}}})
    cluster.apply(deployment(namespace, "ignored"), deployment(namespace, "stamped", labels={"stamp": "me"}))
    cluster.apply(*(deployment(namespace, name, annotations=DESCRIBE) for name in ("leaves", "slips-away", "goes")))
    with on_an_empty_bus(stack, "quotas", "describer", "stamper") as (_, *filtered):
        eventually(lambda: all(map(about, ("leaves", "slips-away", "goes"))) and finalizers())
        eventually(lambda: cluster.get(QUOTA, "limits", namespace))
        edit("ignored", labels={"edited": "yes"})
        cluster.apply(deployment(namespace, "joins"))
        edit("joins", annotations=DESCRIBE)
        edit("leaves", labels={"quiet": "yes"})
        eventually(lambda: about("joins") and not about("leaves"))
        wait_until_quiet(filtered)
        assert not [line for line in log_lines(*filtered) if "ignored" in line.get("root", "")]
        assert "Ready" not in str(cluster.get(DEPLOYMENT, "joins", namespace).get("status"))

    cluster.patch(NAMESPACE, namespace, "", {"metadata": {"labels": {"tier": None}}})
    edit("slips-away", annotations=dict.fromkeys(DESCRIBE))
    edit("stamped", labels={"stamp": None})
    cluster.delete(DEPLOYMENT, "goes", namespace)
    with on_an_empty_bus(stack, "quotas", "describer", "stamper"):
        eventually(lambda: not (cluster.get(QUOTA, "limits", namespace) or about("slips-away") or finalizers()))
        eventually(lambda: len(cluster.list(RECORD, "kubebus-system", f"{RECORD_OF}=describer")) == 1)
    assert about("joins")
