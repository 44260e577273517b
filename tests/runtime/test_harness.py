"""The test kit, and through it what the runtime does for roots of any kind."""

import pytest

from kubebus.workers import NAMES, load_worker
from kubebus_engine import Kind, dig, dump_yaml
from kubebus_runtime import Apply, Emit, Outcome, Root, State, Worker
from kubebus_runtime.testing import Harness, ListCall
from tests.runtime import deployer
from tests.runtime.mirror import CONFIG_MAP, Mirror, worker
from tests.runtime.on_built_in_kinds import DEPLOYMENT, NAMESPACE, QUOTA, Deployment, deployment, quotas, team
from tests.runtime.test_sync_in_a_pass import POD, bundle, named, pod
from tests.support.mirrors import config_map, mirror
from tests.support.pages import CHECKOUT


def on_deployments(reconcile, **options):
    return Worker("test", [Root(Deployment, reconcile, **options)])


def test_objects_go_in_and_the_condition_the_objects_and_the_reads_come_out():
    harness = Harness(worker, mirror("default", source="input", selector="colour=red"))
    waiting = harness.run()
    assert (waiting.condition.state, waiting.list(CONFIG_MAP)) == (State.WAITING, [])
    assert [(each["type"], each["reason"]) for each in waiting.events] == [("Warning", "ConfigMapMissing")]
    assert CONFIG_MAP.key("input", "default") in waiting.reads

    harness.apply(config_map("default", "input", {"colour": "red"}, word="one"))
    ready = harness.run()
    assert ready.get(CONFIG_MAP, "m-copy")["data"] == {"word": "one", "members": "input"}
    assert ready.lists == {ListCall(CONFIG_MAP.group_kind, "default", "colour=red")}

    harness.patch(Mirror, "m", {"spec": {"copies": ["other"]}})
    changed = harness.run()
    assert [each["metadata"]["name"] for each in changed.list(CONFIG_MAP)] == ["input", "m-other"]
    assert changed.get(Mirror, "m")["status"]["observedGeneration"] == 2


@pytest.mark.parametrize("copy_namespace", [None, "elsewhere"])
@pytest.mark.parametrize(("cascade", "left"), [("background", 0), ("orphan", 1)])
def test_a_deletion_runs_finalizers_and_collects_garbage(copy_namespace, cascade, left):
    harness = Harness(worker, mirror("default", copyNamespace=copy_namespace))
    assert len(harness.run().list(CONFIG_MAP)) == 1
    harness.delete(Mirror, "m", cascade=cascade)
    run = harness.run()
    assert (run.get(Mirror, "m"), len(run.list(CONFIG_MAP))) == (None, left)


def test_the_status_of_a_built_in_kind_is_left_alone_and_trouble_is_an_event():
    async def reconcile(root, reader):
        await reader.require(CONFIG_MAP, "absent")

    run = Harness(on_deployments(reconcile), deployment("default") | {"status": {"observedGeneration": 0}}).run()

    assert run.get(DEPLOYMENT, "web")["status"] == {"observedGeneration": 0}
    assert {each["reason"] for each in run.events} == {"ConfigMapMissing"}


def test_status_fields_that_a_worker_asks_for_are_still_written():
    async def reconcile(root, reader):
        return Outcome(status={"collisionCount": 1})

    run = Harness(on_deployments(reconcile), deployment("default")).run()

    assert run.get(DEPLOYMENT, "web")["status"] == {"collisionCount": 1}


def test_the_children_of_a_built_in_kind_are_pruned_and_its_record_goes_with_it():
    harness = Harness(quotas, team("a", tier="small"), team("b", tier="small"))
    assert len(harness.run().list(QUOTA)) == 2
    harness.apply(team("a"))
    assert [each["metadata"]["namespace"] for each in harness.run().list(QUOTA)] == ["b"]
    harness.delete(NAMESPACE, "b")
    assert list(harness.run().objects) == [NAMESPACE.key("a")]


@pytest.mark.parametrize(("section", "owner"), [("labels", True), ("annotations", True), ("labels", False)])
def test_an_object_that_leaves_the_filter_gets_back_what_it_had(section, owner):
    finalized = []

    async def reconcile(root, reader):
        return [
            Apply(config_map("default", reader.root_manifest["spec"]["selector"]["matchLabels"]["app"]), owner=owner)
        ]

    async def finalize(manifest, reader):
        finalized.append(manifest["metadata"]["name"])
        return Outcome()

    filtered = on_deployments(reconcile, finalize=finalize, **{section: "example.com/on=yes"})
    harness = Harness(filtered, deployment("default"))
    assert (harness.run().conditions, finalized) == ({}, [])

    harness.patch(DEPLOYMENT, "web", {"metadata": {section: {"example.com/on": "yes"}}})
    assert harness.run().get(CONFIG_MAP, "web")

    harness.patch(DEPLOYMENT, "web", {"metadata": {section: {"example.com/on": "no"}}})
    run = harness.run()
    assert (run.list(CONFIG_MAP), finalized) == ([], ["web"])
    assert not dig(run.get(DEPLOYMENT, "web"), "metadata", "finalizers")


async def test_an_event_has_no_secret_value_in_it():
    async def reconcile(root, reader):
        await reader.require(Kind("v1", "Secret"), "login")
        return [Emit("Tried", "the server refused hunter2-and-more")]

    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "login"},
        "stringData": {"p": "hunter2-and-more"},
    }
    run = await Harness(on_deployments(reconcile), deployment("default"), secret).run_async()

    assert {each["reason"] for each in run.events} == {"Tried"}
    assert "hunter2" not in str(run.events)


def test_a_sync_waits_for_its_hook_and_prunes():
    manifests = [pod("check", hook="PreSync"), named("ConfigMap", "kept"), named("ConfigMap", "dropped")]
    harness = Harness(deployer.worker, bundle("default", *manifests))
    waiting = harness.run()
    assert (waiting.condition.reason, len(waiting.list(POD)), waiting.list(CONFIG_MAP)) == ("Syncing", 1, [])

    harness.patch(POD, "check", {"status": {"phase": "Succeeded"}})
    assert len(harness.run().list(CONFIG_MAP)) == 2

    harness.apply(bundle("default", manifests[1]))
    run = harness.run()
    assert (run.condition.state, [each["metadata"]["name"] for each in run.list(CONFIG_MAP)]) == (State.READY, ["kept"])


def test_a_sync_with_a_client_of_its_own_reaches_only_a_cluster_in_memory(tmp_path):
    server = "https://127.0.0.1:1"
    clusters, contexts = [{"name": "a", "cluster": {"server": server}}], [{"name": "a", "context": {"cluster": "a"}}]
    (tmp_path / "config").write_text(dump_yaml({"clusters": clusters, "contexts": contexts, "current-context": "a"}))
    harness = Harness(
        deployer.worker, bundle("default", named("ConfigMap", "far"), kubeconfig=str(tmp_path / "config"))
    )
    run = harness.run()
    assert (run.list(CONFIG_MAP), len(run.list(CONFIG_MAP, cluster=server))) == ([], 1)

    harness.delete(CONFIG_MAP, "far", cluster=server)
    assert harness.run().get(CONFIG_MAP, "far", cluster=server)


def test_several_workers_feed_each_other():
    run = Harness(
        [load_worker(name) for name in NAMES],
        *(CHECKOUT / "examples" / f"{name}.yaml" for name in ("pipeline", "tenant", "gitlab", "profile")),
    ).run()
    assert {"ApplicationSet", "Route", "Job", "ClusterSummary"} <= {key.kind for key in run.objects}
    assert State.FAILED not in {each.state for each in run.conditions.values()}
