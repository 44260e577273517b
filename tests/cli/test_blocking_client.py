import asyncio
import gc

from kubebus.blocking import BlockingClient
from kubebus_engine import dump_yaml
from tests.connecting.servers import ApiServer


def test_work_that_outlives_its_caller_leaves_no_session_open(tmp_path, caplog):
    """As when Ctrl-C ends `kubebus up` while it installs the CRDs."""
    requests, tasks = [], []

    async def keep_asking(client):
        while True:
            requests.append(await client.version())

    async def abandon(client):
        tasks.extend(asyncio.create_task(keep_asking(client)) for _ in range(20))
        while len(requests) < 40:
            await asyncio.sleep(0)

    with ApiServer(serving=None) as server:
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [{"name": "a", "cluster": {"server": server.url}}],
        }
        (tmp_path / "kubeconfig").write_text(dump_yaml(config))
        with BlockingClient(tmp_path / "kubeconfig") as cluster:
            cluster.run(abandon(cluster.client))
    assert all(task.cancelled() for task in tasks)
    del cluster
    gc.collect()
    assert "Unclosed" not in caplog.text
