"""From a message to its end: take the lease, run the pass, store the report, then ack or ask again."""

import asyncio
import contextlib
import hashlib
import time
import uuid
from functools import partial
from typing import Any

import structlog
from nats.aio.msg import Msg
from nats.js.errors import KeyNotFoundError
from pydantic import ValidationError

from kubebus_engine import Cluster, Conflict, Key
from kubebus_engine.core.backoff import jitter
from kubebus_runtime.api.outcome import Condition, State
from kubebus_runtime.api.read_ahead import ReadAhead, ReadHistory
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.remote import RemoteClusters
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Root, Worker
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.leases import Busy, Holder, LeaseLost, Leases
from kubebus_runtime.bus.messages import Change, Event, Report, key_id, now
from kubebus_runtime.bus.spans import describe_pass, pass_span
from kubebus_runtime.controller import metrics
from kubebus_runtime.controller.memory import Bodies, Remembering
from kubebus_runtime.controller.progress import degraded_children, ready_since, unready_since
from kubebus_runtime.controller.retries import Retries
from kubebus_runtime.controller.service import Service
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.fights import Fights
from kubebus_runtime.reconcile.one_pass import Pass
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.wrappers import Tracked
from kubebus_runtime.reconcile.writer import Writer

_CONFLICT_ATTEMPTS = 5
_CHANGES = ("added", "modified", "deleted")
_HEADER_ROOM = 4096
_COARSE_REPORT_SECONDS = 60.0


class Handler:
    def __init__(self, worker: Worker, settings: WorkerSettings, service: Service) -> None:
        self.fingerprint = worker.fingerprint(f"{settings.namespaces} {settings.selector} {settings.dry_run}")
        self._worker = worker
        self._settings = settings
        self._client = service.client
        self._bus = service.bus
        self._leases = Leases(service.bus)
        self._retries = Retries()
        self._fights = None if settings.dry_run else Fights()
        self._history = ReadHistory(service.client)
        self._bodies = Bodies()
        self._remotes = RemoteClusters()
        self._statuses = StatusWriter(None if settings.dry_run else service.client, f"kubebus-{worker.name}")
        metrics.start_at_zero(worker.name, [root.model.KIND.kind for root in worker.roots])

    async def handle(self, message: Msg) -> None:
        event = await self._decode(message)
        root = self._worker.root_for(event.root.group_kind) if event else None
        if event is None or root is None:
            await message.term()
            return
        pass_id = uuid.uuid4().hex[:12]
        holder = Holder(self._leases, pass_id)
        delay: float | None = 0.0  # if we are cancelled, another replica takes over at once
        with (
            structlog.contextvars.bound_contextvars(pass_id=pass_id, root=str(event.root)),
            pass_span(self._worker.name, event, message, pass_id),
        ):
            try:
                ahead = await self._acquire(
                    event, holder, reads_ahead=_is_fresh(event, message) and not root.remembers_inputs
                )
                delay = await self._while_leased(message, event, root, holder, ahead)
            except Busy:
                self._set_aside("busy")
                log.debug("another pass holds the lease")
                delay = self._retries.after_busy(message)
            except (LeaseLost, *BUS_ERRORS) as error:
                self._set_aside("interrupted")
                log.warning("pass interrupted", error=repr(error))
                delay = jitter(0.5)
            finally:
                await holder.release()
                await (message.ack() if delay is None else message.nak(delay))

    async def _acquire(self, event: Event, holder: Holder, *, reads_ahead: bool) -> ReadAhead:
        """Takes the root's lease. For a fresh change, where someone is waiting, the reading starts meanwhile."""
        ahead = ReadAhead()
        if reads_ahead:
            self._history.prefetch(event.root, ahead)
        if not await holder.acquire(key_id(self._worker.name, event.root)):
            ahead.discard()
        return ahead

    async def _while_leased(
        self, message: Msg, event: Event, root: Root[Any], holder: Holder, ahead: ReadAhead
    ) -> float | None:
        """Returns when the root is to be looked at again, if at all."""
        started = time.monotonic()
        keeper = asyncio.create_task(holder.keep(message.in_progress))
        passing = asyncio.create_task(self._pass(event, root, holder, ahead, is_fresh=_is_fresh(event, message)))
        try:
            with metrics.PASSES_RUNNING.labels(self._worker.name).track_inprogress():
                await asyncio.wait((keeper, passing), return_when=asyncio.FIRST_COMPLETED)
            if not passing.done():
                raise LeaseLost
        finally:
            passing.cancel()
            await asyncio.wait([passing])  # the lease is kept while the pass winds down
            keeper.cancel()
            if passing.cancelled():
                log.warning("pass cancelled", seconds=round(time.monotonic() - started, 4))
            keeper.add_done_callback(lambda task: task.cancelled() or task.exception())
        result, state = passing.result()
        if _is_roots_deletion(event):
            # Its CRD may have gone with it. Otherwise a missing kind is something to wait for.
            result.gone |= root.model.KIND in state.reads.missing_kinds
        if not result.ignored:
            self._observe(event, result, state.changes, time.monotonic() - started)
        self._history.record(event.root, [] if result.gone else ahead.asked)
        holder.check()
        if not await self._store_report(event, result, state, holder.pass_id):
            result.requeue_after = min(result.requeue_after or _COARSE_REPORT_SECONDS, _COARSE_REPORT_SECONDS)
        if result.gone or (self._settings.dry_run and result.requeue_after == 0):  # a dry run would only repeat itself
            return None
        if result.requeue_after is not None:
            return result.requeue_after
        return self._retries.after_pass(message, result.condition, api_server_down=result.api_server_down)

    async def _pass(
        self, event: Event, root: Root[Any], holder: Holder, ahead: ReadAhead, *, is_fresh: bool = False
    ) -> tuple[Result, PassState]:
        async def claim(name: str) -> None:
            try:
                await holder.acquire(f"claim.{hashlib.blake2b(name.encode(), digest_size=12).hexdigest()}")
            except BUS_ERRORS as error:
                # It passes through the worker's code, where a TimeoutError would count as the worker's own.
                raise LeaseLost(f"cannot take a claim: {error!r}") from error

        report = await self._report_to_go_by(event) if is_fresh and root.remembers_inputs else None
        for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
            state = PassState(Mode.DRY_RUN if self._settings.dry_run else Mode.LIVE, ahead, remotes=self._remotes)
            state.wake = partial(self._wake, event.root)
            cluster: Cluster = self._client
            if root.remembers_inputs:
                cluster = Remembering(cluster, self._bodies, state, event, report)
            cluster = Tracked(cluster, state)
            if self._settings.dry_run:
                cluster = Simulation(cluster)
            reader = Reader(cluster, event.root, claim, state=state)
            writer = Writer(reader, cluster, state, holder.check, self._fights)
            one_pass = Pass(self._worker, root, reader, writer, self._statuses, self._settings)
            try:
                return await one_pass.run(may_be_new=attempt == 1 and event.cause.type in ("added", "resync")), state
            except Conflict as error:
                ahead.end()
                condition = Condition.failed("Conflict", reader.redact(str(error)))
                log.debug("an object changed under the pass", attempt=attempt, error=condition.message)
        return Result(condition), state

    async def _report_to_go_by(self, event: Event) -> Report | None:
        """None if this change came before the last pass ended. Others may have too, and one pass should see all."""
        try:
            entry = await self._bus.reports.get(key_id(self._worker.name, event.root))
            report = Report.model_validate_json(entry.value or b"")
        except (KeyNotFoundError, ValidationError):
            return None
        return report if report.finished_at < event.cause.seen_at else None

    async def _wake(self, root: Key, changed: Key) -> None:
        with contextlib.suppress(*BUS_ERRORS):  # the pass that the worker has asked for will still come
            await self._bus.enqueue(self._worker.name, Event(root=root, cause=Change(object=changed, type="modified")))

    async def _store_report(self, event: Event, result: Result, state: PassState, pass_id: str) -> bool:
        """Returns whether the whole of it fitted."""
        name = key_id(self._worker.name, event.root)
        if result.gone:
            await self._bus.reports.delete(name)
            return True
        reads, outcome = state.reads, result.condition.state
        is_ready = outcome is State.READY
        since = ready_since(event.root, state) if is_ready else await unready_since(self._bus.reports, name, outcome)

        def encode() -> bytes:
            report = Report(
                worker=self._worker.name,
                root=event.root,
                pass_id=pass_id,
                fingerprint=self.fingerprint,
                cause=event.cause,
                state=result.condition.state,
                reason=result.condition.reason,
                message=result.condition.message,
                objects=list(reads.versions.items()),
                lists=reads.lists(),
                missing_kinds=sorted(reads.missing_kinds),
                children=[key for key in result.children if key in reads.versions],
                since=since,
                group=result.group,
                unwatched=state.unwatched,
                info={metric: dict(labels) for metric, labels in result.info.items()},
                degraded=degraded_children(result.children, state) if outcome is State.PROGRESSING else [],
            )
            return report.model_dump_json().encode()

        body = encode()
        fits = len(body) <= self._bus.nats.max_payload - _HEADER_ROOM
        if not fits:
            log.warning("the pass read too much to report; any change to those kinds will wake it")
            reads.coarsen(event.root)
            body = encode()
        await self._bus.reports.put(name, body)
        return fits

    async def _decode(self, message: Msg) -> Event | None:
        try:
            event = Event.model_validate_json(message.data)
            if message.subject.endswith("." + key_id(self._worker.name, event.root)):
                return event
        except ValidationError:
            pass
        self._set_aside("malformed")
        log.warning("malformed message", subject=message.subject)
        # It may have replaced a real one, so the root that the subject stands for gets a pass anyway.
        token = message.subject.rpartition(".")[2]
        try:
            entry = await self._bus.reports.get(f"{self._worker.name}.{token}") if token.isalnum() else None
            root = Report.model_validate_json((entry and entry.value) or b"").root
        except (KeyNotFoundError, ValidationError):
            return None
        return Event(root=root, cause=Change(object=root, type="resync"))

    def _observe(self, event: Event, result: Result, changes: int, seconds: float) -> None:
        name, condition = self._worker.name, result.condition
        outcome = "gone" if result.gone else condition.state.value
        describe_pass(outcome, condition.reason, changes)
        metrics.PASSES.labels(name, event.root.kind, outcome).inc()
        metrics.PASS_SECONDS.labels(name).observe(seconds)
        if changes and event.cause.type in _CHANGES:
            metrics.CHANGE_TO_WRITE.labels(name).observe(max(0.0, (now() - event.cause.seen_at).total_seconds()))
        (log.warning if condition.state in (State.FAILED, State.STALLED) else log.info)(
            "pass finished",
            outcome=outcome,
            reason=condition.reason,
            message=condition.message,
            cause=f"{event.cause.object} {event.cause.type}",
            writes=changes,
            seconds=round(seconds, 4),
        )

    def _set_aside(self, reason: str) -> None:
        describe_pass(reason)
        metrics.MESSAGES_SET_ASIDE.labels(self._worker.name, reason).inc()


def _is_fresh(event: Event, message: Msg) -> bool:
    return event.cause.type in _CHANGES and message.metadata.num_delivered == 1 and not _is_roots_deletion(event)


def _is_roots_deletion(event: Event) -> bool:
    return event.root == event.cause.object and event.cause.type == "deleted"
