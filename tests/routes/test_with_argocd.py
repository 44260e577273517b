"""The flip in both directions against the real Argo CD, whose chart uses the worker's own Route names."""

import ipaddress
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

from kubebus_engine import dig
from kubebus_routes.models import CONFIG_MAP
from tests.routes.tenants import ARGOCD, DATA, DELEGATED, ENV, KEY, MANAGED_BY, UI, config
from tests.support.argocd import application_controller
from tests.support.services import assert_settled, writes
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def worker(router, run_worker, tmp_path_factory):
    repository = tmp_path_factory.mktemp("charts")
    shutil.copytree(Path(__file__).with_name("chart"), repository / "tenant-resources")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Add the chart"]):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    return run_worker("routes", ENV | {"KUBEBUS_ROUTES_SOURCE_REPO_URL": repository.as_uri()})


@pytest.fixture
def argocd(stack, cluster, site):
    with application_controller(stack, cluster, ARGOCD):
        yield


def test_each_host_ends_with_one_owner_and_writes_stop(stack, cluster, site, worker, argocd):
    def settles(mode, owner):
        def synced():
            status = dig(site.application(), "status")
            compared = dig(status, "sync", "comparedTo", "source", "helm", "valuesObject", "centralIngressEnabled")
            assert compared is (mode == "delegated"), status
            assert dig(status, "sync", "status") == "Synced", status
            assert dig(status, "operationState", "phase") == "Succeeded", status
            owners = {name: each["metadata"]["labels"][MANAGED_BY] for name, each in site.routes().items()}
            assert owners == {UI: owner, DATA: owner}
            return all(each.get("status") for each in site.routes().values())

        eventually(synced, seconds=120)
        site.reaches(mode, "Reconciled")
        routes = site.routes()
        assert_settled(stack, worker, "routes", site.tenant())
        assert site.routes() == routes

    # The switch is absent, and the chart's own default for it is true.
    cluster.apply(config("{}"))
    site.deploy()
    settles("direct", "rhacs-fleetshard")
    assert cluster.get(CONFIG_MAP, "tenant", site.namespace)["data"] == {"id": site.name}

    cluster.apply(config("{}", ([site.name], DELEGATED)))
    settles("delegated", "Helm")
    assert site.route_field(UI, "spec", "tls", "key") is None
    assert len(site.chart_secrets()) == 2
    deletes = writes(worker, resource="routes") - 2
    assert deletes <= 4, "each Route is deleted once, with one more try if Argo CD wrote it meanwhile"

    cluster.apply(config("{}"))
    settles("direct", "rhacs-fleetshard")
    assert site.route_field(UI, "spec", "tls", "key") == KEY
    assert not site.chart_secrets()

    ours = [each for each in stack.supervisor.processes if each.name.startswith(("argocd-", "redis"))]
    sockets = [socket for each in ours for socket in psutil.Process(each.pid).net_connections()]
    listening = [socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN]
    assert len(listening) == 3
    assert all(ipaddress.ip_address(address).is_loopback for address in listening)
