"""The whole installation at a glance. It needs the bus, and not the cluster."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Self

from nats.js.errors import NotFoundError
from pydantic import BaseModel, field_serializer

from kubebus.insight.records import read_replicas
from kubebus_engine import Key
from kubebus_runtime.api.outcome import State
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Registration, Report, now
from kubebus_runtime.reconcile.one_pass import OUT_OF_SCOPE

WATCHER = "watcher"
FAILING = (State.FAILED, State.STALLED, State.WAITING)
_OVERDUE = "overdue"
_WORST_FIRST = (*FAILING, _OVERDUE, State.PAUSED, State.PROGRESSING, State.READY)
_PROGRESS_DEADLINE = timedelta(minutes=10)  # a Deployment's default


class About(BaseModel):
    """A base for models that describe one object. In JSON, the object's key has named fields."""

    object: Key

    @field_serializer("object")
    def _named(self, key: Key) -> dict[str, str]:
        return key.as_json()


def app_label(report: Report, name: str) -> str:
    """What the application worker reports about an Application for the metric argocd_app_info."""
    return report.info.get("argocd_app_info", {}).get(name, "")


class RootState(About):
    worker: str
    state: str
    reason: str
    message: str
    finished_at: datetime
    since: datetime | None = None  # when it entered this state, if its worker knows
    degraded: list[str] = []  # children of a progressing root
    overdue: bool = False  # progressing, but with a degraded child or for too long
    unwatched: str = ""  # why it polls another cluster
    sync: str = ""  # of an Application, whatever its state and reason
    health: str = ""

    @classmethod
    def of(cls, report: Report) -> Self:
        is_late = now() - (report.since or report.finished_at) > _PROGRESS_DEADLINE
        return cls(
            object=report.root,
            worker=report.worker,
            state=report.state,
            reason=report.reason,
            message=report.message,
            finished_at=report.finished_at,
            since=report.since,
            degraded=[str(child) for child in report.degraded],
            overdue=report.state == State.PROGRESSING and (is_late or bool(report.degraded)),
            unwatched=report.unwatched,
            sync=app_label(report, "sync_status"),
            health=app_label(report, "health_status"),
        )

    @property
    def is_troubled(self) -> bool:
        return self.state in FAILING or self.overdue

    @property
    def needs_attention(self) -> bool:
        return self.is_troubled or (self.state == State.PAUSED and self.reason != OUT_OF_SCOPE.reason)


class WorkerState(BaseModel):
    name: str
    replicas: list[str]
    queued: int
    in_flight: int  # running, or waiting for a retry
    oldest_wait_seconds: float
    deliveries: int  # since the queue was made
    roots: dict[str, int]  # by state
    overdue: int  # of those that are progressing


class WatchedKind(BaseModel):
    kind: str
    objects: int
    error: str | None


class WatcherState(BaseModel):
    active: list[str]
    standby: list[str]
    changes: int  # since the feed was made
    kinds: list[WatchedKind]


class StreamState(BaseModel):
    name: str
    wanted: int  # copies
    current: int
    shortfall: str | None


class Overview(BaseModel):
    watcher: WatcherState
    workers: list[WorkerState]
    roots: list[RootState]  # worst first
    streams: list[StreamState]


async def overview(bus: Bus, reports: Sequence[Report]) -> Overview:
    replicas = await read_replicas(bus)
    # A worker whose replicas have all died is known by its queue alone.
    prefix = bus.queue_stream("")
    streams = [str(stream.config.name) for stream in await bus.js.streams_info()]
    names = {stream.removeprefix(prefix) for stream in streams if stream.startswith(prefix)}
    names |= {replica.service for replica in replicas} - {WATCHER}
    roots = sorted(map(RootState.of, reports), key=_worst_first)
    copies = {stream.name: stream for replica in replicas for stream in replica.streams}
    return Overview(
        watcher=await _watcher(bus, [replica for replica in replicas if replica.service == WATCHER]),
        workers=[await _worker(bus, name, replicas, roots) for name in sorted(names)],
        roots=roots,
        streams=[StreamState.model_validate(copies[name], from_attributes=True) for name in sorted(copies)],
    )


def _worst_first(root: RootState) -> tuple[int, str, Key]:
    state = _OVERDUE if root.overdue else root.state
    return _WORST_FIRST.index(state) if state in _WORST_FIRST else -1, root.worker, root.object


async def _watcher(bus: Bus, replicas: Sequence[Registration]) -> WatcherState:
    # For a few seconds after a takeover, the replica that died is registered too.
    watches = {watch.kind: watch for replica in replicas for watch in replica.watches}
    return WatcherState(
        active=sorted(replica.replica for replica in replicas if replica.active),
        standby=sorted(replica.replica for replica in replicas if not replica.active),
        changes=(await bus.js.stream_info(bus.feed_stream)).state.last_seq,
        kinds=sorted(
            (WatchedKind(kind=str(kind), objects=watch.objects, error=watch.error) for kind, watch in watches.items()),
            key=lambda each: (each.error is None, each.kind),
        ),
    )


async def _worker(bus: Bus, name: str, replicas: Sequence[Registration], roots: Sequence[RootState]) -> WorkerState:
    try:
        info = await bus.queue_info(name)
    except NotFoundError:
        info = None  # the worker is about to make it again
    return WorkerState(
        name=name,
        replicas=sorted(replica.replica for replica in replicas if replica.service == name),
        queued=(info and info.num_pending) or 0,
        in_flight=(info and info.num_ack_pending) or 0,
        oldest_wait_seconds=await bus.oldest_wait(name, info) if info else 0.0,
        deliveries=info.delivered.consumer_seq if info and info.delivered else 0,
        roots=Counter(root.state for root in roots if root.worker == name),
        overdue=sum(root.overdue for root in roots if root.worker == name),
    )
