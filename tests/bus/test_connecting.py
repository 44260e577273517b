"""What a user is told when NATS does not let kubebus in."""

import asyncio
import socket
import struct

import pytest

from kubebus_runtime.bus.bus import Bus, BusError
from kubebus_runtime.process.settings import ServiceSettings


async def failure_at(port):
    with pytest.raises(BusError) as raised:
        await Bus(ServiceSettings(nats_url=f"nats://127.0.0.1:{port}"), "test").connect()
    return str(raised.value)


async def test_a_reset_during_login_points_at_the_credentials():
    # With a real server, timing decides whether the client sees a reset.
    async def reset_on_login(reader, writer):
        writer.write(b'INFO {"auth_required": true}\r\n')
        await reader.readline()
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        writer.transport.abort()

    async with await asyncio.start_server(reset_on_login, "127.0.0.1", 0) as server:
        message = await failure_at(server.sockets[0].getsockname()[1])
    assert "reset during login, probably for an Authorization Violation" in message


async def test_a_server_that_is_not_there_casts_no_doubt_on_the_credentials():
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        assert "Authorization" not in await failure_at(unserved.getsockname()[1])
