import contextlib

import pytest

from kubebus.stack.supervisor import Supervisor
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.process.settings import ServiceSettings
from tests.support.nats_servers import nats_servers


@pytest.fixture
def start_nats(tmp_path):
    """`start_nats(count, ...)` gives the servers' URL. Its `supervisor` holds their processes."""
    with contextlib.closing(Supervisor()) as supervisor:

        def start(count=1, login="", **options):
            servers, addresses = nats_servers(tmp_path, count, **options)
            supervisor.start(*servers)
            return ",".join(f"nats://{login}{address}" for address in addresses)

        start.supervisor = supervisor
        yield start


@pytest.fixture
async def connect(start_nats):
    """`await connect(url, **settings)` gives a Bus that is closed when the test ends."""
    async with contextlib.AsyncExitStack() as opened:

        async def connect(url, **settings):
            bus = Bus(ServiceSettings(nats_url=url, **settings), "test")
            await bus.connect()
            opened.push_async_callback(bus.close)
            return bus

        yield connect
