"""The way of one message: it is decoded, its root is leased, the pass runs, and its report is stored."""

import contextlib
import hashlib
import secrets
import time
from dataclasses import replace
from functools import partial
from typing import Any

import structlog
from nats.aio.msg import Msg
from pydantic import ValidationError

from kubebus_engine import Cluster, Conflict, Key
from kubebus_engine.core.backoff import jitter
from kubebus_engine.core.concurrency import in_background
from kubebus_runtime.api.outcome import Condition
from kubebus_runtime.api.reader import Reader
from kubebus_runtime.api.remote import RemoteClusters
from kubebus_runtime.api.state import Mode, PassState
from kubebus_runtime.api.worker import Root, Worker
from kubebus_runtime.bus.bus import BUS_ERRORS
from kubebus_runtime.bus.leases import Busy, Holder, LeaseLost, Leases
from kubebus_runtime.bus.messages import Change, Event, key_id
from kubebus_runtime.bus.spans import pass_span
from kubebus_runtime.controller import metrics
from kubebus_runtime.controller.memory import Bodies, Remembering
from kubebus_runtime.controller.polls import Polls
from kubebus_runtime.controller.read_ahead import ReadAhead, ReadHistory
from kubebus_runtime.controller.reports import Reports
from kubebus_runtime.controller.retries import Retries
from kubebus_runtime.controller.service import Service
from kubebus_runtime.offline.simulation import Simulation
from kubebus_runtime.process.logs import log
from kubebus_runtime.process.settings import WorkerSettings
from kubebus_runtime.reconcile.execution import Result
from kubebus_runtime.reconcile.fights import Fights
from kubebus_runtime.reconcile.one_pass import Pass
from kubebus_runtime.reconcile.status import StatusWriter
from kubebus_runtime.reconcile.wrappers import Fenced, Tracked
from kubebus_runtime.reconcile.writer import Writer

_CONFLICT_ATTEMPTS = 5


class Handler:
    def __init__(self, worker: Worker, settings: WorkerSettings, service: Service) -> None:
        self.fingerprint = worker.fingerprint(f"{settings.namespaces} {settings.selector} {settings.dry_run}")
        self._worker = worker
        self._settings = settings
        self._mode = Mode.DRY_RUN if settings.dry_run else Mode.LIVE
        self._client = service.client
        self._bus = service.bus
        self._leases = Leases(service.bus)
        self._reports = Reports(service.bus, worker.name, self.fingerprint)
        self._retries = Retries()
        self._fights = None if settings.dry_run else Fights()
        self._history = ReadHistory(service.client)
        self._bodies = Bodies()
        self._polls = Polls()
        self._remotes = RemoteClusters()
        self._statuses = StatusWriter(None if settings.dry_run else service.client, f"kubebus-{worker.name}")
        metrics.start_at_zero(worker.name, [root.model.KIND.kind for root in worker.roots])

    async def handle(self, message: Msg) -> None:
        event = await self._decode(message)
        root = self._worker.root_for(event.root.group_kind) if event else None
        if event is None or root is None:
            await message.term()
            return
        if event.delay and message.metadata.num_delivered == 1:
            await message.nak(event.delay)
            return
        name, holder = self._worker.name, Holder(self._leases, secrets.token_hex(6))
        delay: float | None = 0.0  # until the next delivery; if we are cancelled, another replica takes over at once
        with (
            structlog.contextvars.bound_contextvars(pass_id=holder.pass_id, root=str(event.root)),
            pass_span(name, event, message, holder.pass_id),
        ):
            try:
                state, is_fresh = self._new_state(event), _is_fresh(event, message)
                cluster = await self._lease(event, root, holder, state, is_fresh=is_fresh)
                started = time.monotonic()
                with metrics.PASSES_RUNNING.labels(name).track_inprogress():
                    async with holder.kept(message.in_progress):
                        result = await self._polls.run(event, message, Fenced(self._client, holder.check), state)
                        if result is None:
                            result, state = await self._run_pass(event, root, holder, cluster, state)
                            self._history.record(event.root, cluster, is_gone=result.gone)
                            self._polls.keep(event, message, result, state)
                seconds, is_repeat = time.monotonic() - started, message.metadata.num_delivered > 1
                is_requeue = bool(state.changes and is_repeat and await self._reports.has_answered(event))
                metrics.observe(name, event, result, state.changes, seconds, is_requeue=is_requeue)
                holder.check()
                await self._reports.store(event, result, state, holder.pass_id)
                delay = self._next_delivery(message, result)
            except Busy:
                metrics.set_aside(name, "busy")
                log.debug("another pass holds the lease")
                delay = self._retries.after_busy(message)
            except (LeaseLost, *BUS_ERRORS) as error:
                metrics.set_aside(name, "interrupted")
                log.warning("pass interrupted", error=repr(error))
                delay = jitter(0.5)
            finally:
                if delay is None:
                    in_background(holder.release())  # which then leaves in one packet with the ack
                    await message.ack()
                else:
                    await holder.release()  # or the next delivery might find the lease still held
                    await message.nak(delay)

    async def _decode(self, message: Msg) -> Event | None:
        with contextlib.suppress(ValidationError):
            event = Event.model_validate_json(message.data)
            if message.subject.endswith("." + key_id(self._worker.name, event.root)):
                return event
        metrics.set_aside(self._worker.name, "malformed")
        log.warning("malformed message", subject=message.subject)
        # It may have replaced a real one, so the root that the subject stands for gets a pass anyway.
        token = message.subject.rpartition(".")[2]
        report = await self._reports.load(f"{self._worker.name}.{token}") if token.isalnum() else None
        return Event(root=report.root, cause=Change(object=report.root, type="resync")) if report else None

    async def _lease(
        self, event: Event, root: Root[Any], holder: Holder, state: PassState, *, is_fresh: bool
    ) -> Cluster:
        """Takes the root's lease, and returns the cluster to read from.

        For a fresh change, where someone is waiting, that cluster has one of two shortcuts. The pass knows of neither.
        """
        name = key_id(self._worker.name, event.root)
        if root.remembers_inputs:
            await holder.acquire(name)
            report = await self._reports.load(name) if is_fresh else None
            return Remembering(self._client, self._bodies, state, event, report)
        ahead = ReadAhead(self._client, state, self._history.prefetch(event.root) if is_fresh else {})
        if not await holder.acquire(name):
            ahead.discard()  # another replica may have written since those reads began
        return ahead

    async def _run_pass(
        self, event: Event, root: Root[Any], holder: Holder, cluster: Cluster, state: PassState
    ) -> tuple[Result, PassState]:
        """If an object changes under the pass, it starts again, and then reads everything live."""
        may_be_new = event.cause.type in ("added", "resync")
        for attempt in range(1, _CONFLICT_ATTEMPTS + 1):
            if attempt > 1:
                state.has_acted, may_be_new = True, False
                state = replace(
                    self._new_state(event), written=state.written, written_elsewhere=state.written_elsewhere
                )
            view: Cluster = Tracked(cluster, state)
            view = Simulation(view) if self._settings.dry_run else view
            reader = Reader(view, event.root, partial(_claim, holder), state=state)
            writer = Writer(reader, view, state, holder.check, self._fights)
            one_pass = Pass(self._worker, root, reader, writer, self._statuses, self._settings)
            try:
                result = await one_pass.run(may_be_new=may_be_new)
                break
            except Conflict as error:
                result = Result(Condition.failed("Conflict", reader.redact(str(error))))
                log.debug("an object changed under the pass", attempt=attempt, error=result.condition.message)
        # A deleted root's CRD may have gone with it. Otherwise a missing kind is something to wait for.
        result.gone |= _is_roots_deletion(event) and root.model.KIND in state.reads.missing_kinds
        return result, state

    def _next_delivery(self, message: Msg, result: Result) -> float | None:
        if result.gone or (self._settings.dry_run and result.requeue_after == 0):  # a dry run would only repeat itself
            return None
        if result.requeue_after is not None:
            return result.requeue_after
        return self._retries.after_pass(message, result.condition, api_server_down=result.api_server_down)

    def _new_state(self, event: Event) -> PassState:
        pushed_at = event.cause.seen_at.timestamp() if event.cause.type == "pushed" else 0.0
        return PassState(self._mode, wake=partial(self._wake, event.root), remotes=self._remotes, pushed_at=pushed_at)

    async def _wake(self, root: Key, changed: Key) -> None:
        with contextlib.suppress(*BUS_ERRORS):  # the pass that the worker has asked for will still come
            cause = Change(object=changed, type="modified", elsewhere=True)
            await self._bus.enqueue(self._worker.name, Event(root=root, cause=cause))


async def _claim(holder: Holder, name: str) -> None:
    try:
        await holder.acquire(f"claim.{hashlib.blake2b(name.encode(), digest_size=12).hexdigest()}")
    except BUS_ERRORS as error:
        # It passes through the worker's code, where a TimeoutError would count as the worker's own.
        raise LeaseLost(f"cannot take a claim: {error!r}") from error


def _is_fresh(event: Event, message: Msg) -> bool:
    return event.cause.is_edit and message.metadata.num_delivered == 1 and not _is_roots_deletion(event)


def _is_roots_deletion(event: Event) -> bool:
    return event.root == event.cause.object and event.cause.type == "deleted"
