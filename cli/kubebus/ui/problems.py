"""The banners at the top of the page."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import BaseModel

from kubebus.insight.overview import Overview
from kubebus.ui.outages import Outage

_SLOW_QUEUE_SECONDS = 60  # where the dashboards turn red too


class Problem(BaseModel):
    """The page shows no green for what a problem puts in doubt: everything, or the roots of one worker."""

    text: str
    since: datetime | None = None
    detail: str = ""
    severe: bool = True
    doubts_everything: bool = False
    doubts_worker: str | None = None


def outage_problems(nats: Outage | None, api_server: Outage | None) -> Iterator[Problem]:
    for name, outage in (("NATS", nats), ("the API server", api_server)):
        if outage:
            yield Problem(text=f"Cannot reach {name}", since=outage.since, detail=outage.cause, doubts_everything=True)


def service_problems(overview: Overview, *, api_server_answers: bool) -> Iterator[Problem]:
    # Without the API server, the watcher loses its Lease and its watches through no fault of its own.
    if api_server_answers:
        yield from _watcher_problems(overview)
    if not overview.workers:
        yield Problem(text="No worker has started")
    for worker in overview.workers:
        if not worker.replicas:
            text = f"No replica of {worker.name} is active, so its roots are not reconciled"
            yield Problem(text=text, doubts_worker=worker.name)
        elif worker.oldest_wait_seconds >= _SLOW_QUEUE_SECONDS:
            text = f"{worker.name} is behind: a root has waited in its queue for over a minute"
            yield Problem(text=text, severe=False, doubts_worker=worker.name)
    if polled := [root for root in overview.roots if root.unwatched]:
        others = f" and {len(polled) - 1} more" if polled[1:] else ""
        text = f"Another cluster cannot be watched, so it is polled for {polled[0].object}{others}"
        yield Problem(text=text, detail=polled[0].unwatched, severe=False)
    for stream in overview.streams:
        if stream.shortfall:
            yield Problem(text=f"The NATS stream {stream.shortfall}", severe=False)


def _watcher_problems(overview: Overview) -> Iterator[Problem]:
    if not overview.watcher.active:
        yield Problem(text="No watcher is active, so changes go unnoticed", doubts_everything=True)
    for watched in overview.watcher.kinds:
        if watched.error:
            yield Problem(text=f"{watched.kind} cannot be watched", detail=watched.error, severe=False)
