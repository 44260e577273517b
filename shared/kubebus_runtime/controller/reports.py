"""A pass's report: what it read, which the watcher makes triggers of, and how it ended."""

from datetime import datetime

from nats.js.errors import KeyNotFoundError
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from kubebus_engine import HealthStatus, Key, dig, health_of
from kubebus_runtime.api.outcome import State
from kubebus_runtime.api.state import PassState
from kubebus_runtime.bus.bus import Bus
from kubebus_runtime.bus.messages import Event, Report, key_id, now
from kubebus_runtime.process.logs import log
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.status import ready_condition

_TIME = TypeAdapter(AwareDatetime)
_HEADER_ROOM = 4096
_COARSE_REPORT_SECONDS = 60.0


class Reports:
    def __init__(self, bus: Bus, worker: str, fingerprint: str) -> None:
        self._bus, self._worker, self._fingerprint = bus, worker, fingerprint

    async def load(self, name: str) -> Report | None:
        try:
            return Report.model_validate_json((await self._bus.reports.get(name)).value or b"")
        except (KeyNotFoundError, ValidationError):
            return None

    async def has_answered(self, event: Event) -> bool:
        """Whether an earlier pass has dealt with this very event, so that its message came back only as a requeue."""
        report = await self.load(key_id(self._worker, event.root))
        return bool(report and report.cause == event.cause and report.state not in (State.FAILED, State.WAITING))

    async def store(self, event: Event, result: Result, state: PassState, pass_id: str) -> None:
        """One that is too large for a message names whole kinds, and `result` then asks for a periodic pass."""
        name, reads, condition = key_id(self._worker, event.root), state.reads, result.condition
        if result.gone:
            await self._bus.reports.delete(name)
            return
        is_ready, is_progressing = condition.state is State.READY, condition.state is State.PROGRESSING
        since = (_ready_since(event.root, state) if is_ready else None) or await self._since(name, condition.state)

        def encode() -> bytes:
            report = Report(
                worker=self._worker,
                root=event.root,
                pass_id=pass_id,
                fingerprint=self._fingerprint,
                cause=event.cause,
                state=condition.state,
                reason=condition.reason,
                message=condition.message,
                objects=list(reads.versions.items()),
                lists=reads.lists(),
                missing_kinds=sorted(reads.missing_kinds),
                children=[key for key in result.children if key in reads.versions],
                wrote=sorted(key for key in state.written if key != event.root and key in reads.versions),
                wrote_elsewhere=sorted(state.written_elsewhere),
                since=since,
                group=result.group,
                unwatched=state.unwatched,
                info={metric: dict(labels) for metric, labels in result.info.items()},
                degraded=degraded_children(result.children, state) if is_progressing else [],
            )
            return report.model_dump_json().encode()

        if len(body := encode()) > self._bus.nats.max_payload - _HEADER_ROOM:
            log.warning("the pass read too much to report; any change to those kinds will wake it")
            result.requeue_after = min(result.requeue_after or _COARSE_REPORT_SECONDS, _COARSE_REPORT_SECONDS)
            reads.coarsen(event.root)
            state.written_elsewhere.clear()
            body = encode()
        await self._bus.reports.put(name, body)

    async def _since(self, name: str, state: State) -> datetime:
        """From the previous report. An Application has no Ready condition, and that of other roots keeps its time
        between, say, waiting and failed."""
        previous = await self.load(name)
        return (previous.since or previous.finished_at) if previous and previous.state == state else now()


def _ready_since(root: Key, state: PassState) -> datetime | None:
    """From the root's Ready condition, which costs no request. None if its status cannot hold one."""
    ready = ready_condition(state.latest(root))
    try:
        return _TIME.validate_python(dig(ready, "lastTransitionTime")) if dig(ready, "status") == "True" else None
    except ValidationError:
        return None


def degraded_children(children: list[Key], state: PassState) -> list[Key]:
    healths = ((key, health_of(child)) for key in children if (child := state.latest(key)))
    return [key for key, health in healths if health and health.status is HealthStatus.DEGRADED]
