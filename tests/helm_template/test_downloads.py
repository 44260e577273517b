"""The real helm against real repositories. No cluster is needed."""

import asyncio
import os
import ssl
import sys
import tarfile

import pytest

from kubebus.demo.chart_server import ChartServer
from kubebus.stack.programs import program
from kubebus_engine import SourceError, load_yaml
from kubebus_engine.core.errors import RunFailed
from kubebus_engine.sources.access import Access
from kubebus_engine.sources.fetch.charts import ChartRef
from kubebus_engine.sources.processes import scratch
from kubebus_helm_template.helm.helm import Helm
from kubebus_helm_template.settings import Settings
from kubebus_helm_template.wanted.downloads import Downloads
from tests.helm_template.registry import PASSWORD, USER, running_registry
from tests.support.waiting import until


def helm_of(settings):
    return Helm(settings, Downloads(settings).sources)


@pytest.fixture
def fetch():
    cache = Downloads(Settings(helm=str(program("helm")), chart_cache_mib=1)).sources.charts

    async def fetch(url, version="1.0.0", **access):
        with scratch() as folder:
            archive = await cache.place(ChartRef(url, "signpost", version, Access(**access)), folder)
            with tarfile.open(archive) as tar:
                return load_yaml(tar.extractfile("signpost/Chart.yaml").read().decode())["version"]

    return fetch


async def test_many_clusters_share_one_download_and_the_cache_is_bounded(fetch):
    with ChartServer() as charts:
        charts.publish("1.0.0", "2.0.0", files={"ballast": os.urandom(700_000).hex()})
        assert all(await asyncio.gather(*(fetch(charts.url) for _ in range(8))))
        assert await fetch(charts.url)
        assert charts.requests == {"index.yaml": 1, "signpost-1.0.0.tgz": 1}
        assert await fetch(charts.url, "2.0.0") and await fetch(charts.url)
        assert (charts.requests["index.yaml"], charts.requests["signpost-1.0.0.tgz"]) == (1, 2)
        with pytest.raises(SourceError, match="no chart version found"):
            await fetch(charts.url, "3.0.0")
        charts.publish("v3.0.0")
        assert await fetch(charts.url, "3.0.0") == "v3.0.0"


async def test_a_cached_private_chart_is_not_lent_to_those_without_the_key(fetch, pki):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pki.cert, pki.key)
    login, ca = {"username": USER, "password": PASSWORD}, pki.ca.read_bytes()
    with ChartServer(login=f"{USER}:{PASSWORD}", tls=tls) as charts:
        charts.publish("1.0.0")
        assert await fetch(charts.url, ca=ca, **login)
        assert await fetch(charts.url, insecure=True, **login)
        with pytest.raises(SourceError, match="401"):
            await fetch(charts.url, ca=ca)
        with pytest.raises(SourceError, match="certificate verify failed"):
            await fetch(charts.url, **login)


async def test_oci_over_tls_and_plain_http(fetch, registry, pki, tmp_path):
    login = {"username": USER, "password": PASSWORD}
    assert await fetch(registry, ca=pki.ca.read_bytes(), **login)
    with pytest.raises(SourceError, match="401"):
        await fetch(registry, insecure=True, username=USER, password="wrong")
    with running_registry(tmp_path) as plain:
        assert await fetch(plain, plain_http=True, **login)
        spellings = [await fetch(plain, each, plain_http=True, **login) for each in ("v1.0.0", "v1.2.3", "1.2.3")]
        assert spellings == ["1.0.0", "v1.2.3", "v1.2.3"]
        with pytest.raises(SourceError, match=r"signpost:9\.9\.9: not found"):
            await fetch(plain, "9.9.9", plain_http=True, **login)


async def test_an_unsigned_chart_fails_verification(fetch, charts):
    with pytest.raises(SourceError, match="provenance"):
        await fetch(charts.url, keyring=b"any")


async def test_processes_are_capped_one_cluster_gets_half_and_cancelling_stops_them():
    helm = helm_of(Settings(helm=sys.executable, max_processes=4))
    hang = ["-c", "import os, signal; print(os.getpid(), flush=True); signal.pause()"]
    with scratch() as parent:

        def start(number, cluster):
            (folder := parent / str(number)).mkdir()
            return asyncio.create_task(helm.run(hang, folder, 60, {"clusters": cluster}))

        def running():
            return {each.parent.name: int(text) for each in parent.glob("*/stdout") if (text := each.read_text())}

        tasks = [start(number, cluster) for number, cluster in enumerate("aaaabcd")]
        await until(lambda: len(running()) >= 4)
        pids = running()
        assert sorted(pids) == ["0", "1", "4", "5"]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for pid in pids.values():
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


async def test_a_missing_helm_names_the_setting(tmp_path):
    with pytest.raises(RunFailed, match="KUBEBUS_HELM_TEMPLATE_HELM"):
        await helm_of(Settings(helm="no-such-helm")).run(["version"], tmp_path, 5)
