"""Asks for a pass, and waits for its report."""

import asyncio

from nats.js.errors import KeyNotFoundError

from kubebus.insight.records import decode
from kubebus_engine import Key
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Change, Event, Report, key_id

_POLL_SECONDS = 0.05


async def request_pass(bus: Bus, worker: str, root: Key) -> Change:
    request = Change(object=root, type="requested")
    await bus.enqueue(worker, Event(root=root, cause=request))
    return request


async def await_pass(bus: Bus, worker: str, request: Change, seconds: float) -> Report | None:
    """None on timeout. A later change can replace the request in the queue, so a pass for that counts too."""
    deadline = asyncio.get_running_loop().time() + seconds
    while asyncio.get_running_loop().time() < deadline:
        try:
            report = decode(Report, (await bus.reports.get(key_id(worker, request.object))).value)
        except KeyNotFoundError:
            report = None
        if report and report.cause.seen_at >= request.seen_at:
            return report
        await asyncio.sleep(_POLL_SECONDS)
    return None
