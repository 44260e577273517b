"""Why one object is as it is: the last pass over it, and the roots that depend on it."""

import asyncio
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from kubebus.insight.application import ApplicationView
from kubebus.insight.overview import WATCHER, About, RootState, app_label
from kubebus_engine import (
    Client,
    EngineError,
    Key,
    Manifest,
    Selector,
    UnknownKind,
    dig,
    finalizers_of,
    health_of,
    is_terminating,
)
from kubebus_engine.core.annotations import PAUSED
from kubebus_engine.core.argo_cd import APPLICATION
from kubebus_runtime.api.outcome import State
from kubebus_runtime.api.reads import version_of
from kubebus_runtime.bus.messages import ABSENT, UNKNOWN, Change, ListRead, Registration, Report
from kubebus_runtime.reconcile.one_pass import OUT_OF_SCOPE

_READS_AT_ONCE, _MOST_LEADS = 16, 5
_WHAT_NEXT = {
    State.WAITING: "Provide what the message names. The root runs again as soon as that changes.",
    State.STALLED: "Correct what the message names. Nothing is retried until an input changes.",
    State.FAILED: "It is retried with backoff. The worker's log has more, under the pass's id.",
}


class Cause(About):
    type: str
    resource_version: str
    seen_at: datetime
    elsewhere: bool

    @classmethod
    def of(cls, change: Change) -> Self:
        return cls.model_validate(change, from_attributes=True)


class Read(About):
    found: bool | None  # None where the read failed


class Listing(BaseModel):
    query: str
    members: int | None


class Written(About):
    deleted: bool = False  # by the pass
    exists: bool | None  # None where it cannot be read
    health: str | None = None
    message: str = ""


class LastPass(RootState):
    pass_id: str
    cause: Cause
    read: list[Read]
    listed: list[Listing]
    missing_kinds: list[str]
    wrote: list[Written]
    wrote_elsewhere: list[About]  # in a cluster that the root deploys to
    not_written: list[Written]  # the root's other children; an Application's are in `Explanation.application`


class Dependent(RootState):
    how: str


class Explanation(About):
    exists: bool
    is_root: bool
    advice: list[str]
    passes: list[LastPass]  # one for each worker that has it as a root
    wakes: list[Dependent]
    application: ApplicationView | None = None


def workers_of(key: Key, reports: Sequence[Report], replicas: Sequence[Registration]) -> list[str]:
    """The workers that have this kind as a root, whether or not they are running."""
    running = {replica.service for replica in replicas if key.group_kind in replica.roots}
    return sorted(running | {report.worker for report in reports if report.root.group_kind == key.group_kind})


async def explanation(
    client: Client, key: Key, reports: Sequence[Report], replicas: Sequence[Registration]
) -> Explanation:
    is_application = key.group_kind == APPLICATION.group_kind
    live = await client.get(key.group_kind, key.name, key.namespace, metadata_only=not is_application)
    own = [report for report in reports if report.root == key]
    workers = workers_of(key, reports, replicas)
    labels = dig(live, "metadata", "labels", default={})
    wakes = [
        Dependent(**dict(RootState.of(report)), how=how)
        for report in reports
        if report.root != key and (how := _dependence(report, key, labels))
    ]
    server = next((app_label(report, "dest_server") for report in own), "")
    return Explanation(
        object=key,
        exists=live is not None,
        is_root=bool(workers),
        advice=[*_outages(key, own, workers, replicas), *_advice(live, own, bool(workers)), *_leads(own, reports)],
        passes=[await _last_pass(client, report) for report in own],
        wakes=sorted(wakes, key=lambda each: (each.worker, each.object)),
        application=ApplicationView.of(live, server) if live and is_application else None,
    )


def _dependence(report: Report, key: Key, labels: dict[str, str]) -> str | None:
    """How the root depends on the object, by the watcher's rules."""
    version = next((version for read, version in report.objects if read == key), None)
    if version is not None:
        if key in report.wrote:
            return "wrote it"
        if key in report.children:
            return "manages it"
        return {ABSENT: "found it absent", UNKNOWN: "could not read it"}.get(version, "read it")
    for each in report.lists:
        if each.kind != key.group_kind or each.namespace not in ("", key.namespace):
            continue
        if each.members is None:
            return f"follows every {key.kind}"
        if Selector.parse(each.selector).matches(labels):
            return f"only if it joins or leaves the list of {_query(each)}"
    return None


def _outages(
    key: Key, own: Sequence[Report], workers: Sequence[str], replicas: Sequence[Registration]
) -> Iterator[str]:
    """Outages that keep changes from reaching this root. Its own status cannot show them."""
    for worker in workers:
        if not any(replica.service == worker for replica in replicas):
            yield f"No replica of {worker} is running. Start one: kubebus run {worker}"
    if not any(replica.service == WATCHER and replica.active for replica in replicas):
        yield "No watcher is active, so changes go unnoticed. Start one: kubebus run watcher"
    kinds = {key.group_kind, *(read.group_kind for report in own for read, _ in report.objects)}
    kinds |= {each.kind for report in own for each in report.lists}
    for watch in {watch for replica in replicas for watch in replica.watches if watch.error and watch.kind in kinds}:
        yield f"The watcher cannot watch {watch.kind}: {watch.error}"


def _advice(live: Manifest | None, own: Sequence[Report], is_root: bool) -> Iterator[str]:
    if live and is_root and not own:
        yield "It has had no pass yet. `kubebus status` shows the queue."
    for report in own:
        if report.reason == OUT_OF_SCOPE.reason:
            continue
        if dict(report.objects).get(report.root, UNKNOWN) not in (UNKNOWN, version_of(live)):
            yield "It has changed since its last pass, so another is due."
        if report.state == State.PAUSED and PAUSED in report.message:
            place = f" -n {report.root.namespace}" if report.root.namespace else ""
            yield f"To resume: kubectl annotate {report.root.group_kind}/{report.root.name}{place} {PAUSED}-"
        elif report.degraded:
            yield f"It may never become ready. These are Degraded: {', '.join(map(str, report.degraded))}"
        elif RootState.of(report).overdue:
            yield "It has been progressing for over ten minutes. Look at the health of its objects."
        elif report.state in _WHAT_NEXT:
            yield _WHAT_NEXT[State(report.state)]
    if is_terminating(live):
        yield f"It is being deleted, and is held by: {', '.join(finalizers_of(live))}"


def _leads(own: Sequence[Report], reports: Sequence[Report]) -> Iterator[str]:
    """The troubled roots below this one, however deep: an app of apps says only that a child is not healthy."""
    by_root = {report.root: report for report in reports}
    below, seen, troubled = list(own), {report.root for report in own}, []
    while below:
        for child in below.pop().children:
            if child in by_root and child not in seen:
                seen.add(child)
                below.append(by_root[child])
                troubled += [by_root[child]] * RootState.of(by_root[child]).is_troubled
    for report in sorted(troubled, key=lambda each: each.root)[:_MOST_LEADS]:
        root = report.root
        command = f"kubebus explain {root.group_kind}/{root.name}" + (f" -n {root.namespace}" if root.namespace else "")
        yield f"Below it, {root} is {report.state}: {report.message or report.reason}. See: {command}"
    if troubled[_MOST_LEADS:]:
        yield f"{len(troubled) - _MOST_LEADS} more below it are in trouble. `kubebus status` lists them."


async def _last_pass(client: Client, report: Report) -> LastPass:
    slots, versions, wrote = asyncio.Semaphore(_READS_AT_ONCE), dict(report.objects), set(report.wrote)
    shown_below = wrote.union(report.children)
    others = (
        [] if report.root.group_kind == APPLICATION.group_kind else [key for key in report.children if key not in wrote]
    )

    async def written(key: Key) -> Written:
        if key in wrote and versions.get(key) == ABSENT:
            return Written(object=key, exists=False, deleted=True)
        async with slots:
            return await _written(client, key)

    read = [
        Read(object=key, found=None if version == UNKNOWN else version != ABSENT)
        for key, version in report.objects
        if key != report.root and key not in shown_below
    ]
    return LastPass(
        **dict(RootState.of(report)),
        pass_id=report.pass_id,
        cause=Cause.of(report.cause),
        read=sorted(read, key=lambda each: (bool(each.found), each.object[1:])),
        listed=[
            Listing(query=_query(each), members=None if each.members is None else len(each.members))
            for each in report.lists
        ],
        missing_kinds=[str(kind) for kind in report.missing_kinds],
        wrote=await asyncio.gather(*map(written, report.wrote)),
        wrote_elsewhere=[About(object=key) for key in report.wrote_elsewhere],
        not_written=await asyncio.gather(*map(written, others)),
    )


async def _written(client: Client, key: Key) -> Written:
    try:
        # A Secret has no health, so its values need not even be fetched.
        live = await client.get(key.group_kind, key.name, key.namespace, metadata_only=key.group_kind == ("", "Secret"))
    except UnknownKind:
        live = None
    except EngineError as error:
        return Written(object=key, exists=None, message=str(error))
    if live is None or (health := health_of(live)) is None:
        return Written(object=key, exists=live is not None)
    return Written(object=key, exists=True, health=health.status, message=health.message)


def _query(read: ListRead) -> str:
    where = f" in {read.namespace}" if read.namespace else ""
    return f"every {read.kind.kind}{where}{f' with {read.selector}' if read.selector else ''}"
