"""Measuring from outside, through the API server, in the same way for every contender."""

import asyncio
import contextlib
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from pathlib import Path

import psutil

from kubebus.stack.supervisor import Process
from kubebus_engine import Client, Kind, Manifest
from kubebus_engine.cache import watch

_PATIENCE_SECONDS = 600
_PAUSE_SECONDS = 0.06
_WARM_UP = 5


async def at_once(
    work: Callable[[Manifest], Awaitable[object]], manifests: Iterable[Manifest], count: int = 16
) -> None:
    pending = iter(manifests)

    async def lane() -> None:
        for manifest in pending:
            await work(manifest)

    await asyncio.gather(*(lane() for _ in range(count)))


@contextlib.asynccontextmanager
async def changes(client: Client, kind: Kind, namespace: str) -> AsyncIterator[Callable[[], Awaitable[Manifest]]]:
    """Gives a function that waits for the next object to be added or changed."""
    seen: asyncio.Queue[Manifest] = asyncio.Queue()
    watching = asyncio.Event()

    async def follow() -> None:
        async for event in watch.follow(client, kind.group_kind, namespace):
            if isinstance(event, watch.Watching):
                watching.set()
            elif isinstance(event, watch.Changed):
                seen.put_nowait(event.object)

    task = asyncio.create_task(follow())
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            await watching.wait()
            yield seen.get
    finally:
        task.cancel()


async def latencies(
    client: Client, output: Kind, namespace: str, change: Callable[[int, str], Awaitable[object]], samples: int
) -> list[float]:
    """Milliseconds from sending each change to seeing its marker in an object of the kind `output`."""
    results = []
    async with changes(client, output, namespace) as next_change:
        for number in range(samples + _WARM_UP):
            marker, started = f"m{time.monotonic_ns()}", time.perf_counter()
            await change(number, marker)
            while marker not in str(await next_change()):
                pass
            results.append((time.perf_counter() - started) * 1000)
            await asyncio.sleep(_PAUSE_SECONDS)
    return results[_WARM_UP:]


def rss_mib(process: Process) -> float:
    return psutil.Process(process.pid).memory_info().rss / 2**20


def peak_rss_mib(process: Process) -> float:
    """Only Linux keeps the peak."""
    status = Path(f"/proc/{process.pid}/status")
    peak = re.search(r"VmHWM:\s*(\d+)", status.read_text()) if status.exists() else None
    return int(peak[1]) / 1024 if peak else rss_mib(process)


def cpu_seconds(processes: Iterable[Process]) -> float:
    return sum(sum(psutil.Process(process.pid).cpu_times()[:2]) for process in processes)
