"""The engine inside a pass. The worker has one slot, so a sync that held it while waiting would block the rest."""

import os
import signal

import pytest

from kubebus.blocking import BlockingClient
from kubebus.crds import install_crds
from kubebus_engine import Kind, dig
from kubebus_engine.manifests.files import Document
from kubebus_runtime.offline.render import render
from tests.runtime import deployer
from tests.runtime.mirror import CONFIG_MAP
from tests.support.mirrors import ENV
from tests.support.services import assert_settled, log_lines, running
from tests.support.waiting import condition, eventually, live

WORKER = "tests.runtime.deployer:worker"
POD, NAMESPACE = Kind("v1", "Pod"), Kind("v1", "Namespace")


@pytest.fixture(scope="module")
def bundle_crd(cluster):
    cluster.run(install_crds(cluster.client, deployer.worker.crds()))


def bundle(namespace, *manifests, name="b", **spec):
    metadata = {"name": name, "namespace": namespace}
    spec |= {"manifests": list(manifests)}
    return {"apiVersion": "test.kubebus.dev/v1", "kind": "Bundle", "metadata": metadata, "spec": spec}


def named(kind, name, **annotations):
    annotations = {f"argocd.argoproj.io/{key.replace('_', '-')}": value for key, value in annotations.items()}
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}}


def pod(name, **annotations):
    """No kubelet runs here, so it stays Pending until the test ends it."""
    spec = {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]}
    return named("Pod", name, **annotations) | {"spec": spec}


def add_default_account(cluster, namespace):
    cluster.apply(named("Namespace", namespace))
    cluster.apply(named("ServiceAccount", "default") | {"metadata": {"name": "default", "namespace": namespace}})


def end(cluster, namespace, name, phase="Succeeded"):
    uid = eventually(lambda: cluster.get(POD, name, namespace))["metadata"]["uid"]
    cluster.patch(POD, name, namespace, {"status": {"phase": phase}}, "status")
    return uid


def waits_for(cluster, root, name):
    eventually(lambda: name in condition(cluster, root, "Syncing")["message"])


@pytest.mark.usefixtures("bundle_crd")
def test_a_sync_to_another_cluster_resumes_on_another_replica(stack, cluster, managed_kubeconfig, namespace):
    manifests = [pod("migrate", hook="PreSync"), pod("first"), named("ConfigMap", "second", sync_wave="1")]
    root = bundle(namespace, *manifests, kubeconfig=str(managed_kubeconfig))
    with BlockingClient(managed_kubeconfig) as managed:
        add_default_account(managed, namespace)
        with running(stack, WORKER, ENV) as (doomed,):
            cluster.apply(root)
            waits_for(cluster, root, "migrate")
            assert managed.get(POD, "first", namespace) is None
            hook_uid = end(managed, namespace, "migrate")
            waits_for(cluster, root, "first")
            operation = dig(live(cluster, root), "status", "sync", "operation", "id")
            os.kill(doomed.pid, signal.SIGKILL)
        assert managed.get(CONFIG_MAP, "second", namespace) is None
        assert dig(live(cluster, root), "status", "deployed") is None

        with running(stack, WORKER, ENV) as successor:
            end(managed, namespace, "first")
            condition(cluster, root)
            status = live(cluster, root)["status"]
            assert (status["sync"]["operation"]["id"], status["deployed"]) == (operation, 3)
            assert managed.get(POD, "migrate", namespace)["metadata"]["uid"] == hook_uid
            assert managed.get(CONFIG_MAP, "second", namespace)
            assert cluster.get(CONFIG_MAP, "second", namespace) is None
            assert_settled(stack, successor, "deployer", root)


@pytest.fixture
def worker(stack, bundle_crd):
    with running(stack, WORKER, ENV) as processes:
        yield processes


def test_what_the_engine_read_is_watched(stack, cluster, worker, namespace):
    settings = named("ConfigMap", "settings") | {"data": {"colour": "red"}}
    (root,) = cluster.apply(bundle(namespace, settings, named("ConfigMap", "extra")))
    condition(cluster, root)

    cluster.patch(CONFIG_MAP, "settings", namespace, {"data": {"colour": "blue"}})
    eventually(lambda: cluster.get(CONFIG_MAP, "settings", namespace)["data"] == {"colour": "red"})

    cluster.apply(bundle(namespace, settings))
    condition(cluster, root)
    assert cluster.get(CONFIG_MAP, "extra", namespace) is None
    assert [each["name"] for each in live(cluster, root)["status"]["sync"]["inventory"]] == ["settings"]
    assert_settled(stack, worker, "deployer", root)


def test_waiting_holds_no_slot_and_ends_at_the_timeout(cluster, worker, namespace):
    add_default_account(cluster, namespace)
    waiting = [pod("slow"), named("ConfigMap", "never", sync_wave="1")]
    (root,) = cluster.apply(bundle(namespace, *waiting))
    waits_for(cluster, root, "slow")

    (other,) = cluster.apply(bundle(namespace, named("ConfigMap", "quick"), name="other"))
    condition(cluster, other)

    cluster.apply(bundle(namespace, *waiting, timeout=0))
    assert "timed out" in condition(cluster, root, "SyncFailed")["message"]
    assert cluster.get(CONFIG_MAP, "never", namespace) is None


def test_a_failed_hook_is_not_run_again_before_its_retry_is_due(cluster, worker, namespace):
    add_default_account(cluster, namespace)
    (root,) = cluster.apply(bundle(namespace, pod("check", hook="PreSync"), named("ConfigMap", "guarded")))
    failed_uid = end(cluster, namespace, "check", "Failed")
    assert "check" in condition(cluster, root, "SyncFailed")["message"]
    retry_at = live(cluster, root)["status"]["sync"]["retryAt"]
    assert cluster.get(CONFIG_MAP, "guarded", namespace) is None

    eventually(lambda: dig(cluster.get(POD, "check", namespace), "metadata", "uid") not in (None, failed_uid))
    assert live(cluster, root)["status"]["sync"]["operation"]["started"] >= retry_at
    end(cluster, namespace, "check")
    condition(cluster, root)
    assert f"ConfigMap {namespace}/guarded" in [line.get("object") for line in log_lines(*worker)]


def test_a_namespace_that_holds_anothers_object_is_not_pruned(cluster, worker, namespace):
    kept = named("ConfigMap", "kept")
    (root,) = cluster.apply(bundle(namespace, kept, named("Namespace", f"{namespace}-more")))
    condition(cluster, root)
    cluster.apply(kept | {"metadata": {"name": "by-hand", "namespace": f"{namespace}-more"}})
    cluster.apply(bundle(namespace, kept))
    condition(cluster, root)
    assert cluster.get(NAMESPACE, f"{namespace}-more")["status"]["phase"] == "Active"


async def test_render_shows_what_would_be_synced_with_secrets_masked():
    secret = named("Secret", "login") | {"stringData": {"password": "hunter2"}}
    result = await render([deployer.worker], [Document(bundle("default", secret), "b.yaml", 1)])
    assert [each["stringData"] for each in result.objects] == [{"password": "++++++++"}]
