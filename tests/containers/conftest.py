import contextlib
from pathlib import Path

import pytest

from kubebus.blocking import BlockingClient
from kubebus.crds import crds_of, install_crds
from kubebus.demo.chart_server import ChartServer
from kubebus.stack.supervisor import Supervisor
from kubebus.workers import built_in_workers
from tests.containers.installation import Installation
from tests.containers.node import ADDRESS, KUBECONFIG, describe_trouble, start_node


def pytest_collection_modifyitems(items):
    if not Path("/run/kubebus-sandbox").exists():
        raise pytest.UsageError("these tests change the network and the mounts: run them with `make test-containers`")
    for item in items:
        item.add_marker(pytest.mark.timeout(600))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed and KUBECONFIG.exists():
        report.sections.append(("the cluster", describe_trouble()))
    return report


def pytest_runtest_logreport(report):
    """A run is long, and Ctrl-C ends it without pytest's summary, so a failure is shown at once."""
    if report.failed:
        print("", report.longreprtext, *(text for _, text in report.sections), sep="\n", flush=True)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with contextlib.closing(Supervisor()) as supervisor:
        start_node(supervisor, tmp_path_factory.mktemp("node"))
        with BlockingClient(KUBECONFIG, manager="test") as cluster:
            # What Argo CD, OpenShift and Cluster API would have installed. Our own CRDs come from `make deploy`.
            ours = crds_of(built_in_workers(), stand_ins=False)
            theirs = [each for each in crds_of(built_in_workers(), stand_ins=True) if each not in ours]
            cluster.run(install_crds(cluster.client, theirs))
            for name in ("code", "settled"):
                forbid_pods(cluster, name)
            yield cluster


def forbid_pods(cluster, namespace):
    """GitLab's Pods could not pull their images, but their requests would fill a node of two cores."""
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "no-pods", "namespace": namespace}}
    cluster.apply(
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}},
        quota | {"spec": {"hard": {"pods": "0"}}},
    )


@pytest.fixture(scope="session")
def installation(cluster):
    return Installation(cluster)


@pytest.fixture(scope="session")
def charts(cluster):
    with ChartServer(host=ADDRESS) as charts:
        yield charts
