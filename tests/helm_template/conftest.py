import shlex

import pytest

from kubebus.blocking import BlockingClient
from kubebus.demo.chart_server import ChartServer
from kubebus.stack.certificates import certificates
from kubebus.stack.programs import program
from tests.helm_template.registry import running_registry
from tests.helm_template.sites import Site


@pytest.fixture(scope="module")
def helm_log(tmp_path_factory):
    """One line for each helm process that the worker starts."""
    log = tmp_path_factory.mktemp("helm") / "commands"
    log.touch()
    return log


@pytest.fixture(scope="module")
def worker(run_worker, helm_log):
    helm = helm_log.with_name("helm")
    real, log = shlex.quote(str(program("helm"))), shlex.quote(str(helm_log))
    # Collecting garbage takes a quarter of a short helm run's CPU.
    helm.write_text(f'#!/bin/sh\necho "$@" >> {log}\nGOGC=800 exec {real} "$@"\n')
    helm.chmod(0o755)
    settings = {"KUBEBUS_HELM_TEMPLATE_HELM": str(helm), "KUBEBUS_HELM_TEMPLATE_RECHECK_SECONDS": "0.5"}
    settings["KUBEBUS_HELM_TEMPLATE_LOCAL"] = "all"
    return run_worker("helm-template", settings | {"TMPDIR": str(helm_log.parent)})


@pytest.fixture(scope="module")
def charts():
    with ChartServer() as charts:
        charts.publish("1.0.0", "2.0.0")
        yield charts


@pytest.fixture(scope="module")
def managed(managed_kubeconfig):
    with BlockingClient(managed_kubeconfig, manager="test") as managed:
        yield managed


@pytest.fixture
def site(cluster, managed, managed_kubeconfig, namespace, charts, worker, helm_log):
    site = Site(cluster, managed, managed_kubeconfig, namespace, charts, helm_log)
    yield site
    site.close()


@pytest.fixture(scope="module")
def pki(tmp_path_factory):
    return certificates(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="module")
def registry(tmp_path_factory, pki):
    """The URL of a real OCI registry that wants LOGIN, under a private CA, and holds signpost 1.0.0."""
    with running_registry(tmp_path_factory.mktemp("registry"), pki) as url:
        yield url
