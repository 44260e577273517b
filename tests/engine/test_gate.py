"""The gate for deletions, as a table, and the proof that nothing goes round it."""

import ast
from dataclasses import replace

import pytest

from kubebus_engine.client.protocol import Listing
from kubebus_engine.core.objects import key_of
from kubebus_engine.ssa.deletion import Cause, Evidence, delete_permitted
from kubebus_runtime.offline.simulation import Simulation
from tests.engine.apps import claim, config_map, crd, owned_by, thing, with_metadata
from tests.support.pages import CHECKOUT

HELM_KEEP = {"helm.sh/resource-policy": "keep"}
SHOP = thing("v1", "Namespace", "shop")


def evidence(cause=Cause.DROPPED, **fields):
    return Evidence(cause, lambda live: key_of(live).name != "theirs", **fields)


async def reason_to_keep(manifest, given, *others, cluster=None):
    cluster = cluster or Simulation()
    live, *_ = map(cluster.put, (manifest, *others))
    removal = await delete_permitted(cluster, live, given)
    assert (cluster.find(key_of(live)) is None) == (removal.fate == "Deleted")
    return removal.reason


@pytest.mark.parametrize(
    ("manifest", "given", "reason"),
    [
        (config_map("a"), evidence(), None),
        (config_map("theirs"), evidence(), "lacks the marks"),
        (config_map("a"), evidence(wanted=[key_of(config_map("a"))]), "still wanted"),
        (config_map("a"), evidence(gaps=["a file is broken"]), "a file is broken"),
        (config_map("a"), evidence(default="false"), "Prune=false"),
        (config_map("a", options="Prune=false"), evidence(), "Prune=false"),
        (config_map("a", options="Prune=false"), evidence(Cause.OWNER_DELETED), None),
        (config_map("a", options="Delete=confirm"), evidence(Cause.OWNER_DELETED), "asks for approval"),
        (config_map("a", options="Delete=confirm"), evidence(Cause.OWNER_DELETED, confirmed=True), None),
        (config_map("a", notes=HELM_KEEP), evidence(Cause.OWNER_DELETED), "is keep"),
        (config_map("a", notes=HELM_KEEP), evidence(Cause.RECREATED), "is keep"),
        (config_map("a", options="Delete=false"), evidence(Cause.SPENT), None),
        (crd(), evidence(Cause.SPENT, with_data=True), "all its objects"),
        (thing("v1", "Namespace", "kube-system"), evidence(with_data=True), "Kubernetes's own"),
        (SHOP, evidence(Cause.RECREATED, with_data=True), "everything in it"),
        (claim("a"), evidence(), None),
        (claim("a"), evidence(Cause.RECREATED), "data would be lost"),
        (claim("a"), evidence(Cause.RECREATED, with_data=True), None),
    ],
)
async def test_what_the_gate_keeps(manifest, given, reason):
    found = await reason_to_keep(manifest, given)
    assert reason in found if reason else found == ""


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (config_map("ours", "shop"), None),
        (thing("v1", "ServiceAccount", "default", "shop"), None),
        (owned_by(config_map("theirs", "shop"), with_metadata(config_map("ours"), uid="1")), None),
        (config_map("theirs", "shop"), "holds ConfigMap shop/theirs, which is somebody else's"),
        (config_map("ours", "shop", options="Prune=false"), "holds ConfigMap shop/ours, which stays"),
        (config_map("ours", "shop", options="Prune=confirm"), "asks for approval"),
    ],
)
async def test_a_namespace_goes_only_if_all_in_it_may(content, reason):
    found = await reason_to_keep(SHOP, evidence(), content)
    assert reason in found if reason else found == ""
    assert await reason_to_keep(SHOP, replace(evidence(), with_data=True), content) == ""


async def test_a_namespace_whose_contents_cannot_be_read_stays():
    class Restricted(Simulation):
        async def list_all(self, namespace=""):
            return Listing([], ["cannot list Secret: forbidden"])

    assert "cannot list Secret" in await reason_to_keep(SHOP, evidence(), cluster=Restricted())


def test_only_the_gate_sends_a_delete():
    """Every other `.delete(...)` in the source is on something that is no cluster, or leads to the gate."""
    not_clusters = {"harness", "engine", "buckets", "self._writer", "self._marker", "self.leases", "self.replicas"}
    not_clusters |= {"self._bus.reports", "self.inner"}  # a wrapper passes on what the gate has sent
    senders = set()
    for file in (each for folder in ("cli", "services", "shared") for each in (CHECKOUT / folder).rglob("*.py")):
        # The demo and the test kit's client play the user at kubectl.
        if "demo" in file.parts or file.name == "blocking.py" or ".delete" not in (text := file.read_text()):
            continue
        uses = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute) and node.attr == "delete")
        senders |= {file.relative_to(CHECKOUT).as_posix() for use in uses if ast.unparse(use.value) not in not_clusters}
    assert senders == {"shared/kubebus_engine/ssa/deletion.py"}
