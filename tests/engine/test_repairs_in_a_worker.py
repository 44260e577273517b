"""A worker's children get the same repairs as a sync's objects."""

import asyncio

from kubebus.crds import install_crds
from tests.engine import applier
from tests.engine.admission import admission
from tests.engine.apps import job, thing
from tests.engine.test_repairs import CONTAINER, at, mirrored, service, web
from tests.support.mirrors import ENV
from tests.support.services import assert_settled, running
from tests.support.waiting import condition, eventually, live

MIGRATE = job("migrate", None)
MIGRATE["spec"]["template"]["spec"]["nodeSelector"] = {"os": "linux"}


async def test_children_are_repaired_and_then_settle(stack, cluster, namespace):
    async with admission(stack, namespace, MIGRATE, mutate=mirrored):
        await asyncio.to_thread(change_and_edit_the_children, stack, cluster, namespace)


def change_and_edit_the_children(stack, cluster, namespace):
    def parcel(*children):
        return thing(*applier.Parcel.KIND, "p", namespace, spec={"children": children})

    def child(manifest):
        return live(cluster, manifest | {"metadata": manifest["metadata"] | {"namespace": namespace}})

    door, twice = service({"name": "http", "port": 80}), [{"name": "A", "value": value} for value in "12"]
    cluster.run(install_crds(cluster.client, applier.worker.crds()))
    with running(stack, "tests.engine.applier:worker", ENV) as processes:
        condition(cluster, *cluster.apply(parcel(MIGRATE, door, web())))
        (root,) = cluster.apply(parcel(MIGRATE, door, web({"strategy": {"type": "Recreate"}}, env=twice)))
        condition(cluster, root)
        assert child(web())["spec"]["strategy"] == {"type": "Recreate"}
        assert at(child(web()), f"{CONTAINER}/env") == twice[1:]
        cluster.run(cluster.client.patch(child(door), [{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]))
        eventually(lambda: [port["port"] for port in child(door)["spec"]["ports"]] == [80])
        eventually(lambda: "completionTime" in child(MIGRATE)["status"])
        assert at(child(MIGRATE), f"{CONTAINER}/image").startswith("mirror.")
        assert_settled(stack, processes, applier.worker.name, root)
