"""The engine's client for code that has no event loop: the stack, the demo, tests and benchmarks."""

import asyncio
import builtins
import threading
import time
from collections.abc import Callable, Coroutine
from typing import Any, Self, TypeVar

from kubebus_engine import Client, Kind, Manifest
from kubebus_engine.client.options import Kubeconfig

T = TypeVar("T")


class BlockingClient:
    def __init__(self, kubeconfig: Kubeconfig, manager: str = "kubebus-local") -> None:
        self.client = Client(kubeconfig, manager=manager)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.run(self.client.__aenter__())
        return self

    def __exit__(self, *_: object) -> None:
        self.run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self) -> None:
        # Work goes on in the loop after Ctrl-C, or after a sibling's error, and would connect again once we had closed.
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        await self.client.__aexit__()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def get(self, kind: Kind, name: str, namespace: str = "") -> Manifest | None:
        return self.run(self.client.get(kind, name, namespace))

    def apply(self, *manifests: Manifest) -> builtins.list[Manifest]:
        return [self.run(self.client.apply(manifest)) for manifest in manifests]

    def patch(self, kind: Kind, name: str, namespace: str, patch: Any, subresource: str = "") -> Manifest:
        return self.run(self.client.patch(kind.manifest(name, namespace), patch, subresource=subresource))

    def delete(self, kind: Kind, name: str, namespace: str = "", **options: Any) -> None:
        self.run(self.client.delete(kind.manifest(name, namespace), **options))

    def list(self, kind: Kind, namespace: str = "", selector: str = "") -> builtins.list[Manifest]:
        return self.run(self.client.list(kind, namespace, selector=selector))


def wait_for(check: Callable[[], T | None], seconds: float, every: float = 0.02) -> T | None:
    """The first true answer of `check`, or None once the time is up."""
    deadline = time.monotonic() + seconds
    while not (answer := check()):
        if time.monotonic() > deadline:
            return None
        time.sleep(every)
    return answer
