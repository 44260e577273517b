import asyncio

import pytest

from kubebus_engine import (
    App,
    Client,
    Engine,
    SyncOptions,
)
from tests.engine.apps import (
    names,
    read,
    set_status,
)
from tests.support.waiting import until


class Shop:
    """One app in one namespace."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self.app, self.spans = App(namespace, namespace), []
        self.engine = Engine(client, on_span=self.spans.append)
        self.messages = []

    async def attempt(self, *targets, **options):
        def progress(state):
            self.messages.append(state.message)

        return await self.engine.sync(targets, self.app, SyncOptions(**{"timeout": 20} | options), on_progress=progress)

    async def sync(self, *targets, **options):
        state = await self.attempt(*targets, **options)
        assert state.succeeded, state.message
        return state

    async def waiting(self, *targets, on, **options):
        """A sync that has come to wait for the object named `on`."""
        self.messages.clear()
        task = asyncio.create_task(self.attempt(*targets, **options))
        await until(lambda: task.done() or any(on in message for message in self.messages))
        assert not task.done(), task.result().message
        return task

    async def compare(self, *targets, **options):
        return await Engine(self.client).compare(targets, self.app, SyncOptions(**options))

    async def read(self, manifest):
        return await read(self.client, manifest, self.namespace)

    async def names(self, *kind):
        return await names(self.client, self.namespace, *kind)

    async def report(self, manifest, **status):
        await set_status(self.client, manifest, self.namespace, **status)


@pytest.fixture
def shop(client, namespace):
    return Shop(client, namespace)


@pytest.fixture
async def other(stack):
    async with Client(stack.kubeconfig, manager="other") as client:
        yield client
