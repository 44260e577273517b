"""One installation's life in Pods, with inputs that keep changing: upgraded, scaled out, disturbed and deleted.

The tests run in this order, and share that installation.
"""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubebus.demo.tour import example
from kubebus_applicationset.models import CDPipeline
from kubebus_applicationset.sets.elements import elements_of
from kubebus_engine import Kind, dig, key_of, kind_of
from kubebus_engine.core.argo_cd import APPLICATION_SET
from kubebus_runtime.api.crds import CRD
from tests.containers import images
from tests.containers.installation import DEPLOYMENT, NAMESPACE, helm_history
from tests.containers.node import FOLDER, KUBECONFIG, load, wait
from tests.deploy.shipped import built, kubectl, of_kind, run
from tests.support.services import kubebus, metric
from tests.support.waiting import live

HIGH_AVAILABILITY = "k8s/overlays/high-availability"
CONFIG_MAP, SECRET = Kind("v1", "ConfigMap"), Kind("v1", "Secret")
_NUMBERS = itertools.count()
# Changes must not outrun the workers for long. On a slow machine, the backlog would starve the Pods that are starting.
_MOST_WAITING, _CHANGE_SECONDS = 6, 2


def elsewhere(name, namespace):
    """An example's objects, in a namespace where the demo will not meet them."""
    return [
        each | {"metadata": each["metadata"] | {"name" if each["kind"] == "Namespace" else "namespace": namespace}}
        for each in example(name)
    ]


*SOURCES, PIPELINE, STAGE, _ = elsewhere("pipeline.yaml", "busy")
STAGE["spec"]["namespace"] = "busy-dev"
GITLAB = elsewhere("gitlab.yaml", "settled")


@pytest.fixture(scope="module")
def released(installation, cluster, charts):
    """The last release, from its own image and manifests. Yields a check that what it deployed has not changed."""
    load(images.RELEASED)
    load(images.RELEASED_NATS)
    access = [
        "--net-host",
        f"--mount=type=bind,src={FOLDER},dst=/node,options=rbind:ro",
        "--env=KUBECONFIG=/node/kubeconfig",
    ]
    image = images.qualified(images.RELEASED)
    run("ctr", "--namespace=k8s.io", "run", "--rm", *access, image, "install", "kubebus", "install")
    manifests = run("kubectl", "kustomize", images.RELEASED_SOURCE / "k8s").stdout
    kubectl(KUBECONFIG, "apply", "--filename=-", input=manifests.replace("kubebus:0.1.0", images.RELEASED))
    installation.wait_for_rollout()

    for name in ("settled", "busy"):
        charts.publish("1.0.0", name=name)
    profile = installation.profile("settled", charts)
    cluster.apply(*SOURCES, PIPELINE, STAGE, *GITLAB, profile)
    wait(lambda: installation.helm_status(profile).get("status") == "Provisioned")

    def settled():
        made = wait(lambda: cluster.get(DEPLOYMENT, "forge-appserver", "settled"))
        kept = wait(lambda: cluster.get(APPLICATION_SET, "store", "busy"))
        return made["metadata"]["uid"], made["spec"]["template"], kept["metadata"]["uid"], helm_history("settled")

    before = settled()

    def assert_untouched():
        assert settled() == before

    yield assert_untouched
    cluster.delete(NAMESPACE, "settled")


@pytest.fixture
def changing_inputs(installation, cluster, charts, released):
    """While its block runs, inputs change. Afterwards every change must have been acted on."""

    def change(number):
        # A pipeline of its own for each change, so that a later event cannot make up for a lost one.
        name = f"p{number}"
        pipeline = PIPELINE | {
            "metadata": {"name": name, "namespace": "busy"},
            "spec": PIPELINE["spec"] | {"name": name},
        }
        stage = STAGE | {
            "metadata": pipeline["metadata"],
            "spec": STAGE["spec"] | {"cdPipeline": name, "namespace": name},
        }
        cluster.apply(pipeline, stage)
        return name

    def set_values(text):
        cluster.apply(installation.profile("busy", charts, values=f"cluster: {text}", options={"timeout": "20s"}))

    @contextlib.contextmanager
    def changing():
        stop, names = threading.Event(), []

        def keep_changing():
            while True:
                if len(names) < _MOST_WAITING or cluster.get(APPLICATION_SET, names[-_MOST_WAITING], "busy"):
                    names.append(change(next(_NUMBERS)))
                    if len(names) % 5 == 1:
                        set_values(names[-1])
                if stop.wait(_CHANGE_SECONDS):
                    return

        with ThreadPoolExecutor(1) as pool:
            changes = pool.submit(keep_changing)
            try:
                yield
            finally:
                stop.set()
        changes.result()
        set_values(f"after-{names[-1]}")

        def none_is_lost():
            sets = {key_of(each).name: each for each in cluster.list(APPLICATION_SET, "busy")}
            assert [name for name in names if len(elements_of(sets.get(name))) != 2] == []
            assert dig(cluster.get(CONFIG_MAP, "busy", "busy"), "data", "cluster") == f"after-{names[-1]}"
            return True

        wait(none_is_lost)
        for name in names:
            cluster.delete(CDPipeline.KIND, name, "busy")
        wait(lambda: [key_of(each).name for each in cluster.list(CDPipeline.KIND, "busy")] == ["store"])
        released()
        assert installation.restarted() == []

    return changing


def assert_three_copies_of_every_stream(installation):
    def check():
        replicas = installation.stream_replicas()
        assert set(replicas.values()) == {3}, replicas
        return True

    wait(check)


def test_a_rolling_update_from_the_release(installation, changing_inputs):
    with changing_inputs():
        installation.deploy()
    assert {pod.manifest["spec"]["containers"][0]["image"] for pod in installation.pods()} == {images.CURRENT}


def test_the_change_to_high_availability(installation, changing_inputs):
    with changing_inputs():
        installation.deploy(HIGH_AVAILABILITY)
    assert_three_copies_of_every_stream(installation)


def test_a_nats_pod_and_the_active_watcher_are_deleted(installation, changing_inputs):
    def active_watcher():
        active = [pod.name for pod in installation.pods("watcher") if metric([pod], "kubebus_watcher_leader")]
        return len(active) == 1 and active[0]

    installation.deploy(HIGH_AVAILABILITY)
    with changing_inputs():
        installation.kubectl("delete", "pod", "kubebus-nats-1")
        installation.wait_for_rollout()
        first = wait(active_watcher)
        installation.kubectl("delete", "pod", first)
        installation.wait_for_rollout()
        assert wait(active_watcher) != first
    assert_three_copies_of_every_stream(installation)


def test_deleting_the_installation_takes_nothing_of_the_users(installation, cluster, released):
    def standing():
        kinds = (CRD, NAMESPACE, APPLICATION_SET, DEPLOYMENT, SECRET, kind_of(PIPELINE))
        found = [each for kind in kinds for each in cluster.list(kind)]
        return {key_of(each) for each in found if "deletionTimestamp" not in each["metadata"]}

    installation.deploy(HIGH_AVAILABILITY)
    before = standing()
    assert {DEPLOYMENT.key("forge-appserver", "settled"), APPLICATION_SET.key("store", "busy")} <= before
    installation.delete(HIGH_AVAILABILITY)
    assert before - standing() == set(map(key_of, of_kind(built("k8s"), "Deployment")))

    assert live(cluster, PIPELINE)["metadata"]["finalizers"]
    assert kubebus("release", "--kubeconfig", KUBECONFIG).returncode == 0
    assert "finalizers" not in live(cluster, PIPELINE)["metadata"]
    released()
